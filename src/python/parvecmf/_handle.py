"""The native store handle, and the conversions that all methods share."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from . import _ids, _native
from ._listener import Listener
from .errors import InvalidRequestError

Summary = dict[str, Any]
Setting = str | int | float | None
T = TypeVar("T")

MAX_THREADS = 1024


class StoreHandle:
    def __init__(
        self,
        path: str | os.PathLike[str] = "parvecmf-db",
        *,
        threads: int | None = None,
        progress: bool = True,
        wait: bool = True,
    ) -> None:
        if threads is not None and not 1 <= threads <= MAX_THREADS:
            raise InvalidRequestError(f"threads must be from 1 to {MAX_THREADS}, not {threads}")
        # Absolute, so that `os.chdir` cannot redirect a write to another store.
        self.path = Path(path).expanduser().absolute()
        self._options = {"threads": threads, "progress": progress, "wait": wait}
        self._store = _native.Store(self.path, threads or 0, wait)

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self.path, **self._options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        StoreHandle.__init__(self, **state)

    def _call_native(self, method: Callable[..., T], *arguments: object) -> T:
        with Listener(bool(self._options["progress"])) as listener:
            return method(listener, *arguments)

    def _call_for_summary(self, method: Callable[..., str], *arguments: object) -> Summary:
        summary: Summary = json.loads(self._call_native(method, *arguments))
        return summary

    def _to_frame(
        self, table: Any, user_type: str | None = None, item_type: str | None = None, *, nullable_integers: bool = False
    ) -> pd.DataFrame:
        """Converts an Arrow table. Ids get `user_type` and `item_type`, or else the types that the store recorded."""
        types_mapper = _ids.NULLABLE_INTEGERS.get if nullable_integers else None
        columns = {}
        for name, values in zip(table.schema.names, table.columns, strict=True):
            if name in ("user", "item", "source"):
                field, id_type = ("user", user_type) if name == "user" else ("item", item_type)
                columns[name] = _ids.restore_id_column(values, id_type or self._store.read_id_type(field))
            else:
                columns[name] = values.to_pandas(types_mapper=types_mapper)
        return pd.DataFrame(columns, copy=False)


def to_json(value: object) -> str:
    try:
        return json.dumps(value, allow_nan=False, default=_numpy_to_builtin)
    except ValueError as cause:
        raise InvalidRequestError(str(cause)) from None


def _numpy_to_builtin(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise ValueError(f"no argument accepts a {type(value).__name__}")
