"""What damaged rows cost: the error on the sound rows, over that of a run on clean data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

import data_sets
from contenders import ours, river_runs, score, vw_runs
from data_sets import DataSet
from reporting import geometric_mean, print_setting, print_table

CONTENDERS = {
    "adaptive": ours,
    "entropy": lambda *problem: ours(*problem, "entropy"),
    "river": lambda *problem: next(river_runs(*problem, tuned=False)),
    "VW `--coin`": lambda *problem: next(vw_runs(*problem, tuned=False)),
}
SPIKED_SHARE = 0.01
ROWS, DAMAGE_ENDS, RECOVERY = 20_000, 5000, 2000
# name: (the rows hit, what becomes of their values)
KINDS: dict[str, tuple[slice, Callable[[np.ndarray], object]]] = {
    "one value of 1e12": (slice(DAMAGE_ENDS - 1, DAMAGE_ENDS), lambda v: 1e12),
    "-9999 in 5% of rows": (slice(10, None, 20), lambda v: -9999),
    "500 rows of -9999": (slice(DAMAGE_ENDS - 500, DAMAGE_ENDS), lambda v: -9999),
    "500 rows times 1e9": (slice(DAMAGE_ENDS - 500, DAMAGE_ENDS), lambda v: v * 1e9),
    "plus 1e6 for good": (slice(DAMAGE_ENDS, None), lambda v: v + 1e6),
}


def costs(clean: DataSet, damaged: DataSet, counted: np.ndarray, loss: str) -> list[float]:
    problems = [(data.rows(), data.y) for data in (clean, damaged)]
    ratios = []
    for run in CONTENDERS.values():
        before, after = (score(loss, y[counted], run(x, y, loss)[counted]) for x, y in problems)
        ratios.append(after / before)
    return ratios


def spiked(data: DataSet) -> tuple[DataSet, np.ndarray]:
    """In some rows, one number times 1,000 or, as often, a numeric target times 100."""
    random, X, y = np.random.default_rng(0), data.X.copy(), data.y.copy()
    numeric = list(X.select_dtypes("number"))
    is_hit = random.random(len(y)) < SPIKED_SHARE
    for row in np.flatnonzero(is_hit):
        if not data.is_binary and random.random() < 0.5:
            y[row] *= 100
        else:
            X.loc[row, numeric[random.integers(len(numeric))]] *= 1000
    return replace(data, X=X, y=y), ~is_hit


def with_spikes(sets: list[DataSet], regression_loss: str) -> Iterator[list[object]]:
    table = []
    for data in sets:
        table.append(costs(data, *spiked(data), "logistic" if data.is_binary else regression_loss))
        yield [data.name, *(f"{ratio:.4g}" for ratio in table[-1])]
    means = map(geometric_mean, zip(*table, strict=True))
    yield ["**geometric mean**", *(f"{mean:.4g}" for mean in means)]


def by_kind() -> Iterator[list[object]]:
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(20, 1, (ROWS, 5)), columns=list("abcde"))
    clean = DataSet("", X, X.to_numpy() @ [2, -1, 1, 0.5, 0] + random.standard_t(4, ROWS))
    for place in ("feature", "target"):
        for name, (hit, change) in KINDS.items():
            values = np.array(X["a"] if place == "feature" else clean.y)
            values[hit] = change(values[hit])
            changes = {"X": X.assign(a=values)} if place == "feature" else {"y": values}
            counted = np.arange(ROWS) >= DAMAGE_ENDS + RECOVERY
            counted[hit] &= hit.start == DAMAGE_ENDS
            ratios = costs(clean, replace(clean, **changes), counted, "abs")
            yield [f"{place}: {name}", *(f"{ratio:.3g}" for ratio in ratios)]


def main() -> None:
    collections = data_sets.collections(data_sets.parser(__doc__).parse_args().folder)
    print_setting()
    for title, sets in collections.items():
        print_table([f"{title}, spiked: MAE or log loss", *CONTENDERS], with_spikes(sets, "abs"))
        sets = [data for data in sets if not data.is_binary]
        print_table([f"{title}, spiked: RMSE", *CONTENDERS], with_spikes(sets, "squared"))
    print_table([f"MAE from {RECOVERY:,} rows later", *CONTENDERS], by_kind())


if __name__ == "__main__":
    main()
