"""The bounds, when a fit carries them, and Catoni's mean."""

import math

import numpy as np
import pytest

from streamlearn_plugins.solvers import lad, truncated
from streamlearn_plugins.solvers.theory import (
    catoni_bound,
    catoni_mean,
    lad_bound,
    theory_alpha,
    truncated_bound,
)
from support.solvers import fit

STATED = {"radius": 1, "noise": 1, "eigenvalue": 1}
CONSTANTS = {"radius": 1, "noise": 1, "eigenvalues": [1] * 5}


def signs(rows):
    """Rows of length √5 whose second moments are the identity, and a noisy target."""
    random = np.random.default_rng(0)
    X = random.choice([-1.0, 1.0], (rows, 5))
    return X, 0.3 * X.sum(axis=1) + random.normal(size=rows)


def test_worked_values():
    assert theory_alpha(10_000, **CONSTANTS) == pytest.approx(0.00816292, abs=1e-8)
    assert truncated_bound(10_000, **CONSTANTS) == pytest.approx(1.6508284, abs=1e-7)
    assert lad_bound(10_000, radius=1, row_norm=1) == pytest.approx(0.08895494, abs=1e-8)
    assert catoni_mean([1, 2, 3, 4, 100], alpha=0.5) == pytest.approx(7.08675677, abs=1e-8)


def test_theorem_1_with_every_parameter_free():
    rank = 3 / 3.5 + 0.5 / 1.0
    expected = (
        0.1 * (20.5 * 4 + 80 * 3 * 2**2)
        + math.sqrt(rank / 7)
        + 50 * 0.1 * rank / 7
        + (2 * math.log(12 / 0.25) + 2 * math.log(200) + 7 * 3.5 * 0.25**2 / 2) / (500 * 0.1)
    )
    free = {"alpha": 0.1, "delta": 0.01, "beta": 7, "lam": 0.5, "epsilon": 0.25}
    bound = truncated_bound(500, radius=2, noise=4, eigenvalues=[0.5, 3], **free)
    assert bound == pytest.approx(expected)


def test_fits_carry_their_bounds():
    X, y = signs(10_000)
    best = fit(truncated("theory", **STATED), X, y, fit_intercept=False)
    assert (best.alpha, best.guarantee["bound"]) == pytest.approx((0.00816292, 1.6508284), abs=1e-7)
    assert "not certified" in best.guarantee["assumptions"][-1]
    fixed = fit(truncated(0.1, **STATED), X, y, fit_intercept=False)
    assert fixed.guarantee["bound"] == truncated_bound(10_000, alpha=0.1, **CONSTANTS) > 1.66
    plain = fit(lad(radius=1, row_norm=math.sqrt(5)), X, y, fit_intercept=False)
    assert plain.guarantee["bound"] == pytest.approx(0.08895494 * math.sqrt(5))
    assert not plain.cautions


@pytest.mark.parametrize(
    ("solver", "change", "reason"),
    [
        (truncated(**STATED), {}, "alpha was chosen from the data"),
        (truncated("theory", **STATED), {"fit_intercept": True}, "intercept"),
        (truncated("theory", **STATED), {"sample_weight": np.full(30, 0.5)}, "whole counts"),
        (truncated(0.1, radius=9, noise=1, eigenvalue=0.01), {}, "eigenvalue=0.01"),
        (truncated(0.1, **STATED), {"y": 100 * signs(30)[1]}, "noise=1"),
        (lad(radius=1, row_norm=2), {}, "length 2.23607, over row_norm=2"),
        (lad(radius=1, row_norm=3), {"fit_intercept": True}, "intercept"),
    ],
)
def test_a_failed_assumption_is_named_in_place_of_a_bound(solver, change, reason):
    X, y = signs(30)
    found = fit(solver, **{"X": X, "y": y, "fit_intercept": False, **change})
    assert found.guarantee is None
    assert reason in found.cautions[-1]


def test_catoni_uses_his_alpha_and_meets_his_bound():
    samples = np.random.default_rng(0).standard_t(2.5, (200, 100))
    level = math.log(2 / 0.05)
    alpha = math.sqrt(2 * level / (100 * 5 * (1 + 2 * level / (100 - 2 * level))))
    means = np.array([catoni_mean(sample, variance=5) for sample in samples])
    assert means[0] == pytest.approx(catoni_mean(samples[0], alpha=alpha))
    assert catoni_bound(100, variance=5) == pytest.approx(math.sqrt(10 * level / (100 - 2 * level)))
    assert np.mean(abs(means) > catoni_bound(100, variance=5)) <= 0.05
    assert means.std() < samples.mean(axis=1).std()


def test_catoni_at_any_scale():
    values = np.random.default_rng(0).pareto(2, 50)
    for factor in (1e-200, 1e200):
        assert catoni_mean(values * factor) / factor == pytest.approx(catoni_mean(values))
    assert catoni_mean([3, 3]) == 3
    assert abs(catoni_mean([*[0.0] * 999, 1e300], alpha=1)) < 3


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([], {}, "non-empty"),
        ([1, math.nan], {}, "finite"),
        ([1, 2, 3], {}, "at least 8 values"),
        ([1, 2], {"alpha": 1, "variance": 1}, "not both"),
    ],
)
def test_catoni_refuses(values, options, message):
    with pytest.raises(ValueError, match=message):
        catoni_mean(values, **options)
