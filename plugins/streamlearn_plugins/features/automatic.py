"""The default features: a calendar for each column of dates, and words for free text."""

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
from streamlearn_plugins.features.tokens import FIRST_VERSION, length_of
from streamlearn_plugins.features.words import State, version_of, word_cells, word_columns

# A column is judged on its first values. One that stays nearly empty has only so many rows.
_FIRST_VALUES, _MOST_ROWS_JUDGED = 32, 10_000
# A dictionary's keys may be endless.
_MOST_COLUMNS = 1000
# Dates are shuffled if the first rows leap this often both ways, by more than this many seconds.
_LEAST_LEAPS, _MONTH = 4, 31 * 86_400
# A column is free text once one cell has this many words; or once this many cells have had a few
# words on average, and have nearly all differed.
_LONG_TEXT, _CELLS_JUDGED, _FEW_WORDS, _DIFFERENT_SHARE = 10, 16, 4, 0.9


def auto() -> Deriver:
    """Shapes and pairs; a calendar for each date column; and words for free text."""
    return Deriver(
        derive=_derive,
        update=lambda table, state: state.update(_state_after(table, state)),
        probation=_FIRST_VALUES,
        is_undecided=_is_undecided,
        derive_row=_derive_row,
        migrate=_migrate,
    )


def _derive(table: Table, state: State) -> dict[Hashable, Any]:
    found: dict[Hashable, Any] = {}
    state, rows = _state_after(table, state), table.seen + np.arange(len(table))
    for column, first, first_with_time, first_with_month, _ in state["calendars"]:
        if first <= rows[-1]:
            seconds = np.where(rows >= first, local_seconds(table, column), np.nan)
            found |= calendar_parts(
                column, seconds, rows >= first_with_time, rows >= first_with_month
            )
    for column, first in state["texts"]:
        if first <= rows[-1]:
            found |= word_columns(table, column, state["version"], first_row=first)
    return found


def _derive_row(cells: Cells, dates: Cells, state: State) -> Cells | None:
    for column, _, _ in state["undecided"]:
        if isinstance(cells.get(column), str):
            return None
    found: dict[Hashable, Any] = {}
    for column, _, first_with_time, first_with_month, past in state["calendars"]:
        with_hour, with_month = first_with_time < np.inf, first_with_month < np.inf
        if past is not None or (seconds := local_seconds_in(cells, dates, column)) is None:
            return None
        # `_updated_calendar` must see a row that has a first time of day.
        if has_time_of_day(seconds) and not with_hour:
            return None
        found |= calendar_of(column, seconds, with_hour, with_month)
    for column, _ in state["texts"]:
        found |= word_cells(cells, column, state["version"])
    return found


def _is_undecided(state: State) -> bool:
    return any(state.get(key) for key in ("undecided", "calendars", "texts"))


def _migrate(state: State) -> None:
    """Convert a state of format 2, which judged all its columns in the first 32 rows."""
    if state and "version" not in state:
        dates, cells = state.pop("dates"), state.pop("cells")
        state["calendars"] = [[column, 0, *firsts[:2], None] for column, firsts in dates]
        state["undecided"] = [[column, _FIRST_VALUES, seen] for column, seen in cells]
        state.update(categories=[], version=FIRST_VERSION)


def _state_after(table: Table, state: State) -> State:
    """Give the state that follows a table, with its new columns judged.

    `calendars` has each column of dates, followed by its `_updated_calendar`. `texts` has
    each column of free text with its first row, and `categories` the other columns of text. Those
    that are `undecided` have their last row, and the length and the hash of each cell so far.
    """
    version = version_of(state, table)
    calendars = {column: known for column, *known in state.get("calendars", ())}
    texts, categories = dict(state.get("texts", ())), list(state.get("categories", ()))
    undecided = {column: (end, list(cells)) for column, end, cells in state.get("undecided", ())}
    # The first version took up only the columns of the first rows.
    rows_open = _FIRST_VALUES if version == FIRST_VERSION else np.inf
    for column in table.dates():
        rows = [] if column in calendars else _rows_with_dates(table, column)
        if len(rows) and (first := table.seen + int(rows[0])) < rows_open:
            calendars[column] = [_first_derived(first), np.inf, np.inf, []]
    known = {*table.key, *texts, *categories, *undecided}
    for column in table.texts():
        is_new = column not in known and len(known) < _MOST_COLUMNS
        rows = _rows_with_text(table, column) if is_new else []
        if len(rows) and (first := table.seen + int(rows[0])) < rows_open:
            undecided[column] = min(first + _MOST_ROWS_JUDGED, rows_open), []
            known.add(column)
    for column, (end, cells) in list(undecided.items()):
        if (row := _row_that_shows_free_text(table, column, end, cells)) is not None:
            texts[column] = _first_derived(row) if len(cells) == 1 else row
        elif len(cells) == _FIRST_VALUES or table.seen + len(table) >= end:
            categories.append(column)
        else:
            continue
        del undecided[column]
    return {
        "version": version,
        "calendars": [
            [name, *_updated_calendar(table, name, *own)] for name, own in calendars.items()
        ],
        "texts": sorted(map(list, texts.items()), key=lambda item: item[1]),
        "categories": sorted(categories, key=repr),
        "undecided": [[column, *own] for column, own in undecided.items()],
    }


def _first_derived(row: int) -> int:
    """Give the row from which a column that starts at `row` is derived.

    After its probation, a plugin may be shown a column's first row only once that has been learnt.
    """
    return row if row < _FIRST_VALUES else row + 1


def _rows_with_dates(table: Table, column: Hashable) -> Any:
    return np.flatnonzero(np.isfinite(local_seconds(table, column)))


def _rows_with_text(table: Table, column: Hashable) -> Any:
    return np.flatnonzero(table.categories(column).codes >= 0) if column in table.texts() else []


def _row_that_shows_free_text(
    table: Table, column: Hashable, end: int, cells: list[list[Any]]
) -> int | None:
    """Add a column's values before the row `end` to `cells`, until they show it to be free text."""
    rows = _rows_with_text(table, column)[: _FIRST_VALUES - len(cells)]
    for row in map(int, rows):
        if table.seen + row < end:
            texts = table.categories(column)
            text = texts.levels[texts.codes[row]]
            cells.append([length_of(text), digest(text)])
            if _is_free_text(cells):
                return table.seen + row
    return None


def _updated_calendar(
    table: Table,
    column: Hashable,
    first: int,
    first_with_time: float,
    first_with_month: float,
    past: list[float] | None,
) -> list[Any]:
    """Give a calendar's first row, first with an hour, first with a month, and dates to judge.

    Dates that are in order get a yearly season from the model, so only shuffled ones get a month.
    """
    seconds = local_seconds(table, column)
    if first_with_time == np.inf and len(rows := np.flatnonzero(has_time_of_day(seconds))):
        first_with_time = table.seen + int(rows[0])
    if past is not None:
        rows = np.flatnonzero(np.isfinite(seconds))[: _FIRST_VALUES - len(past)]
        past = [*past, *seconds[rows].tolist()]
        if len(past) == _FIRST_VALUES:
            moves, past = np.diff(past), None
            if min((moves > _MONTH).sum(), (moves < -_MONTH).sum()) >= _LEAST_LEAPS:
                first_with_month = table.seen + int(rows[-1]) + 1
    return [first, first_with_time, first_with_month, past]


def _is_free_text(cells: list[list[Any]]) -> bool:
    lengths, hashes = zip(*cells, strict=True)
    is_varied = len(cells) >= _CELLS_JUDGED and len(set(hashes)) >= _DIFFERENT_SHARE * len(cells)
    return lengths[-1] >= _LONG_TEXT or (is_varied and sum(lengths) >= _FEW_WORDS * len(cells))
