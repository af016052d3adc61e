"""What is derived unless the user says otherwise."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from streamlearn import Deriver, Table
from streamlearn_plugins.features.calendars import (
    Cells,
    calendar_of,
    calendar_parts,
    has_time_of_day,
    local_seconds,
    local_seconds_in,
)
from streamlearn_plugins.features.digests import digest
from streamlearn_plugins.features.tokens import length_of
from streamlearn_plugins.features.words import word_cells, word_columns

_FIRST_ROWS = 32
# Dates are shuffled if the first rows leap this often both ways, by more than this many seconds.
_LEAST_LEAPS, _MONTH = 4, 31 * 86_400
# A column is free text once one cell has this many words; or once this many cells have had a few
# words on average, and have nearly all differed.
_LONG_TEXT, _CELLS_JUDGED, _FEW_WORDS, _DIFFERENT_SHARE = 10, 16, 4, 0.9


def auto() -> Deriver:
    """Shapes and pairs; a calendar for each date column; and words for free text."""

    def derive(table: Table, state: dict[str, Any]) -> dict[Hashable, Any]:
        found: dict[Hashable, Any] = {}
        dates, texts, _ = _judge(table, state)
        for column, (first_with_time, first_with_month, _) in dates:
            rows, seconds = table.seen + np.arange(len(table)), local_seconds(table, column)
            found |= calendar_parts(
                column, seconds, rows >= first_with_time, rows >= first_with_month
            )
        for column, first in texts:
            found |= word_columns(table, column, first_row=first)
        return found

    def update(table: Table, state: dict[str, Any]) -> None:
        state["dates"], state["texts"], state["cells"] = _judge(table, state)

    return Deriver(derive=derive, update=update, probation=_FIRST_ROWS, derive_row=_derive_row)


def _derive_row(cells: Cells, dates: Cells, state: dict[str, Any]) -> Cells | None:
    found: dict[Hashable, Any] = {}
    for column, (first_with_time, first_with_month, _) in state.get("dates", ()):
        with_hour, with_month = first_with_time < np.inf, first_with_month < np.inf
        if (seconds := local_seconds_in(cells, dates, column)) is None:
            return None
        # `_follow` must see a row that has a first time of day.
        if has_time_of_day(seconds) and not with_hour:
            return None
        found |= calendar_of(column, seconds, with_hour, with_month)
    for column, _ in state.get("texts", ()):
        found |= word_cells(cells, column)
    return found


def _judge(table: Table, state: dict[str, Any]) -> tuple[list[Any], list[Any], list[Any]]:
    """Each date column with what `_follow` gives, and each free text with its first row.

    Last come the undecided columns of text, each with the length and the hash of its cells so far.
    """
    dates, texts = dict(state.get("dates", ())), dict(state.get("texts", ()))
    cells = {column: list(seen) for column, seen in state.get("cells", ())}
    if (left := _FIRST_ROWS - table.seen) > 0:
        head = table.head(left)
        for column in head.dates():
            if np.isfinite(local_seconds(head, column)).any():
                dates.setdefault(column, [np.inf, np.inf, []])
        for column in (name for name in head.texts() if name not in table.key):
            for row, cell in enumerate(head[column], table.seen):
                if column not in texts and isinstance(cell, str):
                    seen = cells.setdefault(column, [])
                    seen.append([length_of(cell), digest(cell)])
                    texts |= {column: row} if _is_free_text(seen) else {}
    dates = {column: _follow(table, column, *known) for column, known in dates.items()}
    undecided = [item for item in cells.items() if item[0] not in texts and left > len(table)]
    return [*map(list, dates.items())], [*map(list, texts.items())], [*map(list, undecided)]


def _follow(
    table: Table, column: Hashable, first_with_time: float, first_with_month: float, past: list[Any]
) -> list[Any]:
    """Give the first row that has an hour, the first that has a month, and the first rows' dates.

    Dates that are in order get a yearly season from the model, so only shuffled ones get a month.
    """
    seconds = local_seconds(table, column)
    if first_with_time == np.inf and len(rows := np.flatnonzero(has_time_of_day(seconds))):
        first_with_time = table.seen + int(rows[0])
    if table.seen >= _FIRST_ROWS:
        return [first_with_time, first_with_month, []]
    past = [*past, *seconds[: _FIRST_ROWS - table.seen].tolist()]
    if table.seen + len(table) < _FIRST_ROWS:
        return [first_with_time, first_with_month, past]
    moves = np.diff(past)
    is_shuffled = min((moves > _MONTH).sum(), (moves < -_MONTH).sum()) >= _LEAST_LEAPS
    return [first_with_time, _FIRST_ROWS if is_shuffled else first_with_month, []]


def _is_free_text(cells: list[list[Any]]) -> bool:
    lengths, hashes = zip(*cells, strict=True)
    is_varied = len(cells) >= _CELLS_JUDGED and len(set(hashes)) >= _DIFFERENT_SHARE * len(cells)
    return lengths[-1] >= _LONG_TEXT or (is_varied and sum(lengths) >= _FEW_WORDS * len(cells))
