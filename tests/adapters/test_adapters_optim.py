"""Our losses and maps inside river's linear models."""

import copy
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import checks, linear_model, optim, reco

from reference import formulas
from reference.textbook import textbook
from streamlearn import DataError, DivergenceError, Loss, Mirror, PluginError, UsageError
from streamlearn.adapters import as_river_loss, as_river_optimizer
from support import BINARY_LOSSES, LOSSES, MIRRORS, as_dicts, estimator, linear_rows

SEPARABLE = ["adaptive", "euclidean", "entropy"]
COUPLED = [mirror for mirror in MIRRORS if mirror not in SEPARABLE]


def rivers(loss="squared", mirror="euclidean", lr=0.05, **options):
    """river's model, with no intercept. On the simplex it starts at the centre, for 5 features."""
    kind = linear_model.LinearRegression
    if loss in BINARY_LOSSES:
        kind = linear_model.LogisticRegression
    if mirror == "simplex":
        options["initializer"] = optim.initializers.Constant(0.2)
    options = {"intercept_lr": 0.0, **options}
    return kind(as_river_optimizer(mirror, lr), as_river_loss(loss), **options)


def taught(model, rows, y):
    for x, target in zip(rows, y, strict=True):
        model.learn_one(x, target)
    return model


def sparse_rows(rows):
    X, y = linear_rows(rows)
    X[np.random.default_rng(1).random(X.shape) < 0.5] = 0
    return X, [{k: v for k, v in x.items() if v} for x in as_dicts(X)], y


@pytest.mark.parametrize("spec", LOSSES)
def test_a_loss_follows_its_formula_on_scalars_and_arrays(spec):
    (value, gradient), loss = formulas.LOSSES[spec], as_river_loss(spec)
    X, y = linear_rows(30, loss=spec)
    p, given = 3 * X[:, 0], y > 0 if spec in BINARY_LOSSES else y
    assert isinstance(loss, optim.losses.BinaryLoss) == (spec in BINARY_LOSSES)
    assert loss(given, p) == pytest.approx(value(y, p))
    assert loss.gradient(y_true=given, y_pred=p) == pytest.approx(gradient(y, p))
    assert loss.gradient(y_true=given[0], y_pred=p[0]) == loss.gradient(given, p)[0]
    assert type(loss(given[0], p[0])) is float


def test_probabilities_are_the_losss_own():
    margins = np.array([-1000.0, -1.0, 0.0, 2.0])
    expected = [0.0, 1 / (1 + math.e), 0.5, 1 / (1 + math.exp(-2))]
    assert as_river_loss("logistic").mean_func(margins) == pytest.approx(expected)
    assert (np.diff(as_river_loss("hinge").mean_func(margins)) > 0).all()


@pytest.mark.parametrize(
    ("loss", "mirror"),
    [("huber:0.7", mirror) for mirror in MIRRORS] + [(loss, "entropy") for loss in LOSSES],
)
def test_learn_one_is_the_textbook_algorithm(loss, mirror):
    X, y = linear_rows(100, loss=loss)
    weights = np.random.default_rng(2).uniform(0.5, 2, len(y))
    theirs = rivers(loss, mirror)
    ours = estimator(loss, mirror=mirror, step=0.05, fit_intercept=False, average=False)
    for x, target, w in zip(as_dicts(X), y, weights, strict=True):
        for model in (theirs, ours):
            model.learn_one(x, target > 0 if loss in BINARY_LOSSES else target, w=w)
    _, expected = textbook(X, y, weights, loss, mirror, 0.05, fit_intercept=False, average=False)
    assert theirs.weights == pytest.approx(dict(enumerate(expected)), rel=1e-8)
    assert theirs.weights == pytest.approx(ours.weights, rel=1e-8)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("mirror", MIRRORS)
def test_learn_many_takes_one_mirror_step_on_the_mean_gradient(mirror, library):
    X, y = linear_rows(100)
    model, formula = rivers("abs", mirror), formulas.MIRRORS[mirror]
    theta, squares = np.zeros(5), 0.0
    for batch, targets in zip(np.split(X, 10), np.split(y, 10), strict=True):
        frame = library.DataFrame(dict(zip("abcde", batch.T, strict=True)))
        model.learn_many(frame, library.Series(targets), w=0.5)
        # river's batches read a weight that does not exist yet from the initializer too.
        gradient = 0.5 * np.sign(batch @ formula.weights(theta) - targets) @ batch / len(batch)
        squares += gradient**2
        gradient /= np.sqrt(squares) if mirror == "adaptive" else 1
        theta = formula.project(theta - 0.05 * gradient)
    assert [model.weights[name] for name in "abcde"] == pytest.approx(formula.weights(theta))


@pytest.mark.parametrize("mirror", SEPARABLE)
def test_a_separable_map_is_exact_on_sparse_rows(mirror):
    X, rows, y = sparse_rows(100)
    _, expected = textbook(X, y, np.ones(100), "squared", mirror, 0.05, False, False)
    assert taught(rivers(mirror=mirror), rows, y).weights == pytest.approx(
        dict(enumerate(expected))
    )


@pytest.mark.parametrize("mirror", COUPLED)
def test_a_coupled_map_refuses_a_row_that_hides_a_weight(mirror):
    model = taught(rivers(mirror=mirror, intercept_lr=0.1), [{"a": 1.0}, {"a": 1, "b": 2}], [1, 2])
    before = model.weights, model.intercept
    with pytest.raises(DataError, match="lacks the feature 'a'"):
        model.learn_one({"b": 1.0}, 5.0)
    with pytest.raises(DataError, match="lacks the feature 'a'"):
        model.learn_many(pd.DataFrame({"b": [1.0]}), pd.Series([5.0]))
    assert (model.weights, model.intercept) == before


def test_a_whole_vector_map():
    def step(weights, gradient, rate):
        weights *= np.exp(-rate * gradient)
        return weights / weights.sum()

    X, y = linear_rows(100)
    whole = Mirror(norm=math.inf, step=step, start=lambda features: np.ones(features) / features)
    model = rivers(mirror=whole, initializer=optim.initializers.Constant(0.2))
    _, expected = textbook(X, y, np.ones(100), "squared", "simplex", 0.05, False, False)
    assert taught(model, as_dicts(X), y).weights == pytest.approx(dict(enumerate(expected)))
    model.learn_one(dict.fromkeys(range(6), 0.0), 0.0)
    assert model.weights == pytest.approx(dict(enumerate(np.append(expected, 1 / 6) * 6 / 7)))
    with pytest.raises(DataError, match="lacks the feature 1"):
        model.learn_one({0: 1.0}, 1.0)
    with pytest.raises(PluginError, match="must return 1 weights"):
        rivers(mirror=Mirror(norm=2, step=lambda w, g, rate: None)).learn_one({"a": 1.0}, 1.0)


def rated(kind, optimizer):
    parts = ("optimizer",) if kind is reco.FunkMF else ("bias_optimizer", "latent_optimizer")
    start = optim.initializers.Normal(0.0, 0.3, seed=1)
    parts = dict.fromkeys(parts, optimizer)
    parts["initializer" if kind is reco.FunkMF else "latent_initializer"] = start
    model, rng = kind(n_factors=3, **parts), np.random.default_rng(0)
    for user, item in rng.integers(6, size=(600, 2)).tolist():
        model.learn_one(user, item, 1 + user * item / 6)
        if user == item == 0:
            model = pickle.loads(pickle.dumps(model))
    return model, np.array([[model.predict_one(u, i) for i in range(6)] for u in range(6)])


@pytest.mark.parametrize("kind", [reco.FunkMF, reco.BiasedMF])
def test_rivers_recommenders(kind):
    _, expected = rated(kind, optim.SGD(0.05))
    for mirror in ("euclidean", "euclidean:radius=100"):
        assert rated(kind, as_river_optimizer(mirror, 0.05))[1] == pytest.approx(expected)
    truth = 1 + np.outer(range(6), range(6)) / 6
    for mirror, lr in ("adaptive", 0.3), ("entropy", 0.05), ("pnorm", 0.05):
        assert np.abs(rated(kind, as_river_optimizer(mirror, lr))[1] - truth).mean() < 0.3
    bounded, _ = rated(kind, as_river_optimizer("euclidean:radius=0.5", 0.05))
    assert max(map(np.linalg.norm, bounded.u_latents.values())) == pytest.approx(0.5, abs=0.05)


def test_a_bare_array_is_a_vector_of_weights():
    moved = as_river_optimizer("euclidean:radius=1", 1.0).step(np.zeros(2), np.array([-3.0, 4.0]))
    assert moved == pytest.approx([0.6, -0.8])


def test_rivers_own_changes_to_the_weights_are_followed_or_refused():
    X, y = linear_rows(50)
    options = {"l1": 0.1, "initializer": optim.initializers.Constant(0.3), "intercept_lr": 0.01}
    plain = linear_model.LinearRegression(optim.SGD(0.05), as_river_loss("squared"), **options)
    identity = Mirror(norm=2, to_primal=lambda t: t, to_dual=lambda w: w, slope=lambda w: 1.0)
    for mirror in ("euclidean", identity):
        model = taught(rivers(mirror=mirror, **options), as_dicts(X), y)
        assert model.weights == pytest.approx(taught(plain.clone(), as_dicts(X), y).weights)
    with pytest.raises(UsageError, match="Set l1=0"):
        taught(rivers(mirror="simplex", l1=0.1), as_dicts(X), y)


@pytest.mark.parametrize("mirror", ["adaptive", "entropy", "pnorm:p=1.5,radius=0.9"])
def test_pickles_and_copies_carry_on_and_clones_start_afresh(mirror):
    X, y = linear_rows(40)
    rows = as_dicts(X)
    whole = taught(rivers("pinball:0.8", mirror), rows, y)
    half = taught(whole.clone(), rows[:20], y[:20])
    for resumed in (pickle.loads(pickle.dumps(half)), copy.deepcopy(half)):
        assert taught(resumed, rows[20:], y[20:]).weights == whole.weights


def test_the_rate_can_be_any_number_or_a_schedule_and_can_be_mutated():
    model = rivers(lr=np.float32(0.5))
    model.learn_one({"a": 1.0}, 1.0)
    model.mutate({"optimizer": {"lr": 0.25}})
    model.learn_one({"a": 1.0}, 1.0)
    assert model.weights == {"a": 0.625}
    falling = rivers("abs", lr=optim.schedulers.InverseScaling(1.0, power=1.0))
    assert taught(falling, [{"a": 1.0}] * 3, [9] * 3).weights["a"] == pytest.approx(11 / 6)
    with pytest.raises(UsageError, match="positive number"):
        model.mutate({"optimizer": {"lr": -1}})


def test_a_plugins_objects_work_without_a_name():
    under = Loss(value=lambda y, p: max(y - p, 0), gradient=lambda y, p: -1 if p < y else 0)
    cubic = Mirror(norm=2, to_primal=lambda t: t**3, to_dual=math.cbrt, slope=lambda w: 3 + abs(w))
    model = rivers(under, cubic, lr=1.0).clone()
    for _ in range(4):
        model.learn_many(pd.DataFrame({"a": [1, 1]}), pd.Series([100, 100]), w=0.5)
    assert model.weights == {"a": 8.0}


@pytest.mark.parametrize(
    ("model", "x", "y", "error", "message"),
    [
        (rivers("abs"), {"a": math.nan}, 1.0, DataError, "a feature is not finite"),
        (rivers("abs"), {"a": 1.0}, math.nan, DataError, "target must be a finite number"),
        (rivers("logistic"), {"a": 1.0}, "spam", DataError, "True and False, not 'spam'"),
        (rivers("abs", "entropy"), {"a": 1e9}, 1e12, DivergenceError, "rate 0.05 diverged"),
        (
            rivers(Loss(value=lambda y, p: 0.0, gradient=lambda y, p: math.nan if y < 0 else -1)),
            {"a": 1.0},
            -1.0,
            PluginError,
            "gradient of NaN",
        ),
    ],
)
def test_a_bad_row_is_refused_and_leaves_the_weights(model, x, y, error, message):
    before = taught(model, [{"a": 1.0}], [1]).weights
    with pytest.raises(error, match=message):
        model.learn_one(x, y)
    assert model.weights == before


def test_a_wrong_spec_is_refused_at_once():
    with pytest.raises(UsageError, match="Did you mean 'entropy'"):
        as_river_optimizer("entropi")
    with pytest.raises(UsageError, match="Did you mean 'squared'"):
        as_river_loss("sqared")


def test_rivers_model_still_passes_rivers_checks():
    checks.check_estimator(rivers("logistic", "entropy"))
