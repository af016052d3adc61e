"""What a worker does with one shard. It changes nothing outside, so it can safely be repeated."""

from __future__ import annotations

import contextlib
import os
import socket
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from importlib import metadata
from typing import Any

from streamlearn.errors import DataError, DataWarning, PluginError, StreamlearnError, UsageError
from streamlearn.inputs import NoRowsError
from streamlearn.inputs.bookmarks import Bookmark
from streamlearn.model import Model, Settings
from streamlearn.registry import installed_registry
from streamlearn.scoring import Answers, Residuals
from streamlearn.session import Session
from streamlearn.session.final import Evidence
from streamlearn.session.holdout import Copy, Holdout
from streamlearn.session.sample import Sample
from streamlearn.session.suspects import Extremes
from streamlearn.session.teaching import Teaching
from streamlearn.sharding.planning import Job, Shard


@dataclass
class ShardResult:
    """A worker's model and reports for one shard. `rejected` pairs headers with their rows."""

    model: dict[str, Any] = field(default_factory=dict)
    bookmarks: list[Bookmark] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    rejected: list[tuple[str | None, list[str]]] = field(default_factory=list)
    residuals: Residuals | None = None
    sample: Sample = field(default_factory=Sample)
    # For `final`: a copy, or the answers of a model that was too large to copy.
    held_out: Copy | Evidence | None = None
    extremes: Extremes = field(default_factory=Extremes)


def learn_shard(job: Job, shard: Shard) -> ShardResult:
    require_same_version(_this_worker(), metadata.version("streamlearn"), job.version)
    model = Model(_settings(job))
    model.schema._restore(job.schema)
    model.learner.fixed_terms = job.terms
    for path in shard.paths:
        if not os.access(path, os.R_OK):
            raise DataError(
                f"{_this_worker()} cannot read {path}. Every worker must see the files under the "
                "same paths, on a shared disk for example."
            )
    # A later file may lack the columns that were named, which the schema now supplies.
    reading = replace(job.reading, data=shard.paths, drop=(), categorical=(), numeric=())
    reading = replace(reading, rejects=None, part=shard.part, is_partial=shard.is_continuation)
    learnt = ShardResult(
        residuals=Residuals(model.head.has_labels) if job.wants_residuals else None
    )

    def hear(_: Model, answers: Answers, places: object) -> None:
        if job.reading.rejects:
            lines = [fault.text for fault in answers.block.faults if fault.skipped]
            learnt.rejected.append((session.stream.header, lines))

    holdout = Holdout(model)
    try:
        task = model.settings.loss.task
        with (
            _warnings_into(learnt.warnings),
            Session(reading, task, model, keeps_track=bool(shard.paths)) as session,
        ):
            session.tell = learnt.examples.append
            teaching = Teaching(session, [model])
            teaching.hear, teaching.is_shard = hear, True
            teaching.holdout, teaching.residuals = holdout, learnt.residuals
            teaching.sample = learnt.sample if job.wants_residuals else None
            learnt.extremes = teaching.extremes
            teaching.run()
    except NoRowsError as error:
        learnt.examples.append(f"{error} It was passed over.")
    learnt.model, learnt.bookmarks = model.export(is_stored=False), list(model.history.bookmarks)
    learnt.held_out = holdout.result()
    return learnt


@contextlib.contextmanager
def _warnings_into(messages: list[str]) -> Iterator[None]:
    """Keep a worker's warnings for the user. Threads share their filters, so theirs are left."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with warnings.catch_warnings(record=True, action="default", category=DataWarning) as caught:
        yield
    messages += [str(one.message) for one in caught if one.category is DataWarning]


def require_same_version(worker: str, theirs: str, ours: str) -> None:
    """Refuse a worker with another version, which might read or learn its shard differently."""
    if theirs != ours:
        raise StreamlearnError(
            f"{worker} has streamlearn {theirs}, but this run has {ours}. Install the same "
            "version on every worker, and start them again."
        )


def _settings(job: Job) -> Settings:
    registry = installed_registry()
    try:
        for path in job.plugin_files:
            registry.add_file(path)
        if job.reading.spec is not None:
            registry.create("source", job.reading.spec)
        return Settings.resolve(registry, **job.options)
    except (UsageError, PluginError, DataError, OSError) as error:
        raise PluginError(
            f"{_this_worker()} lacks a plugin. Install the same plugins on every worker, and "
            f"start them again. {error}"
        ) from None


def _this_worker() -> str:
    return f"The worker on {socket.gethostname()}"
