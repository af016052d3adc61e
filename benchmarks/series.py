"""Forecasts of real series: by a frozen model far ahead, and by a learning one a step ahead."""

from __future__ import annotations

import argparse
import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

import real_series
from command_line import absolute_errors, one_pass
from interpreters import Call, add_before_option, interpreter
from reporting import print_ratios, print_setting, print_table
from streamlearn import SMDRegressor

ORIGINS, FIRST_ORIGIN_SHARE = 10, 0.55
HORIZONS = (24, 168, 1000)


def windows(count: int) -> list[slice]:
    """Return the rows to forecast from each origin. They are at most a fifth of the series."""
    length = min(max(HORIZONS), count // 5)
    starts = np.linspace(FIRST_ORIGIN_SHARE * count, count - length, ORIGINS, dtype=int)
    return [slice(start, start + length) for start in starts]


def our_forecasts(X: pd.DataFrame, y: np.ndarray) -> Iterator[np.ndarray]:
    """Learn up to each origin in turn, and forecast from there without further targets."""
    model, done = SMDRegressor(), 0
    for window in windows(len(y)):
        model.learn_many(X[done : window.start], y[done : window.start])
        done = window.start
        yield np.asarray(model.predict_many(X[window]))


def lightgbm_forecasts(X: pd.DataFrame, y: np.ndarray) -> Iterator[np.ndarray]:
    """Fit LightGBM afresh at each origin, with the time and its calendar as features."""
    time = X["time"]
    X = X.assign(
        time=(time - time.min()).dt.total_seconds(),
        time_of_day=(time - time.dt.normalize()).dt.total_seconds(),
        day_of_week=time.dt.day_of_week,
        day_of_year=time.dt.day_of_year,
    )
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    settings = {"objective": "l1", "verbose": -1, "num_threads": 1}
    for window in windows(len(y)):
        trees = lightgbm.train(settings, lightgbm.Dataset(X[: window.start], y[: window.start]))
        yield trees.predict(X[window], num_threads=1)


def frozen_ratios(rows: pd.DataFrame) -> list[float]:
    """Return our MAE at each horizon over LightGBM's, and then over the better naive one's."""
    X, y = rows.drop(columns="target"), rows["target"].to_numpy()
    actual = np.array([y[window] for window in windows(len(y))])
    pasts = [y[: window.start] for window in windows(len(y))]

    def maes(forecasts: list[object]) -> np.ndarray:
        errors = np.abs(actual - np.reshape(forecasts, (ORIGINS, -1)))
        return np.array([errors[:, :horizon].mean() for horizon in HORIZONS])

    ours = maes(list(our_forecasts(X, y)))
    trees = maes(list(lightgbm_forecasts(X, y)))
    constant = maes([np.median(past) for past in pasts])
    last_value = maes([past[-1] for past in pasts])
    return [*(ours / trees), *(ours / np.minimum(constant, last_value))]


def one_step_ratios(rows: pd.DataFrame, before: Call | None) -> list[float]:
    """Return our one-pass MAE over the last value's, and over the earlier release's if given."""
    y = rows["target"]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "series.csv")
        rows.to_csv(path, index=False)
        # The first row has no last value.
        ours = absolute_errors(y, one_pass(path))[1:].mean()
        ratios = [ours / np.abs(np.diff(y)).mean()]
        if before:
            ratios.append(ours / absolute_errors(y, before(one_pass, path))[1:].mean())
    return ratios


def print_collection(title: str, series: dict[str, pd.DataFrame], before: Call | None) -> None:
    """Print where the series come from, and then the two tables of ratios."""
    sources = [[name, f"{len(rows):,}", real_series.CREDITS[name]] for name, rows in series.items()]
    print_table([title, "rows", "source"], sources)

    near, middle, far = (f"{horizon:,}" for horizon in HORIZONS)
    header = [f"{title}: frozen MAE"]
    for peer in ("LightGBM", "naive"):
        header += [f"over {peer}: {near} rows", middle, far]
    print_ratios(header, {name: frozen_ratios(rows) for name, rows in series.items()})

    header = [f"{title}: MAE one step ahead", "over the last value"]
    if before:
        header.append("over the earlier release")
    print_ratios(header, {name: one_step_ratios(rows, before) for name, rows in series.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        help="four more series: Numenta's nyc_taxi and machine_temperature, and UCI's beijing-pm25 "
        "and hour. Each is NAME.csv, or NAME.learn.csv and NAME.later.csv, and may be compressed",
    )
    add_before_option(parser, required=False)
    given = parser.parse_args()
    print_setting()
    with interpreter(given.before) if given.before else contextlib.nullcontext() as before:
        for title, series in real_series.collections(given.folder).items():
            print_collection(title, series, before)


if __name__ == "__main__":
    main()
