"""Converts the caller's ids to text, which is how the store holds them, and back to their type."""

import numbers
import os
import re
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from . import _native
from ._frames import ArrowStream, is_table, to_reusable_source, to_source
from .errors import InvalidRequestError

Id = str | int | uuid.UUID
Ids = Id | Iterable[Any] | ArrowStream | os.PathLike[str]

# These match only the canonical output of `str`, so that `007` stays a string.
INTEGER_PATTERN = re.compile("^(0|-?[1-9][0-9]*)$")
UUID_PATTERN = re.compile("^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
ID_PARSERS: dict[str, tuple[re.Pattern[str], Callable[[str], Id]]] = {
    "integer": (INTEGER_PATTERN, int),
    "uuid": (UUID_PATTERN, uuid.UUID),
}
# By default, pyarrow converts an integer column with nulls to float64.
NULLABLE_INTEGERS = {pa.int64(): pd.Int64Dtype()}


class TypedIds(NamedTuple):
    """Ids as text, with their original type if it is known."""

    texts: list[str]
    type: str | None = None


def convert_ids(ids: Ids, field: str) -> TypedIds:
    if ids is None:
        raise InvalidRequestError(f"expected {field} ids, not None")
    if is_table(ids):
        table = to_reusable_source(ids)
        return infer_ids_type(table, _native.Store.read_ids(table, field))
    values = to_list(ids)
    return TypedIds([to_id_text(value) for value in values], _get_id_type(values[0]) if values else None)


def convert_optional_ids(ids: Ids | None, field: str) -> TypedIds:
    return TypedIds([]) if ids is None else convert_ids(ids, field)


def convert_pairs(pairs: object) -> list[tuple[str, str]]:
    """Reads `(user, item)` pairs from a frame, a file or an iterable."""
    if isinstance(pairs, str) or not isinstance(pairs, Iterable) or is_table(pairs):
        return _native.Store.read_pairs(to_source(pairs))
    converted = []
    for pair in to_list(pairs):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InvalidRequestError(f"each entry of pairs must be (user, item), not {pair!r}")
        converted.append((to_id_text(pair[0]), to_id_text(pair[1])))
    return converted


def infer_ids_type(table: Any, texts: list[str]) -> TypedIds:
    """Gives ids read from `table` the type of the column whose first value is `texts[0]`."""
    first_values = [column[0].as_py() for column in table.columns] if texts and isinstance(table, pa.Table) else []
    types = [
        _get_id_type(first) for first in first_values if isinstance(first, Id | float) and to_id_text(first) == texts[0]
    ]
    return TypedIds(texts, types[0] if len(set(types)) == 1 else None)


def convert_single_id(id: Id | None) -> TypedIds:
    return TypedIds([]) if id is None else TypedIds([to_id_text(id)], _get_id_type(id))


def to_list(values: Any) -> list[Any]:
    if isinstance(values, Mapping):
        raise InvalidRequestError("expected ids or (user, item) pairs, not a mapping")
    if isinstance(values, pa.Array | pa.ChunkedArray):
        values = values.to_pylist()
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str | bytes) else [values]


def to_id_text(id: Any) -> str:
    """A missing id becomes an empty string, which matches nothing."""
    if isinstance(id, str):
        return id
    if isinstance(id, bytes):
        return id.decode()
    if not isinstance(id, numbers.Number | uuid.UUID):
        if pd.isna(id) is True:
            return ""
        raise InvalidRequestError(f"an id must be a string, an integer or a UUID, not a {type(id).__name__}")
    if isinstance(id, float | np.floating) and float(id).is_integer():
        return str(int(id))
    return "" if id != id else str(id)


def _get_id_type(id: object) -> str:
    return "integer" if isinstance(id, numbers.Number) else "uuid" if isinstance(id, uuid.UUID) else "text"


def restore_id(id: str, id_type: str) -> Id:
    pattern, convert = ID_PARSERS.get(id_type, (None, str))
    return convert(id) if pattern and pattern.fullmatch(id) else id


def restore_id_column(ids: Any, id_type: str) -> "pd.Series[Any]":
    """An id that cannot be converted to `id_type` stays a string."""
    column: pd.Series[Any]
    if id_type == "text":
        column = ids.to_pandas()
    elif id_type == "integer" and _fits_int64(ids):
        column = ids.cast(pa.int64()).to_pandas(types_mapper=NULLABLE_INTEGERS.get if ids.null_count else None)
    else:
        column = pd.Series([restore_id(id, id_type) if id else None for id in ids.to_pylist()], dtype=object)
    return column


def _fits_int64(ids: Any) -> bool:
    try:
        return bool(pc.all(pc.equal(ids.cast(pa.int64()).cast(ids.type), ids), min_count=0).as_py())
    except pa.ArrowInvalid:
        return False
