"""Makes the rows that follow those that a model has learnt, and forecasts them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block, Categories
from streamlearn.contracts.parts import categories_of
from streamlearn.engine.time_state import DAY
from streamlearn.errors import DataError, UsageError, warn
from streamlearn.features.series_keys import SeriesName, key_column
from streamlearn.features.tables import no_targets
from streamlearn.model import Model
from streamlearn.model.series.reading import Timeline, timeline_of
from streamlearn.model.series.solving import leave_out_shape
from streamlearn.model.vetting.unfamiliar import Unfamiliar
from streamlearn.phrases import counted, natural, some_of
from streamlearn.schema import Dates, Numbers
from streamlearn.session.forecasts.given import Given, own_features
from streamlearn.session.forecasts.horizon import Horizon
from streamlearn.session.forecasts.spelling import TimeColumn, step_size
from streamlearn.session.forecasts.steps import TOLERANCE, Steps

MOST_STEPS, MOST_ROWS = 100_000, 50_000_000
# A series has ended if it had no row in this many of the latest seasons, and steps.
_IDLE_SEASONS, _IDLE_STEPS = 2, 10
_SUMMER_TIME = 3600
_ROWS_AT_ONCE = 2**16
_LIST_WIDTH = 60


class Forecasts(NamedTuple):
    """The `outputs` for some rows, whose `series` are places in `Future.names`."""

    times: Floats
    series: Integers
    outputs: Floats


class Future:
    """The steps of a `horizon`, for each of the series `names`. The model is spent on them."""

    def __init__(self, model: Model, horizon: Horizon):
        model.settings.refuse_bandit("forecast. `predict` gives its choices")
        self._model, self.key = model, list(model.schema.series)
        if (timeline := timeline_of(model.learner)) is None or not timeline.step:
            raise UsageError(
                "The model has not followed a series of numbers in time, so it cannot tell which "
                "rows come next. That takes dates or a --time that is not dropped, an intercept "
                "and the default --step. Otherwise, write the rows yourself and use `predict`."
            )
        self._timeline, self.time = timeline, _time_column(model, timeline)
        self._horizon = horizon.count(self.time.steps)
        if self._horizon > MOST_STEPS:
            raise UsageError(
                f"--horizon {horizon} is {self._horizon:,} steps, and at most {MOST_STEPS:,} can "
                "be forecast."
            )
        if not timeline.is_regular:
            warn(
                f"The times were irregular, or repeated with no --series. The forecasts are "
                f"{step_size(self.time.steps)} apart; for times of your own, use `predict`."
            )
        self.names: list[SeriesName] = []

    def forecasts(self, features: Block | None) -> Iterator[Forecasts]:
        """Forecast every series at each step in turn, with any `features` that are known."""
        model = self._model
        given = None if features is None else self._given(features)
        offsets = self._choose_series(given.names if given else [])
        if (rows := self._horizon * len(self.names)) > MOST_ROWS:
            raise UsageError(
                f"That is {rows:,} rows, and at most {MOST_ROWS:,} can be forecast. Give a shorter "
                "--horizon."
            )
        features_given = self._features_in(given)
        keys, forecaster, unfamiliar = self._keys(), model.forecaster(), Unfamiliar(model)
        for first in range(0, rows, _ROWS_AT_ONCE):
            steps, series = np.divmod(
                np.arange(first, min(first + _ROWS_AT_ONCE, rows)), len(self.names)
            )
            times = self.time.steps.times_of(steps + 1) + offsets[series] - self.time.zone
            block = self._timed(keys.take(series), times)
            if given:
                block = given.joined(block, steps + 1)
            block, outputs = forecaster.answer(block)
            if given:
                unfamiliar.add(
                    block.without({*block.feature_names()} - {*features_given, *self.key})
                )
            yield Forecasts(times, series, outputs)
        if given and given.unmatched and features_given:
            warn(
                f"No features were given for {given.unmatched:,} of {counted(rows, 'row')}, so "
                "they count as missing there."
            )
        for caution in unfamiliar.cautions():
            warn(caution)

    def _given(self, features: Block) -> Given:
        read = self._model.learner.space.reader.read_block(features)
        # The reader leaves out a key that is no feature.
        lost = {*self.key}.intersection(features.feature_names()).difference(read.feature_names())
        key: dict[Hashable, Categories] = {name: key_column(features, name) for name in lost}
        read = replace(read, categories={**read.categories, **key})
        return Given(read, self.time, self.key, self._horizon)

    def _choose_series(self, named: list[SeriesName]) -> Floats:
        """Settle the `names`. Give how much earlier than its step each series has its rows."""
        steps, wanted = self.time.steps, set(named)
        latest = self._timeline.ends + self.time.zone
        numbers = steps.numbers_of(latest)
        is_active = numbers > -max(_IDLE_SEASONS * steps.season, _IDLE_STEPS)
        offsets = np.zeros(len(latest)) if steps.months else latest - steps.times_of(numbers)
        offsets[(offsets > -TOLERANCE * steps.size) | (offsets <= -steps.size)] = 0.0
        chosen: dict[SeriesName, float] = {}
        ended, hidden = [], 0
        for name, is_on, offset in zip(
            self._timeline.names, is_active.tolist(), offsets.tolist(), strict=True
        ):
            if name is None:
                hidden += is_on
            elif is_on or name in wanted:
                chosen[name] = offset
            else:
                ended.append(repr(", ".join(name)))
        self.names = sorted({*chosen, *named}, key=lambda name: [*map(natural, name)])
        way_out = "To forecast one, name it in DATA."
        if ended:
            warn(f"Left out, for having no recent row: {some_of(ended, _LIST_WIDTH)}. {way_out}")
        if hidden and len(self.names) - len(chosen) < hidden:
            warn(f"Left out, as too rare for a saved model to name: {hidden:,} series. {way_out}")
        if not self.names:
            raise DataError("The model can name no series to forecast. Name them in DATA.")
        return np.array([chosen.get(name, 0.0) for name in self.names])

    def _keys(self) -> Block:
        """Make a row for each series, with the key's columns of the kinds that were learnt."""
        numbers, categories = {}, dict[Hashable, Categories]()
        for column, cells in zip(self.key, zip(*self.names, strict=True), strict=True):
            if self.is_number(column):
                numbers[column] = [float(cell or "nan") for cell in cells]
            else:
                categories[column] = categories_of(cell or None for cell in cells)
        table = np.array(list(numbers.values())).reshape(len(numbers), len(self.names)).T
        return Block(
            target=no_targets(len(table)), numbers=table, names=list(numbers), categories=categories
        )

    def is_number(self, column: Hashable) -> bool:
        """Say whether a column of the key was learnt as numbers."""
        return isinstance(self._model.schema.kinds.get(column), Numbers | Dates)

    def _timed(self, keys: Block, times: Floats) -> Block:
        time = self.time
        return replace(
            keys,
            numbers=np.column_stack([times, keys.numbers]),
            names=[time.name, *keys.names],
            zones={time.name: np.full(len(times), time.zone)} if time.has_dates else {},
        )

    def _features_in(self, given: Given | None) -> list[Hashable]:
        """List the model's features that are given, and warn of the others."""
        wanted = own_features(self._model, self.time.name)
        present = [name for name in wanted if given and name in given.columns]
        absent = [name for name in wanted if name not in present]
        if (exposure := self._model.settings.exposure) in absent:
            raise DataError(f"Give the future values of the exposure, {exposure!r}, as DATA.")
        listed = some_of([*map(repr, absent)], _LIST_WIDTH)
        stage = self._model.learner.loop.parts["series"]
        if absent and not present and not stage["is_resting"]:
            leave_out_shape(stage)
            warn(
                f"The model also learnt from {listed}. Without that, it forecasts from each "
                "series' own past alone. To use it, give the future values as DATA."
            )
        elif absent:
            warn(
                f"The model also learnt from {listed}, which will count as missing. That may spoil "
                "the forecast: give the future values as DATA, or learn with --drop."
            )
        return present


def _time_column(model: Model, timeline: Timeline) -> TimeColumn:
    clock, latest = timeline.clock, float(timeline.ends.max())
    zone, shift = clock.zone, (clock.first - latest + DAY / 2) % DAY - DAY / 2
    if zone and timeline.step >= DAY and abs(shift) == _SUMMER_TIME:
        # Rows that keep one time of day have passed into summer time, or out of it.
        zone += shift
    steps = Steps(
        first=clock.first + clock.zone,
        latest=latest + zone,
        size=timeline.step,
        is_date=clock.is_date,
        opening=np.column_stack([timeline.opens, timeline.closes]),
    )
    return TimeColumn.of(model.schema, clock.name, zone, steps)
