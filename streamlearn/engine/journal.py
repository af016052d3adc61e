"""Takes back a row that a plugin's exception left half learnt.

Copying the model before every row would cost more than the row. So it is copied now and then, and
the calls since are kept. To undo a row, go back to the copy and make those calls again. Whatever
Python answered the first time is played back, so no plugin has to give the same answer twice.
"""

from __future__ import annotations

import threading
from array import array
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.compiler.interpreter import Interpreter, PluginFailure
from streamlearn.engine.memory import Memory
from streamlearn.engine.rows import Batch, is_learnt
from streamlearn.engine.state import PLUGIN_FAILED

# The calls that are kept take about as many bytes as the model, and at least these.
_LEAST_ROOM = 2**20
_BYTES_PER_CALL = 200


class Journal:
    """Runs the rows of a model whose plugins can fail, `rows_per_call` at a time.

    `refusal` clears the model's fault, and says what to raise.
    """

    def __init__(
        self,
        model: Memory,
        python: Interpreter,
        lock: threading.RLock,
        run_row: Callable[[bytes], float],
        run_block: Callable[..., int],
        rows_per_call: int | None,
        refusal: Callable[[PluginFailure | None, NDArray[np.float64]], BaseException],
    ):
        self._refusal = refusal
        self._model, self._python, self._lock = model, python, lock
        self._run_row, self._run_block, self._rows_per_call = run_row, run_block, rows_per_call
        self._fault = model.cell("fault")
        self._saved: dict[str, NDArray[Any]] = {}
        self._calls: list[bytes | Batch] = []
        self._tape = array("d")
        self._room = 0
        # A failure between rows, which the next row to be learnt will report.
        self._held: PluginFailure | None = None

    def forget(self) -> None:
        """The model has changed by other means, so the next call must start from a new copy."""
        self._room = 0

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
        """Change the features in use. If the map fails, do it without the map, and say so later."""
        self._save()
        self.forget()
        action()
        if failure := self._python.take_failure():
            self._model.rewind(self._saved)
            self._fault[0] = PLUGIN_FAILED
            action()
            self._fault[0] = 0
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
        self._saved = self._model.export()
        self._tape = self._python.tape = array("d")
        self._room = max(sum(saved.nbytes for saved in self._saved.values()), _LEAST_ROOM)

    def _undo(self, predictions: NDArray[np.float64]) -> BaseException:
        stop = self._refusal(self._python.take_failure(), predictions)
        self._model.rewind(self._saved)
        self._python.playback = iter(self._tape)
        try:
            for call in self._calls:
                if isinstance(call, bytes):
                    self._run_row(call)
                else:
                    call.run(self._run_block)
        finally:
            self._python.playback = self._python.failure = None
            self._fault[0] = 0
        return stop

    def _report_held(self, predictions: NDArray[np.float64]) -> BaseException:
        failure, self._held = self._held, None
        return self._refusal(failure, predictions)
