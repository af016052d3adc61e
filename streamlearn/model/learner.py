"""A linear model over named features, whose targets are numbers."""

from __future__ import annotations

import copy
import math
import sys
import threading
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block
from streamlearn.contracts.block import place_of
from streamlearn.contracts.parts import RawTexts
from streamlearn.engine import Engine, StoppedError, Takeover
from streamlearn.engine.auto_memory import Readout
from streamlearn.engine.group import EngineGroup
from streamlearn.engine.ordered_columns import watch_columns
from streamlearn.engine.state import PROMPT, WIDTH
from streamlearn.errors import DataError, DivergenceError, PluginError, StreamlearnError
from streamlearn.features import BlockEncoder, FeatureSpace
from streamlearn.features.packing import Packer
from streamlearn.model import timing
from streamlearn.model.locks import new_lock
from streamlearn.model.nonlinear import choosing
from streamlearn.model.nonlinear.layout import check_and_lay_out
from streamlearn.model.nonlinear.merging import adopt_terms
from streamlearn.model.nonlinear.reading import Table, read_tables
from streamlearn.model.settings import Settings
from streamlearn.model.snapshot import engine_fields, take_snapshot
from streamlearn.model.terms import Terms
from streamlearn.model.timing.checking import check_timing
from streamlearn.model.timing.columns import Roles, roles_of
from streamlearn.model.timing.merging import Part, adopt_timing
from streamlearn.model.timing.reading import Adjustment, adjustment_of, held_times
from streamlearn.schema import Schema

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# Ctrl-C is heard between calls to compiled code, so none may last long.
_CELLS_PER_CALL = 2**22
_ROWS_PER_CALL = 2**15
# Small enough for the arrays made along the way to stay in the processor's cache.
_NONZEROS_PER_CALL = 2**18
_ROWS_ONE_AT_A_TIME = 32
# That of the absolute loss under normal errors, in typical errors. The squared loss has 1.
_FLAT_CURVATURE = 2 / math.pi


class Learner:
    """Predicts each row and then learns it. A row gives the same model however it comes."""

    def __init__(
        self,
        settings: Settings,
        schema: Schema | None = None,
        lock: threading.RLock | None = None,
        lags: Collection[Hashable] = (),
    ):
        # The columns that hold earlier values. The model adds to them as they are derived.
        self.lags = lags
        self.settings, self.lock = settings, lock or new_lock()
        engine = self._new_engine()
        self._engines = [engine]
        self._engine: Any = engine
        # Two classes need only one engine.
        self.classes = 2
        # For a shard: the columns of the terms to take.
        self.fixed_terms: Sequence[Sequence[Hashable]] | None = None
        self.loss = engine.loss
        self.space = FeatureSpace(engine, schema or Schema(), settings.max_features, self._changed)
        self._encoder = BlockEncoder(self.space)
        self._packer = Packer(self.space, self.lock)
        self._tend()
        self._changed()

    @classmethod
    def assembled(cls, settings: Settings, state: Mapping[str, Any]) -> Learner:
        """From a state that was put together, whose normaliser has yet to see its duals."""
        learner = cls(settings)
        learner.restore(state)
        learner._engine.add_columns([])
        return learner

    @property
    def rows(self) -> int:
        """How many rows it has learnt."""
        return self._engines[0].rows

    @property
    def engine(self) -> Engine:
        """Give the engine whose weights are shown, which must only be read."""
        return self._engines[0]

    @property
    def may_refuse_rows(self) -> bool:
        """Whether a good row could fail: a fixed step may diverge, and some plugins may raise."""
        return self.settings.step is not None or self._engines[0].has_journal

    @property
    def intercept(self) -> float:
        """Give the answer where every feature is 0, the clock too, without seasons or level."""
        with self.lock:
            adjustment = self.adjustment()
            return adjustment.scale * self.steady_intercept() + adjustment.constant

    def predict_row(self, x: Mapping[Any, Any]) -> float:
        # One call that keeps the GIL and changes nothing needs no lock.
        run, address = self._packer.entry
        prediction = run(address, x, 0.0, 0.0)
        if prediction is not None and prediction == prediction:
            return prediction
        with self.lock:
            prediction = self._packer.try_again(x, 0.0, 0.0)
            if prediction is not None and prediction == prediction:
                return prediction
            return self.space.run_row(x, 0.0, 0.0)

    def predict_linear(self, x: Mapping[Any, Any]) -> float:
        """Before the terms and the link."""
        with self.lock:
            self.space.run_row(x, 0.0, 0.0)
            return self._engines[0].latest_linear

    def logits(self, x: Mapping[Any, Any]) -> list[float]:
        """One for each of three or more classes."""
        with self.lock:
            self.predict_row(x)
            return self._engine.logits  # type: ignore[no-any-return]

    def learn_row(self, x: Mapping[Any, Any], y: Any, weight: Any) -> None:
        try:
            # `with` would add a tenth to a short row. Ctrl-C may come just after this, or in it.
            self.lock.acquire()
            run, address = self._packer.entry
            prediction = run(address, x, y, weight)
            if prediction is None or prediction != prediction:
                self._finish_row(x, y, weight, prediction)
            self._rows_to_go -= 1
            if self._rows_to_go <= 0:
                self._tend()
        except StoppedError as stop:
            raise self._explain(stop) from stop.cause
        finally:
            try:  # noqa: SIM105
                self.lock.release()
            except RuntimeError:
                pass

    def run_block(
        self, block: Block, out: Floats | None = None, tickets: Integers | None = None
    ) -> Floats:
        """Predict each row, and then learn it if it has a target and a positive weight.

        If a row is refused, `out` still holds the predictions of the rows before it. `tickets`
        say which level each row gets, as `engine/state.py` explains.
        """
        shape = (len(block), self.classes) if self.classes > 2 else len(block)
        predictions = np.empty(shape) if out is None else out
        tickets = np.full(len(block), PROMPT) if tickets is None else tickets
        with self.lock:
            self._run_block(block, predictions, tickets)
        return predictions

    def widths(self, block: Block, tickets: Integers) -> Floats:
        """Give how many times as far off as the stream's next row each row tends to be."""
        return (
            self.run_block(block, None, tickets + WIDTH) if self._is_awake else np.ones(len(block))
        )

    def width_of(self, x: Mapping[Any, Any]) -> float:
        """Give how many times as far off as the stream's next row the row `x` tends to be."""
        with self.lock:
            return self.space.run_row(x, 0.0, 0.0, ticket=PROMPT + WIDTH) if self._is_awake else 1.0

    @property
    def is_in_stream(self) -> bool:
        """Say whether a row with no time is answered as the stream's next."""
        return bool(self._engines[0].state["is_in_stream"])

    def set_flag(self, name: str, value: bool) -> None:
        """Set one of the loops' flags that is not saved: `is_in_stream` or `is_repeating`."""
        for engine in self._engines if self._engine.scales_features else ():
            if engine.state[name] != value:
                engine.loop[name] = value

    def add_classes(self, count: int) -> None:
        """From now on, a target is a class's number."""
        if count <= self.classes:
            return
        if self.classes == 2:
            self._engine = EngineGroup(self._engines[0])
            self.space.engine = cast(Engine, self._engine)
            self._engines = self._engine.engines
        while len(self._engines) < count:
            engine, names = self._new_engine(), self.space.names
            engine.reserve(names.size)
            engine.add_columns([names.flags[key] for key in self.space.columns])
            engine.join_late(self._engines)
            self._engine.add(engine)
            self.classes = len(self._engines)
        self._tend()
        self._changed()

    def views(self) -> list[Learner]:
        """For each class, a learner that can only be read."""
        views = [copy.copy(self) for _ in self._engines]
        for view, engine in zip(views, self._engines, strict=True):
            view._engine, view._engines, view.classes = engine, [engine], 2
        return views

    def tables(self) -> list[Table]:
        """Give the shapes and pairs, as they count in an answer."""
        with self.lock:
            scale = self.adjustment().scale
            return [replace(table, values=scale * table.values) for table in self.steady_tables()]

    def steady_tables(self) -> list[Table]:
        """Give the shapes and pairs as they were learnt, before the time stage scales them."""
        if not self._engine.scales_features:
            return []
        with self.lock:
            return read_tables(self._engines[0].state.parts["terms"], self.space)

    def adopt_timing(self, parts: Sequence[Learner]) -> None:
        """Take on the clock, the time stage and the level of the learners that were merged."""
        own = [Part(part._engines[0].state, list(part.space.columns)) for part in parts]
        adopt_timing(self._engine, self.space.columns, own)
        self._tend()

    def adopt_tables(self, parts: Sequence[tuple[float, list[Table]]]) -> None:
        adopt_terms(self._engine, self.space, parts, self.settings.average)
        self._tend()

    def terms(self) -> Terms:
        """Give every feature in use, with its weight in an answer. A time's is its trend."""
        with self.lock:
            terms, adjustment = self.steady_terms(), self.adjustment()
            terms.weights[:] *= adjustment.scale
            for column, slope in adjustment.slopes.items():
                terms.weights[column] += slope
            return terms

    def steady_terms(self) -> Terms:
        """Give the weights before the time stage changes them. A radius leaves out the tails."""
        found = self._read_out()
        tails = found.tails[:0] if self.settings.mirror.radius else found.tails
        count = len(found.weights) - len(found.tails) + len(tails)
        found.weights[list(held_times(self._engines[0]))] = 0.0
        numbers = (part[:count] for part in (found.weights, found.centres, found.spreads))
        return Terms(list(self.space.columns), self.space.names, found.ids, tails, *numbers)

    def steady_intercept(self) -> float:
        """Give the intercept that goes with `steady_terms`. A held time is part of it."""
        with self.lock:
            engine = self._engines[0]
            times = held_times(engine).items()
            return engine.intercept() + sum(engine.slope(column) * time for column, time in times)

    def adjustment(self) -> Adjustment:
        """Give what the time stage makes of the steady answer."""
        with self.lock:
            return adjustment_of(self._engines[0])

    def tails(self) -> tuple[Integers, Floats, Floats]:
        """Those that were learnt, their slopes, and where they start."""
        found = self._read_out()
        first = len(found.weights) - len(found.tails)
        return found.tails, found.weights[first:], found.centres[first:]

    def takeovers(self) -> tuple[int, list[Takeover]]:
        """How often a rival has taken over, and the latest few times, in order."""
        return self._engines[0].takeovers()

    def end_trial(self) -> None:
        """Drop any rival. No prediction changes."""
        with self.lock:
            self._engine.end_trial()

    def export(self, borrows: bool = False) -> dict[str, Any]:
        """The logical state, as plain containers and named arrays.

        They share nothing with it, unless it `borrows`, and are then good only under the lock.
        """
        with self.lock:
            scales = self._engine.scales_features
            first, *others = (take_snapshot(e.views(), scales, borrows) for e in self._engines)
            return {"features": self.space.export(borrows), **first, "classes": others}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take on what `export` gave. This learner must be new."""
        features = state["features"]
        self.add_classes(len(state["classes"]) + 1)
        sizes = len(features["columns"]), features["names"]["ids"]
        for engine, own in zip(self._engines, [state, *state["classes"]], strict=True):
            engine.restore(engine_fields(own, engine.export(), *sizes, engine.scales_features))
            if engine.scales_features:
                check_and_lay_out(engine.term_stage, sizes[0])
                if own["ordered"] is None:
                    watch_columns(engine.loop, range(sizes[0]))
                    # A checkpoint before any new row would change what the model answers.
                    engine.loop.parts["time"]["next_checkpoint"] = 0
                check_timing(engine.loop, sizes[0])
        self.space.restore(features)
        self._tend()

    @property
    def _is_awake(self) -> bool:
        engine = self._engines[0]
        return engine.scales_features and bool(engine.state.parts["level"]["is_awake"])

    def _read_out(self) -> Readout:
        with self.lock:
            return self._engines[0].read_out()

    def _new_engine(self) -> Engine:
        own = self.settings
        engine = Engine(own.loss, own.mirror, own.step, own.fit_intercept, own.average)
        if own.has_terms:
            choosing.start(engine, own.average)
        if own.l1 or own.l2:
            engine.penalise(own.l1, own.l2, _FLAT_CURVATURE if own.loss.c2 == 0 else 1.0)
        return engine

    def _tend(self) -> None:
        """Hold any checkpoint that is due, and note how many rows may pass before the next."""
        self._rows_to_go = sys.maxsize
        for engine in self._engines if self._engine.scales_features else ():
            if self.settings.fit_intercept:
                due = timing.tend(engine, self._roles)
                self._rows_to_go = min(self._rows_to_go, due - engine.rows)
            if (stage := engine.term_stage)["is_on"]:
                if engine.rows >= stage["next_checkpoint"]:
                    choosing.checkpoint(engine, self.space, self.fixed_terms, self.classes)
                self._rows_to_go = min(
                    self._rows_to_go, int(stage["next_checkpoint"]) - engine.rows
                )

    def _run_block(self, block: Block, predictions: Floats, tickets: Integers) -> None:
        assert isinstance(block.target, np.ndarray)
        has_target = np.isfinite(block.target)
        weights = np.where(has_target, 1.0 if block.weight is None else block.weight, 0.0)
        at_once = min(_ROWS_PER_CALL, _CELLS_PER_CALL // (len(self.space.columns) + 1) + 1)
        if len(block.sparse.values):
            at_once = min(
                at_once, _NONZEROS_PER_CALL * len(block) // (len(block.sparse.values) + 1) + 1
            )
        if block.is_sparse and not block.sparse.names and weights.any():
            self.space.declare_positions(block.sparse.width)
        done = 0
        try:
            while done < len(block):
                rows, first = slice(done, min(done + at_once, len(block))), done
                if rows.stop - done > self._rows_to_go:
                    learnt = np.flatnonzero(weights[rows])
                    rows = (
                        slice(done, done + learnt[self._rows_to_go - 1] + 1)
                        if len(learnt) >= self._rows_to_go
                        else rows
                    )
                some = block if rows.stop - done == len(block) else block[rows]
                try:
                    for part in self._run_some(some, weights[rows], tickets[rows]):
                        predictions[done : done + len(part)] = part
                        done += len(part)
                finally:
                    self._rows_to_go -= int(np.count_nonzero(weights[first:done]))
                if self._rows_to_go <= 0:
                    self._tend()
        except StoppedError as stop:
            self._tend()
            if len(stop.predictions):
                predictions[done : done + len(stop.predictions)] = stop.predictions
            raise self._explain(stop, block, done + len(stop.predictions)) from stop.cause

    def _run_some(self, block: Block, weights: Floats, tickets: Integers) -> Iterator[Floats]:
        """Run the whole block at once if it can change no name's meaning, or else a few rows."""
        learnt, rows, outline = weights > 0, None, self.space.names.outline
        block = self.space.reader.read_block(block)
        for name, kind in block.times.items() if learnt.any() else ():
            self.space.reader.schema._note_time(name, kind)
        is_first = learnt[0] and self._encoder.can_start_with(block)
        if is_first:
            self.space.start_with(block.names)
        if is_first or self._encoder.can_encode(block, bool(learnt.any())):
            rows = self._encoder.encode(block, learnt)
            # The names run out within the block, so take the rows before that, in ever fewer.
            while rows is None and len(block) > _ROWS_ONE_AT_A_TIME:
                block, learnt = block[: len(block) // 2], learnt[: len(block) // 2]
                rows = self._encoder.encode(block, learnt)
        else:
            block, learnt = block[:_ROWS_ONE_AT_A_TIME], learnt[:_ROWS_ONE_AT_A_TIME]
        weights, tickets = weights[: len(block)], tickets[: len(block)]
        assert isinstance(block.target, np.ndarray)
        for name, column in block.categories.items():
            is_level = not isinstance(column, RawTexts)
            if is_level and (gaps := int(np.count_nonzero(learnt & (column.codes < 0)))):
                self.space.missing_text[name] += gaps
        if rows is not None:
            if self.space.names.outline != outline:
                self._changed()
            try:
                predictions = self._engine.run(rows, block.target, weights, tickets)
            finally:
                # No full window of one table could change a column, so only a part needs noting.
                if is_first and self.space.is_young:
                    taught = np.flatnonzero(learnt)
                    self.space.watch_table(block.names, block.numbers[taught[: self.rows]])
            yield predictions
            return
        for row, (x, y) in enumerate(zip(block.to_records(), block.target.tolist(), strict=True)):
            prediction = self.space.run_row(x, y, weights[row], not block.is_sparse, tickets[row])
            yield np.array([self._engine.logits if self.classes > 2 else prediction])

    def _changed(self) -> None:
        """The columns have changed, so the fast paths are made again when next needed."""
        self._packer.expire()
        self._encoder.forget_positions()
        if self.settings.step is None and self.settings.fit_intercept and not self.rows:
            timing.start(self._engines[0], self._roles())

    def _roles(self) -> Roles:
        return roles_of(self.space, self.lags, not self.settings.mirror.radius)

    def _finish_row(self, x: Mapping[Any, Any], y: Any, weight: Any, given: float | None) -> None:
        """The packer has declined the row, or has `given` NaN."""
        y, weight = checked_target(y), checked_weight(weight)
        if given is not None or self._packer.try_again(x, y, weight) is not None:
            self._engine.check()
        elif self.settings.loss.task == "binary" or y not in self.space.reader.schema.gaps.codes:
            self.space.run_row(x, y, weight)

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


def checked_target(y: Any) -> float:
    if math.isfinite(number := _as_float(y)):
        return number
    raise DataError(f"The target must be a finite number, not {y!r}.")


def checked_weight(weight: Any) -> float:
    if 0 <= (number := _as_float(weight)) < math.inf:
        return number
    raise DataError(f"A sample weight must be a finite number from 0, not {weight!r}.")


def _as_float(value: Any) -> float:
    try:
        return math.nan if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
