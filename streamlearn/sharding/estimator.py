"""Sharding, for Python callers."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any, TypeVar

from streamlearn.errors import UsageError
from streamlearn.estimators import SMDClassifier, SMDRegressor
from streamlearn.session import Reading
from streamlearn.sharding.gathering import learn_from_shards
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
    numeric: Sequence[str] = (),
    missing: Any = None,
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
    source
        A spec of a source to read in place of files.
    format
        A spec of the files' format, if their names and content do not show it.
    rows, seed, target, weight, drop, categorical, numeric, missing
        As for `learn_from`.
    """
    paths = [os.fspath(p) for p in ([data] if isinstance(data, str | os.PathLike) else data)]
    if bool(paths) == bool(source):
        raise UsageError("Give either data or a source.")
    model._model.settings.refuse_bandit("be merged from shards. Use learn_from")
    if model._model.rows:
        raise UsageError("Each shard starts from nothing, so give a new model, or model.clone().")
    reading = Reading(
        data=paths,
        source=source,
        rows=rows,
        seed=seed,
        format=format if paths else None,
        target=target,
        weight=weight,
        drop=drop,
        categorical=categorical,
        numeric=numeric,
        missing=missing,
    )
    merged, workers = model.clone(), workers or os.cpu_count() or 1
    merged._model = learn_from_shards(reading, model._model.settings, executor, workers).model
    return merged
