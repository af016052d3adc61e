"""Python's handle on one model's memory and on the loop that runs it."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Callable, Sequence
from ctypes import c_double, c_int64, c_void_p
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Loss, Mirror
from streamlearn.engine.compiled_loss import CompiledLoss
from streamlearn.engine.compiler import units
from streamlearn.engine.compiler.interpreter import Failure, Interpreter, describe, evaluate
from streamlearn.engine.journal import Journal
from streamlearn.engine.layout import VECTOR_WIDTH
from streamlearn.engine.memory import Memory
from streamlearn.engine.plugin_units import loop_unit
from streamlearn.engine.rows import Batch, Rows, StoppedError, row_format
from streamlearn.engine.slow_path import warn_if_slow
from streamlearn.engine.state import (
    AUTO_LANES,
    DIVERGED,
    INTERCEPT_FEATURE,
    PLUGIN_FAILED,
    AutoModel,
    TextbookModel,
)
from streamlearn.errors import UsageError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
_P = ParamSpec("_P")
_R = TypeVar("_R")

_ENTRIES = ("run_block", "run_row", "use_columns", "report")
_STEPS = (1 / 32, 1 / 4, 2, 16)
# A map with a unit tries two of them: a large one for few true weights, a small one for many.
_STEPS_WITH_UNIT = (1 / 128, 1 / 8, 4, 4)
_FACTORS_WITH_UNIT = (8, 8, 8, 1 / 16)
# The journal keeps Python's answers, which for a whole block could fill the memory.
_SLOW_ROWS_PER_CALL = 64


@dataclass(frozen=True)
class Readout:
    """One table's share of the model, in the data's own units.

    `spreads` are the features' typical sizes, and `centres` what a missing value counts as.
    """

    features: Integers
    weights: Floats
    centres: Floats
    spreads: Floats


def check_step(mirror: Mirror, step: float | None) -> None:
    """Refuse a map that the tuning-free rule cannot use."""
    if step is None and mirror.step is not None:
        raise UsageError(
            "This mirror map is a whole-vector step, which the step 'auto' cannot use. "
            "Give a number as the step, such as --step 0.01 or step=0.01."
        )


def _locked(method: Callable[Concatenate[Engine, _P], _R]) -> Callable[Concatenate[Engine, _P], _R]:
    @functools.wraps(method)
    def locked(engine: Engine, /, *arguments: _P.args, **options: _P.kwargs) -> _R:
        with engine._lock:
            return method(engine, *arguments, **options)

    return locked


class Engine:
    """A model that is learnt at a fixed `step`, or by the tuning-free rule if that is None."""

    first_feature = INTERCEPT_FEATURE + 1

    def __init__(
        self, loss: Loss, mirror: Mirror, step: float | None, fit_intercept: bool, average: bool
    ):
        check_step(mirror, step)
        self.scales_features = step is None
        self._steps_whole = mirror.step is not None
        self._counts_declared = step is not None and bool(mirror.normalise or mirror.step)
        # Machine code keeps the GIL, but a plugin that runs in Python lets other threads in.
        self._lock = threading.RLock()
        self.loss = CompiledLoss(loss)
        if step is None:
            self._model = _new_auto_model(loss, mirror)
            unit = loop_unit(mirror, "auto", (*_ENTRIES, "absorb_feature"), AUTO_LANES)
        else:
            self._model = _new_model(TextbookModel, 1, step=step)
            unit = loop_unit(mirror, "textbook", _ENTRIES, 1)
        self._model["fit_intercept"], self._model["average"] = fit_intercept, average
        self._dense, self._sparse = self._model.parts["dense"], self._model.parts["sparse"]
        self._fault = self._model.cell("fault")
        self._python = Interpreter(functools.partial(self._fault.__setitem__, 0, PLUGIN_FAILED))
        using = self.loss.library
        if using.calls_python:
            using = units.load(self.loss.unit, python=self._python)
        self._library = units.load(unit, using, self._python)
        warn_if_slow(unit, self._library.obstacles)
        self._run_block = self._entry("run_block", c_int64, c_int64, *[c_void_p] * 7)
        self._take_columns = self._entry("use_columns", None, c_int64)
        self._report = self._entry("report", None)
        # Takes what `packer` makes. NaN means other columns, or a fault that `check` raises.
        self.run_packed: Callable[[bytes], float] = self._entry("run_row", c_double)
        # ctypes passes bytes as a pointer by itself, and faster than when it is told to.
        self.run_packed.func.argtypes = None  # type: ignore[attr-defined]
        self._journal = None
        if using.calls_python or self._library.calls_python or self._steps_whole:
            at_once = _SLOW_ROWS_PER_CALL if using.obstacles or self._library.obstacles else None
            entries = self.run_packed, self._run_block
            self._journal = Journal(
                self._model, self._python, self._lock, *entries, at_once, self._refusal
            )
            self.run_packed = self._journal.run_packed
        if step is not None:
            self._model["map_can_fail"] = self._library.calls_python and not mirror.normalise
        self.reserve(self.first_feature)
        self._make_room(0)

    @property
    def rows(self) -> int:
        """How many rows it has learnt."""
        return int(self._model["rows"])

    def reserve(self, features: int) -> None:
        """Make room for the sparse features numbered below `features`."""
        if features > self._sparse.size:
            with self._lock:
                self._sparse.reserve(features)
                self._make_room_for_vector()

    @_locked
    def declare(self, features: range) -> None:
        """Make room for `features`. In the textbook loop, a normaliser counts them from now on."""
        self.reserve(features.stop)
        if self._counts_declared:
            sparse, first = self._sparse, self._sparse["count"]
            sparse["order"][first : first + len(features)] = features
            sparse["seen"][features.start : features.stop] = 1
            sparse["count"] = first + len(features)
            self._use_columns()

    @_locked
    def add_columns(self, flags: Sequence[int]) -> None:
        """Add a dense column for each of `flags`, the sparse feature that marks it as missing."""
        first = self._dense.size
        self._dense.reserve(first + len(flags))
        if self.scales_features:
            self._dense["flag"][first:] = flags
        self._make_room(0)
        self._use_columns()

    @_locked
    def cut_columns(self, columns: list[int]) -> None:
        """Forget some dense columns. The later ones move up."""
        self._dense.remove(columns)
        self._use_columns()

    @_locked
    def cut_feature(self, feature: int, typical: float) -> None:
        """Stop using a sparse feature, whose values have been about `typical`."""
        order, count = self._sparse["order"], self._sparse["count"]
        kept = order[:count][order[:count] != feature]
        self._entry("absorb_feature", None, c_int64, c_double)(feature, typical)
        order[: len(kept)] = kept
        self._sparse["count"] = len(kept)
        self._use_columns()

    def has_held_a_number(self, column: int) -> bool:
        return bool(self._dense["missing"][column] < self.rows)

    def packer(self, entries: int = 0) -> Callable[..., bytes]:
        """Packs `(columns, entries, target, weight, *numbers, *features, *values)`."""
        self._make_room(entries)
        return row_format(self._dense.size, entries).pack

    def run(self, rows: Rows, targets: Floats, weights: Floats) -> Floats:
        """Predict each row, and then learn it if it has a finite target and a positive weight."""
        self._make_room(int(np.diff(rows.starts).max(initial=0)) if len(rows.values) else 0)
        assert rows.numbers.shape == (len(targets), self._dense.size)
        assert len(rows.starts) == len(weights) + 1 == len(targets) + 1
        batch = Batch.of(rows, targets, weights)
        if self._journal:
            self._journal.run(batch)
        else:
            self.check(batch.predictions[: batch.run(self._run_block)])
        return batch.predictions

    def check(self, predictions: Floats | None = None) -> None:
        """Raise if the loop has refused a row. A journal raises by itself."""
        if self._fault[0] and not self._journal:
            raise self._refusal(None, np.empty(0) if predictions is None else predictions)

    @_locked
    def read_out(self) -> tuple[Readout, Readout, float]:
        """The dense columns, the sparse features in use, and the intercept."""
        self._report()
        dense, sparse = self._dense, self._sparse
        columns = np.arange(dense.size)
        features = sparse["order"][: sparse["count"]]
        features = features[features != INTERCEPT_FEATURE]
        if self.scales_features:
            centres = np.where(dense["scale"] > 0, dense["centre"], dense["seed"]["centre"])
            frequency = (sparse["seen"] + sparse["block_count"])[features] / max(self.rows, 1)
            spreads = dense["scale"].copy(), sparse["scale"][features] * np.sqrt(frequency)
        else:
            centres = np.zeros(len(columns))
            spreads = np.ones(len(columns)), np.ones(len(features))
        return (
            Readout(columns, dense["reported"].copy(), centres, spreads[0]),
            Readout(features, sparse["reported"][features], np.zeros(len(features)), spreads[1]),
            float(self._model["reported_intercept"]),
        )

    def missing(self) -> tuple[Integers, Integers]:
        """For each dense column and each sparse feature, the learnt rows that lacked its value."""
        return self._dense["missing"], self._sparse["missing"]

    def sentinels(self) -> tuple[Floats, float]:
        """The value that stands for "missing" in each dense column and in the target, or NaN."""
        if not self.scales_features:
            return np.full(self._dense.size, np.nan), math.nan
        return self._dense["sentinel"], float(self._model.parts["shocks"]["sentinel"])

    @_locked
    def export(self) -> dict[str, NDArray[Any]]:
        return self._model.export()

    def views(self) -> dict[str, NDArray[Any]]:
        """What `export` copies. They are good until the next row."""
        return self._model.views()

    @_locked
    def restore(self, state: dict[str, NDArray[Any]]) -> None:
        self._model.restore(state)
        self._make_room_for_vector()
        if self._journal:
            self._journal.forget()
        self._make_room(0)

    def _make_room(self, entries: int) -> None:
        # A row may also flag every dense column as missing, and have an intercept.
        most = entries + self._dense.size + 1
        if most > self._model.size:
            with self._lock:
                self._model.reserve(most)
                self._model.parts["entries"].reserve(most + VECTOR_WIDTH)

    def _make_room_for_vector(self) -> None:
        if self._steps_whole:
            self._model.parts["vector"].reserve(self._dense.size + self._sparse.size)

    def _use_columns(self) -> None:
        self._make_room_for_vector()
        action = functools.partial(self._take_columns, self._dense.size)
        self._journal.rearrange(action) if self._journal else action()

    def _refusal(self, failure: Failure | None, predictions: Floats) -> BaseException:
        """What to raise for the loop's fault, which is then cleared."""
        diverged, self._fault[0] = self._fault[0] == DIVERGED, 0
        refused = float(self._model["refused_target"]), float(self._model["refused_prediction"])
        unit = self.loss.unit
        # Machine code gives NaN or infinity where Python would have said why.
        if not failure and "loss_gradient" not in self.loss.library.obstacles:
            role = unit.roles["loss_gradient"]
            try:
                evaluate(unit.functions["loss_gradient"], role, refused)
            except OverflowError:
                pass
            except Exception as error:
                failure = describe(role, error)
        self._model["refused_prediction"] = math.nan
        if failure and isinstance(failure.cause, KeyboardInterrupt):
            return failure.cause
        return StoppedError(diverged and not failure, predictions, failure)

    def _entry(self, symbol: str, result: Any, *arguments: Any) -> Callable[..., Any]:
        function = self._library.function(symbol, result, c_void_p, *arguments)
        return functools.partial(function, c_void_p(self._model.address))


def _new_model(record: type[AutoModel | TextbookModel], lanes: int, **fields: Any) -> Memory:
    model = Memory(record, lanes)
    fields = {"factor": 1.0, "weight_unit": 1.0, "refused_prediction": math.nan, **fields}
    for name, value in fields.items():
        model[name] = value
    model.parts["normaliser"]["shrink"] = 1.0
    return model


def _new_auto_model(loss: Loss, mirror: Mirror) -> Memory:
    model = _new_model(
        AutoModel,
        AUTO_LANES,
        binary=loss.task == "binary",
        norm=0.0 if mirror.norm == "each" else mirror.norm,
        radius=mirror.radius or 0.0,
        steps=_STEPS if mirror.unit is None else _STEPS_WITH_UNIT,
        factor=1.0 if mirror.unit is None else _FACTORS_WITH_UNIT,
    )
    shocks = model.parts["shocks"]
    shocks["sentinel"] = shocks["last_far_target"] = math.nan
    if loss.task == "binary":
        # A margin has no units.
        errors = model.parts["errors"]
        errors["seeded"] = errors["typical"] = errors["gradient"] = 1
    return model
