"""CPU time per row against the peers, in one run. Run it on a quiet machine."""

from __future__ import annotations

import functools
import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
import vowpalwabbit
from river import linear_model
from sklearn.linear_model import SGDRegressor

import peers
from data_sets import DataSet, documents, mixed_sets, parser
from reporting import print_setting, print_table
from streamlearn import SMDClassifier, SMDRegressor
from timers import one_by_one
from timing import cpu_time, measured, race, use_one_core

HEADLINE = ["run", "--loss", "abs", "--mirror", "entropy"]
STREAMLEARN = str(Path(sys.executable).with_name("streamlearn"))

Row = list[object]


def result(ours: str, peer: str, mine: float, theirs: float, rows: int, peer_rows: int = 0) -> Row:
    mine, theirs = mine / rows, theirs / (peer_rows or rows)
    return [ours, f"{mine * 1e9:,.0f}", peer, f"{theirs * 1e9:,.0f}", f"{theirs / mine:.2f}x"]


def dense_rows(rows: int, features: int) -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features))
    return X, X[:, 0] - X[:, 1] + random.standard_t(3, rows)


def sparse_rows(rows: int, nonzeros: int, width: int = 2**18) -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    columns, starts = random.integers(width, size=rows * nonzeros), np.arange(rows + 1) * nonzeros
    X = scipy.sparse.csr_matrix((random.random(len(columns)), columns, starts), (rows, width))
    X.sum_duplicates()
    return X, X @ random.normal(size=width) + random.standard_t(3, rows)


def learn_many(X: Any, y: Any, **options: Any) -> Callable[[], None]:
    return lambda: SMDRegressor(**options).learn_many(X, y)


def frame_by_frame(make: Callable[[], Any], parts: Sequence[Any]) -> Callable[[], None]:
    def run() -> None:
        model = make()
        for X, y in parts:
            model.predict_many(X)
            model.learn_many(X, y)

    return run


def river_pipeline(X: pd.DataFrame) -> Callable[[], Any]:
    numbers = list(X.select_dtypes("number"))
    levels = [name for name in X if name not in numbers]
    return functools.partial(peers.river_pipeline, numbers, levels, X.isna().any(axis=None))


def tables(folder: Path | None) -> Iterator[DataSet]:
    X, y = dense_rows(30_000, 10)
    yield DataSet("10 numbers", pd.DataFrame(X).add_prefix("x"), y)
    yield from (sets := mixed_sets(folder))
    X = sets[-1].X
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    yield DataSet(f"{sets[-1].name}, 5% gaps", X, sets[-1].y)


def dictionaries(folder: Path | None) -> Iterator[Row]:
    """The first table also goes on for ten times the rows, with fresh noise."""
    for number, data in enumerate(tables(folder)):
        rows, y = data.rows(), data.y.tolist()
        streams = {len(y): one_by_one(SMDRegressor, rows, y)}
        if not number:
            signal = np.tile(data.X["x0"] - data.X["x1"], 10)
            longer = (signal + np.random.default_rng(1).standard_t(3, len(signal))).tolist()
            streams[len(longer)] = one_by_one(SMDRegressor, rows * 10, longer)
        theirs, *ours = race(one_by_one(river_pipeline(data.X), rows, y), *streams.values())
        for count, mine in zip(streams, ours, strict=True):
            name = f"dictionaries: {data.name}, {count:,} rows"
            yield result(name, "river's pipeline", mine, theirs, count, len(y))


def words(folder: Path | None) -> Iterator[Row]:
    for path in sorted(folder.glob("rcv1*.vw.gz")) if folder else ():
        rows, y = documents(path)
        makers = SMDClassifier, linear_model.LogisticRegression
        for passes, name in (1, "one pass"), (20, "20 passes"):
            labels = (y > 0).tolist() * passes
            times = race(*(one_by_one(make, rows * passes, labels) for make in makers))
            name = f"dictionaries of words: {len(rows):,} documents, {name}"
            yield result(name, "river's model alone", *times, len(labels))


def frames(folder: Path | None) -> Iterator[Row]:
    for data in tables(folder):
        # river's `learn_many` takes no gaps, and mixed columns take it very long.
        X = data.X.dropna().head(10_000)
        y = pd.Series(data.y[X.index], X.index)
        parts = [(X[at : at + 32], y[at : at + 32]) for at in range(0, len(X), 32)]
        few = parts[: len(parts) // 10]
        times = race(
            frame_by_frame(SMDRegressor, parts), frame_by_frame(river_pipeline(X), few), rounds=3
        )
        name = f"frames of 32 rows: {data.name}"
        yield result(name, "river's pipeline", *times, len(X), 32 * len(few))


def arrays(_: Path | None) -> Iterator[Row]:
    at_100_columns = {
        "fixed step, Euclidean": {"mirror": "euclidean", "step": 0.001},
        "fixed step, entropy": {"mirror": "entropy", "step": 0.001},
        "fixed step, entropy with a radius": {"mirror": "entropy:radius=3", "step": 0.001},
        "auto, entropy": {"mirror": "entropy"},
    }
    for rows, columns in (1_000_000, 20), (500_000, 100), (60_000, 1000):
        X, y = dense_rows(rows, columns)
        cases = {"auto, adaptive": {}} | (at_100_columns if columns == 100 else {})
        theirs, *ours = race(
            functools.partial(scikit_learn, X, y),
            *(learn_many(X, y, derive="none", **options) for options in cases.values()),
        )
        for name, mine in zip(cases, ours, strict=True):
            yield result(
                f"array of {columns:,} columns: {name}", "scikit-learn", mine, theirs, rows
            )


def scikit_learn(X: Any, y: Any) -> None:
    SGDRegressor(average=True, shuffle=False).partial_fit(X, y)


def terms(_: Path | None) -> Iterator[Row]:
    """In the worst case every column is curved, so that all the terms are taken and trusted."""
    X, y = dense_rows(2_000_000, 20)
    curved = y + np.sin(2 * X).sum(axis=1) + 2 * (X[:, :10] * X[:, 10:]).sum(axis=1)
    for name, target in ("linear data", y), ("the worst case", curved):
        for rows in len(y) // 10, len(y):
            runs = (learn_many(X[:rows], target[:rows], derive=d) for d in ("auto", "none"))
            mine, plain = race(*runs, rounds=3)
            yield [name, f"{rows:,}", f"{mine / rows * 1e9:,.0f}", f"{mine / plain:.2f}x"]


def sparse(_: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        yield _sparse(Path(name))


def _sparse(folder: Path) -> Row:
    X, y = sparse_rows(200_000, 50)
    text, cache = folder / "rows.vw", folder / "rows.cache"
    with text.open("w") as file:
        for start, end, target in zip(X.indptr, X.indptr[1:], y, strict=False):
            cells = map(
                "{}:{:.6f}".format, X.indices[start:end].tolist(), X.data[start:end].tolist()
            )
            file.write(f"{target:.6f} | {' '.join(cells)}\n")

    def from_cache() -> None:
        options = ["--quiet", "--loss_function=quantile", f"--cache_file={cache}", f"--data={text}"]
        vowpalwabbit.Workspace(arg_list=options).finish()

    from_cache()
    theirs, mine = race(from_cache, learn_many(X, y))
    return result("sparse matrix, 50 of 2^18", "VW on its cache file", mine, theirs, len(y))


def command(*arguments: str, **variables: str) -> Callable[[], object]:
    environment = {**os.environ, **variables}
    return lambda: subprocess.run(arguments, env=environment, check=True, capture_output=True)


def start_up(_: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache:
        headline = command(STREAMLEARN, *HEADLINE, "--rows=1000", STREAMLEARN_CACHE_DIR=cache)
        first = cpu_time(headline)
        mine, theirs = race(headline, command(sys.executable, "-c", "import river.linear_model"))
    yield ["the headline command on 1,000 rows", f"{mine:.2f}", f"{mine / theirs:.2f}x"]
    yield ["`import river.linear_model`", f"{theirs:.2f}", "1.00x"]
    yield [
        "compiling, on the first run ever",
        f"{first - mine:.2f}",
        f"{(first - mine) / theirs:.2f}x",
    ]


def growth_with_rows(_: Path | None) -> Iterator[Row]:
    def run(rows: int) -> tuple[float, float]:
        arguments = [STREAMLEARN, *HEADLINE, "--source=iid:features=20", f"--rows={rows}"]
        return min(measured(*arguments) for _ in range(2))

    overhead = run(1)[0]
    for rows in (1_000_000, 10_000_000):
        seconds, megabytes = run(rows)
        yield [f"{rows:,}", f"{(seconds - overhead) / rows * 1e9:,.0f}", f"{megabytes:.0f}"]


def growth_with_nonzeros(_: Path | None) -> Iterator[Row]:
    for mirror, step in [("adaptive", "auto"), ("entropy:radius=9", "auto"), ("euclidean:9", 0.01)]:
        times = []
        for nonzeros, width in [(10, 2**18), (50, 2**18), (250, 2**18), (50, 2**12)]:
            X, y = sparse_rows(5_000_000 // nonzeros, nonzeros, width)
            model = SMDRegressor(mirror=mirror, step=step)
            model.learn_many(X, y)
            best = min(cpu_time(functools.partial(model.learn_many, X, y)) for _ in range(3))
            times.append(f"{best / X.nnz * 1e9:.0f}")
        yield [f"`{mirror}`, step {step}", *times]


def main() -> None:
    against = ["ours", "ns per row", "peer", "ns per row", "peer's time over ours"]
    sizes = ["10 of 2^18", "50 of 2^18", "250 of 2^18", "50 of 2^12"]
    headers = {
        **dict.fromkeys([dictionaries, words, frames, arrays, sparse], against),
        terms: ["20 columns, default `derive`", "rows", "ns per row", "time over `none`"],
        start_up: ["start-up", "CPU seconds", "over the import"],
        growth_with_rows: ["rows of 20 features", "ns per row", "peak MB"],
        growth_with_nonzeros: ["ns per non-zero", *sizes],
    }
    given = parser(__doc__, headers).parse_args()
    print_setting()
    use_one_core()
    chosen = [part for part in headers if part.__name__ in given.only]
    for header, parts in itertools.groupby(chosen, headers.get):
        print_table(header, (row for part in parts for row in part(given.folder)))


if __name__ == "__main__":
    main()
