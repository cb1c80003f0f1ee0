"""Exceptions, named for the state that the caller must handle. The store is consistent after any of them."""


class Error(Exception):
    """The base class of the package's exceptions."""


class InvalidRequestError(Error, ValueError):
    """An argument is invalid."""


class InputError(Error, ValueError):
    """A frame or a file cannot be read. Nothing was stored."""


class UnknownIdError(Error, LookupError):
    """The item or user is not in the model, or no word of the text is in its vocabulary."""


class NoStoreError(Error):
    """The directory contains no store."""


class NoModelError(Error):
    """The store's first training has not finished."""


class LockedError(Error):
    """`wait` is false, and another writer holds the store's lock or a reader delays the purge of a `forget`."""


class RefusedError(Error):
    """The call would lose data, or the store has too few rows for it. Nothing was changed."""


class NotEnoughMemoryError(Error, MemoryError):
    """The operation was not started, because it would exceed the memory limit."""


class ModelBehindError(Error):
    """The change is stored, but the model could not be updated. The next writer retries."""


class StorageError(Error, OSError):
    """A file of the store cannot be read or written, is damaged, has a newer format, or cannot be migrated."""


class DataWarning(UserWarning):
    """A problem with the input data, such as bad rows or a duplicate dump."""
