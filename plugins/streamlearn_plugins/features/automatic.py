"""What is derived unless the user says otherwise."""

from __future__ import annotations

import zlib
from collections.abc import Hashable
from typing import Any

import numpy as np

from streamlearn import Deriver, Table
from streamlearn_plugins.features.calendars import calendar_parts, has_time_of_day, local_seconds
from streamlearn_plugins.features.words import word_features

_FIRST_ROWS = 32
# A column is free text once one cell has this many words; or once this many cells have had a few
# words on average, and have nearly all differed.
_LONG_TEXT, _CELLS_JUDGED, _FEW_WORDS, _DIFFERENT_SHARE = 10, 16, 4, 0.9


def auto() -> Deriver:
    """Shapes and pairs; a calendar for each date column; and words for free text."""

    def derive(table: Table, state: dict[str, Any]) -> dict[Hashable, Any]:
        found: dict[Hashable, Any] = {}
        dates, texts, _ = _judge(table, state)
        for column, first_with_time in dates:
            with_hour = table.seen + np.arange(len(table)) >= first_with_time
            found |= calendar_parts(column, local_seconds(table, column), with_hour)
        for column, first in texts:
            cells = enumerate(table[column], table.seen)
            found[f"{column}:words"] = [
                word_features(column, c) if n >= first else {} for n, c in cells
            ]
        return found

    def update(table: Table, state: dict[str, Any]) -> None:
        state["dates"], state["texts"], state["cells"] = _judge(table, state)

    return Deriver(derive=derive, update=update, probation=_FIRST_ROWS)


def _judge(table: Table, state: dict[str, Any]) -> tuple[list[Any], list[Any], list[Any]]:
    """Each date column with its first row that has a time of day; each free text with its first.

    Last come the undecided columns of text, each with the length and the hash of its cells so far.
    """
    dates, texts = dict(state.get("dates", ())), dict(state.get("texts", ()))
    cells = {column: list(seen) for column, seen in state.get("cells", ())}
    if (left := _FIRST_ROWS - table.seen) > 0:
        head = table.head(left)
        for column in head.dates():
            if np.isfinite(local_seconds(head, column)).any():
                dates.setdefault(column, np.inf)
        for column in head.texts():
            for row, cell in enumerate(head[column], table.seen):
                if column not in texts and isinstance(cell, str):
                    seen = cells.setdefault(column, [])
                    seen.append([len(cell.split()), zlib.crc32(cell.encode(errors="replace"))])
                    texts |= {column: row} if _is_free_text(seen) else {}
    for column in [column for column, first in dates.items() if first == np.inf]:
        if len(rows := np.flatnonzero(has_time_of_day(local_seconds(table, column)))):
            dates[column] = table.seen + int(rows[0])
    undecided = cells.items() if left > len(table) else ()
    return [*map(list, dates.items())], [*map(list, texts.items())], [*map(list, undecided)]


def _is_free_text(cells: list[list[int]]) -> bool:
    lengths, hashes = zip(*cells, strict=True)
    is_varied = len(cells) >= _CELLS_JUDGED and len(set(hashes)) >= _DIFFERENT_SHARE * len(cells)
    return lengths[-1] >= _LONG_TEXT or (is_varied and sum(lengths) >= _FEW_WORDS * len(cells))
