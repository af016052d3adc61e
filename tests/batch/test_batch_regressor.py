"""`BatchRegressor`, and the design matrix that it shares with `streamlearn fit`."""

import datetime as dt
import pickle
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from streamlearn import BatchRegressor, DataError, DataWarning, Fit, PluginError, Solver, UsageError
from support import in_new_process, linear_rows

# The smallest examples can be fitted exactly, and the solver says so.
pytestmark = pytest.mark.filterwarnings("ignore::streamlearn.DataWarning")


def homes(rows=300):
    """An exact model: 2 an area, 30 more in the north, 10 less in the east; gaps are area 70."""
    random = np.random.default_rng(0)
    area = random.uniform(40, 140, rows)
    town = random.choice(["south", "north", "east"], rows, p=[0.5, 0.3, 0.2])
    area[::10] = 70
    price = 5 + 2 * area + 30 * (town == "north") - 10 * (town == "east")
    area[::10] = np.nan
    return {"town": town.tolist(), "area": area}, price


def weights_of(model):
    return dict(zip(model.coef_names_, model.coef_, strict=True))


@estimator_checks.parametrize_with_checks([BatchRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked_as_scikit_learn_checks_them():
    estimator_checks.check_dataframe_column_names_consistency("batch", BatchRegressor("lad"))


def test_it_needs_neither_scikit_learn_nor_river():
    code = """if True:
        import sys
        sys.modules["sklearn"] = sys.modules["river"] = sys.modules["pandas"] = None
        import polars, streamlearn
        model, frame = streamlearn.BatchRegressor(), polars.DataFrame({"x": [1, 2, 3]})
        try:
            model.predict(frame)
        except ValueError as error:
            print(error)
        print(model.fit(frame, [[2], [4], [6]]).predict([[5]]).round(6))
    """
    result = in_new_process(sys.executable, "-c", code)
    assert result.stdout.endswith("not fitted yet. Call 'fit' first.\n[10.]\n"), result.stderr


def test_it_works_in_pipelines_and_searches():
    X, y = linear_rows(240, 2)
    X[::8, 0] += 30
    pipeline = make_pipeline(StandardScaler(), BatchRegressor())
    grid, scoring = {"batchregressor__solver": ["lad", "truncated"]}, "neg_median_absolute_error"
    search = GridSearchCV(pipeline, grid, scoring=scoring, cv=2).fit(X, X[:, 1] + 5 * y)
    assert search.best_params_ == {"batchregressor__solver": "truncated"}
    assert cross_val_score(BatchRegressor("lad"), *linear_rows(100), cv=2).min() > 0.8


def test_weighted_lad_agrees_with_a_linear_program():
    X, y = linear_rows(80, 3)
    weights = np.random.default_rng(1).uniform(size=80) * (np.arange(80) % 5 > 0)
    model = BatchRegressor("lad").fit(X, y, weights)
    reference = QuantileRegressor(alpha=0).fit(X, y, weights)
    assert model.coef_ == pytest.approx(reference.coef_, abs=1e-7)
    assert model.score(X, y, weights) == pytest.approx(
        r2_score(y, reference.predict(X), sample_weight=weights)
    )


def test_ignored_rows_keep_their_places_among_weightless_ones():
    X, y = linear_rows(200, 2)
    y[[3, 50, 170]] += 1000
    model = BatchRegressor().fit(X, y, np.arange(200) >= 10)
    assert np.flatnonzero(model.ignored_).tolist() == [50, 170]
    assert model.converged_


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_may_hold_text_and_gaps(frame):
    columns, price = homes()
    model = BatchRegressor("lad").fit(frame(columns), price)
    gap = 2 * (70 - np.nanmedian(columns["area"]))
    expected = {"area": 2, "town=south": 0, "town=east": -10, "town=north": 30}
    assert weights_of(model) == pytest.approx({**expected, "area=<missing>": gap}, abs=1e-6)
    new = frame({"town": ["north", "unseen", None, "east"], "area": [100, 100, 100, None]})
    assert pickle.loads(pickle.dumps(model)).predict(new) == pytest.approx([235, 205, 205, 135])


def test_standard_errors_are_unknown_if_the_solver_or_an_earlier_pickle_has_none():
    X, y = linear_rows(50)
    plain = BatchRegressor(Solver(solve=lambda problem: Fit(weights=np.ones(X.shape[1]))))
    earlier = BatchRegressor().fit(X, y)
    assert (earlier.stderr_ > 0).all()
    del earlier.stderr_, earlier.intercept_stderr_
    for model in (plain.fit(X, y), pickle.loads(pickle.dumps(earlier))):
        assert model.stderr_.shape == model.coef_.shape
        assert np.isnan([*model.stderr_, model.intercept_stderr_]).all()


def test_the_kinds_of_column_that_pandas_has():
    random = np.random.default_rng(0)
    days, grade, flag = (
        random.integers(0, 99, 60),
        random.integers(1, 3, 60),
        random.random(60) < 0.5,
    )
    frame = pd.DataFrame(
        {
            "day": [dt.datetime(2020, 1, 1) + dt.timedelta(days=int(day)) for day in days],
            "grade": pd.Categorical(grade),
            "flag": pd.array(flag, "boolean"),
            "size": pd.array([None, None, *random.integers(0, 9, 58)], "Int64"),
        }
    )
    weights = weights_of(BatchRegressor("lad").fit(frame, days + 3 * grade + 7 * flag))
    assert weights["day"] * 86400 == pytest.approx(1)
    assert weights["grade=2"] - weights["grade=1"] == pytest.approx(3)
    assert (weights["flag"], weights["size=<missing>"]) == pytest.approx((7, 0), abs=1e-6)


def test_without_an_intercept_the_first_category_keeps_every_level():
    columns, price = homes()
    model = BatchRegressor("lad", fit_intercept=False).fit(pd.DataFrame(columns), price)
    assert (model.intercept_, weights_of(model)["town=south"]) == pytest.approx((0, 5))


def test_many_gaps_in_a_category_are_a_level_of_their_own():
    model = BatchRegressor("lad").fit([["a"], ["b"], [None]] * 20, [1, 2, 7] * 20)
    assert model.predict([["a"], ["b"], [None]]) == pytest.approx([1, 2, 7])


def test_one_row_never_has_a_weight_to_itself():
    columns, price = homes()
    columns["town"][5], price[5] = "nowhere", 1e6
    columns["id"] = [f"row {n}" for n in range(len(price))]
    columns["floor"] = np.where(np.arange(len(price)) == 5, np.nan, np.arange(len(price)) % 4)
    with pytest.warns(DataWarning) as caught:
        model = BatchRegressor().fit(pd.DataFrame(columns), price)
    said = " ".join(str(warning.message) for warning in caught)
    assert "'id' has a new value in nearly every row" in said
    assert "in one row only get no weight: 1 in 'town'" in said
    assert abs(model.predict(pd.DataFrame(columns)[5:6])) < 1000


def test_stray_text_in_a_numeric_column_is_missing():
    X = [[1.0], [2.0], ["oops"], [4.0], [9.0]]
    with pytest.warns(DataWarning, match="text counts as missing"):
        model = BatchRegressor("lad").fit(X, [2, 4, 6, 8, 18])
    with pytest.warns(DataWarning, match="holds the text"):
        assert model.predict([["what"], [10]]) == pytest.approx([6, 20])


def test_sparse_and_dense_agree_and_an_empty_column_keeps_its_place():
    X, y = linear_rows(100, 4)
    X[abs(X) < 0.8] = X[:, 1] = 0
    sparse, dense = (BatchRegressor("lad").fit(x, y) for x in (scipy.sparse.csc_array(X), X))
    assert sparse.coef_ == pytest.approx(dense.coef_, abs=1e-7)
    assert sparse.predict(X) == pytest.approx(dense.predict(scipy.sparse.coo_matrix(X)), abs=1e-6)


def test_too_many_features_are_refused_before_they_are_made_dense():
    with pytest.raises(DataError, match=r"up to 2,000 features.*SMDRegressor"):
        BatchRegressor().fit(scipy.sparse.eye_array(10**4), np.ones(10**4))


def test_an_array_is_not_copied():
    X, y = linear_rows(50_000, 20)
    seen = []

    def solve(problem):
        seen.append(np.shares_memory(problem.X, X) and not problem.X.flags.writeable)
        return Fit(weights=np.ones(20), intercept=3)

    tracemalloc.start()
    model = BatchRegressor(Solver(solve=solve)).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert seen == [True]
    assert peak < X.nbytes / 2
    assert model.predict(X) == pytest.approx(X.sum(axis=1) + 3)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"solver": "truncate"}, UsageError, "Did you mean 'truncated'"),
        ({"fit_intercept": "no"}, UsageError, "True or False"),
        ({"random_state": -1}, UsageError, "random_state"),
        ({"solver": Solver(solve=lambda problem: 1 / 0)}, PluginError, "ZeroDivisionError"),
        ({"solver": Solver(solve=lambda problem: [1])}, PluginError, "not a list"),
        ({"solver": Solver(solve=lambda problem: Fit(weights=[1, 2]))}, PluginError, "shape"),
        ({"solver": Solver(solve=lambda problem: Fit(weights=[np.nan]))}, DataError, "finite"),
        ({"solver": Solver(solve=lambda _: Fit(weights=[1], stderr=[-1]))}, PluginError, "stderr"),
    ],
)
def test_a_wrong_call_or_solver_is_named_and_changes_nothing(options, error, message):
    model = BatchRegressor("lad").fit([[1], [2]], [2, 4])
    with pytest.raises(error, match=message):
        model.set_params(**options).fit([[1], [2]], [0, 0])
    assert model.predict([[3]]) == pytest.approx([6])


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        ([1, "two", 3], None, "Row 1 of y holds 'two'"),
        ([1, 2, np.inf], None, "Row 2 of y holds inf"),
        ([1, 2], None, "3 rows, but y"),
        ([1, 2, 3], [1, -1, 1], "Row 1 has a negative"),
    ],
)
def test_bad_targets_and_weights_are_located(y, weights, message):
    with pytest.raises(DataError, match=message):
        BatchRegressor().fit([[1], [2], [3]], y, weights)
