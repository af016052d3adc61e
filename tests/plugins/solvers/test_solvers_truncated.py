"""`truncated` finds the global minimum of small problems, and chooses α as documented."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq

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


def test_on_few_rows_the_cutoff_is_a_multiple_of_the_least_bisquare_scale():
    y = np.array([0.0, 1, 3, 7, 15, 31, 63])

    def scale(centre):
        def excess(s):
            u = np.minimum(abs(y - centre) / (1.547645 * s), 1)
            return np.sum(1 - (1 - u * u) ** 3) - (7 - 1) / 2

        return brentq(excess, 0.1, 100)

    least = min(map(scale, np.linspace(0, 20, 401)))
    assert 1 / fit(truncated(), np.empty((7, 0)), y).alpha == pytest.approx(4.685 * least, rel=1e-3)


def test_bad_leverage_points_are_told_from_good_ones_though_the_global_minimum_fits_them():
    random = np.random.default_rng(0)
    X, y = random.uniform(0, 3, (70, 2)), random.normal(0, 0.6, 70)
    X[:10], y[:10] = random.normal([10, 25], 0.5, (10, 2)), y[:10] + 10
    X[10:13] = [[11, 28], [13, 27], [11, 31]]
    found = fit(truncated(), X, y)
    assert np.flatnonzero(found.ignored).tolist() == list(range(10))
    best = fit(truncated(found.alpha), X, y)
    assert (best.objective < found.objective, best.ignored[:10].any()) == (True, False)


@pytest.mark.parametrize("rows", [100, 400, 6000])
def test_a_tight_cluster_of_a_quarter_of_the_rows_captures_nothing(rows):
    for seed in range(4):
        X, y = noisy_plane(rows, 3, seed)
        bad, random = rows // 4, np.random.default_rng(seed)
        X[:bad], y[:bad] = random.normal([10, 0, 0], 0.1, (bad, 3)), random.normal(-15, 0.1, bad)
        assert np.flatnonzero(fit(truncated(), X, y).ignored).tolist() == list(range(bad))


def test_subsets_cope_with_many_small_levels():
    X, y = noisy_plane(200, 2)
    random, level = np.random.default_rng(1), np.zeros(200, int)
    X[:45], y[:45] = random.normal([10, 0], 0.5, (45, 2)), random.normal(-15, 0.5, 45)
    level[-30:] = np.repeat(np.arange(1, 7), 5)
    y = y + 50 * level
    y[-30::5] += 40
    found = fit(truncated(), np.column_stack([X, np.eye(7)[level]]), y)
    assert np.flatnonzero(found.ignored).tolist() == [*range(45), *range(170, 200, 5)]


def test_the_cutoff_widens_over_a_skewed_tail_but_stops_short_of_outliers():
    X, y = noisy_plane(20_000, 3)
    skewed = X.sum(axis=1) + np.random.default_rng(0).lognormal(size=len(y))
    found = fit(truncated(), X, skewed)
    assert found.ignored.mean() < 0.001
    assert found.intercept == pytest.approx(fit(lad(), X, skewed).intercept, abs=0.005)
    for bad, shift in (2000, 12), (1, 30):
        found = fit(truncated(), X, y + shift * (np.arange(len(y)) < bad))
        assert np.flatnonzero(found.ignored).tolist() == list(range(bad))
        assert (found.converged, error(found) < 0.03) == (True, True)


def test_sound_rows_with_remote_features_are_kept():
    ignored = 0
    for seed in range(20):
        X, y = noisy_plane(60, 2, seed)
        X[0, 0], y[0] = X[0, 0] + 60, y[0] + 60
        ignored += fit(truncated(), X, y).ignored[0]
    assert ignored <= 1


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


@pytest.mark.parametrize("alpha", ["auto", "cv"])
@pytest.mark.parametrize(("rows", "bad"), [(8, 1), (20, 1), (20, 6), (5000, 1), (5000, 1500)])
def test_outliers_from_an_exact_line_are_listed(alpha, rows, bad):
    x, random = np.arange(rows) / 7, np.random.default_rng(0)
    y, spoilt = 3 * x + 1, np.sort(random.choice(rows, bad, replace=False))
    y[spoilt] += random.choice([-1, 1], bad) * random.uniform(1, 500, bad)
    found = fit(truncated(alpha), x[:, None], y)
    assert (found.intercept, found.weights[0]) == pytest.approx((1, 3))
    assert (np.flatnonzero(found.ignored).tolist(), found.cautions) == (spoilt.tolist(), [])


def test_tied_targets_make_no_outliers_of_the_rest():
    X, random = noisy_plane(300, 1)[0], np.random.default_rng(0)
    found = fit(truncated(), X, random.choice([3.0, 4, 5], 300, p=[0.1, 0.2, 0.7]))
    assert not found.ignored.any()
    assert "so the others set the cutoff" in found.cautions[0]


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
