"""The SMD estimators under scikit-learn's names."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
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
