"""`Drift` finds a lasting rise in the error, and nothing in noise or in a cycle."""

import numpy as np
import pandas as pd
import pytest

from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("in_tmp_path")
ROWS = 20_000
AT = np.arange(ROWS)


def onsets(make, loss, seed):
    random = np.random.default_rng(seed)
    pd.DataFrame({"x": random.normal(size=ROWS), "y": make(random)}).to_parquet("a.parquet")
    return cli_json("run", "a.parquet", "--loss", loss)["drift"]


@pytest.mark.parametrize(
    ("make", "loss"),
    [
        (lambda r: r.normal(size=ROWS), "squared"),
        (lambda r: r.standard_cauchy(ROWS), "abs"),
        (lambda r: r.standard_t(1.5, ROWS), "squared"),
        (lambda r: (r.random(ROWS) < 0.02) * r.lognormal(5, 1, ROWS), "tweedie"),
        (lambda r: r.random(ROWS) < 0.02, "hinge"),
        (lambda r: r.random(ROWS) < 0.005, "logistic"),
        (lambda r: r.random(ROWS) < 0.0005, "logistic"),
        (lambda r: (2 + np.sin(2 * np.pi * AT / 1440)) * r.normal(size=ROWS), "abs"),
    ],
)
def test_noise_does_not_drift(make, loss):
    assert [onsets(make, loss, seed) for seed in range(3)] == [[]] * 3


@pytest.mark.parametrize(
    ("make", "loss"),
    [
        (lambda r: r.normal(size=ROWS) * np.where(AT < 12_000, 1, 1.5), "abs"),
        (lambda r: r.standard_cauchy(ROWS) * np.where(AT < 12_000, 1, 3), "abs"),
        (lambda r: r.normal(size=ROWS) * np.where(abs(AT - 13_000) < 1000, 3, 1), "abs"),
        (lambda r: r.random(ROWS) < np.where(AT < 12_000, 0.1, 0.3), "logistic"),
    ],
)
def test_a_lasting_rise_is_found_where_it_began(make, loss):
    assert onsets(make, loss, 0) == [pytest.approx(12_000, abs=250)]


@pytest.mark.parametrize("step", ["1h", "5min"])
def test_a_clean_daily_cycle_is_not_said_to_drift(step):
    times = pd.date_range("2024-01-01", periods=6000, freq=step)
    y = 20 * np.sin(2 * np.pi * (times.hour + times.minute / 60) / 24)
    y += np.random.default_rng(0).normal(size=len(times))
    pd.DataFrame({"at": times, "y": y}).to_csv("a.csv", index=False)
    assert "drift" not in cli("run", "a.csv").stdout.lower()
