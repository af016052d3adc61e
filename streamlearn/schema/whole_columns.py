"""Reads a whole column of numbers, dates or times at once, with polars."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from streamlearn.schema.dates import MAY_BE_RESPELT, RESPELLINGS, ZONES

if TYPE_CHECKING:
    from streamlearn.schema import Dates, Numbers

_DAY = "[12][0-9]{3}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?"
_ISO = re.compile(f"{_DAY}([T ]){_CLOCK}(Z|[-+][0-9]{{2}}:[0-9]{{2}}|)")
_WHOLE_SECONDS = len("2024-01-31T14:30:00")


def plain_numbers(cells: pl.Series, kind: Numbers) -> pl.Series:
    """Read the numbers that polars can read by itself. The other cells become null."""
    if kind.decimal == "comma":
        has_point = cells.str.contains(".", literal=True)
        cells = cells.set(has_point, None) if has_point.any() else cells
        cells = cells.str.replace(",", ".", literal=True)
    values = cells.cast(pl.Float64, strict=False)
    if 2 * values.count() < cells.count() and not kind.booleans:
        return cells.str.strip_chars().cast(pl.Float64, strict=False)
    return values


def seconds_and_zones(cells: pl.Series, kind: Dates) -> tuple[pl.Series, pl.Series]:
    """Give what `kind.read` gives for each cell, or null; and what `kind.zone` does."""
    first = cells.first(ignore_nulls=True)
    seconds, zone = cells.clear(len(cells)).cast(pl.Float64), 0.0
    if kind.dated and (example := _ISO.fullmatch(str(first))):
        zone = kind.zone(first)
        seconds = _like_example(cells, example[1], example[2], zone)
    zones = pl.Series(np.full(len(cells), zone))
    if (is_unread := seconds.is_null() & cells.is_not_null()).any():
        rest, rows = cells.filter(is_unread), is_unread.arg_true()
        read = _in_any_spelling(distinct := rest.unique(), kind)
        codes = rest.replace_strict(distinct, pl.Series(np.arange(len(distinct))))
        seconds.scatter(rows, read[0].gather(codes))
        zones.scatter(rows, read[1].gather(codes))
    return seconds, zones


def _like_example(cells: pl.Series, gap: str, suffix: str, zone: float) -> pl.Series:
    """Read the times in one spelling of ISO 8601, which polars does five times as fast."""
    is_alike = cells.str.contains(f"^{_DAY}{gap}{_CLOCK}{re.escape(suffix)}$")
    whole = cells.set(~is_alike, None).str.head(_WHOLE_SECONDS)
    moments = whole.str.to_datetime(f"%Y-%m-%d{gap}%H:%M:%S", strict=False, cache=False)
    fraction = cells.str.slice(_WHOLE_SECONDS).str.strip_suffix(suffix)
    seconds = moments.dt.epoch("s").cast(pl.Float64) - zone
    return seconds + fraction.cast(pl.Float64, strict=False).fill_null(0)


def _in_any_spelling(cells: pl.Series, kind: Dates) -> list[pl.Series]:
    cells = cells.str.strip_chars().str.to_lowercase()
    is_unusual = ~cells.str.contains(kind.pattern) & cells.str.contains(MAY_BE_RESPELT)
    if is_unusual.any():
        unusual = cells.filter(is_unusual)
        for pattern, replacement in RESPELLINGS:
            unusual = unusual.str.replace_all(pattern, re.sub(r"\\(.)", r"${\1}", replacement))
        cells.scatter(is_unusual.arg_true(), unusual)
    parts = cells.str.extract_groups(kind.pattern)
    hour, half = _field("hour"), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    zone = _field("zone_hour") * 3600 + _field("zone_minute") * 60
    zone = pl.when(pl.col("east") == "-").then(-zone).otherwise(zone)
    zone += 3600 * pl.col("zone").replace_strict(ZONES, default=0, return_dtype=pl.Float64)
    seconds = hour * 3600 + _field("minute") * 60 + _field("second") - zone
    if kind.dated:
        dates = parts.struct["date"].drop_nulls().unique()
        midnights = pl.Series([kind.midnight(date) for date in dates], dtype=pl.Float64)
        seconds += pl.col("date").replace_strict(
            dates, midnights, default=None, return_dtype=pl.Float64
        )
    else:
        seconds = pl.when(pl.col("date").is_null() & pl.col("hour").is_not_null()).then(seconds)
    return parts.struct.unnest().select(a=seconds + _field("fraction"), b=zone).get_columns()


def _field(name: str) -> pl.Expr:
    return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
