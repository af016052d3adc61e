"""Which rows get the level, how much of it, and through which doors."""

import functools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from streamlearn import SMDRegressor, load
from streamlearn.serving.answering import Answering
from streamlearn.serving.live import live_model
from streamlearn.store import ModelFile
from support.ordered_rows import as_csv, command_answers, dated, persistent, taught
from support.servers import succeed

pytestmark = pytest.mark.usefixtures("in_tmp_path")

KEPT, LAST_ERROR, MEAN = 0.9, 6.0, 50.0
HOURS = [1, 2, 5, 12, 200, 5000]


def ending_high(rows=5000):
    """Give a series that is `LAST_ERROR` above its mean at the end."""
    X, random = dated(rows)
    errors = persistent(random, rows, KEPT)
    errors[-6:] = np.linspace(errors[-7], LAST_ERROR, 6)
    return X, MEAN + 2 * X["x"] + errors


@functools.cache
def dated_model():
    X, y = ending_high()
    asked = pd.DataFrame({"t": X["t"].iloc[-1] + pd.to_timedelta(HOURS, "h"), "x": 0.0})
    return taught(SMDRegressor(), X, y), asked


def test_the_level_fades_as_the_errors_do():
    model, asked = dated_model()
    truth = MEAN + LAST_ERROR * KEPT ** np.array(HOURS)
    assert model.predict_many(asked).to_numpy() == pytest.approx(truth, abs=1.75)


def test_a_dated_row_has_one_answer_through_every_door():
    model, asked = dated_model()
    expected = pytest.approx(model.predict_many(asked).tolist(), rel=1e-12)
    model.save("m.sl")
    rows, loaded = asked.to_dict("records"), load("m.sl")
    request = json.dumps(rows, default=str).encode()
    assert [model.predict_one(x) for x in rows] == expected
    assert [loaded.predict_one(x) for x in rows] == expected
    assert loaded.predict_many(asked[::-1]).tolist()[::-1] == expected
    assert command_answers("m.sl", asked)["prediction"].tolist() == expected
    assert [x["prediction"] for x in Answering(ModelFile("m.sl")).predict(request)] == expected
    with live_model("m.sl") as live:
        assert [x["prediction"] for x in live.predict(request)] == expected


def test_a_row_with_no_time_gets_the_level_only_as_the_streams_next():
    X, y = ending_high()
    model, x, asked = (
        taught(SMDRegressor(), X[["x"]], y),
        {"x": 0.0},
        pd.DataFrame({"x": [0.0] * 3}),
    )
    following = pytest.approx(MEAN + KEPT * LAST_ERROR, abs=0.7)
    steady = model.predict_many(asked).iloc[0]
    assert steady == pytest.approx(MEAN, abs=0.7)
    assert model.predict_one(x) == following

    model.save("m.sl")
    loaded, request = load("m.sl"), json.dumps(x).encode()
    assert loaded.predict_one(x) == pytest.approx(steady)
    assert command_answers("m.sl", asked)["prediction"].tolist() == pytest.approx([steady] * 3)
    assert Answering(ModelFile("m.sl")).predict(request)["prediction"] == pytest.approx(steady)
    with live_model("m.sl") as live:
        assert live.predict(request)["prediction"] == following
    loaded.learn_one(x, MEAN + LAST_ERROR)
    assert loaded.predict_one(x) == following


@pytest.mark.parametrize("columns", [["t", "x"], ["x"]], ids=["dated", "undated"])
@pytest.mark.parametrize("delay", [1, 5, 40])
def test_a_run_gives_the_level_that_is_left_after_the_delay(delay, columns):
    X, y = ending_high()
    data = as_csv("a.csv", X[columns], y)
    succeed("run", data, "--no-shuffle", "--delay", delay, "--predictions", "p.csv")
    errors = y - MEAN - 2 * X["x"]
    least = (errors - KEPT**delay * errors.shift(delay))[2000:].abs().mean()
    assert 0.97 < (pd.read_csv("p.csv")["prediction"] - y)[2000:].abs().mean() / least < 1.08


@pytest.mark.parametrize("loss", ["abs", "squared"])
def test_intervals_widen_with_distance_and_hold_their_share(loss):
    X, y = ending_high(6000)
    model, ahead = taught(SMDRegressor(loss, interval=0.8), X[:3000], y[:3000]), [0, 5, 199]
    rows, widths, hits = X.to_dict("records"), [], []
    for at in range(3000, 5800, 10):
        bounds = [model.predict_one(rows[at + k], with_interval=True) for k in ahead]
        widths.append([b.upper - b.lower for b in bounds])
        hits.append([b.lower <= y[at + k] <= b.upper for b, k in zip(bounds, ahead, strict=True)])
        model.learn_many(X[at : at + 10], y[at : at + 10])
    deviations = np.sqrt((1 - KEPT ** (2 * np.add(ahead, 1))) / (1 - KEPT**2))
    assert np.mean(widths, axis=0) == pytest.approx(2 * 1.2816 * deviations, rel=0.2)
    assert np.mean(hits, axis=0) == pytest.approx(0.8, abs=0.08)


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_quantile_of_the_next_row_covers_when_shocks_are_skewed(quantile):
    random, model, covered = np.random.default_rng(0), SMDRegressor(f"pinball:{quantile}"), []
    shocks = random.exponential(size=8000) * np.exp(np.sin(np.arange(8000) / 300))
    for y in lfilter([1.0], [1.0, -0.95], shocks).tolist():
        covered.append(y <= model.predict_one({}))
        model.learn_one({}, y)
    assert np.mean(covered[1000:]) == pytest.approx(quantile, abs=0.012)
