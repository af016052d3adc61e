"""Tells a column that names its rows from a category."""

from __future__ import annotations

# A text column with this share of new values, over this many rows, identifies rows.
_SHARE, _LEAST_ROWS = 0.9, 50


def is_identifier(levels: int, rows: int) -> bool:
    """Whether a text column with so many `levels` in so many `rows` is new in nearly every row."""
    return rows >= _LEAST_ROWS and levels >= _SHARE * rows
