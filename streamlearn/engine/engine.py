"""The engine: one or more loops over the same features, which run each row together."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Loss, Mirror
from streamlearn.engine.auto_memory import skew_of, start_auto_loop
from streamlearn.engine.code import Code
from streamlearn.engine.forgetting import forget_in, pinned_in
from streamlearn.engine.interrupts import uninterrupted
from streamlearn.engine.journal import Journal
from streamlearn.engine.loop import Loop, features_in_use, use_features
from streamlearn.engine.memory import Memory, State
from streamlearn.engine.new_class import share_scales, start_class
from streamlearn.engine.rows import Asking, Batch, Rows, row_format
from streamlearn.engine.saved_state import restore_loop
from streamlearn.engine.state import INTERCEPT_FEATURE
from streamlearn.errors import UsageError

# Making room visits every loop, so a little more is made than is asked for.
_SPARE_ROOM, _SPARE_SHARE = 16, 1 / 16
# Moving a large table needs its memory twice, and room that is never written needs none. So a lone
# loop's tables leap to the usual greatest size. Many loops would run out of addresses.
_LEAP_FROM, _LEAP_TO = 2**16, 2**20 + 2**18


def check_step(mirror: Mirror, step: float | None) -> None:
    """Refuse a map that the tuning-free rule cannot use."""
    if step is None and mirror.step is not None:
        raise UsageError(
            "This mirror map is a whole-vector step, which the step 'auto' cannot use. "
            "Give a number as the step, such as --step 0.01 or step=0.01."
        )


class Engine:
    """Learns at a fixed `step`, or by the tuning-free rule if that is None.

    It starts with one loop. With more, each is a class: a target is then a class's number, and a
    row is answered with a logit for each. A bandit's loops are in `policy_state.py`.
    """

    first_feature = INTERCEPT_FEATURE + 1

    def __init__(
        self, loss: Loss, mirror: Mirror, step: float | None, fit_intercept: bool, average: bool
    ):
        check_step(mirror, step)
        self.scales_features = step is None
        self._rule = loss, mirror, step
        self._options: dict[str, float] = {"fit_intercept": fit_intercept, "average": average}
        self._options["blends"] = mirror.blends
        # Machine code keeps the GIL, but a plugin that runs in Python lets other threads in.
        self._lock, self._is_changing = threading.RLock(), False
        self._code = Code(loss, mirror, self.scales_features)
        self.loss = self._code.loss
        # What every loop has room for.
        self._columns, self._features, self._entries = 0, self.first_feature, 0
        self.loops: list[Loop] = []
        self.loops.append(first := self._new_loop())
        self._first, self._rows, self._fault = first, first.cell("rows"), first.cell("fault")
        self._code.faults.append(self._fault)
        # Takes what `packer` makes. NaN means other columns, or a fault that `check` raises.
        self.run_packed, self._run_block = self._code.row_entries(first)
        self._journal: Journal | None = None
        if self._code.calls_python or mirror.step is not None:
            self._keep_journal()

    @property
    def has_journal(self) -> bool:
        return self._journal is not None

    @property
    def blends(self) -> bool:
        """Whether the dense columns are forecasters, which sleep in the rows that lack them."""
        return bool(self._options["blends"])

    @property
    def rows(self) -> int:
        """How many rows it has learnt."""
        return self._rows[0]

    @property
    def row_entry(self) -> tuple[int, int]:
        """The addresses of `run_packed`'s code and first argument, or zeros with a journal.

        Like `run_packed`, it may change when a loop is added.
        """
        addresses = self._code.library.addresses["run_row"], self._first.address
        return (0, 0) if self._journal else addresses

    @property
    def logits(self) -> list[float]:
        """With several loops, the answer to the latest row."""
        logits: list[float] = self._first.parts["classes"]["answer"].tolist()
        return logits

    def packer(self, entries: int = 0) -> Callable[..., bytes]:
        """Give the function that packs a row with `entries` sparse values, and make room.

        It takes `(columns, entries, target, weight, ticket, series, *numbers, *features, *values)`.
        """
        if entries > self._entries:
            self._make_room(entries=_with_spare(entries))
        return row_format(self._columns, entries).pack

    def run(
        self, rows: Rows, targets: Floats, weights: Floats, asking: Asking | None = None
    ) -> Floats:
        """Predict each row, and then learn it if it has a finite target and a positive weight."""
        longest = int(np.diff(rows.starts).max(initial=0)) if len(rows.values) else 0
        if longest > self._entries:
            self._make_room(entries=_with_spare(longest))
        assert rows.numbers.shape == (len(targets), self._columns)
        assert len(rows.starts) == len(weights) + 1 == len(targets) + 1
        classes = int(self._first.parts["classes"]["count"])
        batch = Batch.of(rows, targets, weights, asking or Asking.plain(len(targets)), classes)
        if self._journal:
            self._journal.run(batch)
        else:
            self.check(batch.predictions[: batch.run(self._run_block)])
        return batch.predictions

    def check(self, predictions: Floats | None = None) -> None:
        """Raise if a loop has refused a row. A journal raises by itself."""
        if self._fault[0] and not self._journal:
            done = np.empty(0) if predictions is None else predictions
            raise self._code.refusal(self._first, self._code.python.take_failure(), done)

    def has_held_a_number(self, column: int) -> bool:
        return bool(self.missing()[0][column] < self._first.distinct_rows)

    def missing(self) -> tuple[Integers, Integers]:
        """For each dense column and each sparse feature, count the learnt rows with a gap."""
        tables = self._first.home.parts
        return tables["dense"]["missing"], tables["sparse"]["missing"]

    def pinned_features(self) -> Integers:
        """List the sparse features that cannot be forgotten, in ascending order."""
        return np.unique(np.concatenate([pinned_in(loop) for loop in self.loops]))

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Guard a change to the loops against other threads and Ctrl-C."""
        with self._lock, contextlib.ExitStack() as outermost:
            if not self._is_changing:
                outermost.enter_context(uninterrupted())
                outermost.callback(setattr, self, "_is_changing", False)
                self._is_changing = True
            if self._journal:
                self._journal.forget()
                outermost.callback(self._journal.forget)
            yield

    def reserve(self, features: int) -> None:
        """Make room for the sparse features numbered below `features`."""
        if features > self._features:
            self._make_room(features=_with_spare(features))

    def declare(self, features: range) -> None:
        """Make room for `features`. In the textbook loop, a normaliser counts them from now on."""
        self.reserve(features.stop)
        _, mirror, step = self._rule
        if step is not None and (mirror.normalise or mirror.step):
            with self.changing():
                for loop in self.loops:
                    loop.parts["sparse"]["seen"][features.start : features.stop] = 1
                    use_features(loop, np.append(features_in_use(loop), features))
                self.use_columns()

    def add_columns(self, flags: Sequence[int]) -> None:
        """Add a dense column for each of `flags`, the sparse feature that marks it as missing."""
        with self.changing():
            first = self._columns
            self._make_room(columns=first + len(flags))
            for loop in self.loops:
                loop.add_columns(first, flags)
            self.use_columns()

    def cut_columns(self, columns: list[int]) -> None:
        """Forget some dense columns. The later ones move up."""
        with self.changing():
            for loop in self.loops:
                loop.cut_columns(columns)
            self._columns -= len(columns)
            self.use_columns()

    def cut_feature(self, feature: int, typical: float) -> None:
        """Stop using a sparse feature, whose values have been about `typical`."""
        with self.changing():
            self._call_each("cut_feature", feature, typical)
            self.use_columns()

    def forget(self, features: NDArray[np.integer[Any]]) -> None:
        """Erase some sparse features, as if they had never been seen. None may be pinned."""
        with self.changing():
            is_forgotten = np.zeros(self._features, bool)
            is_forgotten[features[features < self._features]] = True
            if is_forgotten[self.pinned_features()].any():
                raise ValueError("a pinned feature cannot be forgotten")
            for loop in self.loops:
                forget_in(loop, is_forgotten)
            self.use_columns()

    def use_columns(self) -> None:
        """Have each loop count its columns, and a normaliser sum its terms afresh."""
        self._call_each("use_columns", self._columns)

    def put_back(self, states: Sequence[State]) -> None:
        """Return the first loops to earlier states, and forget any failure of the map since."""
        with self.changing():
            for loop, state in zip(self.loops, states, strict=False):
                loop.restore(state, with_derived=True)
            if self._journal:
                self._journal.forget_failure()

    def end_trial(self) -> None:
        """Drop all but the model that answers."""
        if self.scales_features:
            self._call_each("end_trial")

    def penalise(self, l1: float, l2: float, curvature: float) -> None:
        """Set the penalties, before any loop is added."""
        self._options |= {"l1": l1, "l2": l2, "curvature": curvature}
        self._set_options(self._first)

    def stop_blending(self) -> None:
        """Treat the features as any map with a radius does. No row has been learnt."""
        self._options["blends"] = False
        for loop in self.loops:
            self._set_options(loop)

    def add_loop(self) -> Loop:
        """Add one more class, which counts the rows so far as its own."""
        with self.changing():
            loop, first = self._new_loop(), self._first
            for name in ("rows", "repeats", "is_repeating", "is_in_stream"):
                loop[name] = first[name]
            if self.scales_features:
                loop.add_columns(0, first.home.parts["dense"]["flag"])
            # The map can fail here as it has for the others, and the next row will say so.
            loop.call("use_columns", self._columns)
            self._code.python.take_failure()
            self._code.set_fault(0)
            if self.scales_features:
                start_class(loop, self.loops)
            elif not self._journal:
                # One class may diverge after others have learnt the row.
                self._keep_journal()
            self.loops.append(loop)
            self._code.faults.append(loop.cell("fault"))
            classes = first.parts["classes"]
            classes.reserve(count := len(self.loops))
            classes["count"], classes["loop"][[0, -1]] = count, (first.address, loop.address)
            return loop

    def add_estimator(self, loss: Loss | None = None) -> Loop:
        """Add a tuning-free loop for a bandit, which counts only its own rows.

        It takes its targets for those of `loss`, if that is given.
        """
        with self.changing():
            loop, first = self._new_loop(loss), self._first
            loop["is_repeating"], loop["has_negatives"] = first["is_repeating"], True
            loop.add_columns(0, first.home.parts["dense"]["flag"])
            loop.call("use_columns", self._columns)
            share_scales(first, loop)
            self.loops.append(loop)
            return loop

    def drop_loops(self, kept: int) -> None:
        """Take back the loops from `kept` on, which have learnt nothing."""
        with self.changing():
            del self.loops[kept:], self._code.faults[kept:]
            classes = self._first.parts["classes"]
            classes.truncate(kept if kept > 1 else 0)
            classes["count"] = classes.size

    def restore(self, states: Sequence[Mapping[str, Any]], columns: int, features: int) -> None:
        """Load a `saved_state` into each loop of a new engine, or raise ValueError."""
        with self.changing():
            self._make_room(columns=columns, features=features)
            for loop, state in zip(self.loops, states, strict=True):
                restore_loop(loop, state, columns, features)

    def _new_loop(self, own_loss: Loss | None = None) -> Loop:
        loss, mirror, step = self._rule
        loss = own_loss or loss
        loop = Loop(self._code, self.scales_features)
        if step is None:
            start_auto_loop(loop, loss, mirror)
            loop.parts["level"]["skew"] = skew_of(loss, self.loss)
            loop.parts["series"]["is_robust"] = loss.c2 == 0 and loss.link != "log"
        else:
            loop["step"], loop["factor"] = step, 1.0
            loop["map_can_fail"] = self._code.library.calls_python and not mirror.normalise
        loop["log_link"], loop["refused_prediction"] = loss.link == "log", math.nan
        loop["width"] = 1.0
        for model in self._set_options(loop):
            model["weight_unit"] = model.parts["normaliser"]["shrink"] = 1.0
        loop.make_room(self._columns, self._features, self._entries)
        return loop

    def _set_options(self, loop: Loop) -> list[Memory]:
        models = [*loop.models, loop.parts["blank"]] if loop.is_auto else loop.models
        for model in models:
            for name, value in self._options.items():
                model[name] = value
        return models

    def _keep_journal(self) -> None:
        self._journal = Journal(self.loops, self._code, self._lock)
        self.run_packed = self._journal.run_packed

    def _make_room(self, columns: int = 0, features: int = 0, entries: int = 0) -> None:
        with self._lock:
            columns = max(columns, self._columns)
            room = columns, max(features, self._features), max(entries, self._entries)
            leap = _LEAP_TO if features > _LEAP_FROM and len(self.loops) == 1 else 0
            for loop in self.loops:
                loop.make_room(*room, leap)
            # This comes last, so that room that was left half made is made again.
            self._columns, self._features, self._entries = room

    def _call_each(self, entry: str, *arguments: Any) -> None:
        def call() -> None:
            for loop in self.loops:
                loop.call(entry, *arguments)

        with self.changing():
            if self._journal:
                self._journal.rearrange(call)
            else:
                call()


def _with_spare(size: int) -> int:
    return size + int(size * _SPARE_SHARE) + _SPARE_ROOM
