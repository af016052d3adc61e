"""Rows that bring their own lags of a wandering target, which later leaves the learnt range."""

import numpy as np
import pytest

from streamlearn import SMDRegressor, load
from support.exports import assert_exports
from support.ordered_rows import mae, taught, with_own_lags
from support.servers import succeed

pytestmark = pytest.mark.usefixtures("in_tmp_path")

LEARNT, ROWS = 3000, 4000


def walk(seed=0, is_dated=False):
    """Give the rows and targets of a random walk that climbs once the learning is over."""
    steps = np.random.default_rng(seed).normal(size=ROWS)
    steps[LEARNT:] += 0.2
    X, y = with_own_lags(500 + steps.cumsum())
    return X if is_dated else X.drop(columns="t"), y


def over_last_value(model, X, y):
    return mae(model.predict_many(X[LEARNT:]), y[LEARNT:]) / mae(X["last"][LEARNT:], y[LEARNT:])


@pytest.mark.parametrize("options", [{}, {"mirror": "entropy"}, {"loss": "squared"}], ids=str)
@pytest.mark.parametrize("is_dated", [False, True])
def test_the_saved_model_follows_the_lags(is_dated, options):
    ratios = []
    for seed in range(5):
        X, y = walk(seed, is_dated)
        model = taught(SMDRegressor(**options), X[:LEARNT], y[:LEARNT])
        ratios.append(over_last_value(model, X, y))
    assert np.median(ratios) < 1.4


def test_a_few_gaps_in_the_learnt_lags_do_no_harm():
    ratios = []
    for seed in range(5):
        X, y = walk(seed)
        learnt = X[:LEARNT].mask(np.random.default_rng(9).random((LEARNT, X.shape[1])) < 0.02)
        ratios.append(over_last_value(taught(SMDRegressor(), learnt, y[:LEARNT]), X, y))
    assert np.median(ratios) < 1.4


def test_the_reasons_and_the_exports_give_the_saved_answers():
    X, y = walk()
    taught(SMDRegressor(), X[:LEARNT], y[:LEARNT]).save("m.sl")
    model, later = load("m.sl"), X[-20:]
    assert_exports(model, later)
    row = later.iloc[-1].to_dict()
    reasons = model.explain_one(row)
    assert sum(reasons.values()) == pytest.approx(model.predict_one(row))
    assert max(X, key=lambda name: abs(reasons[name])) == "last"


def test_a_merged_model_keeps_the_lags_and_goes_on_learning():
    X, y = walk()
    # The second model numbers its columns the other way round.
    taught(SMDRegressor(), X[:1000], y[:1000]).save("a.sl")
    taught(SMDRegressor(), X[1000:2500][X.columns[::-1]], y[1000:2500]).save("b.sl")
    succeed("merge", "a.sl", "b.sl", "--save", "m.sl")
    model = load("m.sl")
    assert over_last_value(model, X, y) < 1.4
    assert over_last_value(taught(model, X[2500:LEARNT], y[2500:LEARNT]), X, y) < 1.4
