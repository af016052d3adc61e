"""Decides what each worker reads, and how it understands the columns."""

from __future__ import annotations

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamlearn.contracts import Block, Request, Source, Stream
from streamlearn.errors import UsageError
from streamlearn.features import Kinds
from streamlearn.inputs import open_inputs
from streamlearn.inputs.formats import following, split_file
from streamlearn.registry import Registry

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
    positive: Any
    strict: bool
    spec: str | None
    request: Request
    plugin_files: Sequence[str]
    shards: Sequence[Shard]


def plan_job(
    registry: Registry,
    paths: Sequence[str],
    spec: str | None,
    request: Request,
    workers: int,
    **fields: Any,
) -> tuple[Job, Stream]:
    """The job, with its other `fields`; and the first input, from which the columns were judged."""
    for path in paths:
        if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
            raise UsageError(
                f"Each worker reads its own rows, so {path} must be a file, not a pipe."
            )
    if paths and request.rows:
        raise UsageError("Workers read whole files, so leave out --rows.")
    streams = open_inputs(registry, paths, spec, request)
    first = next(stream for stream in streams if stream.blocks != ())
    if paths:
        request = _kinds_in(next(iter(first.blocks))).applied_to(following(request, first))
        shards = _file_shards(registry, list(map(os.path.abspath, paths)), spec, request, workers)
    else:
        source: Source = registry.create("source", spec)
        if source.split is None:
            raise UsageError(f"The source {spec!r} cannot be shared among workers.")
        shards = [Shard((), part) for part in source.split(request, workers)] or [Shard(())]
    plugin_files = list(registry.files)
    return Job(
        spec=spec, request=request, plugin_files=plugin_files, shards=shards, **fields
    ), first


def _kinds_in(block: Block) -> Kinds:
    held = () if block.numbers is None else map(np.any, np.isfinite(block.numbers.T))
    numeric = itertools.compress(block.names, held)
    return Kinds(
        *([n for n in names if isinstance(n, str)] for names in (numeric, block.categories))
    )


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
