"""Python's handle on one model's memory and on the loop that runs it."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable, Sequence
from ctypes import c_double, c_int64, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Loss, Mirror
from streamlearn.engine.compiled_loss import CompiledLoss
from streamlearn.engine.compiler import units
from streamlearn.engine.layout import VECTOR_WIDTH
from streamlearn.engine.memory import Memory
from streamlearn.engine.plugin_units import loop_unit
from streamlearn.engine.state import (
    AUTO_LANES,
    DIVERGED,
    INTERCEPT_FEATURE,
    AutoModel,
    TextbookModel,
)

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_ENTRIES = ("run_block", "run_row", "use_columns", "report")
_STEPS = (1 / 32, 1 / 4, 2, 16)
# A map with a unit tries two of them: a large one for few true weights, a small one for many.
_STEPS_WITH_UNIT = (1 / 128, 1 / 8, 4, 4)
_FACTORS_WITH_UNIT = (8, 8, 8, 1 / 16)


class StoppedError(Exception):
    """The loop refused a row. `predictions` are those of the rows before it."""

    def __init__(self, diverged: bool, predictions: Floats):
        super().__init__()
        self.diverged = diverged
        self.predictions = predictions


@dataclass(frozen=True)
class Rows:
    """Rows by feature number: a matrix of the dense columns, and compressed sparse rows."""

    numbers: Floats
    starts: NDArray[np.integer[Any]]
    features: NDArray[np.integer[Any]]
    values: Floats


@dataclass(frozen=True)
class Readout:
    """One table's share of the model, in the data's own units.

    `spreads` are the features' typical sizes, and `centres` what a missing value counts as.
    """

    features: Integers
    weights: Floats
    centres: Floats
    spreads: Floats


class Engine:
    """A model that is learnt at a fixed `step`, or by the tuning-free rule if that is None."""

    first_feature = INTERCEPT_FEATURE + 1

    def __init__(
        self, loss: Loss, mirror: Mirror, step: float | None, fit_intercept: bool, average: bool
    ):
        self.scales_features = step is None
        self._counts_declared = step is not None and mirror.normalise is not None
        self.loss = CompiledLoss(loss)
        if step is None:
            self._model = _new_auto_model(loss, mirror)
            unit = loop_unit(mirror, "auto", (*_ENTRIES, "absorb_feature"), AUTO_LANES)
        else:
            self._model = _new_model(TextbookModel, 1, step=step)
            unit = loop_unit(mirror, "textbook", _ENTRIES, 1)
        self._model["fit_intercept"], self._model["average"] = fit_intercept, average
        self._dense, self._sparse = self._model.parts["dense"], self._model.parts["sparse"]
        self._library = units.load(unit, using=self.loss.library)
        self._run_block = self._entry("run_block", c_int64, c_int64, *[c_void_p] * 7)
        self._use_columns = self._entry("use_columns", None, c_int64)
        self._report = self._entry("report", None)
        # Takes what `packer` makes. NaN means other columns, or a fault that `check` raises.
        self.run_packed: Callable[[bytes], float] = self._entry("run_row", c_double)
        # ctypes passes bytes as a pointer by itself, and faster than when it is told to.
        self.run_packed.func.argtypes = None  # type: ignore[attr-defined]
        self.reserve(self.first_feature)
        self._make_room(0)

    @property
    def rows(self) -> int:
        """How many rows it has learnt."""
        return int(self._model["rows"])

    def reserve(self, features: int) -> None:
        """Make room for the sparse features numbered below `features`."""
        self._sparse.reserve(features)

    def declare(self, features: range) -> None:
        """Make room for `features`. In the textbook loop, a normaliser counts them from now on."""
        self.reserve(features.stop)
        if self._counts_declared:
            sparse, first = self._sparse, self._sparse["count"]
            sparse["order"][first : first + len(features)] = features
            sparse["seen"][features.start : features.stop] = 1
            sparse["count"] = first + len(features)
            self._use_columns(self._dense.size)

    def add_columns(self, flags: Sequence[int]) -> None:
        """Add a dense column for each of `flags`, the sparse feature that marks it as missing."""
        first = self._dense.size
        self._dense.reserve(first + len(flags))
        if self.scales_features:
            self._dense["flag"][first:] = flags
        self._make_room(0)
        self._use_columns(self._dense.size)

    def cut_columns(self, columns: list[int]) -> None:
        """Forget some dense columns. The later ones move up."""
        self._dense.remove(columns)
        self._use_columns(self._dense.size)

    def cut_feature(self, feature: int, typical: float) -> None:
        """Stop using a sparse feature, whose values have been about `typical`."""
        order, count = self._sparse["order"], self._sparse["count"]
        kept = order[:count][order[:count] != feature]
        self._entry("absorb_feature", None, c_int64, c_double)(feature, typical)
        order[: len(kept)] = kept
        self._sparse["count"] = len(kept)
        self._use_columns(self._dense.size)

    def has_held_a_number(self, column: int) -> bool:
        return bool(self._dense["missing"][column] < self.rows)

    def packer(self, entries: int = 0) -> Callable[..., bytes]:
        """Packs `(columns, entries, target, weight, *numbers, *features, *values)`."""
        self._make_room(entries)
        return _row_format(self._dense.size, entries).pack

    def run(self, rows: Rows, targets: Floats, weights: Floats) -> Floats:
        """Predict each row, and then learn it if it has a finite target and a positive weight."""
        self._make_room(int(np.diff(rows.starts).max(initial=0)) if len(rows.values) else 0)
        predictions = np.empty(len(targets))
        arrays = [
            np.ascontiguousarray(rows.numbers, np.float64),
            *(np.ascontiguousarray(a, np.int64) for a in (rows.starts, rows.features)),
            *(np.ascontiguousarray(a, np.float64) for a in (rows.values, targets, weights)),
            predictions,
        ]
        assert arrays[0].shape == (len(targets), self._dense.size)
        assert len(rows.starts) == len(weights) + 1 == len(targets) + 1
        done = self._run_block(len(targets), *(array.ctypes.data for array in arrays))
        self.check(predictions[:done])
        return predictions

    def check(self, predictions: Floats | None = None) -> None:
        """Raise if the loop has refused a row."""
        if fault := self._model["fault"]:
            self._model["fault"] = 0
            raise StoppedError(
                fault == DIVERGED, np.empty(0) if predictions is None else predictions
            )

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

    def export(self) -> dict[str, NDArray[Any]]:
        return self._model.export()

    def restore(self, state: dict[str, NDArray[Any]]) -> None:
        self._model.restore(state)
        self._make_room(0)

    def _make_room(self, entries: int) -> None:
        # A row may also flag every dense column as missing, and have an intercept.
        most = entries + self._dense.size + 1
        if most > self._model.size:
            self._model.reserve(most)
            self._model.parts["entries"].reserve(most + VECTOR_WIDTH)

    def _entry(self, symbol: str, result: Any, *arguments: Any) -> Callable[..., Any]:
        function = self._library.function(symbol, result, c_void_p, *arguments)
        return functools.partial(function, c_void_p(self._model.address))


@functools.lru_cache(maxsize=1024)
def _row_format(columns: int, entries: int) -> struct.Struct:
    return struct.Struct(f"2q{columns + 2}d{entries}q{entries}d")


def _new_model(record: type[AutoModel | TextbookModel], lanes: int, **fields: Any) -> Memory:
    model = Memory(record, lanes)
    for name, value in {"factor": 1.0, "weight_unit": 1.0, **fields}.items():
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
