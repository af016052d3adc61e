"""A blend of six forecasters, with no tuning, against ML-Poly."""

from __future__ import annotations

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from command_line import predictions
from real_series import collections
from reporting import print_ratios, print_setting

# The rows in a short and in a long cycle of each series. The first two are the target's.
CYCLES = {
    "elecdemand": (48, 336),
    "chicago_riders": (7, 364),
    "jfk_temperature": (24, 168),
    "births": (7, 364),
    "taylor": (48, 336),
    "calls": (169, 845),
    "unemployment": (3, 12),
    "beijing_temperature": (2, 7),
    "sunspots": (12, 132),
}
ROWS = 8000
# With gaps, each forecaster is away for this share of the spells, which have so many rows.
AWAY, SPELL = 0.2, 25


def forecasts_of(y: pd.Series, short: int, long: int) -> pd.DataFrame:
    """Return six textbook forecasts of each value, from the values before it, and the target."""
    last = y.shift(1)
    forecasts = {
        "last": last,
        "short_cycle": y.shift(short),
        "long_cycle": y.shift(long),
        "smoothed": last.ewm(alpha=0.3).mean(),
        "cycle_mean": last.rolling(short).mean(),
        "cycle_change": last + y.shift(short) - y.shift(short + 1),
    }
    return pd.DataFrame({**forecasts, "target": y}).dropna().head(ROWS).reset_index(drop=True)


def with_gaps(rows: pd.DataFrame) -> pd.DataFrame:
    """Have forecasters miss spells of rows at random, but never all of them at once."""
    names = rows.columns.drop("target")
    is_away = np.random.default_rng(0).random((len(rows) // SPELL + 1, len(names))) < AWAY
    is_away[is_away.all(axis=1)] = False
    gapped = rows[names].mask(is_away.repeat(SPELL, axis=0)[: len(rows)])
    return gapped.assign(target=rows["target"])


def ml_poly(forecasts: np.ndarray, y: np.ndarray, power: int, linearises: bool) -> np.ndarray:
    """Return the predictions of ML-Poly (Gaillard, Stoltz and van Erven, 2014).

    The loss is the error's size to some `power`. If it `linearises`, that is the gradient trick.
    Each rate is one over the forecaster's squared regrets plus the largest yet, so it has no unit.
    A forecaster with a gap sleeps.
    """
    regrets, squares = np.zeros((2, forecasts.shape[1]))
    largest, predictions = 1e-300, np.empty(len(y))
    for at, (row, target) in enumerate(zip(forecasts, y, strict=True)):
        is_awake = ~np.isnan(row)
        x = row[is_awake]
        weights = (regrets.clip(min=0) / (squares + largest))[is_awake]
        predictions[at] = blend = x @ weights / weights.sum() if weights.any() else x.mean()
        error = blend - target
        if linearises:
            regret = np.sign(error) * abs(error) ** (power - 1) * (blend - x)
        else:
            regret = abs(error) ** power - abs(x - target) ** power
        regrets[is_awake] += regret
        squares[is_awake] += regret**2
        largest = max(largest, (regret**2).max())
    return predictions


def best_ml_poly(rows: pd.DataFrame) -> float:
    """Return ML-Poly's least MAE, in hindsight, of two losses with and without the trick."""
    forecasts, y = rows.drop(columns="target").to_numpy(), rows["target"].to_numpy()
    settings = itertools.product((1, 2), (True, False))
    return min(float(abs(ml_poly(forecasts, y, *setting) - y).mean()) for setting in settings)


def our_error(rows: pd.DataFrame, *options: str) -> float:
    """Return the MAE of `streamlearn run`, which predicts each row before it learns it."""
    with tempfile.TemporaryDirectory() as scratch:
        rows.to_csv(path := Path(scratch, "forecasts.csv"), index=False)
        answers = predictions(
            "run", path, "--target=target", "--mirror=simplex", "--predictions=-", *options
        )
    return float((answers["prediction"] - rows["target"]).abs().mean())


def ratios_on(rows: pd.DataFrame) -> list[float]:
    """Return our MAE over ML-Poly's, by default and with no intercept; and the same with gaps."""
    ratios = []
    for table in (rows, with_gaps(rows)):
        theirs = best_ml_poly(table)
        ratios += [our_error(table) / theirs, our_error(table, "--no-intercept") / theirs]
    return ratios


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print_setting()
    series = {name: rows for group in collections(None).values() for name, rows in group.items()}
    ratios = {
        name: ratios_on(forecasts_of(series[name]["target"], *cycles))
        for name, cycles in CYCLES.items()
    }
    header = ["default", "`--no-intercept`", "with gaps: default", "with gaps: `--no-intercept`"]
    print_ratios(["MAE over ML-Poly's", *header], ratios)


if __name__ == "__main__":
    main()
