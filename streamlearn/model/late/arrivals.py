"""Reads what each row of a log brings under `--id`: features, a label, and a time."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.contracts.parts import RawLevels
from streamlearn.features.series_keys import key_column
from streamlearn.features.times import times_in, with_dates
from streamlearn.inputs.blocks import has_target
from streamlearn.model.late.delay_clock import DelayClock
from streamlearn.schema import Dates, Schema

Flags = NDArray[np.bool_]


class Moments(NamedTuple):
    """For each of some rows: when its own wait `starts`, and the `limit` that it sets for others.

    A wait that started before the limit is over. One whose start is infinite has yet to start.
    A label `is_overdue` if its own time is over a wait ahead of the `clock`, which doubts it.
    """

    starts: Floats
    limits: Floats
    is_overdue: Flags
    clock: DelayClock


def moments_of(block: Block, schema: Schema, is_question: Flags, clock: DelayClock) -> Moments:
    """Run the clock over a block. Without a time, it counts the rows that ask a question."""
    is_overdue = np.zeros(len(block), bool)
    if schema.wait is None:
        never = np.full(len(block), np.inf)
        return Moments(never, -never, is_overdue, clock)
    if schema.time is None:
        counts = np.cumsum(is_question, dtype=np.float64) + max(clock.now, 0.0)
        clock = DelayClock(float(counts.max(initial=clock.now)))
        return Moments(counts, counts - schema.wait, is_overdue, clock)
    given = times_in(with_dates(block, schema), schema.time)
    # A label may bear the time of its row, which is no sign that the clock was put back.
    now, starts, clock = clock.read(given, schema.wait, may_go_back=is_question)
    is_overdue = np.isinf(starts) & np.isfinite(given) & ~is_question
    starts = np.minimum.accumulate(np.where(np.isfinite(starts), starts, np.inf)[::-1])[::-1]
    return Moments(starts, now - schema.wait, is_overdue, clock)


def has_features(block: Block, rows: Integers, schema: Schema) -> Flags:
    """Say for some rows whether each holds more than gaps, times and flags that are false."""

    def is_feature(name: Hashable) -> bool:
        column = name if name in schema.kinds else str(name).rpartition(".")[0]
        if schema.action and name in schema._choice_columns:
            return False
        return not (column == schema.time or isinstance(schema.kinds.get(column), Dates))

    def tells(names: list[Hashable], columns: NDArray[Any], values: Floats) -> Flags:
        is_flag = np.array([getattr(schema.kinds.get(n), "is_flag", False) for n in names], bool)
        is_held = np.array(list(map(is_feature, names)), bool)[columns] & ~np.isnan(values)
        return is_held & ~(is_flag[columns] & (values == 0))  # type: ignore[no-any-return]

    if not len(rows):
        return np.zeros(0, bool)
    found: Flags = tells(list(block.names), np.arange(len(block.names)), block.numbers[rows]).any(1)  # type: ignore[assignment]
    if len(block.sparse.values):
        sparse = block.sparse.take(rows).distinct()
        found[sparse.rows[tells(list(sparse.names), sparse.columns, sparse.values)]] = True
    for name, column in block.categories.items():
        if is_feature(name):
            levels = column.cleaned(schema.gaps) if isinstance(column, RawLevels) else column
            found |= levels.codes[rows] >= 0
    if schema.action:
        # A reward that names no action can only be for an earlier row.
        found &= (key_column(block, schema.action).codes[rows] >= 0) | ~has_target(block)[rows]
    return found
