"""An embedded, incremental recommender that learns from review text as well as stars, and from orders.

store = parvecmf.Store("parvecmf-db")
store.ingest(reviews)
store.recommend(["ann", "bob"], n=10)
"""

from ._native import VERSION as __version__
from .errors import (
    DataWarning,
    Error,
    InputError,
    InvalidRequestError,
    LockedError,
    ModelBehindError,
    NoModelError,
    NoStoreError,
    NotEnoughMemoryError,
    RefusedError,
    StorageError,
    UnknownIdError,
)

__all__ = [
    "DataWarning",
    "Error",
    "InputError",
    "InvalidRequestError",
    "LockedError",
    "ModelBehindError",
    "NoModelError",
    "NoStoreError",
    "NotEnoughMemoryError",
    "RefusedError",
    "StorageError",
    "Store",
    "UnknownIdError",
    "__version__",
]

# `Store` is imported lazily: the command imports this package, and importing pandas or `typing` takes longer than a
# query.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from .store import Store
else:

    def __getattr__(name: str) -> object:
        if name != "Store":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .store import Store

        return Store

    def __dir__() -> list[str]:
        return __all__
