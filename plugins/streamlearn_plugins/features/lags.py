"""Earlier values of a column or of the target, and their rolling means."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from streamlearn import Deriver, Table, UsageError
from streamlearn.schema import Numbers

_LABELS = Numbers("point", booleans=True)
_MOST_ROWS, _MOST_GROUPS = 100_000, 100_000


def lag(column: str, rows: int = 1, mean: int = 0, by: str | None = None) -> Deriver:
    """A column's value `rows` earlier, and if asked the `mean` of that many that end there.

    With `by`, rows are counted within each value of that column. A target that is delayed gives
    way to the latest one that is known, and one that is absent to its own lag.
    """
    if not (1 <= rows <= _MOST_ROWS and 0 <= mean <= _MOST_ROWS):
        raise ValueError(f"rows must be from 1, and mean from 0, up to {_MOST_ROWS:,}.")
    name = f"{column}.lag{rows}" + (f".by.{by}" if by else "")

    def groups(table: Table, state: dict[str, Any]) -> Iterator[tuple[str, Any, Any, Any]]:
        """Each group's key, its rows here, and the numbers and values of those and earlier ones."""
        if by is not None and by == table.target:
            raise UsageError(f"--derive lag cannot group by {by!r}, which is the target.")
        values = _numbers(table, column)
        members: dict[str, Any] = {"=": np.arange(len(table))}
        if by:
            members = {}
            for row, key in enumerate(table[by].tolist()):
                members.setdefault(f"={key if key == key else None}", []).append(row)
        for key, here in members.items():
            numbers, past = state.get(key, ([], []))
            joined = np.append(past, values[here])
            if column == table.target:
                for at in np.flatnonzero(np.isnan(joined[max(rows, len(past)) :])):
                    at += max(rows, len(past))
                    joined[at] = joined[at - rows]
            yield key, here, np.append(numbers, table.seen + np.array(here)), joined

    def latest_known(table: Table, here: Any, numbers: Any) -> Any:
        hidden = table.hidden[here] if column == table.target else 0
        return numbers.searchsorted(table.seen + np.array(here) - hidden) - 1

    def derive(table: Table, state: dict[str, Any]) -> dict[Hashable, Any]:
        lagged, means = np.full((2, len(table)), np.nan)
        for _, here, numbers, values in groups(table, state):
            ends = np.arange(len(values) - len(here), len(values)) - rows
            ends = np.minimum(ends, latest_known(table, here, numbers))
            # Place -1 stands for any row before the first.
            values, total, count = np.append(values, np.nan), np.zeros(len(ends)), 0
            lagged[here] = values[ends.clip(-1)]
            # Summed afresh and in one order, so that neither batching nor a wild value lingers.
            for back in range(mean):
                terms = values[(ends - back).clip(-1)]
                total, count = (
                    total + np.where(np.isfinite(terms), terms, 0.0),
                    count + np.isfinite(terms),
                )
            means[here] = total / count
        return {name: lagged, **({f"{name}.mean{mean}": means} if mean else {})}

    def update(table: Table, state: dict[str, Any]) -> None:
        for key, here, numbers, values in list(groups(table, state)):
            oldest = min(len(values) - rows, latest_known(table, here, numbers)[-1]) - mean
            state.pop(key, None)
            state[key] = [part[max(oldest, 0) :].tolist() for part in (numbers, values)]
        while len(state) > _MOST_GROUPS:
            del state[next(iter(state))]

    return Deriver(derive=derive, update=update, needs_order=True)


def _numbers(table: Table, column: str) -> Any:
    """Labels count as numbers if they spell them."""
    values = table[column]
    if values.dtype != object:
        return values
    read = {cell: _LABELS.read("" if cell is None else str(cell)) for cell in set(values)}
    for cell in (cell for cell, number in read.items() if number is None):
        raise UsageError(
            f"--derive lag needs numbers, or true and false, and {column!r} holds {cell!r}."
        )
    return np.array([read[cell] for cell in values], float)
