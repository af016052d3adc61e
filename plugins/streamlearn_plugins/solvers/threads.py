"""Keeps BLAS to one thread during a fit.

A fit makes many short calls, by turns to NumPy's BLAS and to SciPy's. Each has its own threads,
which spin while they wait for work, and so take the cores that the other needs.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

import scipy.linalg  # noqa: F401  The controller knows only the libraries that are loaded.
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

_CONTROLLER = ThreadpoolController()
# The limit is the whole process's, so of fits that overlap, the last to end lifts it.
_LOCK, _LIMIT = threading.Lock(), contextlib.ExitStack()
_fits = 0


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    global _fits
    with _LOCK:
        if not _fits:
            _LIMIT.enter_context(_CONTROLLER.limit(limits=1, user_api="blas"))
        _fits += 1
    try:
        yield
    finally:
        with _LOCK:
            _fits -= 1
            if not _fits:
                _LIMIT.close()
