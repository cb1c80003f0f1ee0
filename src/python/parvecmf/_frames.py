"""Converts frames and paths to the sources that the native module reads."""

import contextlib
import os
import uuid
from typing import Any, Protocol

import pandas as pd
import pyarrow as pa

from .errors import InvalidRequestError


class ArrowStream(Protocol):
    """An object that exports an Arrow stream, such as a polars frame, an Arrow table or a DuckDB relation."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


FilePath = str | os.PathLike[str]
Data = pd.DataFrame | ArrowStream | FilePath


def expand_path(path: FilePath) -> str:
    return os.path.expanduser(os.fsdecode(path))


def is_table(data: object) -> bool:
    """Whether `data` has named columns or is an `os.PathLike`. A string is an id here, not a path."""
    is_polars = hasattr(type(data), "collect_schema")
    return is_polars or isinstance(data, pd.DataFrame | pa.Table | pa.RecordBatch | pa.RecordBatchReader | os.PathLike)


def to_source(data: object) -> object:
    """Returns a path as a string, or an Arrow stream."""
    if isinstance(data, str | os.PathLike):
        return expand_path(data)
    if isinstance(data, pd.DataFrame):
        return _from_pandas(data)
    if hasattr(type(data), "collect_schema"):
        data = _from_polars(data)
    if not hasattr(data, "__arrow_c_stream__") or isinstance(data, pd.Series):
        raise InvalidRequestError(f"expected a path, or a pandas, polars or Arrow frame, not a {type(data).__name__}")
    return data


def to_reusable_source(data: object) -> object:
    """Like `to_source`, but collects a stream into a table that can be read more than once."""
    table = to_source(data)
    return table if isinstance(table, str) else pa.table(table)


def _from_polars(frame: Any) -> object:
    """Converts columns of Python objects and 128-bit integers to strings, because Arrow has no such types."""
    frame = frame.collect() if hasattr(frame, "collect") else frame
    for name, dtype in frame.schema.items():
        if str(dtype) in ("Object", "Int128", "UInt128"):
            texts = [None if value is None else str(value) for value in frame[name]]
            frame = frame.with_columns(type(frame[name])(name, texts, str))
    return frame


def to_sources(data: object) -> list[object]:
    return [to_source(part) for part in data] if isinstance(data, list | tuple) else [to_source(data)]


def _from_pandas(frame: pd.DataFrame) -> pa.Table:
    """A named index level becomes a column, as in `to_csv`."""
    levels = [level for level, name in enumerate(frame.index.names) if name is not None and name not in frame.columns]
    columns = [(frame.index.names[level], frame.index.get_level_values(level).to_series()) for level in levels]
    columns += list(frame.items())
    return pa.table([_to_arrow_column(values) for _, values in columns], names=[str(name) for name, _ in columns])


def _to_arrow_column(values: "pd.Series[Any]") -> Any:
    if isinstance(values.dtype, pd.PeriodDtype):
        # Arrow would store the period's ordinal, which would be read as Unix seconds.
        values = values.dt.to_timestamp()
    if isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.categories.dtype == object:
        values = values.astype(object)
    if values.dtype == object and values.notna().any() and all(isinstance(id, uuid.UUID) for id in values.dropna()):
        return pa.array([id.bytes if isinstance(id, uuid.UUID) else None for id in values], pa.uuid())
    with contextlib.suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
        column = pa.array(values, from_pandas=True)
        # If Arrow infers a date type for objects, any datetime among them loses its time of day.
        if not pa.types.is_duration(column.type) and not (values.dtype == object and pa.types.is_date(column.type)):
            return column
    # Arrow has no mixed-type column, so convert each value to text, as in a CSV file.
    texts = values.astype(object).map(lambda value: str(value).encode(errors="surrogatepass"), na_action="ignore")
    return pa.array(texts, pa.large_binary(), from_pandas=True)
