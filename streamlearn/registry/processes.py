"""Worker processes on this machine, which have the same plugins as their parent."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from typing import Any

from streamlearn.errors import DataWarning
from streamlearn.registry.discovery import installed_registry


class LocalWorkers(Executor):
    """A process pool that is renewed when a worker dies, and kills its workers on shutdown."""

    def __init__(self, count: int):
        self._count = count
        self._others = set(multiprocessing.active_children())
        self._pool = self._new_pool()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        with contextlib.suppress(BrokenExecutor):
            return self._pool.submit(function, *arguments, **named)
        self._pool.shutdown()
        self._pool = self._new_pool()
        return self._pool.submit(function, *arguments, **named)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Kill the workers, without waiting for running tasks."""
        for worker in set(multiprocessing.active_children()) - self._others:
            worker.kill()
        self._pool.shutdown(wait, cancel_futures=True)

    def _new_pool(self) -> ProcessPoolExecutor:
        # A fork would copy the locks that other threads hold, such as the progress bar's.
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(self._count, context, _prepare, (installed_registry().files,))


def _prepare(plugin_files: Sequence[str]) -> None:
    # The parent answers Ctrl-C, and gives any warning about the data.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore", DataWarning)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for path in plugin_files:
        installed_registry().add_file(path)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
