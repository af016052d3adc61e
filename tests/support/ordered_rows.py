"""Made-up ordered rows whose truth is known, and the commands that learn and answer them."""

import io

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from support.servers import succeed


def dated(rows, every="h", seed=0):
    """Give times `t` with a standard normal feature `x`, and the generator that drew it."""
    random = np.random.default_rng(seed)
    times = pd.date_range("2021-03-01", periods=rows, freq=every)
    return pd.DataFrame({"t": times, "x": random.normal(size=rows)}), random


def daily_wave(X):
    return np.sin(X["t"].dt.hour.to_numpy() * np.pi / 12)


def persistent(random, rows, kept=0.9):
    """Draw errors of which each is `kept` times the last, plus a standard normal shock."""
    return lfilter([1.0], [1.0, -kept], random.normal(size=rows))


def busy_series(rows=1200, seed=0):
    """Give hourly rows with a shop, a cycle, a trend and errors that persist, and their targets."""
    X, random = dated(rows, seed=seed)
    X["shop"] = random.choice(["north", "south", "west"], rows)
    truth = 40 + 2 * X["x"] + 3 * (X["shop"] == "west") + 6 * daily_wave(X) + np.arange(rows) / 100
    return X, truth.to_numpy() + persistent(random, rows)


def with_own_lags(y):
    """Give hourly rows that hold the last targets and their mean, and the targets."""
    X, _ = dated(len(y), seed=99)
    last = pd.Series(y).shift()
    return X.assign(last=last, before=last.shift(), mean=last.rolling(7).mean()), y


def as_csv(name, X, y=None):
    (X if y is None else X.assign(y=y)).to_csv(name, index=False)
    return name


def command_answers(model, X):
    """Give what `streamlearn predict` writes for the rows."""
    text = succeed("predict", model, as_csv("asked.csv", X)).stdout
    return pd.read_csv(io.StringIO(text))


def taught(model, X, y, w=1.0):
    model.learn_many(X, y, w)
    return model


def mae(answers, y):
    return np.abs(np.asarray(answers) - np.asarray(y)).mean()


def log_loss(chances, happened):
    chances = np.asarray(chances)
    return -np.log(np.where(happened, chances, 1 - chances)).mean()
