"""A linear model over named features, whose targets are numbers."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block
from streamlearn.contracts.block import place_of
from streamlearn.engine import Engine, Readout, StoppedError, Takeover
from streamlearn.errors import DataError, DivergenceError, PluginError, StreamlearnError
from streamlearn.features import BlockEncoder, FeatureSpace, records_in
from streamlearn.features.packing import Packer, new_packer, no_packer
from streamlearn.features.tables import RawTexts
from streamlearn.model.locks import new_lock
from streamlearn.model.settings import Settings
from streamlearn.model.snapshot import engine_fields, take_snapshot
from streamlearn.model.terms import Terms
from streamlearn.schema import Schema

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# Ctrl-C is heard between calls to compiled code, so none may last long.
_CELLS_PER_CALL = 2**22
_ROWS_PER_CALL = 2**15
# Small enough for the arrays made along the way to stay in the processor's cache.
_NONZEROS_PER_CALL = 2**18
_ROWS_ONE_AT_A_TIME = 32
_INFINITY = math.inf


class Learner:
    """Predicts each row and then learns it. A row gives the same model however it comes."""

    def __init__(
        self, settings: Settings, schema: Schema | None = None, lock: threading.RLock | None = None
    ):
        self.settings, self.lock = settings, lock or new_lock()
        self._engine = engine = Engine(
            settings.loss, settings.mirror, settings.step, settings.fit_intercept, settings.average
        )
        self.loss = engine.loss
        self.space = FeatureSpace(engine, schema or Schema(), settings.max_features, self._changed)
        self._encoder = BlockEncoder(self.space)
        self._run_packed = engine.run_packed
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
        return self._engine.rows

    @property
    def intercept(self) -> float:
        return self._engine.read_out()[-1]

    def predict_row(self, x: Mapping[Any, Any]) -> float:
        # A subclass of dict might invent values for the keys that it lacks.
        if type(x) is dict and (row := self._pack_to_predict(x, 0.0, 0.0)):
            # One call that keeps the GIL and changes nothing needs no lock.
            prediction = self._run_packed(row)
            if prediction == prediction:
                return prediction
        with self.lock:
            return self.space.run_row(x, 0.0, 0.0)

    def learn_row(self, x: Mapping[Any, Any], y: Any, weight: Any) -> None:
        if type(y) is not float or not -_INFINITY < y < _INFINITY:
            y = checked_target(y)
        if type(weight) is not float or not 0.0 < weight < _INFINITY:
            weight = checked_weight(weight)
        try:
            with self.lock:
                if type(x) is dict and weight and (row := self._pack_to_learn(x, y, weight)):
                    prediction = self._run_packed(row)
                    if prediction == prediction:
                        return
                    self._engine.check()
                self.space.run_row(x, y, weight)
        except StoppedError as stop:
            raise self._explain(stop) from stop.cause

    def run_block(
        self, block: Block, out: Floats | None = None, statuses: Integers | None = None
    ) -> Floats:
        """Predict each row, and then learn it if it has a target and a positive weight.

        If a row is refused, `out` still holds the predictions of the rows before it. `statuses`
        receives each row's `Engine.target_status`.
        """
        predictions = np.empty(len(block)) if out is None else out
        statuses = np.empty(len(block), np.int64) if statuses is None else statuses
        with self.lock:
            self._run_block(block, predictions, statuses)
        return predictions

    def terms(self) -> Terms:
        """Every feature in use. Under a radius, the tails are outside the ball, and left out."""
        dense, sparse, tails, _ = self._engine.read_out()
        parts = (dense, sparse) if self.settings.mirror.radius else (dense, sparse, tails)
        return Terms(
            list(self.space.columns),
            self.space.names,
            sparse.features,
            tails.features[:0] if self.settings.mirror.radius else tails.features,
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.centres for part in parts]),
            np.concatenate([part.spreads for part in parts]),
        )

    def tails(self) -> Readout:
        return self._engine.read_out()[2]

    def target_code(self) -> tuple[float, int] | None:
        """The latest target that was taken to mean "missing", and how many rows have held it."""
        return self._engine.target_code()

    def takeovers(self) -> tuple[int, list[Takeover]]:
        """How often a rival has taken over, and the latest few times, in order."""
        return self._engine.takeovers()

    def end_trial(self) -> None:
        """Drop any rival. No prediction changes."""
        with self.lock:
            self._engine.end_trial()

    def export(self) -> dict[str, Any]:
        """The logical state, as plain containers and named arrays that share nothing with it."""
        with self.lock:
            numbers = take_snapshot(self._engine.views(), self._engine.scales_features)
            return {"features": self.space.export(), **numbers}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take on what `export` gave. This learner must be new."""
        engine, features = self._engine, state["features"]
        sizes = len(features["columns"]), features["names"]["ids"]
        engine.restore(engine_fields(state, engine.export(), *sizes, engine.scales_features))
        self.space.restore(features)

    def _run_block(self, block: Block, predictions: Floats, statuses: Integers) -> None:
        assert isinstance(block.target, np.ndarray)
        weights = np.isfinite(block.target).astype(float)
        if block.weight is not None:
            weights = np.where(weights, block.weight, 0.0)
        at_once = min(_ROWS_PER_CALL, _CELLS_PER_CALL // (len(self.space.columns) + 1) + 1)
        if block.sparse is not None:
            at_once = min(
                at_once, _NONZEROS_PER_CALL * len(block) // (len(block.sparse.values) + 1) + 1
            )
        if block.sparse is not None and not block.names and weights.any():
            self.space.declare_positions(block.sparse.width)
        done = 0
        try:
            while done < len(block):
                rows = slice(done, done + at_once)
                for part in self._run_some(block[rows], weights[rows], statuses[rows]):
                    predictions[done : done + len(part)] = part
                    done += len(part)
        except StoppedError as stop:
            predictions[done : done + len(stop.predictions)] = stop.predictions
            raise self._explain(stop, block, done + len(stop.predictions)) from stop.cause

    def _run_some(self, block: Block, weights: Floats, statuses: Integers) -> Iterator[Floats]:
        """Run the whole block at once if it can change no name's meaning, or else a few rows."""
        learnt, rows, text_columns = weights > 0, None, len(self.space.names.levels)
        block = self.space.reader.read_block(block)
        if self._encoder.can_encode(block, bool(learnt.any())):
            rows = self._encoder.encode(block, learnt)
        elif block.records is None:
            block, learnt = block[:_ROWS_ONE_AT_A_TIME], learnt[:_ROWS_ONE_AT_A_TIME]
        assert isinstance(block.target, np.ndarray)
        for name, column in block.categories.items():
            is_level = not isinstance(column, RawTexts)
            if is_level and (gaps := int(np.count_nonzero(learnt & (column.codes < 0)))):
                self.space.missing_text[name] += gaps
        if rows is not None:
            if len(self.space.names.levels) != text_columns:
                self._changed()
            yield self._engine.run(rows, block.target, weights, statuses)
            return
        for row, (x, y) in enumerate(zip(records_in(block), block.target.tolist(), strict=True)):
            prediction = self.space.run_row(x, y, weights[row], block.sparse is None)
            statuses[row] = self._engine.target_status
            yield np.array([prediction])

    def _changed(self) -> None:
        """The columns have changed, so the fast paths are made again when next needed."""
        self._pack_to_predict: Packer = self._renew_packers
        self._pack_to_learn: Packer = self._renew_packers if self.space.is_steady else no_packer
        self._encoder.forget_positions()

    def _renew_packers(self, x: Mapping[Any, Any], target: Any, weight: Any) -> bytes | None:
        with self.lock:
            self._pack_to_predict = pack = new_packer(self.space)
            self._pack_to_learn = pack if self.space.is_steady else no_packer
        return pack(x, target, weight)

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
