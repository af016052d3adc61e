"""Sharding, for Python callers."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import TypeVar

from streamlearn.contracts import Request
from streamlearn.errors import DataWarning, UsageError
from streamlearn.estimators import SMDClassifier, SMDRegressor
from streamlearn.inputs import expand_paths
from streamlearn.registry import installed_registry
from streamlearn.sharding.gathering import learn_from_shards
from streamlearn.sharding.planning import plan_job
from streamlearn.store import Reading
from streamlearn.store.atomic import StrPath

_Estimator = TypeVar("_Estimator", SMDRegressor, SMDClassifier)


def learn_shards(
    model: _Estimator,
    data: StrPath | Sequence[StrPath] = (),
    *,
    executor: Executor,
    workers: int | None = None,
    source: str | None = None,
    rows: int | None = None,
    seed: int = 0,
    format: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
) -> _Estimator:
    """Learn from shards of `data` on an executor's workers, and return the merged model.

    That is not one sequential pass: the order of rows across shards is lost, and no theorem
    covers it.

    Parameters
    ----------
    model
        An estimator that has learnt nothing. It gives the settings, and is left as it is.
    data
        Files or patterns, which every worker can read under the same paths.
    executor
        Any `concurrent.futures.Executor`, such as a process pool or Dask's `client.get_executor()`.
    workers
        How many pieces a large file or a `source` is cut into. By default, this machine's cores.
    source, rows, seed, format, target, weight, drop, categorical
        As on the command line.
    """
    paths = expand_paths(
        [os.fspath(p) for p in ([data] if isinstance(data, str | os.PathLike) else data)]
    )
    if bool(paths) == bool(source):
        raise UsageError("Give either data or a source.")
    if model._learner.rows:
        raise UsageError("Each shard starts from nothing, so give a new model, or model.clone().")
    settings = model._learner.settings
    reading = Reading(weight=weight, drop=_names(drop), categorical=_names(categorical))
    request = Request(
        task=settings.loss.task,
        rows=rows,
        seed=seed,
        target=target,
        weight=weight,
        drop=reading.drop,
        categorical=reading.categorical,
    )
    job, first = plan_job(
        installed_registry(),
        paths,
        format if paths else source,
        request,
        workers or os.cpu_count() or 1,
        options=settings.options,
        positive=getattr(model, "positive", None),
        strict=False,
    )
    run = learn_from_shards(job, settings, executor).run
    for example in run.ledger.examples:
        warnings.warn(example, DataWarning, stacklevel=2)
    run.check_usable(first.target)
    merged = model.clone()
    merged._model = run.model
    conventions = [list(item) for item in request.conventions.items()]
    merged._reading = replace(reading, target=job.request.target, conventions=conventions)
    return merged


def _names(columns: Sequence[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)
