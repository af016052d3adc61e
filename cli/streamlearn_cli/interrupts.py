"""SIGINT and SIGTERM wait for the block in hand, so that model, scores and outputs agree."""

from __future__ import annotations

import contextlib
import signal
import threading
import time
from collections.abc import Iterator

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# Launchers pass on a signal that the terminal has sent as well. That is not impatience.
_ECHO_SECONDS = 1.0


class Interrupts:
    """Turns the first signal into KeyboardInterrupt. A later one leaves at once."""

    def __init__(self) -> None:
        self._first: float | None = None
        self._holds = 0
        self._is_pending = False

    def __enter__(self) -> Interrupts:
        is_main = threading.current_thread() is threading.main_thread()
        self._previous = {n: signal.signal(n, self._hear) for n in _SIGNALS if is_main}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Hold the first signal back until the end."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
        if self._is_pending and not self._holds:
            self._is_pending = False
            raise KeyboardInterrupt

    def _hear(self, *_: object) -> None:
        if self._first is None:
            self._first, self._is_pending = time.monotonic(), self._holds > 0
            if not self._holds:
                raise KeyboardInterrupt
        elif time.monotonic() - self._first > _ECHO_SECONDS:
            raise SystemExit("Interrupted again, so leaving at once.")
