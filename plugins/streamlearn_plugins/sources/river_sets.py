"""The real data sets that come with river."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from streamlearn import Request, Source, Stream, UsageError, as_source

__all__ = ["river"]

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
    # Labels are spelt as a file would have them.
    spelt = (lambda y: str(int(y))) if task == "binary" else float
    stream = as_source(lambda: ((x, spelt(y)) for x, y in dataset)).open(request)
    return replace(stream, rows=dataset.n_samples)


def _bundled() -> dict[str, tuple[Any, str]]:
    """Give the data sets that need no download, with their tasks."""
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
