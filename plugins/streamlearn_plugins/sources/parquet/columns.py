"""From Parquet's typed columns to flat ones of floats or text."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from streamlearn_plugins.sources.tabular.batch import tidy_name
from streamlearn_plugins.sources.tabular.nested_columns import members_of
from streamlearn_plugins.sources.tabular.nesting import MOST_LEVELS, TOO_DEEP, BeyondLimitError

_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_SECONDS_IN_A_DAY = 86_400
_MAP_FIELDS = ["key", "value"]


def leaves(frame: pl.DataFrame, dropped: Collection[str]) -> dict[str, pl.Series]:
    """The columns by name, with each struct replaced by its fields unless it is `dropped`."""

    def under(prefix: str, objects: pl.Series, depth: int) -> Iterator[tuple[str, pl.Series]]:
        if depth > MOST_LEVELS:
            raise BeyondLimitError(TOO_DEEP)
        for position, (key, member) in enumerate(members_of(objects), 1):
            name = prefix + (tidy_name(key) or f"column{position}")
            if member.dtype == pl.Struct and name not in dropped:
                yield from under(name + ".", member, depth + 1)
            else:
                yield name, member

    found: dict[str, pl.Series] = {}
    for name, column in under("", frame.to_struct(), 1):
        while name in found:
            name += "_2"
        found[name] = column
    return found


def is_ragged(column: pl.Series) -> bool:
    """Whether each row has names of its own under this column: it is a list or a map."""
    return column.dtype.is_nested()


def as_floats(column: pl.Series) -> pl.Series | None:
    """The column's values, if they are numbers. Times are in seconds, as in every format."""
    dtype = column.dtype
    if dtype == pl.Date:
        return column.to_physical().cast(pl.Float64) * _SECONDS_IN_A_DAY
    if dtype.is_temporal():
        ticks, per_second = column.to_physical(), _PER_SECOND[getattr(dtype, "time_unit", "ns")]
        whole, rest = np.divmod(ticks.fill_null(0).to_numpy(), per_second)
        return pl.Series(whole + rest / per_second).set(ticks.is_null(), None)
    if dtype.is_decimal():
        # By way of the digits, so that it is rounded as the same number in a text file is.
        return column.cast(pl.String).cast(pl.Float64)
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return column if dtype == pl.Float64 else column.cast(pl.Float64)
    return None


def zones_of(column: pl.Series) -> pl.Series:
    """How many seconds east of UTC each time is."""
    if not getattr(column.dtype, "time_zone", None):
        return pl.Series(np.zeros(len(column)))
    ahead = column.dt.base_utc_offset() + column.dt.dst_offset()
    return ahead.dt.total_seconds().cast(pl.Float64)


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Binary:
        texts = [None if cell is None else _bytes_as_text(cell) for cell in column]
    elif column.dtype == pl.Duration or is_ragged(column):
        texts = [None if cell is None else str(cell) for cell in as_json(column)]
    else:
        return column.cast(pl.String)
    return pl.Series(texts, dtype=pl.String)


def plain_type(dtype: Any) -> pl.DataType | None:
    """Give a type with floats for its numbers, if it nests only plain numbers and text."""
    if isinstance(dtype, pl.List | pl.Array):
        item = plain_type(dtype.inner)
        return None if item is None else pl.List(item)
    if isinstance(dtype, pl.Struct):
        members = {field.name: plain_type(field.dtype) for field in dtype.fields}
        plain = {key: member for key, member in members.items() if member is not None}
        return pl.Struct(plain) if len(plain) == len(members) and [*plain] != _MAP_FIELDS else None
    if dtype.is_integer() or dtype.is_float():
        return pl.Float64()
    return pl.String() if dtype in (pl.String, pl.Categorical, pl.Enum) else None


def as_json(column: pl.Series) -> list[Any]:
    """The cells as they would be had they come from JSON."""
    if column.dtype == pl.Struct:
        fields = {key: as_json(member) for key, member in members_of(column)}
        rows = zip(column.is_not_null(), *fields.values(), strict=True)
        return [dict(zip(fields, row, strict=True)) if has else None for has, *row in rows]
    if not is_ragged(column):
        floats = as_floats(column)
        is_plain = column.dtype.is_integer() or column.dtype == pl.Boolean
        return (column if is_plain else as_text(column) if floats is None else floats).to_list()
    lists = column if column.dtype == pl.List else _as_lists(column)
    lengths = lists.list.len().fill_null(0)
    inner = lists.filter(lengths > 0).explode()
    items = as_json(inner)
    ends = lengths.cum_sum().to_list()
    cells: list[Any] = [items[end - size : end] for end, size in zip(ends, lengths, strict=True)]
    if inner.dtype == pl.Struct and inner.struct.fields == _MAP_FIELDS:
        cells = [{str(pair["key"]): pair["value"] for pair in cell if pair} for cell in cells]
    return [cell if has else None for cell, has in zip(cells, column.is_not_null(), strict=True)]


def _as_lists(column: pl.Series) -> pl.Series:
    return column.arr.to_list() if column.dtype == pl.Array else column.to_physical()


def _bytes_as_text(cell: bytes) -> str:
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return cell.hex()


def stored_index(
    metadata: Mapping[str, str], names: Collection[str]
) -> tuple[list[str], list[str]]:
    """The columns in which pandas stored an index: those without a name, and those with one."""
    try:
        index = [
            tidy_name(n) for n in json.loads(metadata["pandas"])["index_columns"] if type(n) is str
        ]
    except (LookupError, TypeError, ValueError, RecursionError):
        index = []
    unnamed = [name for name in names if name.startswith("__index_level_")]
    return unnamed, [name for name in index if name in names and name not in unnamed]
