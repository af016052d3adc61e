"""Finds the dates in a block before a model has read it."""

from __future__ import annotations

import itertools
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.contracts import Block
from streamlearn.contracts.parts import RawTexts
from streamlearn.features.tables import read_texts
from streamlearn.schema import Dates, Judge, Kind, Numbers, Schema


def with_dates(block: Block, schema: Schema) -> Block:
    """Read the columns of text from Python that hold dates, or the schema's time."""
    kinds: dict[Hashable, Kind] = {}
    for name, column in block.categories.items():
        if isinstance(column, RawTexts):
            kind = schema.kinds.get(name)
            if kind is None or kind == Numbers(unit=None):
                kind = _judged(name, column, schema)
            if isinstance(kind, Dates) or (isinstance(kind, Numbers) and name == schema.time):
                kinds[name] = kind
    if not kinds:
        return block
    # The learner warns of stray text.
    block = read_texts(block, kinds, lambda name, text: None, schema.gaps)
    dates = {name: kind for name, kind in kinds.items() if isinstance(kind, Dates)}
    return replace(block, times={**dates, **block.times})


def date_columns(block: Block, schema: Schema) -> list[str]:
    """List the columns of dates in a block that `with_dates` has read."""
    kinds = {**schema.kinds, **block.times}
    dated = {name for name, kind in kinds.items() if isinstance(kind, Dates) and kind.dated}
    return [name for name in block.feature_names() if name in dated and isinstance(name, str)]


def times_in(block: Block, column: Hashable) -> Floats:
    """Give each row's number in a column, with NaN for a row that has none or is skipped."""
    given = block.numbers_of(column)
    if given is None:
        return np.full(len(block), np.nan)
    times = np.where(np.isfinite(given), given, np.nan)
    times[[fault.row for fault in block.faults if fault.skipped]] = np.nan
    return times


def carried_on(times: Floats, before: float) -> Floats:
    """Fill each missing time with the one before it, starting from `before`."""
    latest = np.maximum.accumulate(np.where(np.isnan(times), -1, np.arange(len(times))))
    return np.append(times, before)[latest]


def _judged(name: Hashable, column: RawTexts, schema: Schema) -> Kind | None:
    """Judge a column by its distinct cells, since a panel's first rows share one date."""
    cells = (column.levels[code] for code in column.codes[column.codes >= 0])
    filled = itertools.filterfalse(schema.gaps.has, cells)
    first = list(itertools.islice(filled, 1))
    if not (first and any(letter.isdigit() for letter in first[0])):
        return None
    sample = Judge.sample_size
    distinct = list(dict.fromkeys([*first, *itertools.islice(filled, 50 * sample)]))[:sample]
    return schema._judge_cells(name, distinct, is_numeric=False, is_typed=False)
