"""The SMD estimators under scikit-learn's names."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

from streamlearn import SMDClassifier, SMDRegressor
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
