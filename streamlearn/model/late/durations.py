"""Reads `--delay` and `--wait`, and checks the column of times that they need."""

from __future__ import annotations

import re

from streamlearn.contracts import Block
from streamlearn.errors import UsageError
from streamlearn.features.times import with_dates
from streamlearn.schema import Schema

SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DELAY = re.compile(r"([0-9]+\.?[0-9]*) ?([a-z]*)")


def is_span(delay: object) -> bool:
    """Say whether a delay has a unit of time."""
    return hasattr(delay, "total_seconds") or str(delay).strip()[-1:].isalpha()


def needs_time(delay: object, flag: str = "--delay") -> UsageError:
    """Make the error for a span of time in rows that have none."""
    return UsageError(f"{flag} {delay} needs --time, the column that says when each row came.")


def parse_delay(delay: object, has_time: bool, flag: str = "--delay") -> float:
    """Read a delay as seconds, or as rows if there is no time."""
    if hasattr(delay, "total_seconds"):
        delay = f"{delay.total_seconds():f}s"
    parts = _DELAY.fullmatch(str(delay).strip().lower())
    if parts is None or parts[2] not in ("", *SECONDS):
        raise UsageError(
            f"{flag} is a number of rows, or a time such as 90s, 24h or 7d: not {delay!r}."
        )
    if not has_time and (parts[2] or not float(parts[1]).is_integer()):
        raise needs_time(delay, flag)
    return float(parts[1]) * SECONDS.get(parts[2], 1)


def require_time(block: Block, schema: Schema) -> None:
    """Raise unless a block has the schema's time, if there is one, as dates or numbers."""
    if (column := schema.time) is None or with_dates(block, schema).numbers_of(column) is not None:
        return
    if (text := block.categories.get(column)) is None:
        names = map(str, [*block.names, *block.categories])
        raise UsageError.unknown("column for --time", str(column), names)
    if (text.codes >= 0).any():
        raise UsageError(
            f"The column {column!r} holds neither dates nor numbers, so it cannot be --time."
        )
