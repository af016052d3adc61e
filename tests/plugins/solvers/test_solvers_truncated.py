"""`truncated` finds the global minimum of small problems, and chooses α as documented."""

import math

import numpy as np
import pytest

from streamlearn import DataError
from streamlearn_plugins.solvers import descent, lad, truncated
from support.solvers import (
    WORKED_X,
    WORKED_Y,
    exhaustive_optimum,
    fit,
    highs_optimum,
    noisy_plane,
    penalised_optimum,
    predict,
    small_hard_problem,
    tilted_loss,
    truncated_loss,
    with_ones,
)


def error(found):
    return abs(np.append(found.weights, found.intercept) - 1).max()


def pull(r, alpha):
    u = np.maximum(1 - alpha * abs(r), 0)
    return 2 * u / (1 + u * u)


def test_psi_and_its_slope():
    x = np.array([0.1, 0.5, 1, 1e300])
    assert descent.truncate(x, 1) == pytest.approx(
        [0.09982034, 0.47000363, 0.69314718, 0.69314718], abs=1e-8
    )
    assert descent.influence(x, 1) == pytest.approx([0.99447514, 0.8, 0, 0], abs=1e-8)


def test_worked_example():
    found = fit(truncated(0.5), WORKED_X, WORKED_Y)
    assert (found.intercept, found.weights[0], found.objective) == pytest.approx(
        (0.1, 1, 0.31037678), abs=1e-8
    )
    assert (found.alpha, found.converged) == (0.5, True)
    assert np.flatnonzero(found.ignored).tolist() == [7]


def test_the_global_minimum_is_found_in_98_of_100():
    gaps = []
    for seed in range(100):
        X, y, alpha = small_hard_problem(seed)
        reached = truncated_loss(y - predict(fit(truncated(alpha), X, y), X), alpha)
        gaps.append(reached / exhaustive_optimum(with_ones(X), y, alpha) - 1)
    assert np.sum(np.abs(gaps) < 1e-8) >= 98
    assert max(gaps) < 0.01


@pytest.mark.parametrize("alpha", ["auto", 0.2])
@pytest.mark.parametrize("rows", [300, 4000])
def test_bad_leverage_points_are_ignored_at_a_stationary_point(rows, alpha):
    X, y = noisy_plane(rows, 3, leverage=0.1)
    found = fit(truncated(alpha), X, y)
    r = y - predict(found, X)
    assert found.converged
    assert error(found) < 0.25 < 1 < error(fit(lad(), X, y))
    assert np.flatnonzero(found.ignored).tolist() == list(range(rows // 10))
    assert found.objective == pytest.approx(truncated_loss(r, found.alpha))
    # The guarantee's proof needs only this of the solver.
    assert found.objective <= truncated_loss(y - 1 - X.sum(axis=1), found.alpha)
    weight = pull(r, found.alpha)
    assert tilted_loss(r, weight) == pytest.approx(highs_optimum(with_ones(X), y, weight), rel=1e-8)


@pytest.mark.parametrize(("ridge", "radius"), [(0.2, None), (0, 0.5)])
def test_a_penalised_fit_is_stationary(ridge, radius):
    X, y = noisy_plane(30, 2, leverage=0.1)
    found = fit(truncated(0.2, ridge, radius), X, y)
    r, penalty = y - predict(found, X), ridge / 2 * found.weights @ found.weights
    assert found.objective == pytest.approx(truncated_loss(r, 0.2) + penalty)
    assert radius is None or np.linalg.norm(found.weights) == pytest.approx(radius)
    weight = pull(r, 0.2)
    tangent = penalised_optimum(X, y, ridge / weight.mean(), radius, weight)
    assert tilted_loss(r, weight) + penalty / weight.mean() == pytest.approx(tangent, rel=1e-7)


def test_a_tiny_alpha_gives_least_absolute_deviations():
    X, y = noisy_plane(41, 2)
    assert fit(truncated(1e-12), X, y).objective == pytest.approx(fit(lad(), X, y).objective)


def test_a_huge_alpha_is_cautioned():
    assert "smaller alpha" in fit(truncated(1e4), *noisy_plane(40, 2)).cautions[0]


def test_the_rule_on_a_median():
    y = np.array([0.0, 1, 3, 7, 15, 31, 63])
    # The sorted residuals from 7 are 0, 4, 6, 7, 8, 24, 56, and (7 + 1) // 2 picks 8.
    assert fit(truncated(), np.empty((7, 0)), y).alpha == pytest.approx(1 / (8 * 8))


def test_the_cutoff_widens_with_clean_rows_but_not_onto_leverage_points():
    normal_scale = 0.6745
    clean = fit(truncated(), *noisy_plane(20_000, 3))
    wide = 2 * math.sqrt(20_000 / (4 + math.log(20)))
    assert 1 / clean.alpha == pytest.approx(wide * normal_scale, rel=0.05)
    damaged = fit(truncated(), *noisy_plane(100_000, 3, leverage=0.1))
    assert 1 / damaged.alpha == pytest.approx(8 * normal_scale, rel=0.2)
    assert damaged.converged
    assert error(damaged) < 0.02


@pytest.mark.parametrize("rows", [120, 3000])
def test_cross_validation_resists_leverage_points(rows):
    stages = []
    found = fit(truncated("cv"), *noisy_plane(rows, 2, leverage=0.1), progress=stages.append)
    assert error(found) < 0.3
    assert found.ignored[: rows // 10].all()
    assert "cross-validating, fold 5 of 5" in stages


def test_cross_validation_keeps_a_skewed_tail_and_drops_outliers():
    random = np.random.default_rng(0)
    X, y = noisy_plane(3000, 1)
    skewed = fit(truncated("cv"), X, X[:, 0] + random.exponential(size=3000))
    # The median residual is 0.48, so this is wider than the first multiple, 8.
    assert 1 / skewed.alpha > 12 * 0.48
    assert skewed.intercept == pytest.approx(math.log(2), abs=0.04)
    y[:900] += 20
    shifted = fit(truncated("cv"), X, y)
    assert shifted.ignored.sum() >= 900
    assert error(shifted) < 0.1


def test_cross_validation_needs_a_row_for_each_fold():
    with pytest.raises(DataError, match="at least 5 different rows"):
        fit(truncated("cv"), *noisy_plane(4, 1))


def test_an_exact_line_with_leverage_points():
    x = np.append(np.arange(30.0), [200, 210])
    y = np.append(2 * x[:30] + 1, [-300, -280])
    found = fit(truncated(), x[:, None], y)
    assert (found.intercept, found.weights[0]) == pytest.approx((1, 2))
    assert np.flatnonzero(found.ignored).tolist() == [30, 31]


def test_a_lone_outlier_from_an_exact_line_is_cautioned():
    x = np.arange(20.0)
    y = np.where(x == 4, 100, 2 * x)
    found = fit(truncated(), x[:, None], y)
    assert found.weights == pytest.approx([2])
    assert "exactly through 95%" in found.cautions[0]
    assert np.flatnonzero(fit(truncated(1.0), x[:, None], y).ignored).tolist() == [4]


def test_rare_levels_are_fitted_not_ignored():
    X, y = noisy_plane(30_000, 2, leverage=0.05)
    level = np.zeros(len(y), dtype=int)
    level[-15:] = np.repeat([1, 2, 3, 4, 5], 3)
    found = fit(truncated(), np.column_stack([X, np.eye(6)[level]]), y + 100 * level)
    assert not found.ignored[-15:].any()
    assert found.ignored[:1500].all()
    assert np.diff(found.weights[2:]) == pytest.approx([100] * 5, abs=4)


@pytest.mark.parametrize("rows", [100, 3000])
def test_no_wild_row_moves_the_fit(rows):
    X, y = noisy_plane(rows, 3)
    X[0, 1], X[1], y[2] = 1e30, -9.97e36, 1e300
    found = fit(truncated(), X, y)
    assert error(found) < 0.35
    assert np.flatnonzero(found.ignored).tolist() == [0, 1, 2]


def test_wide_rows_resist_leverage_points():
    X, y = noisy_plane(400, 32, leverage=0.1)
    found = fit(truncated(), X, y)
    assert found.converged
    assert np.flatnonzero(found.ignored).tolist() == list(range(40))
    assert abs(found.weights - 1).max() < 0.3
