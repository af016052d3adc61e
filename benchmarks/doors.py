"""Times one kind of table through each way in, by public names, in any recent release.

Each door takes a `Work`, and returns the CPU seconds for each row.
"""

from __future__ import annotations

import contextlib
import functools
import http.client
import json
import os
import re
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

import made_up
from command_line import invoke
from streamlearn import SMDClassifier, SMDRegressor, load
from timers import COMMAND, one_by_one
from timing import cpu_time

# The slowest doors get only so many rows or calls.
MOST_MAPPINGS, MOST_CALLS = 20_000, 200
ROWS_BEFORE_SERVING = 200


@dataclass(frozen=True)
class Work:
    """A table, with an estimator's arguments and with the options that only commands have."""

    table: pl.DataFrame
    folder: Path
    arguments: dict[str, Any] = field(default_factory=dict)
    options: tuple[str, ...] = ()

    @property
    def has_labels(self) -> bool:
        return self.table["y"].dtype == pl.String

    def estimator(self) -> Any:
        return (SMDClassifier if self.has_labels else SMDRegressor)(**self.arguments)

    def file(self, suffix: str) -> Path:
        path = self.folder / f"rows.{suffix}"
        return path if path.exists() else made_up.write(self.table, path)

    def run(self, path: Path, *more: object) -> None:
        options = [f"--{name}={value}" for name, value in self.arguments.items()]
        options += ["--loss=logistic"] if self.has_labels else []
        invoke("run", path, "--target=y", *options, *self.options, *more)

    def saved_model(self) -> Path:
        """Give a model of all the rows. Each release, in its process, has its own."""
        if not (path := self.folder / f"{os.getpid()}.sl").exists():
            self.run(self.file("parquet"), "--save", path)
        return path


def run(suffix: str, work: Work) -> float:
    return cpu_time(functools.partial(work.run, work.file(suffix))) / len(work.table)


def ask(command: str, work: Work) -> float:
    """Time `predict` or `evaluate`, with the opening of the model."""
    data = work.file("jsonl" if "tags" in work.table else "csv")
    return cpu_time(functools.partial(invoke, command, work.saved_model(), data)) / len(work.table)


def predict_and_learn_one(work: Work) -> float:
    table = work.table.head(MOST_MAPPINGS)
    action = one_by_one(work.estimator, table.drop("y").to_dicts(), table["y"].to_list())
    return cpu_time(action) / len(table)


def many(method: str, library: str, size: int | None, work: Work) -> float:
    """Time `learn_many` or `predict_many` on frames of `size` rows, or on one frame of all."""
    size = size or len(work.table)
    table = work.table.head(size * MOST_CALLS)
    frames = [part.to_pandas() if library == "pandas" else part for part in table.iter_slices(size)]
    pairs = [(frame[table.drop("y").columns], frame["y"]) for frame in frames]
    if method == "learn_many":
        model = work.estimator()
        return cpu_time(lambda: [model.learn_many(X, y) for X, y in pairs]) / len(table)
    model = load(work.saved_model())
    return cpu_time(lambda: [model.predict_many(X) for X, _ in pairs]) / len(table)


def serve(size: int, work: Work) -> float:
    """Time the server alone, while it predicts and then learns each list of `size` rows."""
    model = work.folder / "served.sl"
    first = made_up.write(work.table.head(ROWS_BEFORE_SERVING), work.folder / "first.parquet")
    work.run(first, "--save", model)
    table = work.table.slice(ROWS_BEFORE_SERVING, size * MOST_CALLS)
    requests = [list(_requests(part, work)) for part in table.iter_slices(size)]
    with _server(model) as (post, seconds_used):
        # The first requests load what the server needs.
        for request in requests[0]:
            post(*request)
        before = seconds_used()
        for request in (request for pair in requests[1:] for request in pair):
            post(*request)
        return (seconds_used() - before) / (len(table) - size)


def _requests(part: pl.DataFrame, work: Work) -> Iterator[tuple[str, str]]:
    """Yield routes and bodies. With `--id`, a row is either a question or a label, not both."""
    asked, taught = part, part.filter(pl.col("y").is_not_null())
    if "--id=id" in work.options:
        asked, taught = part.filter(pl.col("y").is_null()), taught.select("id", "y")
    for route, table in ("/predict", asked.drop("y")), ("/learn", taught):
        if rows := table.to_dicts():
            body = rows if len(part) > 1 else rows[0]
            yield route, json.dumps(body, default=lambda time: time.isoformat())


@contextlib.contextmanager
def _server(model: Path) -> Iterator[tuple[Callable[[str, str], None], Callable[[], float]]]:
    """Yield a function that sends a request, and one that reads the server's CPU time on Linux."""
    command = [*COMMAND, "serve", model, "--learn", "--port=0"]
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process,
        contextlib.ExitStack() as stack,
    ):
        stack.callback(process.terminate)
        port = next(filter(None, (re.search(r":(\d+)$", line) for line in process.stderr)))[1]
        connection = http.client.HTTPConnection("127.0.0.1", int(port))
        stack.callback(connection.close)

        def post(route: str, body: str) -> None:
            connection.request("POST", route, body.encode(), {"Content-Type": "application/json"})
            response = connection.getresponse()
            answer = response.read()
            assert response.status == 200, answer

        def seconds_used() -> float:
            threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
            return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

        yield post, seconds_used


BY_COMMAND = {
    **{f"run-{suffix}": functools.partial(run, suffix) for suffix in ("csv", "jsonl", "parquet")},
    **{command: functools.partial(ask, command) for command in ("predict", "evaluate")},
    **{f"serve-{size}": functools.partial(serve, size) for size in (1, 100)},
}
IN_PYTHON = {
    "dicts": predict_and_learn_one,
    **{
        f"{method}-{library}-{size or 'all'}": functools.partial(many, method, library, size)
        for method in ("learn_many", "predict_many")
        for library in ("pandas", "polars")
        for size in (None, 32)
    },
}
DOORS = BY_COMMAND | IN_PYTHON
