"""Defers a signal to stop until the block in hand is done, so that model and outputs agree."""

from __future__ import annotations

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator

# SIGBREAK is Ctrl-Break, on Windows.
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
# Launchers pass on a signal that the terminal has sent as well. That is not impatience.
_ECHO_SECONDS = 1.0


class _Listener:
    """Turns the first signal into KeyboardInterrupt, and a later one into `impatient` at once."""

    def __init__(self, impatient: type[BaseException]):
        self.holds, self.is_pending = 0, False
        self._impatient = impatient
        self._first: float | None = None

    def __call__(self, *_: object) -> None:
        if self._first is None:
            self._first, self.is_pending = time.monotonic(), self.holds > 0
            if not self.holds:
                raise KeyboardInterrupt
        elif time.monotonic() - self._first > _ECHO_SECONDS:
            raise self._impatient("Interrupted again, so leaving at once.")


_listeners: list[_Listener] = []


@contextlib.contextmanager
def stopping_on_signals(
    names: tuple[str, ...] = _STOP_SIGNALS, impatient: type[BaseException] = SystemExit
) -> Iterator[None]:
    """Turn signals to stop into KeyboardInterrupt, in a program of our own."""
    _listeners.append(listener := _Listener(impatient))
    try:
        with handling_signals(listener, names):
            yield
    finally:
        _listeners.remove(listener)


@contextlib.contextmanager
def handling_signals(
    handler: Callable[..., None], names: tuple[str, ...] = _STOP_SIGNALS
) -> Iterator[None]:
    """Send signals to `handler` meanwhile. Under `nohup`, SIGHUP stays ignored."""
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name) and _is_main()]
    numbers = [n for n in numbers if (n.name, signal.getsignal(n)) != ("SIGHUP", signal.SIG_IGN)]
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


@contextlib.contextmanager
def holding_signals() -> Iterator[None]:
    """Hold the first signal back until the end. In someone else's program, only Ctrl-C."""
    if _is_main() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        with stopping_on_signals(("SIGINT",), KeyboardInterrupt), holding_signals():
            yield
        return
    listener = _listeners[-1] if _listeners and _is_main() else _Listener(SystemExit)
    if listener in _listeners:
        # Once imported, polars hears Ctrl-C first, and would break off its own calls.
        signal.signal(signal.SIGINT, listener)
    listener.holds += 1
    try:
        yield
    finally:
        listener.holds -= 1
    if listener.is_pending and not listener.holds:
        listener.is_pending = False
        raise KeyboardInterrupt


def _is_main() -> bool:
    return threading.current_thread() is threading.main_thread()
