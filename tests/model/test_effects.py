"""NumPy on a frozen model gives the answers that compiled code gives for the same model, loaded."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from streamlearn import BatchRegressor, SMDClassifier, SMDRegressor, load
from streamlearn.engine.auto_state import STANDING_IN
from streamlearn.estimators.batches import block_of
from streamlearn.model.effects.effects import effects_of

MODELS = Path(__file__).parents[1] / "models"


def shop_rows(rows, seed=0):
    """Curves, a pair, gaps, far values on one side, and a category."""
    random = np.random.default_rng(seed)
    a, b, far = random.normal(size=(3, rows))
    town = random.choice(["Oslo", "Bergen", "Molde"], rows)
    far[::40] = 300 + far[::40]
    y = 5 + np.sin(2 * a) + a * b + (town == "Oslo") * b + far / 100 + random.normal(0, 0.3, rows)
    b[::9] = np.nan
    return pd.DataFrame({"a": a, "b": b, "far": far, "town": town, "years": 1 + a % 1}), y


def awkward(X):
    """The rows again, with gaps, new levels and values beyond every limit."""
    X, random = X.copy(), np.random.default_rng(1)
    for name in X.select_dtypes("number").columns.drop("years", errors="ignore"):
        factors = random.choice([1, 1, 1, np.nan, 9, -9, 80, -80, 1e6, -1e6, np.inf], len(X))
        X[name] = X[name] * factors
    if "town" in X:
        X["town"] = random.choice(["Oslo", "Bergen", "Molde", "Elsewhere", None], len(X))
    return X


def frozen_outputs(estimator, X, effects=None):
    model = estimator._model
    block = model.derive_and_move_on(block_of(X))
    rows, *sides = (learner.encode(block) for learner in model.head.learners())
    exposures = X["years"].to_numpy() if model.settings.exposure else 1.0
    return (effects or effects_of(model)).predict(rows, sides, exposures)


def reloaded(estimator, tmp_path):
    estimator.save(tmp_path / "m.sl")
    return load(tmp_path / "m.sl")


def assert_same(loaded, X):
    expected = loaded._outputs(X)
    answers = None if loaded._model.head.has_labels else np.asarray(loaded.predict_many(X))
    found = frozen_outputs(loaded, X)
    np.testing.assert_allclose(found, expected[:, : found.shape[1]], rtol=1e-9, atol=1e-8)
    assert found.shape[1] == (3 if loaded._model.settings.interval else expected.shape[1])
    if answers is not None:
        np.testing.assert_allclose(found[:, 0], answers, rtol=1e-9, atol=1e-8)


def labels(count):
    return lambda y: np.array(list("abcd"))[
        np.digitize(y, np.quantile(y, np.arange(1, count) / count))
    ]


HEADS = {
    "number": (SMDRegressor, {}, np.asarray),
    "linear": (SMDRegressor, {"derive": "none", "fit_intercept": False}, np.asarray),
    "penalties": (SMDRegressor, {"l1": 0.03, "l2": 0.1}, np.asarray),
    "radius": (SMDRegressor, {"mirror": "euclidean:radius=3"}, np.asarray),
    "entropy": (SMDRegressor, {"mirror": "entropy"}, np.asarray),
    "fixed step": (SMDRegressor, {"mirror": "euclidean", "step": 1e-4}, np.asarray),
    "interval": (SMDRegressor, {"interval": 0.8}, np.asarray),
    "log link": (SMDRegressor, {"loss": "poisson", "exposure": "years"}, np.abs),
    "log interval": (SMDRegressor, {"loss": "gamma", "interval": 0.9}, np.abs),
    "two labels": (SMDClassifier, {}, labels(2)),
    "four labels": (SMDClassifier, {}, labels(4)),
}


@pytest.mark.parametrize("rows", [3, 30, 4000])
@pytest.mark.parametrize("head", HEADS)
def test_every_head_on_ordinary_and_awkward_rows(head, rows, tmp_path):
    (kind, options, target), (X, y) = HEADS[head], shop_rows(rows)
    model = kind(**options)
    model.learn_many(X, target(y))
    new = shop_rows(300, seed=2)[0]
    assert_same(reloaded(model, tmp_path), pd.concat([new, awkward(new)]))


def test_those_models_have_every_part():
    model = SMDRegressor()
    model.learn_many(*shop_rows(4000))
    (margin,) = effects_of(model._model).margins
    assert margin.gaps.any()
    assert margin.tails.weights.any()
    assert {"a", "a x b", "b x town"} <= {table.name for table in margin.tables}


def series(clock, rows=3000):
    random, at = np.random.default_rng(3), np.arange(rows)
    times = {
        "hours": pd.date_range("2023-01-02", periods=rows, freq="h", tz="Asia/Kolkata"),
        "days": pd.date_range("2015-01-01", periods=rows),
        "counter": at * 1.0,
        "countdown": 50.0 - at,
    }[clock]
    x, wave = random.normal(size=rows), np.sin(at * np.pi / 12) + (at % 7 == 0) + np.sin(at / 58)
    X = pd.DataFrame({"t": times, "x": x, "wear": np.sqrt(at)})
    return X, 9 + at / 500 + 2 * wave + np.abs(x) + random.normal(0, 0.3, rows)


@pytest.mark.parametrize("clock", ["hours", "days", "counter", "countdown"])
@pytest.mark.parametrize("head", ["number", "lag", "interval", "log interval", "four labels"])
def test_the_trend_and_the_seasons_before_among_and_after_the_rows(head, clock, tmp_path):
    lag = SMDRegressor, {"derive": ["auto", "lag:x"]}, np.asarray
    (kind, options, target), (X, y) = HEADS.get(head, lag), series(clock)
    model = kind(**options)
    model.learn_many(X[500:2500], target(y)[500:2500])
    loaded = reloaded(model, tmp_path)
    assert effects_of(loaded._model).margins[0].timing
    if head != "lag":
        assert_same(loaded, X.assign(t=X["t"].where(X.index < 0)))
    # A row with a time also gets the level and its series' past, which a frozen model lacks.
    for learner in loaded._model.head.learners():
        for loop in learner.engine.loops:
            loop.parts["level"]["is_awake"] = loop.parts["series"]["is_wanted"] = 0
    assert_same(loaded, pd.concat([X, awkward(X)]))


def test_a_rival_that_answers_and_a_label_that_came_late(tmp_path):
    (X, y), model = shop_rows(3000), SMDRegressor()
    model.learn_many(X, y)
    for start in range(0, len(X), 10):
        model.learn_many(X[start : start + 10], -50 * y[start : start + 10])
        if model._learner.loop.parts["trial"]["rival"] == STANDING_IN:
            break
    else:
        pytest.fail("No rival took over.")
    assert_same(reloaded(model, tmp_path), awkward(X))
    late, model = np.where((X.index > 2900) & (y > 6), "late", labels(3)(y)), SMDClassifier()
    model.learn_many(X, late)
    assert effects_of(model._model).margins[-1].offset
    assert_same(reloaded(model, tmp_path), awkward(X))


def test_words_and_a_sparse_matrix(tmp_path):
    random, model = np.random.default_rng(4), SMDClassifier()
    texts = [" ".join(words) for words in random.choice([f"w{c}" for c in "abcdefgh"], (600, 12))]
    X = pd.DataFrame({"note": texts})
    model.learn_many(X, X["note"].str.count("wa") > 1)
    assert_same(reloaded(model, tmp_path), X[:50] + " unheard")
    matrix, model = sparse.random(600, 50, 0.2, "csr", random_state=0), SMDRegressor()
    model.learn_many(matrix, matrix @ random.normal(size=50))
    assert_same(reloaded(model, tmp_path), sparse.vstack([matrix, -1e4 * matrix], "csr"))


def test_a_batch_fit_clips_nothing(tmp_path):
    (X, y), new = shop_rows(500), awkward(shop_rows(200, seed=2)[0])
    fit = BatchRegressor("lad").fit(X, y)
    found = frozen_outputs(reloaded(fit, tmp_path), new)[:, 0]
    np.testing.assert_allclose(found, fit.predict(new), rtol=1e-9)


@pytest.mark.parametrize("name", ["v1-auto", "v1-entropy", "v1-fixed", "v2-auto", "v2-labels"])
def test_models_of_earlier_formats(name):
    X = pd.read_csv(MODELS / "shops.csv")[:300]
    assert_same(load(MODELS / f"{name}.sl"), pd.concat([X, awkward(X)]))


def test_far_values_and_codes_get_the_answers_that_format_1_gave():
    rows, cases = pickle.loads((MODELS / "v1-far.pickle").read_bytes())
    for model, expected in cases:
        assert frozen_outputs(model, pd.DataFrame(rows))[:, 0] == pytest.approx(expected, rel=1e-9)
    assert np.isfinite(effects_of(model._model).margins[0].codes).any()


def test_later_learning_changes_nothing():
    (X, y), model = shop_rows(3000), SMDRegressor()
    model.learn_many(X, y)
    effects, expected = effects_of(model._model), model.predict_many(X)
    model.learn_many(X.assign(town=X["town"] + "!", a=3 * X["a"]), y + 50)
    np.testing.assert_allclose(frozen_outputs(model, X, effects)[:, 0], expected)
