"""Standard errors, against closed forms and against simulated coverage."""

import math
from statistics import NormalDist

import numpy as np
import pytest

from streamlearn_plugins.solvers import lad, truncated
from support.solvers import fit, noisy_plane, with_ones

both = pytest.mark.parametrize("solver", [lad, truncated])


def errors(found):
    return np.append(found.intercept_stderr, found.stderr)


@pytest.mark.parametrize(
    ("solver", "shift", "runs"),
    [(lad(), 0, 300), (lad(quantile=0.8), NormalDist().inv_cdf(0.8), 300), (truncated(), 0, 100)],
)
def test_intervals_cover_when_the_noise_grows_with_a_feature(solver, shift, runs):
    random, covered = np.random.default_rng(0), []
    for _ in range(runs):
        X = random.uniform(0, 3, size=(300, 2))
        y = 1 + X.sum(axis=1) + (0.2 + 0.5 * X[:, 0]) * (random.normal(size=300) - shift)
        found = fit(solver, X, y)
        covered.append(abs(np.append(found.intercept, found.weights) - 1) < 1.96 * errors(found))
    assert 0.92 <= np.mean(covered) <= 0.98


@both
@pytest.mark.parametrize("rows", [10_000, 60_000])
def test_many_rows_give_the_asymptotic_sandwich(solver, rows):
    random = np.random.default_rng(0)
    X = np.column_stack([random.uniform(0, 3, rows), np.arange(rows) % 7 == 0])
    A, size = with_ones(X), 0.3 + X[:, 0]
    bread = np.linalg.inv(A.T @ (A * (2 / math.sqrt(2 * math.pi) / size)[:, None]))
    expected = np.sqrt(np.diag(bread @ A.T @ A @ bread))
    found = fit(solver(), X, A.sum(axis=1) + size * random.normal(size=rows))
    assert errors(found) == pytest.approx(expected, rel=0.15)


@both
def test_a_rare_level_is_as_unsure_as_a_median_of_its_rows(solver):
    X, y = noisy_plane(50_000, 2)
    found = fit(solver(), np.column_stack([X, np.arange(50_000) < 9]), y)
    assert 0.5 < found.stderr[2] / math.sqrt(math.pi / 2 / 9) < 2


def test_ignored_rows_add_no_certainty():
    X, y = noisy_plane(2000, 2, leverage=0.2)
    expected = errors(fit(lad(), X[400:], y[400:]))
    assert errors(fit(truncated(), X, y)) == pytest.approx(expected, rel=0.2)


@both
def test_they_follow_units_and_counts(solver):
    X, y = noisy_plane(80, 2)
    plain = fit(solver(), X, y)
    scaled = fit(solver(), X * [1e-200, 1e9], y * 1e3)
    assert scaled.stderr * [1e-203, 1e6] == pytest.approx(plain.stderr, rel=1e-6)
    counts = 1 + np.arange(80) % 3
    weighted = fit(solver(), X, y, sample_weight=counts.astype(float))
    repeated = fit(solver(), X.repeat(counts, axis=0), y.repeat(counts))
    assert errors(weighted) == pytest.approx(errors(repeated))


@both
def test_where_there_is_no_noise_or_no_way_to_tell(solver):
    X, y = noisy_plane(30, 2)
    assert errors(fit(solver(), X, X.sum(axis=1))).tolist() == [0, 0, 0]
    assert fit(solver(), X[:3], y[:3]).stderr is None
    assert fit(solver(radius=0.1), X, y).stderr is None
    assert fit(solver(), X, y, fit_intercept=False).intercept_stderr == 0
