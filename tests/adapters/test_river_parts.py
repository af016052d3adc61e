"""Our estimators inside river's own wrappers. Where it can be, each is compared with a loop."""

import copy
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import (
    bandit,
    compat,
    compose,
    conf,
    drift,
    ensemble,
    evaluate,
    feature_extraction,
    metrics,
    model_selection,
    multiclass,
    preprocessing,
    time_series,
    utils,
)

from streamlearn import Loss, SMDClassifier, SMDRegressor, UsageError
from support import as_dicts, linear_rows

LIBRARIES = {
    "pandas": (pd.DataFrame, pd.Series),
    "polars": (pl.DataFrame, pl.Series),
    "pyarrow": (pa.table, lambda values: pa.chunked_array([values])),
}


def pairs(rows, **options):
    X, y = linear_rows(rows, **options)
    return list(zip(as_dicts(X), (y > 0 if options.get("loss") else y).tolist(), strict=True))


def taught(model, rows):
    for x, y in rows:
        model.learn_one(x, y)
    return model


def score(rows, model, metric=metrics.MAE, **options):
    return evaluate.progressive_val_score(rows, model, metric(), **options).get()


def test_a_union_of_words_and_numbers():
    random = np.random.default_rng(0)
    words = feature_extraction.BagOfWords(on="text")
    model = (words + compose.Select("size")) | SMDRegressor()
    for word, size in zip(random.choice(["dull", "fine"], 1500), random.random(1500), strict=True):
        model.learn_one({"text": f"so {word}", "size": size}, 10 * size + 3 * (word == "fine"))
    assert model.predict_one({"text": "so fine", "size": 0.5}) == pytest.approx(8, abs=0.05)
    assert "Contribution" in model.debug_one({"text": "so fine", "size": 0.5})


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_pipeline_takes_batches(library):
    frame, series = LIBRARIES[library]
    X, y = linear_rows(200, features=3)
    columns, weights = dict(zip("abc", X.T, strict=True)), 1.0 + np.arange(200) % 3
    model, alone = (compose.Select("a") + compose.Select("b")) | SMDRegressor(), SMDRegressor()
    model.learn_many(frame(columns), series(y), w=series(weights))
    alone.learn_many(X[:, :2], y, weights)
    predictions = model.predict_many(frame(columns))
    assert isinstance(predictions, type(series(y)))
    assert np.array_equal(predictions, alone.predict_many(X[:, :2]))


def test_a_pipeline_takes_batches_of_encoded_categories():
    kinds = pd.DataFrame({"kind": ["u", "v", "w"] * 300})
    model = preprocessing.OneHotEncoder() | SMDRegressor()
    model.learn_many(kinds, pd.Series([1.0, 5.0, 9.0] * 300))
    assert model.predict_many(kinds)[:3].tolist() == pytest.approx([1, 5, 9], abs=0.1)


def test_delayed_labels_are_learnt_only_when_they_arrive():
    rows, model, errors = pairs(300), SMDRegressor(), []
    for at, (x, y) in enumerate(rows):
        if at >= 20:
            model.learn_one(*rows[at - 20])
        errors.append(abs(model.predict_one(x) - y))
    assert score(rows, SMDRegressor(), delay=20) == pytest.approx(np.mean(errors))


@pytest.mark.parametrize(
    "select",
    [
        lambda models: model_selection.GreedyRegressor(models, metrics.MAE()),
        lambda models: model_selection.SuccessiveHalvingRegressor(models, metrics.MAE(), 1000),
        # This policy seeks the greatest value, whichever way the metric runs.
        lambda models: model_selection.BanditRegressor(
            models, metrics.R2(), bandit.EpsilonGreedy(0.3, burn_in=100, seed=1)
        ),
    ],
    ids=["greedy", "halving", "bandit"],
)
def test_model_selection_finds_the_working_step(select):
    models = utils.expand_param_grid(SMDRegressor(), {"step": [1e-6, "auto", 1e-5]})
    assert taught(select(models), pairs(500)).best_model.step == "auto"


def test_model_selection_among_classifiers():
    models = utils.expand_param_grid(SMDClassifier(), {"step": [1e-6, "auto"]})
    selector = model_selection.SuccessiveHalvingClassifier(models, metrics.LogLoss(), 600)
    assert taught(selector, pairs(400, loss="logistic")).best_model.step == "auto"


@pytest.mark.parametrize(
    "make",
    [
        lambda: ensemble.BaggingRegressor(SMDRegressor(), n_models=3, seed=1),
        lambda: ensemble.EWARegressor([SMDRegressor(), SMDRegressor("squared")]),
        lambda: ensemble.SRPRegressor(SMDRegressor(), n_models=2, subspace_size=5, seed=1),
        lambda: preprocessing.TargetStandardScaler(SMDRegressor()),
    ],
    ids=["bagging", "ewa", "patches", "target scaler"],
)
def test_wrapped_regressors_learn(make):
    rows = pairs(500)
    assert score(rows[400:], pickle.loads(pickle.dumps(taught(make(), rows[:400])))) < 0.4


@pytest.mark.parametrize(
    "make",
    [
        lambda: ensemble.BaggingClassifier(SMDClassifier(), n_models=3, seed=1),
        lambda: ensemble.AdaBoostClassifier(SMDClassifier(), n_models=3, seed=1),
        lambda: ensemble.ADWINBaggingClassifier(SMDClassifier(), n_models=3, seed=1),
        lambda: ensemble.VotingClassifier([SMDClassifier(), SMDClassifier("hinge")]),
        lambda: ensemble.StackingClassifier(
            [SMDClassifier(), SMDClassifier("hinge")], SMDClassifier()
        ),
    ],
    ids=["bagging", "boosting", "adwin", "voting", "stacking"],
)
@pytest.mark.parametrize("labels", [(False, True), ("ham", "spam")])
def test_ensembles_of_classifiers_learn(make, labels):
    rows = [(x, labels[y]) for x, y in pairs(400, loss="logistic")]
    model = make()
    assert score(rows, model, metrics.Accuracy) > 0.8
    assert {model.predict_one(x) for x, _ in rows[:50]} == set(labels)


@pytest.mark.parametrize("library", LIBRARIES)
def test_one_against_the_rest_in_batches(library):
    frame, series = LIBRARIES[library]
    X = np.random.default_rng(0).normal(size=(600, 3))
    columns, labels = dict(zip("abc", X.T, strict=True)), np.array(list("uvw"))[X.argmax(axis=1)]
    model = multiclass.OneVsRestClassifier(SMDClassifier())
    model.learn_many(frame(columns), series(labels))
    assert np.mean(np.asarray(model.predict_many(frame(columns))) == labels) > 0.9


def test_snarimax_finds_an_autoregression():
    model, y = time_series.SNARIMAX(p=2, d=0, q=0, regressor=SMDRegressor("squared")), [0.0, 0.0]
    for noise in np.random.default_rng(0).normal(size=3000):
        y.append(5 + 0.6 * y[-1] - 0.3 * y[-2] + noise)
        model.learn_one(y[-1])
    assert model.regressor.weights == pytest.approx({"y-1": 0.6, "y-2": -0.3}, abs=0.06)
    assert model.forecast(30)[-1] == pytest.approx(5 / 0.7, abs=0.2)


def test_the_jackknife_covers_what_it_claims():
    model, covered = conf.RegressionJackknife(SMDRegressor(), 0.9, window_size=400), []
    for x, y in pairs(2000):
        interval = model.predict_one(x, with_interval=True)
        covered.append(interval.lower <= y <= interval.upper)
        model.learn_one(x, y)
    assert np.mean(covered[500:]) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("in_background", [False, True])
def test_retraining_recovers_from_a_drift(in_background):
    rows = [(x, y ^ (at >= 1000)) for at, (x, y) in enumerate(pairs(1500, loss="logistic"))]
    first = SMDClassifier()
    model = drift.DriftRetrainingClassifier(first, drift.binary.DDM(), in_background)
    assert score(rows[1200:], taught(model, rows[:1200]), metrics.Accuracy) > 0.85
    assert model.model is not first


def test_scikit_learns_wrapper():
    X, y = linear_rows(300)
    alone = SMDRegressor()
    alone.learn_many(X, y)
    wrapped = compat.convert_river_to_sklearn(SMDRegressor()).fit(X, y)
    assert wrapped.predict(X) == pytest.approx(alone.predict_many(X))


@pytest.mark.parametrize("kind", [SMDRegressor, SMDClassifier])
def test_a_clone_starts_afresh_unless_it_is_to_include_what_was_learnt(kind):
    rows = pairs(60, loss="logistic")
    model = taught(kind(), rows[:30])
    assert model.clone({"mirror": "entropy"}).weights == {}
    twin = model.clone(include_attributes=True)
    assert twin.weights == model.weights
    assert taught(twin, rows[30:]).weights != model.weights
    assert taught(model, rows[30:]).weights == twin.weights
    assert not model.clone({"average": False}, include_attributes=True).average


def test_a_mutated_step_and_loss_take_effect_from_the_next_row():
    (X, y), weights = linear_rows(60), np.zeros(5)
    model = compose.Select(*range(5)) | SMDRegressor("abs", "euclidean", 0.1, False, False)
    for at, (x, target) in enumerate(zip(X, y, strict=True)):
        if at == 30:
            model.mutate({"SMDRegressor": {"step": 0.02, "loss": "squared"}})
        model.learn_one(dict(enumerate(x)), target)
        error = weights @ x - target
        weights -= (0.1 * np.sign(error) if at < 30 else 0.02 * error) * x
        model = copy.deepcopy(model) if at == 45 else model
    assert model[-1].weights == pytest.approx(dict(enumerate(weights)))


def test_averaging_can_be_switched_off_midway():
    rows = pairs(300)
    model, never = (taught(SMDRegressor(step=0.1, average=a), rows) for a in (True, False))
    assert model.weights != never.weights
    model.mutate({"average": False})
    assert model.weights == never.weights

    model, unchanged = (taught(SMDRegressor(), rows) for _ in range(2))
    model.mutate({"average": False})
    assert taught(model, rows[:1]).weights != taught(unchanged, rows[:1]).weights


def test_a_mutated_quantile_moves_a_tuning_free_model():
    rows = pairs(6000)
    model = taught(SMDRegressor("pinball:0.5"), rows[:300])
    model.mutate({"loss": "pinball:0.8"})
    taught(model, rows[300:])
    assert np.mean([y < model.predict_one(x) for x, y in rows]) == pytest.approx(0.8, abs=0.03)


def test_a_step_mutated_before_the_second_label_reaches_either_guess():
    model = SMDClassifier("hinge", "euclidean", 0.1, False, False)
    model.learn_one({"a": 1.0}, 1)
    model.mutate({"step": 0.5})
    model.learn_one({"a": 1.0}, 2)
    assert model.weights["a"] == pytest.approx(-0.1 + 0.5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.mutate({"mirror": "entropy"}), "not a mutable attribute"),
        (lambda model: setattr(model, "mirror", "entropy"), r"clone\({'mirror': 'entropy'}\)"),
        (lambda model: model.mutate({"step": 0.1}), "from 'auto' to 0.1"),
        (lambda model: model.mutate({"step": math.nan}), "positive number"),
        (lambda model: model.mutate({"loss": "logistic"}), "use SMDClassifier"),
    ],
)
def test_a_change_that_cannot_take_effect_is_refused_and_changes_nothing(change, message):
    model = taught(SMDRegressor(), pairs(40))
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        change(model)
    assert pickle.dumps(model) == before


def test_anything_can_change_before_the_first_row():
    model, rows = SMDRegressor(), pairs(40)
    model.predict_one({})
    model.mirror, model.step = "entropy", 0.1
    model.loss = Loss(value=lambda y, p: 0.5 * (y - p) ** 2, gradient=lambda y, p: p - y)
    expected = taught(SMDRegressor("squared", "entropy", 0.1), rows)
    assert taught(model, rows).weights == pytest.approx(expected.weights)
    with pytest.raises(UsageError, match="has learnt"):
        model.fit_intercept = False
