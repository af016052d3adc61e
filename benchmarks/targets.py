"""Log links against statsmodels' GLM, intervals against river's, and what an l1 penalty keeps."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import statsmodels.api as sm
from river import conf, linear_model, preprocessing

import data_sets
from contenders import Rows, score
from reporting import print_setting, print_table
from streamlearn import SMDClassifier, SMDRegressor

_ROWS, _CONFIDENCE = 40_000, 0.8
_LOG = sm.families.links.Log()
_FAMILIES = {
    "poisson": sm.families.Poisson(_LOG),
    "gamma": sm.families.Gamma(_LOG),
    "tweedie": sm.families.Tweedie(_LOG, 1.5),
}


def log_link(loss: str) -> list[Any]:
    """The worst of five seeds, for the model as saved."""
    deviances, totals, family = [], [], _FAMILIES[loss]
    for random in map(np.random.default_rng, range(5)):
        X = random.normal(size=(_ROWS, 8))
        rate = np.exp(X @ random.normal(0, 0.25, 8) - 1)
        counts = random.poisson(rate)
        amounts = {"gamma": random.gamma(2, 50 * rate), "tweedie": random.gamma(2 * counts, 150)}
        y = amounts.get(loss, counts).astype(float)
        ours = SMDRegressor(loss).fit(X, y).predict(X)
        best = sm.GLM(y, sm.add_constant(X), family).fit().mu
        deviances.append(family.deviance(y, ours) / family.deviance(y, best))
        totals.append(ours.sum() / y.sum())
    return [loss, max(deviances), min(totals), max(totals)]


def interval(name: str, model: Any, rows: Rows, y: np.ndarray) -> list[Any]:
    ends = []
    for x, target in zip(rows, y.tolist(), strict=True):
        found = model.predict_one(x, with_interval=True)
        ends.append((found.lower, found.upper))
        model.learn_one(x, target)
    lower, upper = np.nan_to_num(np.array(ends, float)).T
    outside, thirds = np.maximum(lower - y, y - upper), np.array([3 * x["x"] // 1 for x in rows])
    covered = [float(np.mean(outside[thirds == third] <= 0)) for third in range(3)]
    winkler = upper - lower + 2 / (1 - _CONFIDENCE) * outside.clip(0)
    return [name, float(np.mean(outside <= 0)), *covered, float(winkler.mean())]


def intervals() -> Iterator[list[Any]]:
    """The noise is t(2), grows with x, and triples halfway."""
    random, count = np.random.default_rng(0), 12_000
    x, z = random.uniform(0, 1, count), random.normal(size=count)
    y = 2 * z + (0.1 + x) * random.standard_t(2, count) * np.repeat([1, 3], count // 2)
    rows = [{"x": a, "z": b} for a, b in zip(x.tolist(), z.tolist(), strict=True)]
    yield interval("ours", SMDRegressor(interval=_CONFIDENCE), rows, y)
    for window in (None, 500):
        linear = preprocessing.StandardScaler() | linear_model.LinearRegression()
        peer = conf.RegressionJackknife(linear, _CONFIDENCE, window)
        yield interval(f"`RegressionJackknife`, window {window}", peer, rows, y)


def penalties(path: Path) -> Iterator[list[Any]]:
    rows, y = data_sets.documents(path)
    plain = None
    for l1 in (0.0, 0.0003, 0.0005, 0.001, 0.003):
        model, chances = SMDClassifier(l1=l1, derive="none"), []
        for x, label in zip(rows, (y > 0).tolist(), strict=True):
            chances.append(model.predict_proba_one(x)[True])
            model.learn_one(x, label)
        odds = np.array(chances) / (1 - np.array(chances))
        found = np.count_nonzero([*model.weights.values()]), score("logistic", y, np.log(odds))
        plain = plain or found
        yield [f"{l1:g}", f"{found[0]:,}", found[0] / plain[0], found[1] / plain[1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=Path, help="labelled documents, as in rcv1.vw.gz")
    path = parser.parse_args().documents
    print_setting()
    header = ["loss", "deviance over the GLM's", "least total ratio", "greatest"]
    print_table(header, map(log_link, _FAMILIES))
    header = ["80% interval", "coverage", "at low x", "middle", "high", "interval score"]
    print_table(header, intervals())
    if path:
        print_table(["`l1`", "weights", "share kept", "log loss over l1=0"], penalties(path))


if __name__ == "__main__":
    main()
