"""`lad` reaches the optimum that independent solvers find."""

import numpy as np
import pytest

from streamlearn import Problem
from streamlearn_plugins.solvers import design, interior, lad, simplex, working_set
from support.solvers import (
    WORKED_X,
    WORKED_Y,
    fit,
    highs_optimum,
    noisy_plane,
    penalised_optimum,
    predict,
    tilted_loss,
    with_ones,
)

FEATURES = {
    "gaussian": lambda random, n: random.normal(size=(n, 4)),
    "cauchy": lambda random, n: random.standard_cauchy((n, 4)),
    "integers": lambda random, n: random.integers(0, 3, (n, 4)).astype(float),
    "dummies": lambda random, n: np.eye(5)[random.integers(0, 5, n)],
    "rare levels": lambda random, n: np.column_stack(
        [random.normal(size=n), np.eye(12)[np.minimum(random.geometric(0.5, n), 12) - 1]]
    ),
    "collinear": lambda random, n: random.normal(size=(n, 2)) @ [[1, 0, 1, 2, 0], [0, 1, 0, -1, 0]],
    "powers": lambda random, n: random.random((n, 1)) ** np.arange(1, 6),
}
TARGETS = {
    "heavy": lambda random, mean: mean + random.standard_cauchy(len(mean)),
    "tied": lambda random, mean: np.round(mean + random.normal(size=len(mean))),
    "mostly 0": lambda random, mean: (random.random(len(mean)) < 0.4) * (1 + abs(mean)),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("features", FEATURES)
def test_objective_is_that_of_highs(features, target):
    random = np.random.default_rng(0)
    for rows, quantile, weighted, intercept in [
        (30, 0.5, False, True),
        (200, 0.9, True, True),
        (200, 0.5, True, False),
        (2600, 0.5, False, True),
    ]:
        X = FEATURES[features](random, rows)
        y = TARGETS[target](random, X @ random.integers(-2, 3, X.shape[1]))
        weight = random.integers(0, 4, rows) * random.random(rows) if weighted else None
        found = fit(lad(quantile), X, y, sample_weight=weight, fit_intercept=intercept)
        optimum = highs_optimum(with_ones(X) if intercept else X, y, weight, quantile)
        assert found.converged
        assert intercept or found.intercept == 0
        assert found.objective == pytest.approx(optimum, rel=1e-9)
        reached = tilted_loss(y - predict(found, X), weight, quantile)
        assert reached == pytest.approx(optimum, rel=1e-9)


@pytest.mark.parametrize("quantile", [0.02, 0.5, 0.9])
def test_many_weighted_rows(quantile):
    X, y = noisy_plane(4000, 3, leverage=0.05)
    weight = np.random.default_rng(1).lognormal(size=len(y))
    found = fit(lad(quantile), X, y, sample_weight=weight)
    optimum = highs_optimum(with_ones(X), y, weight, quantile)
    assert found.objective == pytest.approx(optimum, rel=1e-9)


def test_the_working_set_recovers_from_a_bad_start(monkeypatch):
    X, y = noisy_plane(4000, 3)
    monkeypatch.setattr(working_set, "approach", lambda rows, w, narrowest: (w + 0.5, None))
    assert fit(lad(), X, y).objective == pytest.approx(highs_optimum(with_ones(X), y), rel=1e-9)


def test_giving_up_is_reported(monkeypatch):
    monkeypatch.setattr(interior, "_MOST_ITERATIONS", 2)
    found = fit(lad(), *noisy_plane(50, 2))
    assert not found.converged
    assert np.isfinite(found.weights).all()


def test_worked_example():
    found = fit(lad(), WORKED_X, WORKED_Y)
    assert (found.intercept, found.weights[0], found.objective) == pytest.approx(
        (6.27027027, -1.15675676, 3.23513514), abs=1e-8
    )


def test_a_close_fit_is_as_accurate_as_a_loose_one():
    X, y = noisy_plane(200, 3)
    loose = fit(lad(), X, y).objective
    assert fit(lad(), X, y + 1e5 * X.sum(axis=1)).objective == pytest.approx(loose, rel=1e-9)


@pytest.mark.parametrize(
    ("ridge", "radius"), [(0.3, None), (1e-3, None), (0, 0.7), (0.1, 0.7), (0, 1e-3), (0, 50)]
)
@pytest.mark.parametrize("features", ["gaussian", "dummies", "collinear"])
def test_ridge_and_ball_agree_with_slsqp(features, ridge, radius):
    random = np.random.default_rng(2)
    X = FEATURES[features](random, 25)
    X[:, 0] *= 10
    y = 5 + X @ random.normal(size=X.shape[1]) + random.standard_t(2, 25)
    weight = random.random(25)
    found = fit(lad(0.7, ridge, radius), X, y, sample_weight=weight)
    optimum = penalised_optimum(X, y, ridge, radius, weight, 0.7)
    assert found.converged
    assert found.objective == pytest.approx(optimum, rel=1e-8)
    assert radius is None or np.linalg.norm(found.weights) <= radius * (1 + 1e-12)


def test_a_ball_that_holds_only_some_of_the_optima():
    X, y = np.ones((2, 1)), np.array([1.0, 9.0])
    found = fit(lad(radius=2), X, y, fit_intercept=False)
    assert found.objective == pytest.approx(4)
    assert 1 <= found.weights[0] <= 2


@pytest.mark.parametrize("options", [{"ridge": 0.2}, {"radius": 1.0}])
def test_penalties_on_many_rows_match_the_full_solve(options, monkeypatch):
    X, y = noisy_plane(3000, 3)
    quick = fit(lad(**options), X, y)
    monkeypatch.setattr(working_set, "is_large", lambda rows: False)
    assert quick.objective == pytest.approx(fit(lad(**options), X, y).objective, rel=1e-9)


@pytest.mark.parametrize("rows", [100, 3000])
def test_a_wild_cell_pins_its_weight_and_is_mentioned(rows):
    X, y = noisy_plane(rows, 3)
    X[5, 0] = 1e30
    found = fit(lad(), X, y)
    others = np.arange(rows) != 5
    rest = highs_optimum(with_ones(X[others, 1:]), y[others]) * (rows - 1) / rows
    assert found.objective == pytest.approx(rest, rel=1e-9)
    assert "truncated solver" in found.cautions[0]


@pytest.mark.parametrize("quantile", [0.5, 0.8])
def test_pivots_reach_the_optimum_of_reweighted_wide_rows(quantile):
    X, y = noisy_plane(120, 35)
    problem, random = Problem(X=X, y=y), np.random.default_rng(0)
    rows = design.standardise(problem, 0, np.inf, 2 * quantile - 1).rows
    start = working_set.solve_afresh(rows, random).w
    rows = rows.weighted(random.uniform(0.7, 1, len(y)))
    reached = [
        tilted_loss(rows.residuals(w), rows.weight, quantile)
        for w in (start, simplex.optimum_near(rows, start))
    ]
    optimum = highs_optimum(rows.columns.T, rows.y, rows.weight, quantile)
    assert reached[1] == pytest.approx(optimum, rel=1e-9)
    assert reached[0] > optimum * (1 + 1e-6)
