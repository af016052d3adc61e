"""Maps that step the whole vector, against a plain NumPy loop."""

import copy

import numpy as np
import pytest
import scipy.sparse
import scipy.special

from streamlearn import DivergenceError, Mirror, PluginError, SMDRegressor, UsageError
from streamlearn.engine import why_slow
from support import as_dicts, linear_rows, progressive

pytestmark = pytest.mark.filterwarnings("ignore::streamlearn.SlowPluginWarning")


def onto_simplex(weights, gradient, rate):
    moved = weights - rate * gradient
    ordered = np.sort(moved)[::-1]
    levels = (np.cumsum(ordered) - 1) / np.arange(1, len(moved) + 1)
    return np.maximum(moved - levels[ordered > levels][-1], 0)


def multiply(weights, gradient, rate):
    return scipy.special.softmax(np.log(weights) - rate * gradient)


def uneven(weights, gradient, rate):
    """Tells the positions apart."""
    return weights - rate * gradient / scipy.special.factorial(np.arange(len(weights)))


SIMPLEX = Mirror(norm=2, step=onto_simplex, radius=1.0)
ENTROPIC = Mirror(norm=np.inf, step=multiply, start=lambda count: np.full(count, 1 / count))
UNEVEN = Mirror(norm=2, step=uneven)


def plain_loop(mirror, X, y, rate, average, known=None):
    """Squared loss. `known[t]` marks the features seen by row t; the last is the intercept."""
    known = np.ones(X.shape, bool) if known is None else known
    weights, total, predictions = np.zeros(X.shape[1]), np.zeros(X.shape[1]), []
    for t, (x, target, used) in enumerate(zip(X, y, known, strict=True)):
        new = used & ~known[t - 1] if t else used
        if new.any():
            weights[new] = (mirror.start or np.zeros)(used.sum())[new[used]]
            weights[used] = mirror.step(weights[used], np.zeros(used.sum()), 0.0)
        predictions.append(x @ (total / t if average and t else weights))
        total += weights
        weights[used] = mirror.step(weights[used], (x @ weights - target) * x[used], rate)
    return predictions, total / len(y) if average else weights


def with_ones(X):
    return np.column_stack([X, np.ones(len(X))])


def test_numpy_compiles_and_scipy_does_not():
    assert why_slow(SIMPLEX) is None
    assert f"line {multiply.__code__.co_firstlineno + 1}" in why_slow(ENTROPIC)


@pytest.mark.parametrize("mirror", [SIMPLEX, ENTROPIC, UNEVEN])
@pytest.mark.parametrize("average", [True, False])
@pytest.mark.parametrize("intercept", [True, False])
def test_dense_rows(mirror, average, intercept):
    X, y = linear_rows(150)
    options = {"step": 0.02, "average": average, "fit_intercept": intercept}
    expected, _ = plain_loop(mirror, with_ones(X) if intercept else X, y, 0.02, average)
    assert progressive(X, y, loss="squared", mirror=mirror, **options) == pytest.approx(expected)


@pytest.mark.parametrize("mirror", [SIMPLEX, ENTROPIC, UNEVEN])
def test_new_features_and_a_copy_made_midway(mirror):
    X, y = linear_rows(120, features=12)
    known = np.arange(120)[:, None] >= 10 * np.arange(-1, 11)
    X *= known
    model = SMDRegressor("squared", mirror, 0.02)
    for t, x in enumerate(as_dicts(X)):
        model.learn_one({key: value for key, value in x.items() if value}, y[t])
        model = copy.deepcopy(model) if t % 50 == 5 else model
    _, expected = plain_loop(mirror, with_ones(X), y, 0.02, True, with_ones(known) > 0)
    assert [*model.weights.values(), model.intercept] == pytest.approx(expected)


@pytest.mark.parametrize("mirror", [SIMPLEX, UNEVEN])
def test_a_sparse_matrix(mirror):
    X, y = linear_rows(100, features=12)
    X[abs(X) < 1] = 0
    model = SMDRegressor("squared", mirror, 0.02)
    model.learn_many(scipy.sparse.csr_array(X), y)
    _, expected = plain_loop(mirror, with_ones(X), y, 0.02, True)
    assert [*model.weights.values(), model.intercept] == pytest.approx(expected)


def test_divergence_keeps_the_last_finite_model():
    X, y = linear_rows(400)
    model = SMDRegressor("squared", UNEVEN, 1e3, average=False)
    with pytest.raises(DivergenceError):
        model.learn_many(X, y)
    rows = model._learner.rows
    _, expected = plain_loop(UNEVEN, with_ones(X[:rows]), y[:rows], 1e3, False)
    assert [*model.weights.values(), model.intercept] == pytest.approx(expected)
    assert 1e100 < abs(expected).max() < 1e150


@pytest.mark.parametrize("step", [lambda w, g, rate: w[1:], lambda w, g, rate: None])
def test_a_step_must_return_every_weight(step):
    model = SMDRegressor(mirror=Mirror(norm=2, step=step), step=0.1)
    with pytest.raises(PluginError) as caught:
        model.learn_one({"a": 1.0}, 1.0)
    assert "a vector of 2 weights" in str(caught.value.__context__)
    assert model.predict_one({"a": 1.0}) == 0


def test_auto_refuses_it():
    with pytest.raises(UsageError, match="whole-vector step, which the step 'auto' cannot use"):
        SMDRegressor(mirror=SIMPLEX).learn_one({"a": 1.0}, 1.0)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"step": uneven, "to_primal": abs}, "`step` or `to_primal`"),
        ({"start": np.ones}, "needs `step`"),
        ({"step": lambda weights: weights}, "weights, gradient, rate"),
    ],
)
def test_a_broken_contract_is_refused(members, message):
    with pytest.raises(PluginError, match=message):
        Mirror(norm=2, **members)
