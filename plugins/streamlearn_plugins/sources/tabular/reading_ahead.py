"""Parses the next part of a file on another thread, while the rows before it are learnt."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import polars as pl

from streamlearn_plugins.sources.common import is_regular_file

SMALLEST_FILE = 4 << 20

Parsed = TypeVar("Parsed")


def results_of(jobs: Iterator[Callable[[], Parsed]], path: str | None) -> Iterator[Parsed]:
    """Run each job in turn, and one ahead of the caller if `path` is a large file.

    The jobs are made on the caller's thread, and the first is used before the second is made. A
    pipe is never read ahead, since its rows would wait for later ones.
    """
    for job in itertools.islice(jobs, 1):
        yield job()
    is_large = is_regular_file(path) and os.path.getsize(str(path)) >= SMALLEST_FILE
    if not is_large or pl.thread_pool_size() == 1:
        yield from (job() for job in jobs)
        return
    pool = ThreadPoolExecutor(1, "streamlearn-parser")
    try:
        futures = _submitted(jobs, pool)
        current = next(futures, None)
        while current is not None:
            following = next(futures, None)
            yield current.result()
            current = following
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _submitted(
    jobs: Iterator[Callable[[], Parsed]], pool: ThreadPoolExecutor
) -> Iterator[Future[Parsed]]:
    """Start each job. An error in making one waits its turn, behind the rows that precede it."""
    try:
        yield from map(pool.submit, jobs)
    except Exception as error:
        failure: Future[Parsed] = Future()
        failure.set_exception(error)
        yield failure
