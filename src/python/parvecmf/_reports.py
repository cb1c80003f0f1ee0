"""The methods that return a store's state and contents."""

import json
from typing import Literal

import pandas as pd

from . import _ids
from ._handle import StoreHandle, Summary

Operation = Literal["ingest", "train", "evaluate", "catalog", "remove", "undo", "forget"]
VectorKind = Literal["users", "items", "words", "reviews", "user-text", "item-text"]


class ReportMethods(StoreHandle):
    def status(self) -> Summary:
        """Returns the store's size, freshness and `format`, and whether to retrain."""
        return self._call_for_summary(self._store.read_status)

    def history(self, kind: Operation | None = None) -> pd.DataFrame:
        """Returns past operations, oldest first: `time` in Unix seconds, `kind`, and `details` as a dict.

        With `kind`, returns only the operations of that kind.
        """
        entries = json.loads(self._call_native(self._store.read_history, kind))
        return pd.DataFrame(entries, columns=["time", "kind", "details"]).astype({"time": "int64"})

    def export_reviews(self, *, helpful: bool = False, ids: bool = False) -> pd.DataFrame:
        """Returns the current version of each review: `user`, `item`, `rating`, `time`, `summary` and `text`.

        `time` is in Unix seconds, and a guest's `user` is missing. `helpful` adds the column of that name. `ids` adds
        `review_id`, from the source, and `number`, from the store, either of which `remove` accepts, then `time_ms` in
        Unix milliseconds and `updated_at` in Unix seconds.
        """
        id_columns = ["review_id", "number", "time_ms", "updated_at"]
        excluded_columns = ([] if helpful else ["helpful"]) + ([] if ids else id_columns)
        table = self._call_native(self._store.export_reviews).drop_columns(excluded_columns)
        return self._to_frame(table, nullable_integers=True)

    def export_events(self, *, ids: bool = False) -> pd.DataFrame:
        """Returns the stored events: `user`, `item`, `event`, `time`, `quantity` and `order`.

        `time` is in Unix seconds, and a guest's `user` is missing. `ids` adds `event_id`, from the source, `time_ms`
        in Unix milliseconds and `updated_at` in Unix seconds.
        """
        excluded_columns = [] if ids else ["event_id", "time_ms", "updated_at"]
        table = self._call_native(self._store.export_events).drop_columns(excluded_columns)
        return self._to_frame(table, nullable_integers=True)

    def export_vectors(self, kind: VectorKind) -> pd.DataFrame:
        """Returns one row per id, indexed by id, and one column per dimension. `to_numpy()` gives the matrix.

        `users` and `items` are the factors. `user-text` and `item-text` are the vectors of their reviews' text.
        """
        ids, vectors = self._call_native(self._store.export_vectors, kind).columns
        field = kind.removesuffix("s").removesuffix("-text")
        ids = _ids.restore_id_column(ids, self._store.read_id_type(field) if field in ("user", "item") else "text")
        matrix = vectors.values.to_numpy().reshape(-1, vectors.type.list_size)
        return pd.DataFrame(matrix, index=pd.Index(ids, name=field), copy=True)

    def vectors(self, kind: VectorKind) -> pd.DataFrame:
        """An alias of `export_vectors`."""
        return self.export_vectors(kind)
