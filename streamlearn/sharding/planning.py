"""Decides what each worker reads, and how it understands the columns."""

from __future__ import annotations

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

import numpy as np

from streamlearn.contracts import Request, Source
from streamlearn.errors import UsageError
from streamlearn.inputs.formats import following, split_file
from streamlearn.registry import Registry, installed_registry
from streamlearn.session import Reading, Session

# Each shard starts learning from nothing, so many small files are read in this many groups.
_MOST_SHARDS = 8


@dataclass(frozen=True)
class Shard:
    """Whole files, or one `part` of a file or of a source."""

    paths: Sequence[str]
    part: Any = None
    is_continuation: bool = False  # of the file of the shard before


@dataclass(frozen=True, kw_only=True)
class Job:
    """All that a worker is told, besides its shard."""

    options: Mapping[str, Any]  # those of `Settings.resolve`
    reading: Reading
    schema: Mapping[str, Any]
    plugin_files: Sequence[str]
    wants_residuals: bool
    terms: Sequence[Sequence[Any]] | None = None
    version: str = field(default_factory=lambda: metadata.version("streamlearn"))


def check_shareable(reading: Reading) -> None:
    for path in reading.paths:
        if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
            raise UsageError(
                f"Each worker reads its own rows, so {path} must be a file, not a pipe."
            )
    if (
        reading.time
        or reading.delay
        or reading.id
        or reading.wait
        or reading.otherwise
        or reading.series
    ):
        raise UsageError(
            "--time, --series, --delay and --id need one sequential pass, so they cannot use "
            "workers."
        )
    if reading.paths and reading.rows:
        raise UsageError("Workers read whole files, so leave out --rows.")


def plan_shards(session: Session, workers: int) -> list[Shard]:
    """Divide the input among workers.

    It also records the first rows' column kinds in the session's schema, so that all read alike.
    """
    registry, reading, request = installed_registry(), session.reading, session.request
    if not reading.paths:
        source: Source = registry.create("source", reading.spec)
        if source.split is None:
            raise UsageError(f"The source {reading.spec!r} cannot be shared among workers.")
        return [Shard((), part) for part in source.split(request, workers)] or [Shard(())]
    for block in itertools.islice(session, 1):
        held = map(np.any, np.isfinite(block.numbers.T))
        session.schema._note(itertools.compress(block.names, held), block.categories)
    paths, request = list(map(os.path.abspath, reading.paths)), following(request, session.first)
    return _file_shards(registry, paths, reading.spec, request, workers)


def _file_shards(
    registry: Registry, paths: Sequence[str], spec: str | None, request: Request, workers: int
) -> list[Shard]:
    sizes = np.array([os.path.getsize(path) for path in paths]) + 1
    shares = sizes / sizes.sum()
    if len(paths) > (most := max(workers, _MOST_SHARDS)):
        groups = ((np.cumsum(shares) - shares / 2) * most).astype(int)
        return [Shard(list(itertools.compress(paths, groups == n))) for n in np.unique(groups)]
    shards = []
    for path, share in zip(paths, shares, strict=True):
        count = round(share * workers)
        parts = split_file(registry, path, spec, request, count) if count > 1 else ()
        shards += [Shard([path], part, n > 0) for n, part in enumerate(parts)] or [Shard([path])]
    return shards
