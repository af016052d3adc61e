"""The units of the target and of the sample weights mean nothing to a model of a series."""

import numpy as np
import pandas as pd
import pytest

from streamlearn import SMDRegressor
from support.ordered_rows import busy_series, taught

LEARNT = 900
MODELS = {
    "dated": {},
    "numbered": {},
    "lags": {"derive": ["auto", "lag:y"]},
    "squared": {"loss": "squared"},
    "quantile": {"loss": "pinball:0.8"},
    "entropy": {"mirror": "entropy"},
}


def rows_of(kind):
    X, y = busy_series(LEARNT + 100)
    if kind == "numbered":
        X["t"] = np.arange(len(X)) + 1.0
    return X[:LEARNT], y[:LEARNT], X[LEARNT:]


def forecast(kind, X, y, later, w=1.0):
    model = taught(SMDRegressor(**MODELS[kind]), X, y, w)
    return np.array([model.predict_one(later.iloc[0].to_dict()), *model.predict_many(later)])


@pytest.mark.parametrize(("factor", "origin"), [(1e6, 0), (1e-6, -1e-2)])
@pytest.mark.parametrize("kind", MODELS)
def test_answers_follow_the_targets_unit_and_origin(kind, factor, origin):
    X, y, later = rows_of(kind)
    converted = (forecast(kind, X, factor * y + origin, later) - origin) / factor
    assert converted == pytest.approx(forecast(kind, X, y, later), abs=1e-4)


@pytest.mark.parametrize("kind", MODELS)
def test_only_the_ratios_of_sample_weights_matter(kind):
    X, y, later = rows_of(kind)
    w = np.random.default_rng(1).uniform(0.2, 3, LEARNT)
    expected = forecast(kind, X, y, later, w)
    assert forecast(kind, X, y, later, 1e-6 * w) == pytest.approx(expected, abs=1e-4)
    assert forecast(kind, X, y, later) != pytest.approx(expected, abs=1e-2)


@pytest.mark.parametrize("kind", [kind for kind in MODELS if kind != "lags"])
def test_rows_of_no_weight_teach_nothing(kind):
    X, y, later = rows_of(kind)
    void = X[3::7].assign(x=50.0, y=-1e4, w=0.0)
    void["t"] += 720 * (X["t"][1] - X["t"][0])
    mixed = pd.concat([X.assign(y=y, w=1.0), void]).sort_index(kind="stable")
    found = forecast(kind, mixed[X.columns], mixed["y"], later, mixed["w"])
    assert found.tolist() == forecast(kind, X, y, later).tolist()
