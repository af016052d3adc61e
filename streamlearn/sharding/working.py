"""What a worker does with one shard. It changes nothing outside, so it can safely be repeated."""

from __future__ import annotations

import functools
import os
import socket
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from streamlearn.contracts import Stream
from streamlearn.errors import DataError, PluginError, UsageError
from streamlearn.inputs import NoRowsError, open_inputs
from streamlearn.model import Settings
from streamlearn.registry import installed_registry
from streamlearn.scoring import Answers, Run
from streamlearn.sharding.planning import Job, Shard
from streamlearn.store.bookmarks import Bookmark

Listener = Callable[[Stream, Answers], None]


@dataclass(frozen=True)
class Learnt:
    """What comes back: a model and its books, as plain state."""

    model: dict[str, Any]
    books: dict[str, Any]
    examples: list[str]
    bookmarks: list[Bookmark]
    listener: Any


def learn_shard(job: Job, shard: Shard, listener: Listener | None) -> Learnt:
    """`listener` hears each block's answers, and is sent back."""
    run = Run(_settings(job), job.positive, job.strict)
    for path in shard.paths:
        if not os.access(path, os.R_OK):
            raise DataError(
                f"{_this_worker()} cannot read {path}. Every worker must see the files under the "
                "same paths, on a shared disk for example."
            )
    bookmarks: list[Bookmark] = []

    def deliver(stream: Stream, answers: Answers) -> None:
        if shard.paths and len(answers.block):
            if not bookmarks or bookmarks[-1].name != answers.block.origin:
                bookmarks.append(Bookmark(answers.block.origin, is_partial=shard.is_continuation))
            bookmarks[-1].advance(answers.block)
        if listener:
            listener(stream, answers)

    request = replace(job.request, part=shard.part)
    try:
        for stream in open_inputs(installed_registry(), shard.paths, job.spec, request):
            for block in stream.blocks:
                run.take(block, functools.partial(deliver, stream))
    except NoRowsError as error:
        run.ledger.examples.append(f"{error} It was passed over.")
    return Learnt(run.model.export(), run.export(), run.ledger.examples, bookmarks, listener)


def _settings(job: Job) -> Settings:
    registry = installed_registry()
    try:
        for path in job.plugin_files:
            registry.add_file(path)
        if job.spec is not None:
            registry.create("source", job.spec)
        return Settings.resolve(registry, **job.options)
    except (UsageError, PluginError, DataError, OSError) as error:
        raise PluginError(
            f"{_this_worker()} lacks a plugin. Install the same plugins on every worker, and "
            f"start them again. {error}"
        ) from None


def _this_worker() -> str:
    return f"The worker on {socket.gethostname()}"
