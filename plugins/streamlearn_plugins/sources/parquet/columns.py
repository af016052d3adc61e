"""From Parquet's typed columns to flat ones of floats or text."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from streamlearn_plugins.sources.tabular.batch import tidy_name
from streamlearn_plugins.sources.tabular.nested_columns import members_of
from streamlearn_plugins.sources.tabular.nesting import MOST_LEVELS, TOO_DEEP, BeyondLimitError

_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_SECONDS_IN_A_DAY = 86_400
_MAP_FIELDS = ["key", "value"]
# A zone such as +05:30, which Arrow allows and polars cannot work with.
FIXED_ZONE = r"([-+])([0-9]{2}):([0-9]{2})"
# The lengths of pandas' periods, as NumPy writes them. Others stay the numbers that are stored.
_PERIODS = {"Y-DEC": "Y", "A-DEC": "Y", "Q-DEC": "3M", "min": "m", "H": "h"}
_PERIODS |= {unit: unit for unit in ("M", "D", "h", "s", "ms", "us")}
_BRACKETS = {"right": "(]", "left": "[)", "both": "[]", "neither": "()"}


def leaves(frame: pl.DataFrame, dropped: Collection[str]) -> dict[str, pl.Series]:
    """Give the columns by name, with each struct replaced by its fields unless `dropped`."""

    def under(prefix: str, objects: pl.Series, depth: int) -> Iterator[tuple[str, pl.Series]]:
        if depth > MOST_LEVELS:
            raise BeyondLimitError(TOO_DEEP)
        for position, (key, member) in enumerate(members_of(objects), 1):
            name, member = prefix + (tidy_name(key) or f"column{position}"), _stored(member)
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


def _stored(column: pl.Series) -> pl.Series:
    """Unwrap one of Arrow's extension types. pandas' periods become dates, and its bins text."""
    if not isinstance(dtype := column.dtype, pl.BaseExtension):
        return column
    column = column.ext.storage()
    details = dict(re.findall(r'"(\w+)": "([^"]*)"', dtype.ext_metadata() or ""))
    if dtype.ext_name() == "pandas.period" and (unit := _PERIODS.get(details.get("freq", ""))):
        starts = column.fill_null(0).to_numpy().astype(f"M8[{unit}]").astype("M8[us]")
        return pl.Series(starts).set(column.is_null(), None)
    if dtype.ext_name() == "pandas.interval":
        opening, closing = tuple(_BRACKETS.get(details.get("closed", ""), "(]"))
        left, right = (as_text(end) for _, end in members_of(column))
        return opening + left + ", " + right + closing
    return column


def is_ragged(column: pl.Series) -> bool:
    """Say whether each row has names of its own under this column: it is a list or a map."""
    return column.dtype.is_nested()


def as_floats(column: pl.Series) -> pl.Series | None:
    """Give the column's values, if they are numbers. Times are in seconds, as in every format."""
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
    """Give each time's offset from UTC, in seconds."""
    zone = getattr(column.dtype, "time_zone", None) or "+00:00"
    if fixed := re.fullmatch(FIXED_ZONE, zone):
        seconds = 3600.0 * int(fixed[2]) + 60 * int(fixed[3])
        return pl.Series(np.full(len(column), -seconds if fixed[1] == "-" else seconds))
    ahead = column.dt.base_utc_offset() + column.dt.dst_offset()
    return ahead.dt.total_seconds().cast(pl.Float64)


def as_text(column: pl.Series) -> pl.Series:
    if fixed := re.fullmatch(FIXED_ZONE, getattr(column.dtype, "time_zone", None) or ""):
        clock = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return as_text(clock + timedelta(seconds=float(zones_of(column.clear(1))[0]))) + fixed[0]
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
    """Give the cells as they would be had they come from JSON."""
    column = _stored(column)
    if column.dtype == pl.Struct:
        fields = {key: as_json(member) for key, member in members_of(column)}
        rows = zip(column.is_not_null(), *fields.values(), strict=True)
        return [dict(zip(fields, row, strict=True)) if has else None for has, *row in rows]
    if not is_ragged(column):
        floats = as_floats(column)
        is_plain = column.dtype.is_integer() or column.dtype == pl.Boolean
        return (column if is_plain else as_text(column) if floats is None else floats).to_list()
    lists = column
    if column.dtype != pl.List:
        lists = column.arr.to_list() if column.dtype == pl.Array else column.to_physical()
    lengths = lists.list.len().fill_null(0)
    inner = lists.filter(lengths > 0).explode()
    items = as_json(inner)
    ends = lengths.cum_sum().to_list()
    cells: list[Any] = [items[end - size : end] for end, size in zip(ends, lengths, strict=True)]
    if inner.dtype == pl.Struct and inner.struct.fields == _MAP_FIELDS:
        cells = [{str(pair["key"]): pair["value"] for pair in cell if pair} for cell in cells]
    return [cell if has else None for cell, has in zip(cells, column.is_not_null(), strict=True)]


def _bytes_as_text(cell: bytes) -> str:
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return cell.hex()


def stored_index(
    metadata: Mapping[str, str], names: Collection[str]
) -> tuple[list[str], list[str]]:
    """Find the columns that hold a pandas index: those without a name, and those with one."""
    try:
        index = [
            tidy_name(n) for n in json.loads(metadata["pandas"])["index_columns"] if type(n) is str
        ]
    except (LookupError, TypeError, ValueError, RecursionError):
        index = []
    unnamed = [name for name in names if name.startswith("__index_level_")]
    return unnamed, [name for name in index if name in names and name not in unnamed]
