"""Rows with and without a time, and the CPU time of learning them in each form of input."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from command_line import invoke
from streamlearn import SMDClassifier, SMDRegressor
from timing import cpu_time

_START = "1995-01-02"
_FEATURES = 8


def independent(count: int) -> pd.DataFrame:
    """Make rows whose target is linear in their features, with independent noise."""
    random = np.random.default_rng(0)
    X = random.normal(size=(count, _FEATURES))
    target = X @ np.linspace(-1, 1, _FEATURES) + random.normal(size=count)
    return pd.DataFrame(X).add_prefix("x").assign(target=target).round(5)


def hourly(count: int) -> pd.DataFrame:
    """Make independent rows, with an hourly time that says nothing about the target."""
    rows = independent(count)
    rows.insert(0, "time", pd.date_range(_START, periods=count, freq="h"))
    return rows


def clicks(count: int) -> pd.DataFrame:
    """Make a log of rare, independent clicks, with a row for each second."""
    rows = independent(count)
    rows.insert(0, "time", pd.date_range(_START, periods=count, freq="s"))
    chance = expit(rows["x0"] - 4)
    return rows.assign(target=np.random.default_rng(1).binomial(1, chance))


def series(count: int) -> pd.DataFrame:
    """Make hourly rows with a daily cycle, higher weekends and a level that wanders."""
    rows = hourly(count)
    time = rows["time"].dt
    seasons = 5 * np.sin(2 * np.pi * time.hour / 24) + np.where(time.day_of_week < 5, 0, 3)
    level = lfilter([1], [1, -0.98], np.random.default_rng(1).normal(size=count))
    return rows.assign(target=(rows["target"] + seasons + level).round(5))


def time_csv(path: Path) -> float:
    """Time `streamlearn run` on a file."""
    return cpu_time(functools.partial(invoke, "run", path))


def time_array(rows: pd.DataFrame) -> float:
    """Time `learn_many` on an array, in which a time is a number of seconds."""
    X, y = rows.drop(columns="target"), rows["target"].to_numpy()
    if "time" in X:
        X["time"] = (X["time"] - pd.Timestamp(0)).dt.total_seconds()
    array = np.ascontiguousarray(X)
    return cpu_time(lambda: _model(rows).learn_many(array, y))


def time_frame(rows: pd.DataFrame) -> float:
    """Time `learn_many` on a frame."""
    X, y = rows.drop(columns="target"), rows["target"].to_numpy()
    return cpu_time(lambda: _model(rows).learn_many(X, y))


def time_dictionaries(rows: pd.DataFrame) -> float:
    """Time predicting and then learning each row as a dictionary."""
    records, targets = rows.drop(columns="target").to_dict("records"), rows["target"].tolist()
    if "time" in rows:
        for x in records:
            x["time"] = x["time"].to_pydatetime()

    def learn() -> None:
        model = _model(rows)
        for x, y in zip(records, targets, strict=True):
            model.predict_one(x)
            model.learn_one(x, y)

    return cpu_time(learn)


def _model(rows: pd.DataFrame) -> Any:
    has_labels = pd.api.types.is_integer_dtype(rows["target"])
    return SMDClassifier() if has_labels else SMDRegressor()
