"""Hands out the shards, and merges what comes back."""

from __future__ import annotations

import contextlib
import copy
import os
import time
from collections.abc import Hashable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import replace

from streamlearn.errors import StreamlearnError, UsageError, warn
from streamlearn.inputs.bookmarks import Bookmark
from streamlearn.merging import merge_models
from streamlearn.model import Model, Settings, feeding
from streamlearn.model.vetting.screening import check_usable
from streamlearn.registry import installed_registry
from streamlearn.scoring import Ledger, Residuals
from streamlearn.session import Outcome, Progress, Reading, Session
from streamlearn.session.holdout import final_of
from streamlearn.session.sample import Sample
from streamlearn.session.suspects import Extremes
from streamlearn.session.teaching import Teaching
from streamlearn.sharding.planning import Job, Shard, check_shareable, plan_shards
from streamlearn.sharding.working import ShardResult, learn_shard

_ATTEMPTS = 4
_FIRST_STRETCH = 20_000
# Short waits let Ctrl-C through.
_POLL_SECONDS = 0.2


def learn_from_shards(
    reading: Reading,
    settings: Settings,
    executor: Executor,
    workers: int,
    progress: Progress | None = None,
    wants_residuals: bool = False,
) -> Outcome:
    """Learn shards on `executor`, and merge them in their own order, whichever ends first."""
    check_shareable(
        replace(reading, series=settings.series or (), time=reading.time or settings.time)
    )
    with Session(reading, settings.loss.task) as session:
        settings = settings.plain() if session.first.excess_risk or session.first.law else settings
        if any(deriver.needs_order for deriver in settings.derivers):
            raise UsageError("A feature that looks at earlier rows cannot use workers.")
        teaching = Teaching(session, [])
        reading = replace(reading, shuffle=teaching.wants_shuffle() or reading.shuffle)
        # A piece of a sorted file would hold too few of its labels, groups or times.
        whole = [Shard(list(map(os.path.abspath, reading.paths)))]
        shards = whole if teaching.sorting or session.sorts_by else plan_shards(session, workers)
        Model(settings, session.schema)  # An exposure takes its column out of the features.
        job = Job(
            options=settings.options,
            reading=reading,
            schema=session.schema._export(),
            plugin_files=list(installed_registry().files),
            wants_residuals=wants_residuals,
            terms=_first_terms(session, settings) if len(shards) > 1 else None,
        )
        # Compiled here, the loop is in the cache for all of this machine's workers.
        models, started = [Model(settings) for _ in shards], time.perf_counter()
        results = _results(job, shards, executor, progress)
        ledger, residuals = Ledger(), Residuals(models[0].head.has_labels)
        extremes, sample = Extremes(), Sample()
        for model, learnt in zip(models, results, strict=True):
            model.restore(learnt.model)
            model.books.ledger.examples = learnt.examples
            ledger += model.books.ledger
            extremes.absorb(learnt.extremes)
            sample.absorb(learnt.sample)
            residuals += learnt.residuals or Residuals()
            for header, lines in learnt.rejected:
                session.rejects.write(header, lines)
    merged = merge_models(models)
    merged.history = session.history
    for mark in _bookmarks(results, reading.paths):
        merged.history.bookmarks.add(mark)
    told = dict.fromkeys(message for learnt in results for message in learnt.warnings)
    for message in [*told, *ledger.examples]:
        warn(message)
    check_usable(merged, ledger, session.first.target)
    final = final_of(merged, [learnt.held_out for learnt in results])
    return Outcome(
        model=merged,
        stream=session.first,
        input_name=reading.name,
        examples=ledger.examples,
        seconds=time.perf_counter() - started,
        residuals=residuals if wants_residuals else None,
        sample=sample,
        shards=len(shards),
        score_final=lambda: final,
        suspect=extremes.suspect(),
        sorting=teaching.sorting,
        time_order=teaching.time_order,
        is_shuffled=bool(reading.shuffle),
    )


def _first_terms(session: Session, settings: Settings) -> list[list[Hashable]] | None:
    """Choose the terms on a first stretch of rows, so that every shard learns the same ones."""
    if not (settings.has_terms and session.reading.paths):
        return None
    model = Model(settings, copy.deepcopy(session.schema))
    with contextlib.suppress(StreamlearnError), session.again() as blocks:
        for block in blocks:
            feeding.take(
                model, Ledger().screen(block[: _FIRST_STRETCH - model.rows])[0], lambda _: None
            )
            if model.books.ledger.rows_read >= _FIRST_STRETCH:
                break
    return [[scale.name for scale in table.scales] for table in model.learner.tables()[:-1]]


def _bookmarks(results: Sequence[ShardResult], paths: Sequence[str]) -> list[Bookmark]:
    """Join the shards' bookmarks into one for each file, under the name that it was given."""
    marks: list[Bookmark] = []
    given = {os.path.abspath(path): path for path in paths}
    for mark in (mark for learnt in results for mark in learnt.bookmarks):
        if mark.is_partial and marks:
            marks[-1].extend(mark)
        else:
            mark.name = given.get(mark.name, os.path.basename(mark.name))
            marks.append(mark)
    return marks


def _results(
    job: Job, shards: Sequence[Shard], executor: Executor, progress: Progress | None
) -> list[ShardResult]:
    pending: dict[Future[ShardResult], int] = {}
    attempts, results = [0] * len(shards), {}

    def submit(number: int) -> None:
        attempts[number] += 1
        try:
            if attempts[number] > _ATTEMPTS:
                raise BrokenExecutor
            future = executor.submit(learn_shard, job, shards[number])
        except BrokenExecutor:
            raise StreamlearnError(
                f"Workers died before shard {number + 1} was learnt, and no other can take it. "
                "If memory ran out, use fewer workers."
            ) from None
        pending[future] = number

    try:
        for number in range(len(shards)):
            submit(number)
        while pending:
            for future in wait(pending, _POLL_SECONDS, FIRST_COMPLETED).done:
                number = pending.pop(future)
                try:
                    results[number] = future.result()
                except BrokenExecutor:
                    submit(number)
            rows = sum(learnt.model["books"]["ledger"]["rows_read"] for learnt in results.values())
            if progress:
                progress(len(results) / len(shards), rows, None)
    finally:
        for future in pending:
            future.cancel()
    return [results[number] for number in sorted(results)]
