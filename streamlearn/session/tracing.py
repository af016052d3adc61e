"""Keeps the latest scored rows with their times and series, for a picture of them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.features import Level
from streamlearn.features.listing import FEW_NAMES
from streamlearn.features.loops.state import COMMON_ROWS
from streamlearn.features.series_keys import SeriesName, series_keys, series_names
from streamlearn.features.vocabulary import disguised
from streamlearn.model import Model
from streamlearn.model.timing.clock import clock_of
from streamlearn.schema import Dates
from streamlearn.scoring import Answers

MOST_ROWS = 500_000
_MOST_PARTS = 1000
# Rows are in order if this share of them go one way in time.
_ORDERED_SHARE = 0.9


@dataclass(frozen=True, kw_only=True)
class Trace:
    """Some rows' `actual` targets beside a model's `outputs`, at their `times` on a `clock`.

    The times are seconds since 1970, written in a `zone`; or if that is None, plain numbers.
    `series` are places in `names`, which hold values of the columns `key`. `outputs` has a
    prediction, and then the ends of any interval. Frozen forecasts of a backtest have `origins`.
    """

    model: Model
    clock: str
    zone: float | None
    key: Sequence[str]
    names: Sequence[SeriesName]
    series: Integers
    times: Floats
    actual: Floats
    outputs: Floats
    origins: Floats | None = None

    @np.errstate(all="ignore")
    def worst(self, count: int, is_judged: np.ndarray) -> list[tuple[int, float]]:
        """Give the series whose errors in some rows are the largest share of their targets."""
        series, actual = self.series[is_judged], self.actual[is_judged]
        rows, errors = np.bincount(series), abs(actual - self.outputs[is_judged, 0])
        shares = np.bincount(series, errors) / np.bincount(series, abs(actual))
        # A series that has only just come would be the worst by chance.
        has_enough = rows >= min(COMMON_ROWS, np.median(rows[rows > 0]))
        ranked = np.flatnonzero(has_enough & np.isfinite(shares))
        ranked = ranked[np.argsort(-shares[ranked], kind="stable")][:count]
        return list(zip(ranked.tolist(), shares[ranked].tolist(), strict=True))

    def name_of(self, series: int) -> str:
        """Spell a series' key, with a hash in place of any rare value."""
        vocabulary, parts = self.model.learner.space.vocabulary, []
        is_common = (self.series == series).sum() >= COMMON_ROWS
        for column, text in zip(self.key, self.names[series], strict=True):
            level: Hashable = Level(column, text)
            if text and not is_common:
                if feature := vocabulary.level_feature(column, text):
                    level = next(vocabulary.named([feature]))
                elif len(self.names) > FEW_NAMES:
                    level = disguised(level)
            assert isinstance(level, Level)
            parts.append(level.text or "(missing)")
        return ", ".join(parts)


class Tracer:
    """Hears a model's answers, and keeps at least the latest `MOST_ROWS` of those it scored."""

    def __init__(self, model: Model):
        self._model, self._seen = model, 0
        self._start(None)

    def add(self, answers: Answers) -> None:
        """Take the rows that the model has just scored."""
        model, block = self._model, answers.block
        rows = np.flatnonzero(np.isfinite(answers.targets) & np.isfinite(answers.predictions))
        first, self._seen = self._seen, self._seen + len(rows)
        if model.head.has_labels or not len(rows):
            return
        # A stream's clock and its key may be found only after its first rows.
        if (layout := (self._clock_in(block), list(model.schema.series))) != self._layout:
            self._start(layout)
        clock, key = layout
        given = None if clock is None else block.numbers_of(clock)
        if given is None and (clock is not None or not model.derivation.needs_order):
            return
        times = first + 1.0 + np.arange(len(rows)) if given is None else given[rows]
        keys = series_keys(block, key)[rows]
        distinct, firsts = np.unique(keys, return_index=True)
        if (is_new := np.array([own not in self._names for own in distinct.tolist()])).any():
            names = series_names(block.take(rows[firsts[is_new]]), key)
            self._names.update(zip(distinct[is_new].tolist(), names, strict=True))
        self._keys.append(keys)
        self._cells.append(np.c_[times, answers.targets[rows], answers.outputs[rows, :3]])
        self._rows += len(rows)
        if self._rows > 1.5 * MOST_ROWS or len(self._keys) > _MOST_PARTS:
            self._join()

    def trace(self) -> Trace | None:
        """Give the latest rows, or None unless they came in some order of time."""
        if not (self._layout and self._rows):
            return None
        self._join()
        has_time = np.isfinite(self._cells[0][:, 0])
        keys, cells, clock = self._keys[0][has_time], self._cells[0][has_time], self._layout[0]
        distinct, series = np.unique(keys, return_inverse=True)
        moves = np.sign(np.diff(cells[:, 0]))
        is_in_order = max((moves >= 0).sum(), (moves <= 0).sum()) >= _ORDERED_SHARE * len(moves)
        if not (len(cells) and (is_in_order or self._model.schema.time)):
            return None
        return Trace(
            model=self._model,
            clock="row" if clock is None else str(clock),
            zone=date_zones(self._model).get(clock),
            key=self._layout[1],
            names=[self._names[key] for key in distinct.tolist()],
            series=series,
            times=cells[:, 0],
            actual=cells[:, 1],
            outputs=cells[:, 2:],
        )

    def _start(self, layout: tuple[Hashable | None, list[str]] | None) -> None:
        self._layout, self._rows = layout, 0
        self._keys: list[Integers] = []
        self._cells: list[Floats] = []
        self._names: dict[int, SeriesName] = {}

    def _clock_in(self, block: Block) -> Hashable | None:
        if time := self._model.schema.time:
            return time
        if clock := clock_of(self._model.learner):
            return clock.name
        return next((name for name in date_zones(self._model) if name in block.names), None)

    def _join(self) -> None:
        """Join the parts, and drop the oldest rows with the names of their series."""
        self._keys = [np.concatenate(self._keys)[-MOST_ROWS:]]
        self._cells = [np.concatenate(self._cells)[-MOST_ROWS:]]
        self._names = {key: self._names[key] for key in np.unique(self._keys[0]).tolist()}
        self._rows = len(self._keys[0])


def date_zones(model: Model) -> dict[Hashable | None, float]:
    """Give the zone of each column whose numbers are seconds since 1970."""
    zones: dict[Hashable | None, float] = {
        name: kind.offset
        for name, kind in model.schema.kinds.items()
        if isinstance(kind, Dates) and kind.dated
    }
    if (clock := clock_of(model.learner)) and clock.is_date:
        zones.setdefault(clock.name, clock.zone)
    return zones
