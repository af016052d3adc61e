"""The compiled tuning-free loop against its NumPy version, and what its options mean."""

import numpy as np
import pandas as pd
import pytest

from reference.auto import Auto
from streamlearn import Block, SMDRegressor
from support import (
    BINARY_LOSSES,
    LOSSES,
    MIRRORS,
    as_dicts,
    learner,
    linear_rows,
    progressive,
    without_sleep,
)


def raw_rows(loss, rows=400):
    """Uneven units, a flag, gaps, far-out values, a category and a word count."""
    random = np.random.default_rng(4)
    X, y = linear_rows(rows, 9)
    X = X * [1, 5, 0.2, 1, 1, 1, 1, 1, 1] + [3, -20, 0, 0, 0, 0, 0, 0, 0]
    X[:, 3] = X[:, 3] > 1
    X[5::11, 4] = np.nan
    X[[150, 220, 300], 0] = [40, -500, 35]
    sparse = [{"colour": random.choice(["red", "green", "blue"])} for _ in range(rows)]
    for row in range(2, rows, 3):
        sparse[row]["word"] = 60.0 if row == 290 else float(random.integers(1, 4))
    y += [(x["colour"] == "red") + 0.02 * x.get("word", 0) for x in sparse]
    y = np.where(y > 0.8, 1.0, -1.0) if loss in BINARY_LOSSES else y
    return X, sparse, y, random.uniform(0.5, 2, rows)


def dated_rows():
    """Hourly rows, whose level wanders."""
    X, y = linear_rows(6000)
    y += np.cumsum(np.random.default_rng(0).normal(0, 0.05, len(y)))
    return pd.DataFrame(X).assign(time=pd.date_range("2024", periods=len(y), freq="h")), y


def assert_agrees(loss, mirror, **options):
    X, sparse, y, weights = raw_rows(loss)
    reference = Auto(X.shape[1], loss, mirror, **options)
    expected = [
        reference.row(x, {**{k: v for k, v in s.items() if k == "word"}, s["colour"]: 1.0}, *rest)
        for x, s, *rest in zip(X, sparse, y, weights, strict=True)
    ]
    records = [{**x, **s} for x, s in zip(as_dicts(X), sparse, strict=True)]
    block = Block(records=records, target=y, weight=weights)
    predictions = learner(loss, without_sleep(mirror), **options).run_block(block)
    np.testing.assert_allclose(predictions, expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("mirror", MIRRORS)
@pytest.mark.parametrize("loss", LOSSES)
def test_agrees_with_numpy(loss, mirror):
    assert_agrees(loss, mirror)


@pytest.mark.parametrize("mirror", ["adaptive", "entropy", "simplex"])
@pytest.mark.parametrize("option", ["fit_intercept", "average"])
def test_options_agree_with_numpy(mirror, option):
    assert_agrees("squared", mirror, **{option: False})


@pytest.mark.parametrize("mirror", MIRRORS)
def test_the_reported_weights_give_the_prediction(mirror):
    X, y = linear_rows(3000)
    X = X * [1, 100, 0.01, 1, 1] + [0, 1e4, 5, 0, 0]
    model = SMDRegressor(mirror=mirror)
    model.learn_many(X, y)
    expected = model.intercept + X[:50] @ list(model.weights.values())
    np.testing.assert_allclose(model.predict_many(X[:50]), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("mirror", "norm"), [("euclidean:0.5", 2), ("entropy:0.5", 1), ("pnorm:1.5,0.5", 1.5)]
)
def test_a_radius_bounds_the_weights_in_the_datas_own_units(mirror, norm):
    X, y = linear_rows(5000)
    model = SMDRegressor(mirror=mirror)
    model.learn_many(X * 30, y * 100)
    assert 0.45 < np.linalg.norm(list(model.weights.values()), norm) <= 0.5 + 1e-9


@pytest.mark.parametrize(
    ("mirror", "norm", "radius"), [("euclidean:0.8", 2, 0.8), ("simplex", 1, 1)]
)
def test_a_radius_bounds_the_weights_on_a_dated_series(mirror, norm, radius):
    frame, y = dated_rows()
    model = SMDRegressor(mirror=mirror)
    model.learn_many(frame, y)
    weights = [model.weights[column] for column in range(5)]
    assert 0.9 * radius < np.linalg.norm(weights, norm) <= radius + 1e-9


def test_a_penalty_shrinks_the_weights_on_a_dated_series():
    free, penalised = (SMDRegressor("squared", derive="none", l2=l2) for l2 in (0.0, 1.0))
    for model in (free, penalised):
        model.learn_many(*dated_rows())
    for column in range(5):
        assert penalised.weights[column] == pytest.approx(free.weights[column] / 2, rel=0.05)


def test_simplex_blends_forecasts():
    random = np.random.default_rng(0)
    truth = random.normal(100, 10, 20_000)
    forecasts = truth[:, None] + random.normal(size=(len(truth), 3)) * [1, 2, 30]
    model = SMDRegressor("squared", "simplex")
    model.learn_many(forecasts, truth)
    assert sum(model.weights.values()) == pytest.approx(1)
    assert list(model.weights.values()) == pytest.approx([0.8, 0.2, 0], abs=0.03)


def test_without_an_intercept_nothing_is_centred():
    X, y = linear_rows(2000)
    model = SMDRegressor(fit_intercept=False)
    model.learn_many(X + 3, y + 7)
    assert model.intercept == 0
    assert model.predict_one(dict.fromkeys(range(5), 0.0)) == 0


def test_a_straight_line_is_followed_far_beyond_the_data():
    model = SMDRegressor()
    for x in list(range(1, 11)) * 100:
        model.learn_one({"x": x}, 2 * x)
    assert model.predict_one({"x": 100}) == pytest.approx(200, rel=0.01)


@pytest.mark.parametrize("quantile", [0.1, 0.9, 0.99])
def test_pinball_covers_its_quantile(quantile):
    X, y = linear_rows(20_000)
    below = y < progressive(X, y, loss=f"pinball:{quantile}")
    assert below.mean() == pytest.approx(quantile, abs=0.01)


def test_entropy_finds_few_true_weights_among_many():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 1000))
    y = X[:, :5].sum(axis=1) + random.normal(size=3000)
    entropy, adaptive = (
        abs(y - progressive(X, y, mirror=m)).mean() for m in ("entropy", "adaptive")
    )
    assert entropy < 0.75 * adaptive
