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
    """Save and load the model, and give its MAE on the later rows over the last value's."""
    model.save("later.sl")
    answers = load("later.sl").predict_many(X[LEARNT:])
    return mae(answers, y[LEARNT:]) / mae(X["last"][LEARNT:], y[LEARNT:])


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
    model, later = load("m.sl"), X[-20:].reset_index(drop=True)
    later.loc[:2, "last"] = 1e6, -1e6, np.nan
    assert_exports(model, later)
    for row in later.to_dict("records"):
        reasons = model.explain_one(row)
        assert sum(reasons.values()) == pytest.approx(model.predict_one(row))
    assert max(X, key=lambda name: abs(reasons[name])) == "last"


def test_a_slip_in_a_lag_is_not_followed():
    X, y = walk()
    model = taught(SMDRegressor(), X[:LEARNT], y[:LEARNT])
    slipped = X[LEARNT:].assign(last=1000 * X["last"])
    assert mae(model.predict_many(slipped), y[LEARNT:]) < 0.01 * slipped["last"].min()


@pytest.mark.parametrize("column", ["last", "number"])
def test_a_slip_does_not_spoil_the_next_rows(column):
    X, y = walk()
    X, y = X.assign(number=np.arange(ROWS, dtype=float)), y + 0.1 * np.arange(ROWS)
    X[["last", "before", "mean"]] += 0.1 * X[["number"]].to_numpy()
    X.loc[LEARNT, column] *= 1000
    model, errors = taught(SMDRegressor(), X[: LEARNT + 1], y[: LEARNT + 1]), []
    for x, target in zip(X[LEARNT + 1 :][:20].to_dict("records"), y[LEARNT + 1 :], strict=False):
        errors.append(abs(model.predict_one(x) - target))
        model.learn_one(x, target)
    assert max(errors) < 5


def test_a_merged_model_keeps_the_lags_and_goes_on_learning():
    X, y = walk()
    # The second model numbers its columns the other way round.
    taught(SMDRegressor(), X[:1000], y[:1000]).save("a.sl")
    taught(SMDRegressor(), X[1000:2500][X.columns[::-1]], y[1000:2500]).save("b.sl")
    succeed("merge", "a.sl", "b.sl", "--save", "m.sl")
    model = load("m.sl")
    assert over_last_value(model, X, y) < 1.4
    assert over_last_value(taught(model, X[2500:LEARNT], y[2500:LEARNT]), X, y) < 1.4
