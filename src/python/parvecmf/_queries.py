"""The methods that query a store for lists, predictions and explanations."""

import json
import numbers
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypedDict

import pandas as pd

from . import _ids, _native
from ._frames import Data, is_table, to_reusable_source, to_source
from ._handle import StoreHandle, Summary, to_json
from ._ids import Id, Ids, TypedIds
from .errors import InvalidRequestError

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Filters(TypedDict, total=False):
    """The options of every list. `only` and `exclude` take ids, a frame or a `Path`; `exclude` also pairs."""

    offset: int
    only: Ids | None
    exclude: Ids | None
    category: str | Iterable[str] | None
    brand: str | Iterable[str] | None
    min_price: float | None
    max_price: float | None
    per_category: int | None
    all_variants: bool
    include_seen: bool
    again: bool


class QueryMethods(StoreHandle):
    def recommend(
        self,
        users: Ids | None = None,
        n: int = 5,
        *,
        all: bool = False,
        text: str | None = None,
        liked: Ids | None = None,
        **filters: "Unpack[Filters]",
    ) -> pd.DataFrame:
        """Returns the top `n` items for each of `users`, or for `all`: `user`, `rank`, `item`, `score`, `stars`,
        `basis` and `title`.

        `text` and `liked` are the search query and the cart of one user or, without a user, of a visitor. An unknown
        user gets the non-personalized fallback.
        """
        options, user_ids, cart = (
            _build_list_options(n, filters, "item"),
            _ids.convert_optional_ids(users, "user"),
            _ids.convert_optional_ids(liked, "item"),
        )
        if users is None and not all and text is None:
            if liked is None:
                raise InvalidRequestError("one of users, all=True, text and liked is required")
            user_ids = TypedIds([] if cart.texts else [""])
        request = {"user": user_ids.texts, "all": all, "text": text, "liked": cart.texts, **options}
        return self._run_query("recommend", request, user_ids.type, cart.type)

    def similar(
        self,
        item: Id | None = None,
        n: int = 5,
        *,
        user: Id | None = None,
        text: str | None = None,
        all: bool = False,
        **filters: "Unpack[Filters]",
    ) -> pd.DataFrame:
        """Returns items that are similar to `item` or match `text`: `rank`, `item`, `score` and `title`.

        With `all`, returns a list for every item, named in `source`. With `user`, returns similar users.
        """
        items, users = _ids.convert_single_id(item), _ids.convert_single_id(user)
        request = {"item": _get_first_id(items), "user": _get_first_id(users), "text": text, "all": all}
        return self._run_query(
            "similar",
            request | _build_list_options(n, filters, "item" if user is None else "user"),
            users.type,
            items.type,
        )

    def together(self, items: Ids, n: int = 5, **filters: "Unpack[Filters]") -> pd.DataFrame:
        """Returns items that are frequently bought with `items`: `rank`, `item`, `score` and `title`."""
        cart = _ids.convert_ids(items, "item")
        return self._run_query(
            "together", {"item": cart.texts, **_build_list_options(n, filters, "item")}, item_type=cart.type
        )

    def audience(self, item: Id, n: int = 5, **filters: "Unpack[Filters]") -> pd.DataFrame:
        """Returns the users most likely to want `item`: `rank`, `user` and `score`.

        `only` and `exclude` take user ids.
        """
        return self._run_query("audience", {"item": _ids.to_id_text(item), **_build_list_options(n, filters, "user")})

    def predict(self, user: Ids | None = None, item: Ids | None = None, *, pairs: Data | None = None) -> pd.DataFrame:
        """Returns predicted ratings, in input order: `user`, `item`, `stars` and `basis`.

        Pass a user and an item, two sequences of equal length, or a frame or file of `pairs`.
        """
        if item is None and pairs is None and is_table(user):
            return self.predict(pairs=user)  # type: ignore[arg-type]
        users, items = _ids.convert_optional_ids(user, "user"), _ids.convert_optional_ids(item, "item")
        if len(users.texts) != len(items.texts) or (pairs is None) == (user is None):
            raise InvalidRequestError("pass either user and item, of equal length, or pairs")
        if pairs is not None:
            table = to_reusable_source(pairs)
            id_pairs = self._store.read_pairs(table)
            users, items = (_ids.infer_ids_type(table, [pair[side] for pair in id_pairs]) for side in (0, 1))
        return self._run_query(
            "predict", {"pairs": list(zip(users.texts, items.texts, strict=True))}, users.type, items.type
        )

    def explain(self, user: Id, item: Id) -> Summary:
        """Returns the `score`, its per-signal `parts`, and supporting `evidence`."""
        request = {"query": "explain", "user": _ids.to_id_text(user), "item": _ids.to_id_text(item)}
        explanation: Summary = json.loads(self._call_native(self._store.execute_query, to_json(request)))
        for evidence in explanation["evidence"]:
            if "item" in evidence:
                evidence["item"] = _ids.restore_id(evidence["item"], _ids.convert_single_id(item).type or "text")
        return explanation

    def _run_query(
        self, query: str, request: dict[str, Any], user_type: str | None = None, item_type: str | None = None
    ) -> pd.DataFrame:
        table = self._call_native(self._store.execute_query, to_json({**request, "query": query}))
        return self._to_frame(table, user_type, item_type)


def _get_first_id(ids: TypedIds) -> str | None:
    return ids.texts[0] if ids.texts else None


def _build_list_options(n: int, filters: Filters, field: str) -> dict[str, Any]:
    options: dict[str, Any] = {name: value for name, value in filters.items() if value is not None}
    if unknown := filters.keys() - Filters.__optional_keys__:
        raise InvalidRequestError(f"unknown argument {min(unknown)!r}")
    for name in options.keys() & {"category", "brand"}:
        options[name] = [_ids.to_id_text(value) for value in _ids.to_list(options[name])]
    if "only" in options:
        options["only"] = _ids.convert_ids(options["only"], field).texts
    if "exclude" in options:
        options["exclude"] = _convert_exclusions(options["exclude"], field)
    for name, value in ({"n": n} | options).items():
        if name in ("n", "offset", "per_category") and not (isinstance(value, numbers.Integral) and int(value) >= 0):
            raise InvalidRequestError(f"{name} must be a non-negative integer, not {value!r}")
    for name in options.keys() & {"min_price", "max_price"}:
        options[name] = min(max(float(options[name]), -sys.float_info.max), sys.float_info.max)
    for name in options.keys() & {"all_variants", "include_seen", "again"}:
        options[name] = bool(options[name])
    return {"n": n, **options}


def _convert_exclusions(exclude: Ids, field: str) -> list[Any]:
    if is_table(exclude):
        return _native.Store.read_exclusions(to_source(exclude), field)
    entries = _ids.to_list(exclude)
    return [
        list(map(_ids.to_id_text, entry)) if isinstance(entry, tuple | list) else _ids.to_id_text(entry)
        for entry in entries
    ]
