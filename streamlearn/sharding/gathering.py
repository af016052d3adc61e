"""Hands out the shards, and merges what comes back."""

from __future__ import annotations

import copy
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass
from typing import Any

from streamlearn.errors import StreamlearnError
from streamlearn.merging import merge_runs
from streamlearn.model import Settings
from streamlearn.scoring import Run
from streamlearn.sharding.planning import Job
from streamlearn.sharding.working import Learnt, Listener, learn_shard
from streamlearn.store.bookmarks import Bookmark, Bookmarks

_ATTEMPTS = 4
# Waiting in short spells lets a signal be heard.
_SPELL_SECONDS = 0.2


@dataclass(frozen=True)
class Gathered:
    """The merged run, how far it has read, and each shard's listener in order."""

    run: Run
    bookmarks: Bookmarks
    listeners: list[Any]


def learn_from_shards(
    job: Job,
    settings: Settings,
    executor: Executor,
    listener: Listener | None = None,
    progress: Callable[[float, int], None] = lambda share, rows: None,
) -> Gathered:
    """Shards are merged in their own order, whichever finishes first."""
    results = _results(job, executor, listener, progress)
    run = merge_runs([_run(job, settings, learnt) for learnt in results])
    marks: list[Bookmark] = []
    for mark in (mark for learnt in results for mark in learnt.bookmarks):
        if mark.is_partial and marks:
            marks[-1].extend(mark)
        else:
            marks.append(mark)
    return Gathered(run, Bookmarks.of(marks), [learnt.listener for learnt in results])


def _results(
    job: Job, executor: Executor, listener: Any, progress: Callable[[float, int], None]
) -> list[Learnt]:
    pending: dict[Future[Learnt], int] = {}
    attempts, results = [0] * len(job.shards), {}

    def submit(number: int) -> None:
        attempts[number] += 1
        try:
            if attempts[number] > _ATTEMPTS:
                raise BrokenExecutor
            future = executor.submit(learn_shard, job, job.shards[number], copy.deepcopy(listener))
        except BrokenExecutor:
            raise StreamlearnError(
                f"Workers died before shard {number + 1} was learnt, and no other can take it. "
                "If memory ran out, use fewer workers."
            ) from None
        pending[future] = number

    try:
        for number in range(len(job.shards)):
            submit(number)
        while pending:
            for future in wait(pending, _SPELL_SECONDS, FIRST_COMPLETED).done:
                number = pending.pop(future)
                try:
                    results[number] = future.result()
                except BrokenExecutor:
                    submit(number)
            rows = sum(learnt.books["ledger"]["rows_read"] for learnt in results.values())
            progress(len(results) / len(job.shards), rows)
    finally:
        for future in pending:
            future.cancel()
    return [results[number] for number in sorted(results)]


def _run(job: Job, settings: Settings, learnt: Learnt) -> Run:
    run = Run(settings, job.positive)
    run.model.restore(learnt.model)
    run.restore(learnt.books, is_earlier=False)
    run.ledger.examples = learnt.examples
    return run
