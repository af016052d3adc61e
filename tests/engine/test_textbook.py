"""A numeric step is the textbook algorithm, exactly."""

import sys

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from reference import formulas
from reference.textbook import textbook
from streamlearn import Block, DivergenceError, SMDRegressor
from support import (
    LOSSES,
    MIRRORS,
    as_dicts,
    estimator,
    in_new_process,
    learner,
    linear_rows,
    without_sleep,
)

TOLERANCE = {"rtol": 1e-9, "atol": 1e-9}


def vector_of(model, features):
    weights = model.weights
    return np.array([*(weights.get(j, 0.0) for j in range(features)), model.intercept])


@pytest.mark.parametrize("mirror", MIRRORS)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("fit_intercept", "average"), [(True, True), (False, False)])
def test_agrees_with_numpy(loss, mirror, fit_intercept, average):
    X, y = linear_rows(300, 11, loss=loss)
    X[::7, 3] = np.nan
    weights = np.random.default_rng(1).uniform(0.5, 1.5, len(y))
    options = {"fit_intercept": fit_intercept, "average": average}
    expected, final = textbook(X, y, weights, loss, mirror, 0.03, **options)

    model = learner(loss, without_sleep(mirror), 0.03, **options)
    predictions = model.run_block(Block(numbers=X, names=range(11), target=y, weight=weights))

    np.testing.assert_allclose(predictions, expected, **TOLERANCE)
    found = model.coefficients().weights.tolist() + [model.intercept] * fit_intercept
    np.testing.assert_allclose(found, final, **TOLERANCE)


@pytest.mark.parametrize("mirror", MIRRORS)
@pytest.mark.parametrize("step", [0.05, 40.0])
def test_sparse_rows_agree_with_numpy(mirror, step):
    """The large step makes the maps with a normaliser rebase again and again."""
    if step > 1 and mirror == "entropy":
        step = 1.0
    X, y = linear_rows(1500, 40)
    X *= np.random.default_rng(2).random(X.shape) < 0.1
    model = SMDRegressor("pinball:0.8", mirror, step)
    model.learn_many(scipy.sparse.csr_matrix(X), y)
    _, final = textbook(X, y, np.ones(len(y)), "pinball:0.8", mirror, step)
    np.testing.assert_allclose(vector_of(model, 40), final, **TOLERANCE)


@pytest.mark.parametrize(
    ("mirror", "expected"),
    [
        ("euclidean:radius=1", [-0.43643578, 0.87287156, -0.21821789]),
        ("simplex", [0.14780405, 0.66241179, 0.18978416]),
        ("entropy:radius=2", [-0.15953479, 0.32909255, -0.07914825]),
        ("pnorm:p=1.5", [-0.11963614, 0.47854455, -0.02990903]),
    ],
)
def test_one_step_gives_the_worked_values(mirror, expected):
    model = SMDRegressor("abs", mirror, 0.5, fit_intercept=False, average=False)
    model.learn_one({"a": 1.0, "b": -2.0, "c": 0.5}, -100.0)
    assert list(model.weights.values()) == pytest.approx(expected, abs=5e-9)


@pytest.mark.parametrize("mirror", [m for m in MIRRORS if m not in ("adaptive", "entropy")])
@settings(max_examples=25)
@given(loss=st.sampled_from(LOSSES), step=st.floats(1e-3, 0.3), seed=st.integers(0, 2**32))
def test_each_step_obeys_lemma_2(mirror, loss, step, seed):
    """D(u; w') - D(u; w) <= step (l(u) - l(w)) + step² |g|² / 2, on the product's own iterates."""
    formula, (value, gradient) = formulas.MIRRORS[mirror], formulas.LOSSES[loss]
    X, y = linear_rows(8, 4, seed, loss)
    u = formula.feasible(np.random.default_rng(seed), 4)
    model = estimator(loss, mirror=mirror, step=step, fit_intercept=False, average=False)
    w = formula.weights(np.zeros(4))
    for x, target in zip(X, y, strict=True):
        model.learn_one(dict(enumerate(x)), target > 0 if loss in ("logistic", "hinge") else target)
        after = vector_of(model, 4)[:-1]
        before_distance, distance = (formula.divergence(u, formula.dual(v)) for v in (w, after))
        size = np.linalg.norm(gradient(target, w @ x) * x, formula.dual_norm)
        bound = step * (value(target, u @ x) - value(target, w @ x)) + (step * size) ** 2 / 2
        assert distance - before_distance <= bound + 1e-9
        w = after


@pytest.mark.parametrize(("mirror", "step"), [("euclidean", 10), ("entropy", 10), ("pnorm", 1e3)])
def test_a_diverging_step_stops_and_keeps_the_last_finite_model(mirror, step):
    X, y = linear_rows(2000)
    model, twin = (SMDRegressor("squared", mirror, step) for _ in range(2))
    with pytest.raises(DivergenceError, match=rf"step {step:g} diverged at row \d+") as error:
        model.learn_many(X, y)
    row = int(str(error.value).split("row ")[1].split(".")[0])
    for x, target in zip(as_dicts(X[: row - 1]), y, strict=False):
        twin.learn_one(x, target)
    with pytest.raises(DivergenceError, match=f"row {row}"):
        twin.learn_one(as_dicts(X)[row - 1], y[row - 1])
    assert np.isfinite(vector_of(model, 5)).all()
    assert model.weights == twin.weights


def test_a_refused_row_brings_no_feature_in():
    model = SMDRegressor(mirror="simplex", step=0.1, average=False)
    model.learn_one({"a": 1.0, "b": 2.0}, 1.0)
    before = model.weights
    with pytest.raises(DivergenceError):
        model.learn_one({"a": 1.0, "b": 2.0, "z": 1e300}, 1.0)
    assert model.weights == before


def test_both_loops_agree_with_numpy_on_a_generic_processor():
    """Without wide vectors or fused multiplication, LLVM must split every vector up."""
    tests = [
        f"{__file__}::test_agrees_with_numpy[True-True-logistic-entropy:radius=1.5]",
        f"{__file__.replace('textbook', 'auto')}::test_agrees_with_numpy[abs-entropy]",
    ]
    command = [sys.executable, "-m", "pytest", "-q", "-n0", "-p", "no:cacheprovider", *tests]
    result = in_new_process(*command, NUMBA_CPU_NAME="generic")
    assert "2 passed" in result.stdout, result.stdout + result.stderr
