"""Takes back a row that a plugin's exception, or one class's divergence, left half learnt.

Copying the model before every row would cost more than the row. So it is copied now and then, and
the calls since are kept. To undo a row, go back to the copy and make those calls again. Whatever
Python answered the first time is played back, so no plugin has to give the same answer twice.
"""

from __future__ import annotations

import threading
from array import array
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from streamlearn.compiler.interpreter import PluginFailure
from streamlearn.engine.code import Code
from streamlearn.engine.interrupts import uninterrupted
from streamlearn.engine.memory import Memory, State, copied
from streamlearn.engine.rows import Batch, is_learnt
from streamlearn.engine.state import PLUGIN_FAILED

# The calls that are kept take about as many bytes as the model, and at least these.
_LEAST_ROOM = 2**20
_BYTES_PER_CALL = 200
# The journal keeps Python's answers, which for a whole block could fill the memory.
_SLOW_ROWS_PER_CALL = 64


class Journal:
    """Runs rows through `loops`, and undoes any row that fails half-way."""

    def __init__(self, loops: Sequence[Memory], code: Code, lock: threading.RLock):
        self._loops, self._code, self._python, self._lock = loops, code, code.python, lock
        self._run_row, self._run_block = code.row_entries(loops[0])
        self._rows_per_call = _SLOW_ROWS_PER_CALL if code.is_slow else None
        self._fault = loops[0].cell("fault")
        self._saved: list[State] = []
        self._calls: list[bytes | Batch] = []
        self._tape = array("d")
        self._room = 0
        # A failure between rows, which the next row to be learnt will report.
        self._held: PluginFailure | None = None

    def forget(self) -> None:
        """Drop the copy of the model, which has been changed other than by a row."""
        self._room = 0

    def forget_failure(self) -> None:
        """Drop a failure between rows, as the change that caused it has been taken back."""
        self._held = None

    def run_packed(self, packed: bytes) -> float:
        with self._lock:
            if self._held and is_learnt(packed):
                raise self._report_held(np.empty(0))
            if self._room <= 8 * len(self._tape):
                self._save()
            # Until the call is on record, Ctrl-C must leave the record marked as unusable.
            room, self._room = self._room, 0
            prediction = self._run_row(packed)
            if self._fault[0]:
                raise self._undo(np.empty(0))
            self._calls.append(packed)
            self._room = room - len(packed) - _BYTES_PER_CALL
            return prediction

    def run(self, batch: Batch) -> None:
        with self._lock:
            end = batch.first_learnt() if self._held else len(batch)
            at_once = self._rows_per_call or end or 1
            for start in range(0, end, at_once):
                self._run_part(batch, start, min(start + at_once, end))
            if end < len(batch):
                raise self._report_held(batch.predictions[:end])

    def rearrange(self, action: Callable[[], None]) -> None:
        """Run an action that changes the features. Any failure of the map is raised later."""
        self._save()
        self.forget()
        action()
        if failure := self._python.take_failure():
            self._rewind()
            self._code.set_fault(PLUGIN_FAILED)
            action()
            self._code.set_fault(0)
            self._held = failure

    def _run_part(self, batch: Batch, start: int, end: int) -> None:
        part = batch.part(start, end)
        if self._room <= 8 * len(self._tape):
            self._save()
        room, self._room = self._room - part.size - _BYTES_PER_CALL, 0
        done = part.run(self._run_block)
        if self._fault[0]:
            self._calls.append(part.part(0, done))
            raise self._undo(batch.predictions[: start + done])
        if room > 0:
            self._calls.append(part.copy())
            self._room = room

    def _save(self) -> None:
        self._room = 0
        self._calls.clear()
        self._saved = [copied(loop.state(with_derived=True)) for loop in self._loops]
        self._tape = self._python.tape = array("d")
        self._room = max(sum(loop.size_in_bytes() for loop in self._loops), _LEAST_ROOM)

    def _rewind(self) -> None:
        """Restore the loops from their copies. Room that was made since stays, as zeros."""
        for loop, saved in zip(self._loops, self._saved, strict=True):
            loop.erase()
            loop.restore(saved, with_derived=True)

    @uninterrupted()
    def _undo(self, predictions: NDArray[np.float64]) -> BaseException:
        stop = self._code.refusal(self._loops[0], self._python.take_failure(), predictions)
        self._rewind()
        self._python.playback = iter(self._tape)
        try:
            for call in self._calls:
                if isinstance(call, bytes):
                    self._run_row(call)
                else:
                    call.run(self._run_block)
        finally:
            self._python.playback = self._python.failure = None
            self._code.set_fault(0)
        return stop

    def _report_held(self, predictions: NDArray[np.float64]) -> BaseException:
        failure, self._held = self._held, None
        return self._code.refusal(self._loops[0], failure, predictions)
