"""Reads a whole column of dates or times at once."""

from __future__ import annotations

import polars as pl

from streamlearn.schema import Dates


def seconds_and_zones(cells: pl.Series, kind: Dates) -> list[pl.Series]:
    """What `kind.read` gives for each cell, or null; and what `kind.zone` does."""
    parts = cells.str.strip_chars().str.to_lowercase().str.extract_groups(kind.pattern)
    hour, half = _field("hour"), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    zone = _field("zone_hour") * 3600 + _field("zone_minute") * 60
    zone = pl.when(pl.col("east") == "-").then(-zone).otherwise(zone)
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
