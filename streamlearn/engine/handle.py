"""Python's handle on one model's memory and on the loop that runs it."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Callable, Sequence
from ctypes import c_double, c_int64, c_void_p
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamlearn.compiler import units
from streamlearn.compiler.interpreter import Interpreter, PluginFailure, describe, evaluate
from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.contracts import Loss, Mirror
from streamlearn.engine.auto_memory import (
    Readout,
    Takeover,
    auto_readout,
    new_auto_loop,
    takeovers_in,
)
from streamlearn.engine.compiled_loss import CompiledLoss
from streamlearn.engine.forgetting import forget_in, pinned_in
from streamlearn.engine.journal import Journal
from streamlearn.engine.memory import Memory
from streamlearn.engine.new_class import start_class
from streamlearn.engine.ordered_columns import renumber_columns, watch_columns
from streamlearn.engine.plugin_units import loop_unit
from streamlearn.engine.rows import Batch, Rows, StoppedError, row_format
from streamlearn.engine.slow_path import warn_if_slow
from streamlearn.engine.state import (
    AUTO_LANES,
    DIVERGED,
    INTERCEPT_FEATURE,
    PLUGIN_FAILED,
    TextbookModel,
)
from streamlearn.engine.term_state import GONE
from streamlearn.engine.time_state import FEATURES
from streamlearn.errors import PluginError, UsageError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
_P = ParamSpec("_P")
_R = TypeVar("_R")

_ENTRIES = (
    "run_block",
    "run_row",
    "run_classes",
    "run_classes_on_row",
    "use_columns",
    "intercept",
    "report",
)
_AUTO_ENTRIES = (
    *_ENTRIES,
    "cut_feature",
    "end_trial",
    "typical",
    "slope",
    "season_features",
    "level_at",
)
# The journal keeps Python's answers, which for a whole block could fill the memory.
_SLOW_ROWS_PER_CALL = 64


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
        self._rival_has_all = False
        self._steps_whole = mirror.step is not None
        self._counts_declared = step is not None and bool(mirror.normalise or mirror.step)
        # Machine code keeps the GIL, but a plugin that runs in Python lets other threads in.
        self._lock = threading.RLock()
        self.loss = CompiledLoss(loss)
        self._loop, self._models = _new_loop(loss, mirror, step, fit_intercept, average)
        if step is None:
            unit = loop_unit(mirror, "auto", _AUTO_ENTRIES, AUTO_LANES)
            self._loop.parts["level"]["skew"] = _skew_of(loss, self.loss)
            self._slots_used = self._loop.parts["slots"].cell("count")
        else:
            unit = loop_unit(mirror, "textbook", _ENTRIES, 1)
        self._dense, self._sparse = (self._models[0].parts[name] for name in ("dense", "sparse"))
        self._rows, self._fault = self._loop.cell("rows"), self._loop.cell("fault")
        self._python = Interpreter(functools.partial(self._fault.__setitem__, 0, PLUGIN_FAILED))
        using = self.loss.library
        if using.calls_python:
            using = units.load(self.loss.unit, python=self._python)
        self._library = units.load(unit, using, self._python)
        warn_if_slow(unit, self._library.obstacles)
        self._run_block = self._entry("run_block", c_int64, c_int64, *[c_void_p] * 8)
        self._take_columns = self._entry("use_columns", None, c_int64)
        # Takes what `packer` makes. NaN means other columns, or a fault that `check` raises.
        self.run_packed: Callable[[bytes], float] = self._entry("run_row", c_double)
        # ctypes passes bytes as a pointer by itself, and faster than when it is told to.
        self.run_packed.func.argtypes = None  # type: ignore[attr-defined]
        self._journal: Journal | None = None
        if using.calls_python or self._library.calls_python or self._steps_whole:
            at_once = _SLOW_ROWS_PER_CALL if using.obstacles or self._library.obstacles else None
            entries = self.run_packed, self._run_block
            self._journal = Journal(
                self._loop, self._python, self._lock, *entries, at_once, self._refusal
            )
            self.run_packed = self._journal.run_packed
        if step is not None:
            self._loop["map_can_fail"] = self._library.calls_python and not mirror.normalise
        self.reserve(self.first_feature)
        self._make_room(0)

    @property
    def has_journal(self) -> bool:
        return self._journal is not None

    @property
    def rows(self) -> int:
        """How many rows it has learnt."""
        return self._rows[0]

    @property
    def row_entry(self) -> tuple[int, int]:
        """The addresses of `run_packed`'s code and of the loop; zeros if Python must call it."""
        return (0, 0) if self._journal else (self._library.addresses["run_row"], self._loop.address)

    @property
    def latest_linear(self) -> float:
        """The latest row's prediction before the terms."""
        return float(self._loop["linear" if self.scales_features else "logit"])

    def reserve(self, features: int) -> None:
        """Make room for the sparse features numbered below `features`."""
        if features > self._sparse.size:
            with self._lock:
                self._sparse.reserve(features)
                self._make_room_for_features()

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
        self._reserve_columns(first + len(flags))
        if self.scales_features:
            self._dense["flag"][first:] = flags
            watch_columns(self._loop, range(first, first + len(flags)))
        self._make_room(0)
        self._use_columns()

    @_locked
    def cut_columns(self, columns: list[int]) -> None:
        """Forget some dense columns. The later ones move up."""
        if self.scales_features:
            sources = self._loop.parts["terms"].parts["axes"]["axis"]["source"]
            moved = sources - np.searchsorted(sorted(columns), sources)
            sources[:] = np.where(np.isin(sources, columns), GONE, moved)
            renumber_columns(self._loop, columns)
        for model in self._models:
            model.parts["dense"].remove(columns)
            if self.scales_features:
                model.parts["tails"].remove([2 * at + side for at in columns for side in (0, 1)])
        self._use_columns()

    @_locked
    def cut_feature(self, feature: int, typical: float) -> None:
        """Stop using a sparse feature, whose values have been about `typical`."""
        self._make_room(1)
        self._entry("cut_feature", None, c_int64, c_double)(feature, typical)
        self._use_columns()

    def pinned_features(self) -> Integers:
        """List the sparse features that cannot be forgotten, in ascending order."""
        return np.unique(pinned_in(self._loop))

    @_locked
    def forget(self, features: NDArray[np.integer[Any]]) -> None:
        """Make some sparse features as if they had never been seen. None may be pinned."""
        is_forgotten = np.zeros(self._sparse.size, bool)
        is_forgotten[features[features < self._sparse.size]] = True
        if is_forgotten[self.pinned_features()].any():
            raise ValueError("a pinned feature cannot be forgotten")
        forget_in(self._loop, is_forgotten)
        self._use_columns()

    @_locked
    def end_trial(self) -> None:
        """Drop all but the model that answers."""
        if self.scales_features:
            self._rearrange(self._entry("end_trial", None))

    def has_held_a_number(self, column: int) -> bool:
        return bool(self._dense["missing"][column] < self.rows)

    def packer(self, entries: int = 0, is_reused: bool = False) -> Callable[..., bytes]:
        """Packs `(columns, entries, target, weight, ticket, *numbers, *features, *values)`.

        If it `is_reused` for many, a rival needs room for every feature from now on.
        """
        if is_reused and entries and not self._rival_has_all:
            self._rival_has_all = True
            self._make_room_for_features()
        self._make_room(entries)
        return row_format(self._dense.size, entries).pack

    def run(
        self, rows: Rows, targets: Floats, weights: Floats, tickets: Integers | None = None
    ) -> Floats:
        """Predict each row, and then learn it if it has a finite target and a positive weight.

        `tickets` say which level each row gets, as `state.py` explains.
        """
        self.make_room_for(rows)
        assert rows.numbers.shape == (len(targets), self._dense.size)
        assert len(rows.starts) == len(weights) + 1 == len(targets) + 1
        batch = Batch.of(rows, targets, weights, tickets)
        if self._journal:
            self._journal.run(batch)
        else:
            self.check(batch.predictions[: batch.run(self._run_block)])
        return batch.predictions

    def make_room_for(self, rows: Rows) -> None:
        longest = int(np.diff(rows.starts).max(initial=0)) if len(rows.values) else 0
        self._make_room(longest, len(rows.values))

    def class_entries(self, classes: Memory) -> tuple[Callable[..., int], Callable[..., int]]:
        """For an `EngineGroup`: the functions that run a block, and a packed row."""
        block = self._entry("run_classes", c_int64, c_void_p, c_int64, *[c_void_p] * 8)
        row = self._entry("run_classes_on_row", c_int64, *[c_void_p] * 3)
        return functools.partial(block, classes.address), functools.partial(row, classes.address)

    def join_group(self) -> int:
        """Give the loop's address. A group cannot take back a row that a plugin has refused."""
        self._journal = self._python.tape = None
        return self._loop.address

    def take_refusal(self, predictions: Floats | None) -> BaseException | None:
        if not self._fault[0]:
            return None
        done = np.empty(0) if predictions is None else predictions
        return self._refusal(self._python.take_failure(), done)

    def penalise(self, l1: float, l2: float, curvature: float) -> None:
        for name in ("home", "guest", "blank"):
            model = self._loop.parts[name]
            model["l1"], model["l2"], model["curvature"] = l1, l2, curvature

    def join_late(self, others: Sequence[Engine]) -> None:
        """Start as one more class beside `others`, and count their rows as its own."""
        self._loop["rows"] = others[0].rows
        self._loop["is_in_stream"] = others[0]._loop["is_in_stream"]
        if self.scales_features:
            start_class(self._loop, [other._loop for other in others])

    @property
    def state(self) -> Memory:
        """Give the loop's memory, which must only be read."""
        return self._loop

    @property
    def loop(self) -> Memory:
        """Give the loop's memory. It may be changed between rows, so the journal starts afresh."""
        if self._journal:
            self._journal.forget()
        return self._loop

    @property
    def term_stage(self) -> Memory:
        return self.loop.parts["terms"]

    def typical(self, refreshes: bool = False) -> float:
        """Give the steady answer of a typical row. It may first sum the features afresh."""
        return float(self._entry("typical", c_double, c_int64)(refreshes))

    def slope(self, column: int) -> float:
        """Give the steady weight of a dense column, in the data's own units."""
        return float(self._entry("slope", c_double, c_int64)(column))

    def season_features(self, times: Floats) -> Floats:
        """Give the time stage's features of some times. Those of the first vector are 0."""
        times, rows = np.ascontiguousarray(times, float), np.zeros((len(times), FEATURES))
        write = self._entry("season_features", None, c_int64, c_void_p, c_void_p)
        write(len(times), times.ctypes.data, rows.ctypes.data)
        return rows

    def level_at(self, distance: float) -> float:
        """Give the level so many seconds ahead, with the lead of the row last asked for."""
        return float(self._entry("level_at", c_double, c_double)(distance))

    def rows_with(self, features: NDArray[np.integer[Any]]) -> Integers:
        """How many learnt rows held each of some sparse features."""
        slots = self._loop.parts["slots"]["slot"][features]
        home, guest = (model.parts["sparse"] for model in self._models)
        own = home["seen"][features] + home["block_count"][features]
        theirs = np.where(slots, guest["seen"][slots] + guest["block_count"][slots], 0)
        counts: Integers = np.maximum(own, theirs)
        return counts

    def check(self, predictions: Floats | None = None) -> None:
        """Raise if the loop has refused a row. A journal raises by itself."""
        if not self._journal and (refusal := self.take_refusal(predictions)):
            raise refusal

    @_locked
    def intercept(self) -> float:
        return float(self._entry("intercept", c_double)())

    @_locked
    def read_out(self) -> Readout:
        """No row may be learnt meanwhile, or compiled code would write past the arrays."""
        if self.scales_features:
            found = auto_readout(self._loop)
        else:
            in_use = self._sparse["order"][: self._sparse["count"]]
            found = Readout.blank(
                self._dense["count"], in_use[in_use != INTERCEPT_FEATURE], in_use[:0]
            )
        report = self._entry("report", None, c_void_p, c_void_p)
        report(found.weights.ctypes.data, found.spreads.ctypes.data)
        return found

    def missing(self) -> tuple[Integers, Integers]:
        """For each dense column and each sparse feature, the learnt rows that lacked its value."""
        return self._dense["missing"], self._sparse["missing"]

    def takeovers(self) -> tuple[int, list[Takeover]]:
        """How often a rival has taken over, and the latest few times, in order."""
        return takeovers_in(self._loop) if self.scales_features else (0, [])

    @_locked
    def export(self) -> dict[str, NDArray[Any]]:
        return self._loop.export()

    def views(self) -> dict[str, NDArray[Any]]:
        """What `export` copies. They are good until the next row."""
        return self._loop.views()

    @_locked
    def restore(self, state: dict[str, NDArray[Any]]) -> None:
        self._loop.restore(state)
        self._reserve_columns(self._dense.size)
        self._make_room_for_features()
        if self._journal:
            self._journal.forget()
        self._make_room(0)

    def _reserve_columns(self, columns: int) -> None:
        if self.scales_features:
            self._loop.parts["held"].reserve(columns)
        for model in self._models:
            model.parts["dense"].reserve(columns)
            if self.scales_features:
                model.parts["tails"].reserve(2 * columns)

    def _make_room(self, entries: int, all_entries: int = 0) -> None:
        """For rows with up to `entries` sparse values each, and `all_entries` between them."""
        # A row may also flag every dense column as missing, and have an intercept.
        extra = self._dense.size + 1
        if entries + extra > self._models[0].size:
            with self._lock:
                for model in (self._loop, *self._models):
                    model.reserve(entries + extra)
                    for name in model.parts.keys() & {"entries", "tail_entries"}:
                        model.parts[name].reserve(entries + extra + VECTOR_WIDTH)
        if self.scales_features:
            guests = self._models[1].parts["sparse"]
            slots = self._slots_used[0] + max(entries, all_entries) + extra
            if guests.size < slots and guests.size <= self._sparse.size:
                with self._lock:
                    guests.reserve(min(slots, self._sparse.size + 1))

    def _make_room_for_features(self) -> None:
        if self._steps_whole:
            self._loop.parts["vector"].reserve(self._dense.size + self._sparse.size)
        if self.scales_features:
            self._loop.parts["slots"].reserve(self._sparse.size + 1)
            if self._rival_has_all:
                self._models[1].parts["sparse"].reserve(self._sparse.size + 1)

    def _use_columns(self) -> None:
        self._make_room_for_features()
        self._rearrange(functools.partial(self._take_columns, self._dense.size))

    def _rearrange(self, action: Callable[[], None]) -> None:
        self._journal.rearrange(action) if self._journal else action()

    def _refusal(self, failure: PluginFailure | None, predictions: Floats) -> BaseException:
        """What to raise for the loop's fault, which is then cleared."""
        diverged, self._fault[0] = self._fault[0] == DIVERGED, 0
        refused = float(self._loop["refused_target"]), float(self._loop["refused_prediction"])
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
        self._loop["refused_prediction"] = math.nan
        if failure and isinstance(failure.cause, KeyboardInterrupt):
            return failure.cause
        return StoppedError(diverged and not failure, predictions, failure)

    def _entry(self, symbol: str, result: Any, *arguments: Any) -> Callable[..., Any]:
        function = self._library.function(symbol, result, c_void_p, *arguments)
        return functools.partial(function, c_void_p(self._loop.address))


def _skew_of(loss: Loss, compiled: CompiledLoss) -> float:
    """Give how much more a loss of numbers fears answering low than high, from -1 to 1."""
    if loss.task == "binary" or loss.link == "log":
        return 0.0
    try:
        low, high = compiled(2.0, [1.0, 3.0]).tolist()
    except PluginError:
        return 0.0
    return (low - high) / (low + high) if 0 < low + high < math.inf else 0.0


def _new_loop(
    loss: Loss, mirror: Mirror, step: float | None, fit_intercept: bool, average: bool
) -> tuple[Memory, list[Memory]]:
    """The loop's memory, and that of each model in it that learns. The first is the home model."""
    if step is None:
        loop = new_auto_loop(loss, mirror)
        models = [loop.parts[name] for name in ("home", "guest", "blank")]
    else:
        loop = Memory(TextbookModel, 1)
        loop["step"], loop["factor"], models = step, 1.0, [loop]
    loop["log_link"], loop["refused_prediction"] = loss.link == "log", math.nan
    for model in models:
        model["fit_intercept"], model["average"] = fit_intercept, average
        model["weight_unit"] = model.parts["normaliser"]["shrink"] = 1.0
    return loop, models[:2]
