"""Freezes a learning model at each origin, and has the copy forecast the rows that follow."""

from __future__ import annotations

import copy
import gc
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from streamlearn.array_types import Integers
from streamlearn.contracts import Block
from streamlearn.errors import DataError
from streamlearn.features.times import times_in
from streamlearn.inputs.blocks import without_targets
from streamlearn.model import Model, feeding
from streamlearn.model.forecasting import Forecaster
from streamlearn.phrases import counted
from streamlearn.session.forecasts.past import Past, SeriesNumbers
from streamlearn.session.forecasts.result import ScoredRows
from streamlearn.session.forecasts.spelling import TimeColumn
from streamlearn.session.forecasts.survey import times_of_targets
from streamlearn.session.forecasts.tally import Guesses

DEFAULT_ORIGINS = 8
_LEAST_STEPS_LEARNT = 2
_MANY_ROWS = 2**18
_BEFORE_ALL = -(2**62)


def choose_origins(steps: int, horizon: int, wanted: int | None) -> Integers:
    """Number the origins, a horizon apart, among the latest `steps` that may be learnt or scored.

    Unless so many are `wanted`, there are fewer if the first would have learnt under a horizon.
    """
    most = (steps - _LEAST_STEPS_LEARNT) // horizon
    if most < (wanted or 1):
        fewer = f", or --origins {most}" if most > 0 else ""
        raise DataError(
            f"The rows span {counted(max(steps, 0), 'usable step')}, which is too few to learn "
            f"from and then forecast {horizon:,} ahead from {counted(wanted or 1, 'origin')}. "
            f"Give a shorter --horizon{fewer}."
        )
    count = wanted or max(min(DEFAULT_ORIGINS, most, steps // horizon - 1), 1)
    return horizon * np.arange(-count, 0)


def frozen_copy(model: Model) -> Model:
    """Copy a model as it would be saved if its input ended here, and then loaded to predict."""
    twin = Model(model.settings)
    twin.restore(model.export(is_stored=False))
    feeding.learn_what_waits(twin)
    twin.freeze()
    return twin


@dataclass(frozen=True)
class _Frozen:
    """The model and the baselines that forecast from the step `origin`."""

    origin: int
    model: Forecaster
    past: Past


class Origins:
    """Watches one model learn. A forecast knows the targets up to `delay` steps before its origin.

    `deliver` is given rows that were forecast, their forecasts, and the baselines' guesses.
    """

    def __init__(
        self,
        model: Model,
        time: TimeColumn,
        key: Sequence[str],
        origins: Integers,
        delay: int,
        deliver: Callable[[Block, ScoredRows, Guesses], None],
    ):
        self._model, self._time, self._delay, self._deliver = model, time, delay, deliver
        self._waiting, self._horizon = origins.tolist(), -int(origins[-1])
        self._forecasters: list[_Frozen] = []
        self._past, self.series = Past(time.steps.season), SeriesNumbers(key)
        self._reached, self.wild_rows = _BEFORE_ALL, 0

    def pieces(self, block: Block) -> Iterator[slice]:
        """Cut a block where a copy is due. Learn each piece before the next is cut."""
        times = times_of_targets(block, self._time.name)
        steps, has_time = np.full(len(block), _BEFORE_ALL), np.isfinite(times)
        steps[has_time] = self._time.steps.numbers_of(times[has_time])
        self.wild_rows += int((steps > 0).sum())
        steps[steps > 0] = _BEFORE_ALL
        reached = np.maximum.accumulate(np.maximum(steps, self._reached))
        self._reached = int(reached.max(initial=self._reached))
        due = [origin for origin in self._waiting if origin - self._delay < self._reached]
        del self._waiting[: len(due)]
        cuts = reached.searchsorted(np.array(due, int) - self._delay, "right").tolist()
        for origin, ends in zip(
            [None, *due], itertools.pairwise([0, *cuts, len(block)]), strict=True
        ):
            if origin is not None:
                self._freeze(origin)
            if ends[0] < ends[1]:
                rows = slice(*ends)
                self._see(block[rows], steps[rows], reached[rows])
                yield rows

    def _freeze(self, origin: int) -> None:
        """Copy the model and the baselines, in place of any copies that have done their work."""
        model, done = self._model, origin - self._delay - self._horizon
        self._forecasters = [frozen for frozen in self._forecasters if frozen.origin > done]
        if model.rows > _MANY_ROWS:
            # A learner refers to itself, so a large copy would outstay its use.
            gc.collect()
        if model.rows or model.held().get("held"):
            forecaster = frozen_copy(model).forecaster()
            self._forecasters.append(_Frozen(origin, forecaster, copy.deepcopy(self._past)))

    def _see(self, block: Block, steps: Integers, reached: Integers) -> None:
        """Forecast some rows that the model has yet to learn, and teach them to the baselines."""
        assert isinstance(block.target, np.ndarray)
        rows = np.flatnonzero(steps > _BEFORE_ALL)
        series = np.zeros(len(block), np.int64)
        series[rows] = self.series.of(block, rows)
        for forecaster in self._forecasters:
            if end := int(reached.searchsorted(forecaster.origin + self._horizon, "right")):
                self._forecast(forecaster, block[:end], steps[:end], series[:end])
        self._past.learn(series[rows], steps[rows], block.target[rows])

    def _forecast(self, by: _Frozen, block: Block, steps: Integers, series: Integers) -> None:
        hidden = without_targets(block, slice(None))
        _, outputs = by.model.answer(hidden)
        if not len(rows := np.flatnonzero(steps > by.origin)):
            return
        block, steps, series = block.take(rows), steps[rows], series[rows]
        origin = self._time.steps.times_of(np.array([by.origin]))[0] - self._time.zone
        times = times_in(block, self._time.name)
        assert isinstance(block.target, np.ndarray)
        origins = np.full(len(rows), origin)
        scored = ScoredRows(origins, steps - by.origin, times, series, block.target, outputs[rows])
        self._deliver(block, scored, by.past.guesses(series, steps))
