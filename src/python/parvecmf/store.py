"""The `Store` class."""

from ._queries import QueryMethods
from ._reports import ReportMethods
from ._reports import VectorKind as VectorKind
from ._writes import WriteMethods


class Store(WriteMethods, QueryMethods, ReportMethods):
    """The store in the directory `path`, created by its first write. The `parvecmf` command can use it concurrently.

    Each call releases the GIL and can be interrupted with Ctrl-C. It runs on `threads` threads, by default one per
    core. If `progress` is true, a long call shows a progress bar on standard error. A write waits for any other writer
    or, if `wait` is false, raises `LockedError`. A `Store` is thread-safe and can be pickled, but a process that was
    forked after a write can only read.
    """

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the store's files. A later call opens them again."""
        self._store.close()
