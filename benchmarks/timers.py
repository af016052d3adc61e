"""Each function times one kind of work by streamlearn's public names, in any recent release."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from command_line import invoke
from streamlearn import SMDRegressor
from timing import cpu_time, measured

COMMAND = [sys.executable, "-P", "-m", "streamlearn_cli"]


def one_by_one(
    make: Callable[[], Any], rows: Sequence[Any], y: Sequence[Any]
) -> Callable[[], None]:
    """Make an action that predicts and then learns each row, with a new model."""

    def run() -> None:
        model = make()
        predict = model.predict_proba_one if isinstance(y[0], bool) else model.predict_one
        for x, target in zip(rows, y, strict=True):
            predict(x)
            model.learn_one(x, target)

    return run


def time_rows(make: Callable[[], Any], rows: Sequence[Any], y: Sequence[Any]) -> float:
    return cpu_time(one_by_one(make, rows, y))


def time_batch(X: Any, y: Any) -> float:
    return cpu_time(lambda: SMDRegressor().learn_many(X, y))


def run_file(path: Path, rows: int, *options: str) -> None:
    """Learn a file in this process. `--json` is not used, since it would list every weight."""
    summary = invoke("run", path, *options)
    if f"{rows:,} rows" not in summary:
        raise RuntimeError(f"{path} has {rows:,} rows, but the summary is:\n{summary}")


def time_run(path: Path, rows: int, *options: str) -> float:
    return cpu_time(lambda: run_file(path, rows, *options))


def wall_time_of_run(path: Path, rows: int, *options: str) -> float:
    started = time.perf_counter()
    run_file(path, rows, *options)
    return time.perf_counter() - started


def log_loss_of_run(path: Path, rows: int, *options: str) -> float:
    summary = json.loads(invoke("run", path, "--json", *options))
    assert summary["rows"] == rows
    return summary["metrics"]["log_loss"]


def time_process(*arguments: object) -> float:
    return measured(*COMMAND, *arguments)[0]


def megabytes_of_process(*arguments: object) -> float:
    return measured(*COMMAND, *arguments)[1]
