"""CPU time per row against the peers, in one run. Run it on a quiet machine."""

from __future__ import annotations

import functools
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import vowpalwabbit
from river import linear_model, preprocessing
from sklearn.linear_model import SGDRegressor

from reporting import print_setting, print_table
from streamlearn import SMDRegressor

ROUNDS = 7
HEADLINE = ["run", "--loss", "abs", "--mirror", "entropy"]
STREAMLEARN = str(Path(sys.executable).with_name("streamlearn"))

Row = list[object]


def cpu_time(action: Callable[[], object]) -> float:
    """Of all threads and child processes."""

    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    before = used()
    action()
    return used() - before


def race(*actions: Callable[[], object]) -> list[float]:
    """Take turns, so that all meet the same noise, and keep each one's best time."""
    return np.min(
        [[cpu_time(action) for action in actions] for _ in range(ROUNDS)], axis=0
    ).tolist()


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


def one_by_one(make: Callable[[], Any], pairs: list[tuple[dict[str, float], float]]) -> None:
    model = make()
    for x, y in pairs:
        model.predict_one(x)
        model.learn_one(x, y)


def arrays() -> Iterator[Row]:
    X, y = dense_rows(200_000, 100)
    cases = {
        "auto, adaptive": {},
        "auto, entropy": {"mirror": "entropy"},
        "fixed step, Euclidean": {"mirror": "euclidean", "step": 0.001},
        "fixed step, entropy with a radius": {"mirror": "entropy:radius=3", "step": 0.001},
    }
    theirs, *ours = race(
        lambda: SGDRegressor(average=True).partial_fit(X, y),
        *(learn_many(X, y, **options) for options in cases.values()),
    )
    for name, mine in zip(cases, ours, strict=True):
        yield result(f"`learn_many`, 100 features, {name}", "scikit-learn", mine, theirs, len(y))


def dictionaries() -> Iterator[Row]:
    X, y = dense_rows(200_000, 20)
    names = [f"x{column}" for column in range(X.shape[1])]
    pairs = [
        (dict(zip(names, row, strict=True)), target)
        for row, target in zip(X[:30_000].tolist(), y.tolist(), strict=False)
    ]
    mirrors = ("adaptive", "entropy")
    theirs, batch, *ours = race(
        lambda: one_by_one(
            lambda: preprocessing.StandardScaler() | linear_model.LinearRegression(), pairs
        ),
        learn_many(X, y),
        *(
            functools.partial(one_by_one, functools.partial(SMDRegressor, mirror=mirror), pairs)
            for mirror in mirrors
        ),
    )
    name = "`learn_many`, 20 features, auto, adaptive"
    yield result(name, "river, row by row", batch, theirs, len(y), len(pairs))
    for mirror, mine in zip(mirrors, ours, strict=True):
        name = f"`predict_one` + `learn_one`, 20 features, auto, {mirror}"
        yield result(name, "river, row by row", mine, theirs, len(pairs))


def sparse(folder: Path) -> Iterator[Row]:
    X, y = sparse_rows(500_000, 50)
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
    name = "`learn_many`, 50 non-zeros of 2^18, auto, adaptive"
    yield result(name, "VW on its cache file", mine, theirs, len(y))


def command(*arguments: str, **variables: str) -> Callable[[], object]:
    environment = {**os.environ, **variables}
    return lambda: subprocess.run(arguments, env=environment, check=True, capture_output=True)


def start_up(folder: Path) -> Iterator[Row]:
    headline = command(STREAMLEARN, *HEADLINE, "--rows=1000", STREAMLEARN_CACHE_DIR=str(folder))
    first = cpu_time(headline)
    mine, theirs = race(headline, command(sys.executable, "-c", "import river.linear_model"))
    yield ["the headline command on 1,000 rows", f"{mine:.2f}", f"{mine / theirs:.2f}x"]
    yield ["`import river.linear_model`", f"{theirs:.2f}", "1.00x"]
    yield [
        "compiling, on the first run ever",
        f"{first - mine:.2f}",
        f"{(first - mine) / theirs:.2f}x",
    ]


def growth_with_rows() -> Iterator[Row]:
    # A child's peak memory starts from its parent's, so a small process stands in between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True, "
        "check=True); used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )

    def run(rows: int) -> tuple[float, ...]:
        arguments = [STREAMLEARN, *HEADLINE, "--source=iid:features=20", f"--rows={rows}"]
        line = [sys.executable, "-c", measure, *arguments]
        return min(tuple(map(float, subprocess.check_output(line).split())) for _ in range(3))

    overhead, _ = run(1)
    for rows in (1_000_000, 10_000_000):
        seconds, kilobytes = run(rows)
        yield [f"{rows:,}", f"{(seconds - overhead) / rows * 1e9:,.0f}", f"{kilobytes / 1024:.0f}"]


def growth_with_nonzeros() -> Iterator[Row]:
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
    print_setting()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        races = (row for rows in (arrays(), dictionaries(), sparse(folder)) for row in rows)
        print_table(["ours", "ns per row", "peer", "ns per row", "peer's time over ours"], races)
        print_table(["start-up", "CPU seconds", "over the import"], start_up(folder / "cache"))
    print_table(["rows of 20 features", "ns per row", "peak MB"], growth_with_rows())
    sizes = ["10 of 2^18", "50 of 2^18", "250 of 2^18", "50 of 2^12"]
    print_table(["ns per non-zero", *sizes], growth_with_nonzeros())


if __name__ == "__main__":
    main()
