"""Tells a column that names its rows from a category, and keeps those names out of files."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any

# A text column with this share of new values, over this many rows, identifies rows.
_SHARE, _LEAST_ROWS = 0.9, 50
_DISGUISE = "<id "


def is_identifier(levels: int, rows: int) -> bool:
    """Whether a text column with so many `levels` in so many `rows` is new in nearly every row."""
    return rows >= _LEAST_ROWS and levels >= _SHARE * rows


def disguise(level: str) -> str:
    """A name by which the level is known again, and from which it cannot be read."""
    if level.startswith(_DISGUISE):
        return level
    return (
        f"{_DISGUISE}{hashlib.blake2b(level.encode(errors='replace'), digest_size=8).hexdigest()}>"
    )


def disguise_identifiers(names: dict[str, Any], rows: Mapping[Any, int]) -> None:
    """Change what `SparseNames.export` gave. `rows` has each text column's rows with a level."""
    for levels in names["levels"]:
        if is_identifier(len(levels["names"]), rows[column := levels["column"]]):
            levels["names"] = list(map(disguise, levels["names"]))
            names["disguised"] += [column] * (column not in names["disguised"])
