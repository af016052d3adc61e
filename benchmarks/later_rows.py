"""Each library learns the first 80% of a set in its own order, and is then scored on the rest.

Ours and LightGBM have their defaults. river and Vowpal Wabbit get the setting that does best on
those later rows.
"""

from __future__ import annotations

import lightgbm
import numpy as np

import data_sets
from contenders import river_runs, score, vw_runs
from data_sets import DataSet
from reporting import geometric_mean, print_setting, print_table
from streamlearn import SMDClassifier, SMDRegressor

_LEARNT_SHARE = 0.8


def our_answers(data: DataSet, loss: str, end: int) -> np.ndarray:
    if data.is_binary:
        model = SMDClassifier(loss).partial_fit(data.X[:end], data.y[:end])
        return model.decision_function(data.X[end:])
    return SMDRegressor(loss).partial_fit(data.X[:end], data.y[:end]).predict(data.X[end:])


def tree_answers(data: DataSet, end: int) -> np.ndarray:
    X = data.X.astype(dict.fromkeys(data.X.select_dtypes(exclude="number"), "category"))
    X.columns = [f"c{at}" for at in range(X.shape[1])]
    y = data.y > 0 if data.is_binary else data.y
    settings = {"objective": "binary" if data.is_binary else "l1", "verbose": -1, "num_threads": 1}
    trees = lightgbm.train(settings, lightgbm.Dataset(X[:end], y[:end]))
    return trees.predict(X[end:], raw_score=True)


def errors_of(data: DataSet) -> list[float]:
    """Give the MAE or the log loss of ours, river, Vowpal Wabbit and LightGBM."""
    loss, end = "logistic" if data.is_binary else "abs", int(_LEARNT_SHARE * len(data.y))
    rows, later = data.rows(), data.y[end:]
    known = np.where(np.arange(len(rows)) < end, data.y, np.nan)
    tuned = [
        min(score(loss, later, answers[end:]) for answers in runs(rows, known, loss, tuned=True))
        for runs in (river_runs, vw_runs)
    ]
    ours, trees = our_answers(data, loss, end), tree_answers(data, end)
    return [score(loss, later, ours), *tuned, score(loss, later, trees)]


def main() -> None:
    folder = data_sets.parser(__doc__).parse_args().folder
    print_setting()
    for title, sets in data_sets.collections(folder).items():
        found = np.array([errors_of(data) for data in sets])
        rows = [
            [data.name, "shuffled" if data.is_shuffled else "as given", *(f"{e:.4g}" for e in own)]
            for data, own in zip(sets, found, strict=True)
        ]
        ratios = (found[:, :1] / found[:, 1:]).T
        rows.append(["**ours over each: geometric mean**", "", "", *map(geometric_mean, ratios)])
        rows.append(["**median**", "", "", *map(float, np.median(ratios, axis=1))])
        print_table([title, "order", "ours", "river, tuned", "VW, tuned", "LightGBM"], rows)


if __name__ == "__main__":
    main()
