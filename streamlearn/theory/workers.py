"""Shares seeded runs among processes."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass

from streamlearn.array_types import Floats
from streamlearn.errors import StreamlearnError
from streamlearn.registry.processes import LocalWorkers
from streamlearn.theory.seeded_runs import Bench, Setup

# The latest setup's probes are kept, since jobs come grouped by setup.
_bench = functools.lru_cache(1)(Bench)


@dataclass(frozen=True, kw_only=True)
class RunsJob:
    """Some runs of one setup. With no `comparator`, the risk itself is measured."""

    setup: Setup
    plans: Sequence[tuple[int, float]]
    comparator: Floats | None
    probe_seed: int
    seeds: Sequence[int]


def results_of(jobs: Sequence[RunsJob], workers: int) -> Iterator[list[list[float]]]:
    """Run the jobs, and yield each one's measurements in order. `workers` changes no result."""
    if workers == 1:
        # An earlier call may have read the same file, before it changed.
        _bench.cache_clear()
        yield from map(_work, jobs)
        return
    try:
        with LocalWorkers(min(workers, len(jobs))) as pool:
            yield from pool.map(_work, jobs)
    except BrokenExecutor:
        raise StreamlearnError("A worker process died. Try again with --workers 1.") from None


def _work(job: RunsJob) -> list[list[float]]:
    bench = _bench(job.setup, job.probe_seed)
    baseline = bench.probe_losses(job.comparator)
    return [bench.mean_excess(job.plans, baseline, seed) for seed in job.seeds]
