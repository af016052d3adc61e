"""What sharding costs in accuracy, gains in speed, and needs for merging."""

from __future__ import annotations

import json
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import scipy.sparse

import data_sets
from reporting import geometric_mean, print_setting, print_table
from streamlearn import SMDClassifier, SMDRegressor, learn_shards
from streamlearn.merging import merge_models

SHARDS, SHUFFLES, HELD_OUT_SHARE = 4, 3, 0.2
SPEED_ROWS, ROUNDS = 2_000_000, 3


def held_out_ratio(data: data_sets.DataSet, seed: int, folder: Path) -> float:
    order = np.random.default_rng(seed).permutation(len(data.y))
    test, train = np.split(order, [int(HELD_OUT_SHARE * len(order))])
    table = data.X.assign(target_=data.y)
    for number, rows in enumerate(np.array_split(train, SHARDS)):
        table.iloc[rows].to_parquet(folder / f"part{number}.parquet", index=False)
    table.iloc[train].to_parquet(folder / "all.parquet", index=False)

    def error(pattern: str) -> float:
        model = SMDClassifier() if data.is_binary else SMDRegressor()
        with ThreadPoolExecutor(1) as executor:
            model = learn_shards(model, folder / pattern, executor=executor, workers=1)
        X, y = data.X.iloc[test], data.y[test]
        if not data.is_binary:
            return float(np.mean(abs(model.predict_many(X).to_numpy() - y)))
        chances = model.predict_proba_many(X).to_numpy()[np.arange(len(y)), (y > 0).astype(int)]
        return float(-np.log(chances.clip(1e-15)).mean())

    return error("part*.parquet") / error("all.parquet")


def accuracy(sets: list[data_sets.DataSet]) -> Iterator[list[object]]:
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for data in sets:
            each = [held_out_ratio(data, seed, Path(folder)) for seed in range(SHUFFLES)]
            ratios.append(geometric_mean(each))
            yield [data.name, f"{len(data.y):,}", ratios[-1]]
    yield ["**geometric mean**", "", geometric_mean(ratios)]


def speed() -> Iterator[list[object]]:
    def seconds(workers: int) -> tuple[float, float]:
        command = [sys.executable, "-m", "streamlearn_cli", "run", "--json"]
        started = time.perf_counter()
        output = subprocess.check_output(
            [*command, f"--rows={SPEED_ROWS}", f"--workers={workers}"], stderr=subprocess.DEVNULL
        )
        return time.perf_counter() - started, json.loads(output)["seconds"]

    one, two = np.min([[seconds(1), seconds(2)] for _ in range(ROUNDS)], axis=0)
    for at, name in enumerate(["the whole command", "learning, with the workers' start-up"]):
        yield [name, f"{one[at]:.1f} s", f"{two[at]:.1f} s", f"{one[at] / two[at]:.2f}x"]


def merging() -> Iterator[list[object]]:
    random = np.random.default_rng(0)
    shapes = {
        "500 columns": random.normal(size=(2000, 500)),
        "2^18 sparse features": scipy.sparse.random(40_000, 2**18, 50 / 2**18, "csr", rng=0),
    }
    for name, X in shapes.items():
        model = SMDRegressor()
        model.learn_many(X, random.normal(size=X.shape[0]))
        sent, seconds = pickle.dumps(model), []
        for count in (2, 8):
            started = time.process_time()
            merge_models([pickle.loads(sent)._model for _ in range(count)])
            seconds.append(time.process_time() - started)
        projected = seconds[1] + (seconds[1] - seconds[0]) / 6 * 92
        sizes = f"{len(sent) / 1e6:.2g} MB", f"{100 * len(sent) / 1e6:,.0f} MB"
        yield [name, sizes[0], *(f"{s:.2f} s" for s in seconds), f"{projected:.1f} s, {sizes[1]}"]


def main() -> None:
    folder = data_sets.parser(__doc__).parse_args().folder
    print_setting()
    print_table(["default `iid`, 2,000,000 rows", "1 worker", "2 workers", "gain"], speed())
    print_table(["model", "size", "merging 2", "merging 8", "100, projected"], merging())
    for sets in data_sets.collections(folder).values():
        print_table(["data set", "rows", "held-out error, 4 shards over one pass"], accuracy(sets))


if __name__ == "__main__":
    main()
