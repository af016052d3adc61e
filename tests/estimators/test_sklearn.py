"""The SMD estimators under scikit-learn's names."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import clone, config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.feature_selection import RFE, RFECV, SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

from streamlearn import BatchRegressor, SMDClassifier, SMDRegressor, UsageError
from support import linear_rows

_ONE_STEP = "a weight of 2 is one longer step, and not two, as in scikit-learn's own SGD"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": _ONE_STEP,
    "check_sample_weight_equivalence_on_sparse_data": _ONE_STEP,
    "check_do_not_raise_errors_in_init_or_set_params": "a wrong argument is refused at once",
    "check_estimator_tags_renamed": "river's base classes have a `_more_tags` of their own",
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", [SMDRegressor, SMDClassifier])
def test_scikit_learns_checks(kind):
    results = check_estimator(kind(), expected_failed_checks=EXPECTED_FAILURES, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert len(results) > 40


def test_fit_starts_afresh_and_partial_fit_goes_on():
    X, y = linear_rows(600, 3)
    (expected := SMDRegressor()).learn_many(X, y)
    assert SMDRegressor().fit(X[::-1], y).fit(X, y).weights == expected.weights
    pieces = SMDRegressor().partial_fit(X[:100], y[:100]).partial_fit(X[100:], y[100:])
    assert pieces.predict(X).tolist() == expected.predict_many(X).tolist()


def test_pipelines_and_searches():
    X, y = linear_rows(600, 3)
    pipeline = make_pipeline(PolynomialFeatures(include_bias=False), SMDRegressor())
    search = GridSearchCV(pipeline, {"smdregressor__l2": [0.0, 5.0]}, cv=2).fit(X, y)
    assert search.best_params_ == {"smdregressor__l2": 0.0}
    # These rows are sorted by their label.
    assert cross_val_score(SMDClassifier(), *load_iris(return_X_y=True)).mean() > 0.85


def test_declared_classes_have_columns_from_the_start():
    model = SMDClassifier().partial_fit(np.eye(2), ["b", "c"], classes=["a", "b", "c", "d"])
    assert model.classes_.tolist() == ["a", "b", "c", "d"]
    assert model.predict_proba(np.eye(2)).sum(axis=1) == pytest.approx([1, 1])


@pytest.mark.parametrize(("labels", "positive"), [("ab", None), ("ab", "a"), ("cab", None)])
def test_coefficients_give_the_decision_function(labels, positive):
    X = np.random.default_rng(0).normal(size=(1500, 4))
    y = np.array(list(labels))[X[:, 1 : len(labels) + 1].argmax(axis=1)]
    model = SMDClassifier(derive="none", positive=positive)
    assert not any(hasattr(model, name) for name in ("coef_", "intercept_"))
    scores, theirs = model.fit(X, y).decision_function(X), LogisticRegression().fit(X, y)
    assert model.coef_.shape == theirs.coef_.shape
    assert model.intercept_.shape == theirs.intercept_.shape
    assert np.corrcoef(model.coef_.ravel(), theirs.coef_.ravel())[0, 1] > 0.98
    np.testing.assert_allclose(scores, (X @ model.coef_.T + model.intercept_).squeeze(), atol=1e-9)
    assert CalibratedClassifierCV(model, cv=2).fit(X, y).score(X, y) > 0.9


def test_selectors_read_the_coefficients_in_the_order_of_the_columns():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 4)), columns=list("dcba"))
    y = 3 * X["d"] - 2 * X["b"] + 5
    model = SMDRegressor().fit(X, y)
    assert model.coef_ == pytest.approx([3, 0, -2, 0], abs=0.05)
    assert model.intercept_ == pytest.approx(5, abs=0.05)
    for selector in RFE(SMDRegressor(), n_features_to_select=2), SelectFromModel(SMDRegressor()):
        assert selector.fit(X, y).get_feature_names_out().tolist() == ["d", "b"]


def rows_for(model):
    """Only the second and the fourth column matter."""
    X = np.random.default_rng(0).normal(size=(400, 4))
    y = 3 * X[:, 1] - 2 * X[:, 3]
    return X, np.digitize(y, [-2, 2]) if isinstance(model, SMDClassifier) else y


EACH_KIND = pytest.mark.parametrize(
    "model",
    [SMDRegressor(), SMDClassifier(), SMDClassifier(positive=0), BatchRegressor()],
    ids=["number", "labels", "one label", "batch"],
)


@EACH_KIND
def test_features_are_eliminated_recursively(model):
    X, y = rows_for(model)
    assert RFE(model, n_features_to_select=2).fit(X, y).get_support(True).tolist() == [1, 3]
    selector = RFECV(model, cv=KFold(2), scoring=lambda fitted, X, y: fitted.score(X, y)).fit(X, y)
    assert selector.support_[[1, 3]].all()
    assert selector.estimator_.score(selector.transform(X), y) > 0.85


@pytest.mark.parametrize(("labels", "positive"), [([0, 1, 2], 0), ("abc", "a"), ([0, 1, 1], 0)])
def test_the_score_takes_all_but_the_positive_label_as_one(labels, positive):
    X, y = load_iris(return_X_y=True)
    y = np.array(list(labels))[y]
    model = SMDClassifier(positive=positive).fit(X, y)
    assert model.score(X, y) == 1
    assert model.score(X[:2], y[[0, -1]], sample_weight=[3, 1]) == 0.75


@EACH_KIND
def test_sample_weights_are_routed_when_they_are_requested(model):
    X, y = rows_for(model)
    weights, folds = np.arange(400) % 2, [(np.arange(300), np.arange(300, 400))]
    y = np.where(weights, y, y[::-1])
    alone = clone(model).fit(X[:300], y[:300], weights[:300])
    expected = alone.score(X[300:], y[300:], weights[300:])
    with pytest.raises(UsageError, match="enable_metadata_routing"):
        model.set_fit_request(sample_weight=True)
    with config_context(enable_metadata_routing=True):
        assert cross_val_score(make_pipeline(model), X, y, cv=folds)[0] < expected
        with pytest.raises(ValueError, match="set_fit_request"):
            cross_val_score(model, X, y, cv=folds, params={"sample_weight": weights})
        asking = (
            clone(model).set_fit_request(sample_weight="w").set_score_request(sample_weight=True)
        )
        pipeline = make_pipeline(FunctionTransformer(), pickle.loads(pickle.dumps(asking)))
        search = GridSearchCV(pipeline, {}, cv=folds).fit(X, y, w=weights, sample_weight=weights)
        assert search.best_score_ == expected
        with pytest.raises(UsageError, match="sample_weight"):
            asking.set_fit_request(weight=True)


def test_partial_fit_takes_requests_too():
    with config_context(enable_metadata_routing=True):
        routing = SMDClassifier().set_partial_fit_request(classes=True).get_metadata_routing()
    assert routing.consumes("partial_fit", ["classes", "sample_weight"]) == {"classes"}
