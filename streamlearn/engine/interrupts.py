"""Defers signals, so that Ctrl-C cannot leave a model half changed."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

# Those whose handlers commonly raise: Ctrl-C, Ctrl-Break, a request to stop, and a timeout.
_NAMES = ("SIGINT", "SIGBREAK", "SIGTERM", "SIGALRM")
_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Run Python's signal handlers only once the body is done. It must be brief."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {number: h for number in _SIGNALS if callable(h := signal.getsignal(number))}
    waiting: dict[int, Any] = {}
    is_holding = True

    def hold(number: int, frame: Any) -> None:
        # If a signal cuts the restoring short, those that still come here are passed on.
        if is_holding:
            waiting[number] = frame
        else:
            handlers[number](number, frame)

    try:
        # A handler that is back in place may raise at once, and the others must still follow.
        with contextlib.ExitStack() as restoring:
            for number, handler in handlers.items():
                restoring.callback(signal.signal, number, handler)
                signal.signal(number, hold)
            yield
    finally:
        is_holding = False
        for number, frame in waiting.items():
            handlers[number](number, frame)
