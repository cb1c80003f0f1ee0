"""The methods that send a write request. The library resolves its defaults and validates it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import pandas as pd

from . import _ids
from ._frames import Data, FilePath, expand_path, is_table, to_source, to_sources
from ._handle import Setting, StoreHandle, Summary, to_json
from ._ids import Id, Ids
from .errors import InvalidRequestError

# How many bad rows the result of `ingest` or `catalog` includes.
MAX_REJECTS = 1000


class WriteMethods(StoreHandle):
    def ingest(
        self,
        data: Data | Sequence[Data],
        *,
        columns: Mapping[str, str] | None = None,
        kind: Literal["reviews", "events"] | None = None,
        date_order: Literal["dmy", "mdy", "ymd"] | None = None,
        scale: tuple[float, float] | None = None,
        encoding: str | None = None,
        strict: bool = False,
        replace: bool = False,
        yes: bool = False,
        retrain: Literal["auto", "never"] = "auto",
        guests: Ids | None = None,
        people: Ids | None = None,
        rejects: FilePath | None = None,
        dry_run: bool = False,
        **settings: Setting,
    ) -> Summary:
        """Stores reviews or orders atomically, and updates the model. The first call creates the store and trains.

        `data` is a frame, a path or a list of them. Columns are recognised by name, as in a file, and `columns` maps
        any others, as in `{"user": "customer"}`. The other arguments are the flags of `parvecmf ingest`, including
        model `settings` such as `dims=32`. `dry_run` runs the same validation and does not modify the store.

        Returns the command's counts, and under `rejects` the first 1,000 bad rows. The file `rejects` gets all of them.
        """
        return self._run_load(
            "ingest",
            data,
            columns,
            rejects,
            kind=kind,
            date_order=date_order,
            scale=scale,
            encoding=encoding,
            strict=strict,
            replace=replace,
            yes=yes,
            retrain=retrain,
            guests=_ids.convert_optional_ids(guests, "user").texts,
            people=_ids.convert_optional_ids(people, "user").texts,
            dry_run=bool(dry_run),
            settings=settings,
        )

    def catalog(
        self,
        data: Data | Sequence[Data],
        *,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        strict: bool = False,
        replace: bool = False,
        yes: bool = False,
        rejects: FilePath | None = None,
    ) -> Summary:
        """Merges `item`, `title`, `category`, `group`, `description`, `brand` and `price` into the catalogue.

        Only `item` is required. With `replace`, `data` is the full catalogue; removing more than a third of it requires
        `yes`. The file `rejects` gets every bad row.
        """
        return self._run_load(
            "catalog", data, columns, rejects, encoding=encoding, strict=strict, replace=replace, yes=yes
        )

    def train(self, **settings: Setting) -> Summary:
        """Retrains the model, and saves any `settings`. `None` or `"auto"` resets a saved value."""
        return self._run_write("train", settings=settings)

    def evaluate(
        self,
        test: Data | None = None,
        *,
        protocol: Literal["cv", "time", "last", "test"] | None = None,
        lists: Data | None = None,
        folds: int | None = None,
        models: str | Iterable[str] = (),
        dims: int | Iterable[int] = (),
        n: int | None = None,
        threshold: float | None = None,
        plain_folds: bool = False,
        include_seen: bool = False,
        report: FilePath | None = None,
        **settings: Setting,
    ) -> pd.DataFrame:
        """Scores models and baselines on held-out rows: 5 random `folds`, or the `user` and `item` rows of `test`.

        `lists` has another tool's `user`, `rank` and `item`, to score as well. `report` is a file for an HTML report.
        The other arguments are the flags of `parvecmf evaluate`.

        Returns one row per model, with the command's CSV columns. Its `attrs` hold the `verdict`, and the full
        `evaluation` as in the command's JSON.
        """
        request = {
            "protocol": protocol,
            "folds": folds,
            "models": _ids.to_list(models),
            "dims": _ids.to_list(dims),
            "n": n,
            "threshold": threshold,
            "plain_folds": plain_folds,
            "include_seen": include_seen,
            "settings": settings,
        }
        sources = [None if table is None else to_source(table) for table in (test, lists)]
        report_path = None if report is None else expand_path(report)
        response = self._call_native(self._store.execute_evaluation, to_json(request), *sources, report_path)
        verdict, evaluation = json.loads(response)
        metrics = pd.DataFrame(evaluation["results"]).drop(columns=["half_life", "by_activity", "seconds"])
        metrics = metrics.astype({"dims": "Int64"})
        metrics.attrs = {"verdict": verdict, "evaluation": evaluation}
        return metrics

    def hide(self, items: Ids, *, replace: bool = False, yes: bool = False) -> Summary:
        """Excludes items from every list, immediately. With `replace`, they replace the hidden set.

        Replacing it with a file that has neither a header nor an id, as a failed export leaves, requires `yes`.
        """
        if not is_table(items):
            return self._run_write("hide", items=_ids.convert_ids(items, "item").texts, replace=replace)
        request = to_json({"write": "hide", "replace": replace, "yes": yes})
        return self._call_for_summary(self._store.execute_load, request, [to_source(items)], None)

    def unhide(self, items: Ids) -> Summary:
        """Makes hidden items eligible for lists again."""
        return self._run_write("unhide", items=_ids.convert_ids(items, "item").texts)

    def remove(
        self,
        pairs: Data | Iterable[tuple[Id, Id]] | None = None,
        *,
        ids: Ids | None = None,
        numbers: int | Iterable[int] | None = None,
    ) -> Summary:
        """Permanently deletes reviews with all their versions. Returns the counts `removed` and `not_found`.

        `pairs` is a frame or a file with the columns `user` and `item`, or an iterable of `(user, item)`. `ids` and
        `numbers` are values of the columns `review_id` and `number` of `export_reviews(ids=True)`.
        """
        if pairs is None and ids is None and numbers is None:
            raise InvalidRequestError("one of pairs, ids and numbers is required")
        return self._run_write(
            "remove",
            pairs=[] if pairs is None else _ids.convert_pairs(pairs),
            ids=_ids.convert_optional_ids(ids, "id").texts,
            numbers=[] if numbers is None else _ids.to_list(numbers),
        )

    def forget(self, users: Ids) -> Summary:
        """Erases users from all query results and every file of the store. `undo` cannot restore them."""
        return self._run_write("forget", users=_ids.convert_ids(users, "user").texts)

    def undo(self, *, dry_run: bool = False, yes: bool = False) -> Summary:
        """Reverts the last `ingest` or `catalog` that changed the store, or `train` that changed a setting.

        Removing more than a third requires `yes`. `dry_run` returns the same summary, and warns if `yes` is missing.
        """
        return self._run_write("undo", dry_run=dry_run, yes=yes)

    def check(self, *, repair: bool = False) -> Summary:
        """Verifies SQLite, checksums, watermarks and vectors. With `repair`, rebuilds damaged model files.

        Returns `ok`, `problems` and `repaired`. Damage does not raise an exception, so test `ok`.
        """
        return self._run_write("check", repair=repair)

    def backup(self, target: FilePath) -> Summary:
        """Copies the store to the new or empty directory `target`, without blocking writers or modifying the source.

        Returns the path as `backup`, and the number of `reviews` in the copy. If the store is damaged, it writes the
        copy and then raises `StorageError`.
        """
        return self._call_for_summary(self._store.execute_backup, expand_path(target))

    def migrate(self) -> Summary:
        """Upgrades the store's format now, instead of at its first use. Returns `from_format` and `to_format`."""
        return self._run_write("migrate")

    def _run_write(self, operation: str, **fields: object) -> Summary:
        return self._call_for_summary(self._store.execute_write, to_json({"write": operation, **fields}))

    def _run_load(
        self,
        operation: str,
        data: Data | Sequence[Data],
        columns: Mapping[str, str] | None,
        rejects: FilePath | None,
        **fields: object,
    ) -> Summary:
        column_names = {field: str(name) for field, name in (columns or {}).items()}
        request = {"write": operation, "columns": column_names, "max_rejects": MAX_REJECTS, **fields}
        rejects_path = None if rejects is None else expand_path(rejects)
        return self._call_for_summary(self._store.execute_load, to_json(request), to_sources(data), rejects_path)
