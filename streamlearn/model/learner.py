"""A linear model over named features, whose targets are numbers."""

from __future__ import annotations

import math
import sys
import threading
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.contracts.block import place_of
from streamlearn.engine import Asking, Engine, Loop, Rows, StoppedError
from streamlearn.engine.ordered_columns import ROWS_TO_JUDGE, count_columns, start_watching
from streamlearn.engine.saved_state import check_loop, saved_state
from streamlearn.engine.state import PROMPT
from streamlearn.errors import DivergenceError, PluginError, StreamlearnError
from streamlearn.features import Encoder, FeatureSpace
from streamlearn.features.loops.state import WINDOW_ROWS
from streamlearn.features.series_keys import name_of
from streamlearn.model import timing
from streamlearn.model.locks import new_lock
from streamlearn.model.named_loop import NamedLoop
from streamlearn.model.nonlinear import choosing
from streamlearn.model.nonlinear.checkpoints import hold_checkpoint
from streamlearn.model.nonlinear.layout import check_terms, lay_out_restored
from streamlearn.model.row_values import checked_target, checked_weight
from streamlearn.model.series.index import SeriesIndex
from streamlearn.model.series.rings import check_series
from streamlearn.model.settings import Settings
from streamlearn.model.timing.checking import check_timing
from streamlearn.model.timing.columns import Roles, roles_of
from streamlearn.schema import Schema

# So many rows of a block are read together. If they must go one at a time, so many do.
_ROWS_READ, _ROWS_ONE_AT_A_TIME = 2**16, 1024
# That of the absolute loss under normal errors, in typical errors. The squared loss has 1.
_FLAT_CURVATURE = 2 / math.pi


class Learner(NamedLoop):
    """Predicts each row and then learns it. A row gives the same model however it comes.

    The weights that it shows are those of its engine's first loop.
    """

    def __init__(
        self,
        settings: Settings,
        schema: Schema | None = None,
        lock: threading.RLock | None = None,
        lags: Collection[Hashable] = (),
        is_side: bool = False,
    ):
        # The columns that hold earlier values. The model adds to them as they are derived.
        self.lags = lags
        # One side of an interval learns only how far off the forecasts of any series are.
        self._is_side = is_side
        is_tuning_free = settings.step is None and settings.fit_intercept
        self._may_follow_series = is_tuning_free and settings.loss.task != "binary"
        self._may_follow_series &= not settings.is_bandit
        self.series: SeriesIndex | None = None
        self.engine = engine = self._new_engine(settings)
        self._schema = schema or Schema()
        space = FeatureSpace(engine, self._schema, settings.max_features, self._changed)
        super().__init__(engine.loops[0], Encoder(space), settings, lock or new_lock())
        # Two classes need only one loop.
        self.classes = 2
        # For each loop, the count of rows at which its next checkpoint is due.
        self._due: list[int] = []
        # For a shard: the columns of the terms to take.
        self.fixed_terms: Sequence[Sequence[Hashable]] | None = None
        self.loss = engine.loss
        self._start_terms(self.loop)
        self.schedule()
        self._changed()

    @property
    def may_refuse_rows(self) -> bool:
        """Whether a good row could fail: a fixed step may diverge, and some plugins may raise."""
        return self.settings.step is not None or self.engine.has_journal

    @property
    def is_panel(self) -> bool:
        """Whether its rows are those of several series."""
        return self.loop.is_auto and bool(self.loop.parts["level"]["is_unused"])

    @property
    def floor(self) -> float:
        """The least answer: 0 under a log link, or while no target has been negative."""
        is_signed = not self.loop.is_auto or self.loop["has_negatives"]
        return -math.inf if is_signed and not self.loop["log_link"] else 0.0

    def predict_row(self, x: Mapping[Any, Any]) -> float:
        with self.lock:
            if self.series:
                return self.encoder.run_row(x, 0.0, 0.0, series=self._series_of(x, False))
            return self.encoder.run_row(x, 0.0, 0.0)

    def logits(self, x: Mapping[Any, Any]) -> list[float]:
        """Give a mapping's logit for each of three or more classes."""
        with self.lock:
            self.predict_row(x)
            return self.engine.logits

    def learn_row(self, x: Mapping[Any, Any], y: Any, weight: Any) -> None:
        if not (type(y) is type(weight) is float and y - y == 0.0 < weight < math.inf):
            y, weight = checked_target(y), checked_weight(weight)
        if (schema := self._schema).missing and self._is_code(y, schema):
            return
        try:
            with self.lock:
                if schema.series:
                    self.encoder.run_row(x, y, weight, series=self._series_of(x, weight > 0))
                else:
                    self.encoder.run_row(x, y, weight)
                self._rows_to_go -= 1
                if self._rows_to_go <= 0:
                    self._tend()
        except StoppedError as stop:
            raise self._explain(stop) from stop.cause

    def run_block(
        self,
        block: Block,
        out: Floats | None = None,
        tickets: Integers | None = None,
        widths: Floats | None = None,
    ) -> Floats:
        """Predict each row, and then learn it if it has a target and a positive weight.

        If a row is refused, `out` still holds the predictions of the rows before it. `tickets`
        say which level each row gets, as `engine/state.py` explains. Any `widths` are set to how
        far off each prediction tends to be, beside the others.
        """
        asking = Asking.plain(len(block))
        asking.tickets[:] = PROMPT if tickets is None else tickets
        with self.lock:
            shape = (len(block), self.classes) if self.classes > 2 else len(block)
            predictions = np.empty(shape) if out is None else out
            try:
                self._run_block(block, predictions, asking)
            finally:
                if widths is not None:
                    widths[:] = asking.widths
        return predictions

    def encode(self, block: Block) -> Rows:
        """Number the features of a block's rows, and learn nothing."""
        with self.lock:
            return self.encoder.rows_of(block)

    @property
    def width(self) -> float:
        """How far off the latest prediction tends to be, beside others."""
        return float(self.loop["width"])

    @property
    def is_in_stream(self) -> bool:
        """Whether a row with no time is answered as the stream's next."""
        return bool(self.loop["is_in_stream"])

    def set_flag(self, name: str, value: bool) -> None:
        """Set one of the loops' flags that is not saved: `is_in_stream` or `is_repeating`."""
        if self.loop[name] != value:
            with self.engine.changing():
                for loop in self.engine.loops:
                    loop[name] = value
                self.space.vocabulary.table["is_repeating"] = self.loop["is_repeating"]

    def set_classes(self, count: int) -> None:
        """Add classes, or take back some that have learnt nothing.

        With more than two, a target is a class's number.
        """
        if count == self.classes:
            return
        with self.engine.changing():
            loops = count if count > 2 else 1
            self.engine.drop_loops(loops)
            try:
                while len(self.engine.loops) < loops:
                    self._start_terms(self.engine.add_loop())
            except MemoryError:
                self.engine.drop_loops(len(self._due))
                raise
            self.classes = count
            self.space.vocabulary.set_limit(max(self.settings.max_features // loops, 1))
            self._due = [*self._due, *[0] * loops][:loops]
            self._tend()
            self._changed()

    def named_loops(self) -> list[NamedLoop]:
        """List the loops: one, or one for each of three or more classes."""
        return [NamedLoop(one, self.encoder, self.settings, self.lock) for one in self.engine.loops]

    def schedule(self) -> None:
        """Ask every loop anew for the count of rows at which its next checkpoint is due."""
        self._due = [0] * len(self.engine.loops)
        self._tend()

    def end_trial(self) -> None:
        """Drop any rival. No prediction changes."""
        with self.lock:
            self.engine.end_trial()

    def state(self, is_stored: bool = False) -> dict[str, Any]:
        """Give all that learning goes on from, as plain containers and named arrays.

        The arrays are views, which are good only under the lock. A state that `is_stored` has been
        checked, and lacks the rows' own values that are no longer needed.
        """
        with self.lock:
            if is_stored:
                self._check()
            loops = [saved_state(loop, is_stored) for loop in self.engine.loops]
            series = self.series and self.series.export(is_stored)
            state = {"features": self.space.export(is_stored), "loops": loops, "series": series}
            return state | {"blends": self.engine.blends}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take on a `state`, or raise ValueError. This learner must be new."""
        features, loops = state["features"], state["loops"]
        if not state["blends"]:
            self.engine.stop_blending()
        self._set_loops(len(loops))
        with self.engine.changing():
            self.engine.restore(loops, len(features["columns"]), features["vocabulary"]["size"])
            self.space.restore(features)
            for loop, own in zip(self.engine.loops, loops, strict=True):
                if loop.is_auto and own["ordered"] is None:
                    start_watching(loop, range(len(self.space.columns)))
                    # A checkpoint before any new row would change what the model answers.
                    loop.parts["time"]["next_checkpoint"] = 0
            if state["series"]:
                self.series = SeriesIndex(self.engine, state["series"]["columns"])
                self.series.restore(state["series"])
            self._check()
            if self.loop.is_auto:
                for loop in self.engine.loops:
                    lay_out_restored(loop.parts["terms"])
                    count_columns(loop)
            self.schedule()

    @property
    def _follows_series(self) -> bool:
        """Whether it may use each series' own past. A blend leaves that to its forecasters."""
        return self._may_follow_series and not self.engine.blends

    def _new_engine(self, settings: Settings) -> Engine:
        return new_engine(settings)

    def _set_loops(self, count: int) -> None:
        self.set_classes(max(count, 2))

    def _follow_schema(self, names: Iterable[Hashable]) -> None:
        """Start to follow each series, once the schema names their key. A row has these `names`."""
        if self._follows_series and not self.is_panel:
            with self.engine.changing():
                # The series' own pasts take the place of the level.
                self.loop.parts["level"]["is_unused"] = True
                if not self._is_side:
                    self.series = SeriesIndex(self.engine, self._schema.series)
                    self.series.start()
                    self._leave_out_lone_key(names)
                if self.rows:
                    timing.start_afresh(self.loop, self._roles())
                    self.schedule()

    def _leave_out_lone_key(self, names: Iterable[Hashable]) -> None:
        """Keep the key as a feature only if some column's effect could differ by series.

        Its weights follow each series' level, and so make far forecasts seem better than they are.
        """
        schema = self._schema
        known = {schema.time, *schema.series, *self.lags, *self.space.reader.unused()}
        if all(name in known or str(name).startswith(f"{schema.time}.") for name in names):
            schema.identifiers = list(dict.fromkeys([*schema.identifiers, *schema.series]))
            self.space.on_change()

    def _series_of(self, x: Mapping[Any, Any], is_learnt: bool) -> int:
        if is_learnt and not self.series:
            self._follow_schema(x)
        if not self.series:
            return 0
        return self.series.number(name_of(x, self.series.columns, self._schema.gaps), is_learnt)

    def _check(self) -> None:
        """Raise ValueError unless every loop fits the names."""
        columns = len(self.space.columns)
        for loop in self.engine.loops:
            check_loop(loop, columns, self.space.vocabulary.size)
            if loop.is_auto:
                check_terms(loop.parts["terms"], columns)
                check_timing(loop, columns)
                check_series(
                    loop.parts["series"], len(self.series.names) if self.series else 0, columns
                )

    def _start_terms(self, loop: Loop) -> None:
        if self.settings.has_terms:
            choosing.start(loop, self.settings.average)

    def _tend(self) -> None:
        """Hold any checkpoint that is due, and note how many rows may pass before the next."""
        rows = self.rows
        with self.engine.changing():
            for at, due in enumerate(self._due):
                if due <= rows:
                    self._due[at] = self._tend_loop(self.engine.loops[at])
            self._rows_to_go = min(self._due) - rows

    def _tend_loop(self, loop: Loop) -> int:
        due = sys.maxsize
        if loop.is_auto and self.settings.fit_intercept:
            due = timing.tend(loop, self._roles)
        if loop.is_auto and (stage := loop.parts["terms"])["is_on"]:
            if loop.rows >= stage["next_checkpoint"]:
                hold_checkpoint(self, loop)
            due = min(due, int(stage["next_checkpoint"]))
        return due

    def _run_block(self, block: Block, predictions: Floats, asking: Asking) -> None:
        assert isinstance(block.target, np.ndarray)
        has_target = np.isfinite(block.target)
        weights = np.where(has_target, 1.0 if block.weight is None else block.weight, 0.0)
        if block.is_sparse and self.engine.blends and not self.rows and weights.any():
            # A sparse matrix leaves out its zeros, which are no gaps.
            self.engine.stop_blending()
        if block.is_sparse and not len(block.sparse.names) and weights.any():
            self.space.declare_positions(block.sparse.width)
        if self._schema.series and not self.is_panel and weights.any():
            self._follow_schema(block.feature_names())
        done = 0
        try:
            while done < len(block):
                rows = slice(done, done + _ROWS_READ)
                # A young model learns rows one at a time, but the questions before them go at once.
                if not self.space.has_settled and (asked := weights[rows].astype(bool).argmax()):
                    rows = slice(done, done + int(asked)) if asked > WINDOW_ROWS else rows
                some = block[rows] if done or len(block) > rows.stop else block
                for part in self._run_some(some, weights[rows], asking[rows]):
                    predictions[done : done + len(part)] = part
                    done += len(part)
        except StoppedError as stop:
            if len(stop.predictions):
                predictions[done : done + len(stop.predictions)] = stop.predictions
            raise self._explain(stop, block, done + len(stop.predictions)) from stop.cause
        finally:
            self._rows_to_go = min(self._due) - self.rows

    def _run_some(self, block: Block, weights: Floats, asking: Asking) -> Iterator[Floats]:
        """Run a block's first rows, or all of them, and hold each checkpoint on the way."""
        # Ctrl-C may have come between a row and its checkpoint.
        self._tend_if_due()
        if block.times and weights.any() and not self.rows:
            # The first row settles the clock, and as a mapping it would not show a later date.
            block, weights = block[: (end := int(weights.astype(bool).argmax()) + 1)], weights[:end]
            block = replace(
                block, times={n: t for n, t in block.times.items() if _ends_with_number(block, n)}
            )
        if self.series:
            numbers = self.series.numbers(block, weights > 0)
            block, weights = block[: len(numbers)], weights[: len(numbers)]
            asking.series[: len(numbers)] = numbers
        reader, targets = self.space.reader, block.target
        assert isinstance(targets, np.ndarray)
        if weights.any():
            reader.note_times(block.times)
        elif self.engine.blends and not self.space.columns:
            # No date has been noted yet, and it must not pass for a forecast.
            block = block.without(block.times)
        block = reader.read_block(block)
        if (familiar := self.space.rows_before_newcomer(block, weights > 0)) < len(block):
            block, weights = block[: familiar or 1], weights[: familiar or 1]
        if not familiar or (cells := self.encoder.cells_of(block, weights > 0)) is None:
            is_young = self.space.is_young and weights.any()
            records = block[: WINDOW_ROWS if is_young else _ROWS_ONE_AT_A_TIME].to_records()
            for row, x in enumerate(records):
                task = targets[row], weights[row], int(asking.tickets[row]), not block.is_sparse
                prediction = self.encoder.run_row(x, *task, asking.series[row])
                asking.widths[row] = self.width
                self._tend_if_due()
                yield np.array([self.engine.logits if self.classes > 2 else prediction])
            return
        done = 0
        while done < len(block) and cells.columns is self.space.columns:
            most_learnt = min(self._due) - self.rows
            part = self.encoder.run_rows(cells, done, targets, weights, asking, most_learnt)
            self._tend_if_due()
            done += len(part)
            yield part

    def _tend_if_due(self) -> None:
        if self.rows >= min(self._due):
            self._tend()

    def _is_code(self, y: float, schema: Schema) -> bool:
        """Say whether a target is a code for "no value"."""
        return self.settings.loss.task != "binary" and y in schema.gaps.codes

    def _changed(self) -> None:
        """Follow a change in what some key means."""
        self.encoder.expire()
        # A new column brings a checkpoint forward.
        self._due = [min(due, self.rows + ROWS_TO_JUDGE) for due in self._due]
        self._rows_to_go = min(self._rows_to_go, ROWS_TO_JUDGE)
        if self.settings.step is None and self.settings.fit_intercept and not self.rows:
            with self.engine.changing():
                timing.start(self.loop, self._roles())

    def _roles(self) -> Roles:
        forecasts = self._follows_series and not self._is_side
        lags = () if self.engine.blends else self.lags
        return roles_of(self.space, lags, not self.settings.mirror.radius, forecasts)

    def _explain(
        self, stop: StoppedError, block: Block | None = None, row: int = 0
    ) -> StreamlearnError:
        where = f"row {self.rows + 1:,}"
        if block is not None and (place := place_of(block, row)):
            where += f" ({place})"
        if not stop.diverged:
            return PluginError(f"{stop}, at {where}. The model is as it was before that row.")
        return DivergenceError(
            f"The step {self.settings.step:g} diverged at {where}. The model is as it was "
            "before that row. Use a smaller step, scale the features, or use the step 'auto'."
        )


def _ends_with_number(block: Block, name: Hashable) -> bool:
    numbers = block.numbers_of(name)
    return numbers is not None and math.isfinite(numbers[-1])


def new_engine(settings: Settings) -> Engine:
    """Make the engine that some settings call for."""
    loss = settings.loss
    engine = Engine(loss, settings.mirror, settings.step, settings.fit_intercept, settings.average)
    if settings.l1 or settings.l2:
        # Penalised weights are no longer shares.
        engine.stop_blending()
        engine.penalise(settings.l1, settings.l2, _FLAT_CURVATURE if loss.c2 == 0 else 1.0)
    return engine
