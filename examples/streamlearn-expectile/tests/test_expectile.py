import numpy as np
import pytest
from scipy.stats import expectile
from streamlearn import Problem, SMDRegressor
from streamlearn.checks import check_features, check_loss, check_mirror, check_solver, check_source

from streamlearn_expectile import solver


@pytest.mark.parametrize("level", [0.5, 0.1, 0.9])
def test_the_loss(level):
    check_loss(f"expectile:{level}")


def test_the_deriver():
    check_features("distance")


def test_the_map():
    check_mirror("shrink")


@pytest.mark.parametrize("name", ["deliveries", "fan"])
def test_the_source(name):
    check_source(name)


def test_the_solver():
    check_solver("expectile:0.9")


def test_with_no_features_the_fit_is_the_expectile():
    y = np.random.default_rng(0).exponential(size=500)
    fit = solver.expectile(0.9).solve(Problem(X=np.empty((500, 0)), y=y))
    assert fit.intercept == pytest.approx(expectile(y, 0.9))


def test_a_weight_stays_zero_below_the_threshold():
    model = SMDRegressor("abs", "shrink:1", step=1.0, fit_intercept=False, average=False)
    model.learn_one({"strong": 3.0, "weak": 0.5}, 1.0)
    assert model.weights == {"strong": 2.0, "weak": 0.0}


def test_useless_features_keep_a_weight_of_zero():
    random = np.random.default_rng(0)
    X = random.normal(size=(10_000, 100))
    model = SMDRegressor("abs", "shrink").fit(X, X[:, 0] + random.normal(size=len(X)))
    assert model.weights[0] == pytest.approx(1, abs=0.1)
    assert sum(weight != 0 for weight in model.weights.values()) < 10
