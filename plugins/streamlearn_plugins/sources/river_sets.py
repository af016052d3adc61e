"""The real data sets that come with river."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamlearn import Block, Categories, Request, Source, Stream, UsageError

__all__ = ["river"]

_ROWS_PER_BLOCK = 1024
_LOSS_FOR = {"regression": "--loss abs", "binary": "--loss logistic"}


def river(name: str = "TrumpApproval") -> Source:
    """A regression or binary data set that is bundled with river, such as river:Phishing."""
    return Source(open=lambda request: _open(name, request))


def _open(name: str, request: Request) -> Stream:
    bundled = _bundled()
    by_lower_case = {known.lower(): known for known in bundled}
    if name.lower() not in by_lower_case:
        raise UsageError.unknown("bundled river data set", name, bundled)
    dataset, task = bundled[by_lower_case[name.lower()]]
    if task != request.task:
        raise UsageError(f"river:{name} is a {task} task. Use {_LOSS_FOR[task]} or the like.")
    if request.target not in (None, "y") or request.weight not in (None, *request.optional):
        raise UsageError(f"river:{name} has its own target and no weights.")
    features, _ = next(iter(dataset))
    for column in (*request.drop, *request.categorical, *request.carry):
        if column not in features and (column in request.carry or column not in request.optional):
            raise UsageError.unknown("column", column, features)

    def blocks() -> Iterator[Block]:
        pairs = iter(dataset)
        while batch := list(itertools.islice(pairs, _ROWS_PER_BLOCK)):
            targets = np.array([y for _, y in batch], float)
            codes = targets.astype(int)
            if not request.labelled:
                targets[:], codes[:] = np.nan, -1
            yield Block(
                records=[_as_requested(x, request) for x, _ in batch],
                target=Categories(codes, ["0", "1"]) if task == "binary" else targets,
                carried={key: [str(x.get(key, "")) for x, _ in batch] for key in request.carry},
            )

    return Stream(blocks=blocks(), target="y", rows=dataset.n_samples)


def _bundled() -> dict[str, tuple[Any, str]]:
    """The data sets that need no download, with their tasks."""
    from river import datasets
    from river.datasets import base

    tasks = {base.REG: "regression", base.BINARY_CLF: "binary"}
    found = {}
    for name in datasets.__all__:
        kind: Any = getattr(datasets, name)
        is_file = isinstance(kind, type) and issubclass(kind, base.FileDataset)
        if is_file and not issubclass(kind, base.RemoteDataset) and kind().task in tasks:
            found[name] = kind(), tasks[kind().task]
    return found


def _as_requested(x: dict[str, Any], request: Request) -> dict[str, Any]:
    return {
        key: str(value) if key in request.categorical else value
        for key, value in x.items()
        if key not in request.drop
    }
