"""The river estimators."""

import copy
import datetime as dt
import pickle
import sys
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import checks, compose, datasets, evaluate, metrics, multiclass, preprocessing

from streamlearn import DataWarning, Loss, Mirror, SMDClassifier, SMDRegressor
from support import MIRRORS, as_dicts, linear_rows


@pytest.mark.parametrize(
    "model",
    [
        SMDRegressor(),
        SMDRegressor("huber", "entropy:radius=5", step=0.001),
        SMDClassifier(),
        SMDClassifier("hinge", "entropy"),
    ],
    ids=["regressor", "textbook regressor", "classifier", "hinge classifier"],
)
def test_passes_all_of_rivers_checks(model):
    assert not model._unit_test_skips()
    checks.check_estimator(model)


def test_works_in_pipelines_and_progressive_validation():
    regressor = compose.Discard("gallup") | SMDRegressor()
    classifier = preprocessing.StandardScaler() | SMDClassifier()
    validate = evaluate.progressive_val_score
    assert validate(datasets.TrumpApproval(), regressor, metrics.MAE()).get() < 0.4
    assert validate(datasets.Phishing(), classifier, metrics.Accuracy()).get() > 0.87


def test_one_against_the_rest():
    model = multiclass.OneVsRestClassifier(SMDClassifier())
    rows = datasets.ImageSegments().take(1000)
    assert evaluate.progressive_val_score(rows, model, metrics.Accuracy()).get() > 0.75


def test_a_pipeline_passes_sample_weights_on():
    pipeline = compose.Select("a") | SMDRegressor("squared")
    for row in range(4000):
        pipeline.learn_one({"a": 0.0}, row % 2, w=3.0 if row % 2 else 1.0)
    assert pipeline.predict_one({"a": 0.0}) == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize("step", ["auto", 0.01])
@pytest.mark.parametrize("mirror", MIRRORS)
def test_a_pickled_or_copied_model_carries_on_exactly(mirror, step):
    X, y = linear_rows(80)
    rows = [{**x, "kind": f"k{row % 3}"} for row, x in enumerate(as_dicts(X))]
    whole, resumed = (SMDRegressor(mirror=mirror, step=step) for _ in range(2))
    for row, (x, target) in enumerate(zip(rows, y, strict=True)):
        whole.learn_one(x, target)
        resumed.learn_one(x, target)
        if row in (2, 9, 50):
            resumed = copy.deepcopy(pickle.loads(pickle.dumps(resumed)))
    assert (resumed.weights, resumed.intercept) == (whole.weights, whole.intercept)


@pytest.fixture
def trained():
    model = SMDRegressor()
    for row in range(300):
        x = {"a": None if row % 10 == 9 else row % 7, "b": row % 5, "kind": "uv"[row % 2]}
        model.learn_one(x, 2 * (row % 7) + row % 2)
    return model


def test_predicting_changes_nothing_and_unknown_features_add_nothing(trained):
    before, x = pickle.dumps(trained), {"a": 2, "b": 1, "kind": "u"}
    assert trained.predict_one({**x, "z": 7, "colour": "red"}) == trained.predict_one(x)
    assert abs(trained.predict_one({**x, "a": 1e300})) < 1000
    trained.predict_many(pd.DataFrame([{**x, "kind": "new", "z": 1.0}]))
    assert pickle.dumps(trained) == before


@pytest.mark.parametrize("target", [None, np.nan, np.inf, "3", "many", 10**400, [1.0]], ids=type)
@pytest.mark.parametrize("extra", [{}, {"kind": "new"}])
def test_a_bad_target_is_refused_and_changes_nothing(trained, target, extra):
    before, x = pickle.dumps(trained), {"a": 1.0, "b": 2.0, **extra}
    with pytest.raises(ValueError, match="target must be a finite number"):
        trained.learn_one(x, target)
    with pytest.raises(ValueError, match="Row 1 of the batch"):
        trained.learn_many(pd.DataFrame([x, x]), [1.0, target])
    assert pickle.dumps(trained) == before


def test_a_bad_batch_is_refused_whole(trained):
    before = pickle.dumps(trained)
    for X, y, message in [
        ([{"a": 1, "new": 2}, {"a": [1, 2]}], [1, 2], "'a' holds a list"),
        (np.ones((3, 2)), [1, 2], "X has 3 rows"),
        (np.ones(3), [1, 2, 3], "2-D array"),
        ([[1, 2], [3]], [1, 2], "2-D array"),
    ]:
        with pytest.raises(ValueError, match=message):
            trained.learn_many(X, y)
    assert pickle.dumps(trained) == before


@pytest.mark.parametrize("gap", [None, np.nan, np.inf, "", "NA", pd.NA])
def test_every_spelling_of_missing_is_the_same(trained, gap):
    assert trained.predict_one({"a": gap, "b": 1}) == trained.predict_one({"b": 1})
    trained.learn_one({"a": gap, "b": 1, "kind": gap}, 3)
    assert trained.missing == {"a": 31, "kind": 1}


def test_stray_text_is_missing_with_one_warning_per_feature(trained):
    with pytest.warns(DataWarning, match="'a' holds the text 'oops'") as caught:  # noqa: PT031
        for _ in range(3):
            trained.learn_one({"a": "oops", "b": 1}, 3)
    assert len(caught) == 1
    assert trained.missing["a"] == 33
    assert "a=oops" not in trained.weights


def test_a_text_feature_may_start_empty():
    model = SMDRegressor()
    for row in range(500):
        model.learn_one({"kind": None if row < 50 else "uv"[row % 2]}, 10 * (row % 2))
    assert model.weights["kind=v"] - model.weights["kind=u"] == pytest.approx(10, abs=0.1)


def test_dates_are_numbers():
    model, start = SMDRegressor(), dt.datetime(2024, 1, 1)
    days = np.random.default_rng(0).integers(365, size=2000).tolist()
    for day in days:
        model.learn_one({"when": start + dt.timedelta(days=day)}, day)
    assert model.predict_one({"when": dt.date(2024, 4, 10)}) == pytest.approx(100, abs=0.5)
    frame = pd.DataFrame({"when": pd.to_datetime(["2024-04-10"])})
    assert model.predict_many(frame)[0] == model.predict_one({"when": dt.date(2024, 4, 10)})


def test_a_default_dictionary_is_left_alone(trained):
    x = defaultdict(float, {"a": 1.0, "z": 2.0})
    trained.learn_one(x, 1.0)
    assert dict(x) == {"a": 1.0, "z": 2.0}


@pytest.mark.parametrize("x", [{"a": 3, "b": 0, "kind": "v"}, {"b": 2}, {"a": 1e6, "b": 1}])
def test_debug_one_adds_up_to_the_prediction(trained, x):
    lines = trained.debug_one(x, decimals=9).splitlines()
    assert lines[0].split() == ["Name", "Value", "Weight", "Contribution"]
    total = sum(float(line.split()[-1].replace(",", "")) for line in lines[1:])
    assert total == pytest.approx(trained.predict_one(x), abs=1e-6)
    assert any("clipped" in line for line in lines) == (x.get("a") == 1e6)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_answers_come_in_the_callers_library(library):
    X = library({"a": [1.0, -1.0] * 50, "kind": ["u", None] * 50})
    model = SMDClassifier()
    model.learn_many(X, ["yes", "no"] * 50)
    assert list(np.asarray(model.predict_many(X))[:2]) == ["yes", "no"]
    chances = model.predict_proba_many(X)
    assert type(chances) is type(X)
    assert np.asarray(chances["yes"])[0] > 0.9


def test_a_pandas_index_is_kept(trained):
    assert list(trained.predict_many(pd.DataFrame({"a": [1, 2]}, index=[7, 5])).index) == [7, 5]


@pytest.mark.parametrize("mirror", ["adaptive", "simplex"])
@pytest.mark.parametrize("first_is_positive", [False, True])
@pytest.mark.parametrize(
    "labels",
    [
        (0, 1),
        (-1, 1),
        (1, 2),
        ("0", "1"),
        ("no", "yes"),
        ("ham", "spam"),
        ("9", "10"),
        (2**60, 2**60 + 1),
    ],
)
def test_any_two_labels_give_the_same_model(labels, first_is_positive, mirror):
    X, y = linear_rows(200, loss="logistic")
    is_positive = np.concatenate([[first_is_positive] * 9, y[9:] > 0])
    expected, one_by_one, batched = (SMDClassifier(mirror=mirror) for _ in range(3))
    expected.learn_many(X, is_positive)
    spelt = [labels[int(positive)] for positive in is_positive]
    for x, label in zip(as_dicts(X), spelt, strict=True):
        one_by_one.learn_one(x, label)
    batched.learn_many(X[:5], spelt[:5])
    batched = pickle.loads(pickle.dumps(batched))
    batched.learn_many(X[5:], spelt[5:])

    assert one_by_one.weights == batched.weights == expected.weights
    x = as_dicts(X)[0]
    assert one_by_one.predict_one(x) == labels[expected.predict_one(x)]
    chances = expected.predict_proba_one(x)
    assert one_by_one.predict_proba_one(x) == {labels[0]: chances[False], labels[1]: chances[True]}


def test_the_positive_label_can_be_chosen():
    X, y = linear_rows(200, loss="logistic")
    labels = np.where(y > 0, "good", "bad")
    default, chosen = SMDClassifier(), SMDClassifier(positive="bad")
    default.learn_many(X, labels)
    chosen.learn_many(X, labels)
    assert chosen.intercept == pytest.approx(-default.intercept)
    assert list(chosen.predict_many(X)) == list(default.predict_many(X))
    with pytest.raises(ValueError, match="'fair' is not one of"):
        SMDClassifier(positive="fair").fit(X, labels)


@pytest.mark.parametrize("label", [None, np.nan])
def test_a_missing_label_is_refused_and_changes_nothing(label):
    model = SMDClassifier()
    model.learn_many(np.eye(2), ["no", "yes"])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="label"):
        model.learn_one({0: 1.0}, label)
    with pytest.raises(ValueError, match="label"):
        model.learn_many(np.eye(2), ["no", label])
    assert pickle.dumps(model) == before


def test_a_loss_and_a_map_can_be_objects():
    X, y = linear_rows(500)
    loss = Loss(value=lambda y, p: 0.5 * (y - p) ** 2, gradient=lambda y, p: p - y)
    own, built_in = SMDRegressor(loss, Mirror(norm=2)).clone(), SMDRegressor("squared", "euclidean")
    own.learn_many(X, y)
    built_in.learn_many(X, y)
    assert own.weights == pytest.approx(built_in.weights)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SMDRegressor("logistic"), "use SMDClassifier"),
        (lambda: SMDClassifier("abs"), "use SMDRegressor"),
        (lambda: SMDRegressor("sqared"), "Did you mean 'squared'"),
        (lambda: SMDRegressor(mirror=3), "a name or a Mirror"),
        (lambda: SMDRegressor(step=0), "positive number"),
        (lambda: SMDRegressor(max_features=-1), "max_features"),
    ],
)
def test_wrong_arguments_are_refused_at_once(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_numpy_times_are_seconds_in_any_unit():
    times = np.datetime64("2020-01-01", "ns") + np.arange(500) * np.timedelta64(1, "h")
    model = SMDRegressor(derive="none")
    for hour, time in enumerate(times):
        model.learn_one({"t": time}, hour)
    assert model.predict_one({"t": times[400]}) == model.predict_one(
        {"t": pd.Timestamp(times[400])}
    )
    assert model.time_parts["trend"]["slope_ahead"] == pytest.approx(24, rel=0.01)


@pytest.mark.parametrize(
    ("X", "names"),
    [
        (pd.DataFrame({"z": pd.Categorical([10, 20])}), ["z=10", "z=20"]),
        (pa.table({"z": ["u", "v"]}), ["z=u", "z=v"]),
        (pd.DataFrame({"a": [np.nan, 1]}).astype(pd.SparseDtype(float, np.nan)), ["a"]),
        (pl.DataFrame({"a": [True, None], "b": [1, 2]}), ["a", "a=<missing>", "b"]),
    ],
)
def test_column_types_of_frames(X, names):
    model = SMDRegressor()
    model.learn_many([], [])
    model.learn_many(X, [1.0, 2.0])
    assert sorted(model.weights) == names


def test_masked_targets_and_repeated_columns_are_refused():
    with pytest.raises(ValueError, match="Row 1 of the batch"):
        SMDRegressor().learn_many(np.eye(2), np.ma.masked_equal([1.0, -5.0], -5))
    with pytest.raises(ValueError, match="a name of its own"):
        SMDRegressor().learn_many(pd.DataFrame(np.eye(2), columns=["a", "a"]), [1, 2])


def test_an_array_after_named_columns_gets_a_warning(trained):
    with pytest.warns(DataWarning, match="none of the numeric features"):
        trained.predict_many(np.ones((2, 2)))


def test_one_thread_can_predict_while_another_learns():
    models, finished = [SMDRegressor()], threading.Event()

    def serve():
        answers = []
        while not finished.is_set():
            answers += [models[-1].predict_one(x) for x in ({"k0": 1.0, "c": "u"}, {"k0": 1.0})]
        return answers

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(1) as pool:
        served = pool.submit(serve)
        try:
            for _ in range(10):
                model = SMDRegressor()
                model.predict_one({})
                models.append(model)
                for row in range(200):
                    model.learn_one({f"k{k}": row % 7 for k in range(1 + row // 10)}, row % 7)
        finally:
            finished.set()
            sys.setswitchinterval(interval)
    assert np.isfinite(served.result()).all()
