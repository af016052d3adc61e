"""Whole numbers that are ids get levels, and quantities do not."""

import pickle

import numpy as np
import pandas as pd
import pytest

from streamlearn import SMDClassifier, SMDRegressor, load
from support import cli, cli_json

LEARNT = 4000


def shops(numbers, rows=5000):
    """Make rows of some numbered shops, and give their true values."""
    random = np.random.default_rng(0)
    shop, x = random.integers(len(numbers), size=rows), random.normal(size=rows)
    truth = 3 * random.normal(size=len(numbers))[shop] + x
    return pd.DataFrame({"shop": np.asarray(numbers)[shop], "x": x}), truth, random


def ids_of(model):
    return model._learner.space.ids


@pytest.mark.parametrize(
    "numbers", [range(45), range(-30, 30), range(0, 200_000, 1000), 10**15 + np.arange(50) ** 5]
)
def test_numbered_shops_do_as_well_as_named_ones(numbers):
    X, truth, random = shops(numbers)
    y = truth + random.normal(size=len(X))
    errors = []
    for rows in (X.assign(shop="s" + X["shop"].astype(str)), X):
        model = SMDRegressor().fit(rows[:LEARNT], y[:LEARNT])
        errors.append(abs(model.predict(rows[LEARNT:]) - y[LEARNT:]).mean())
    assert errors[1] < 1.02 * errors[0]
    assert {f"shop={number}" for number in numbers} <= set(map(str, model.weights))


@pytest.mark.parametrize("edges", [[0], [-2, 2]])
def test_a_classifier_finds_ids(edges):
    X, truth, random = shops(range(60))
    model = SMDClassifier().fit(X, np.digitize(truth + random.logistic(size=len(X)), edges))
    assert ids_of(model) == ["shop"]


@pytest.mark.parametrize(
    "effect",
    [lambda n: 0 * n, lambda n: n, lambda n: 9 * np.sin(n / 6), lambda n: 50.0 * (n == 40)],
    ids=["none", "line", "wave", "one odd value"],
)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_quantity_stays_one(effect, is_sorted):
    X, _, random = shops(range(200))
    X = X.sort_values("shop", kind="stable") if is_sorted else X
    y = effect(X["shop"]) + X["x"] + random.normal(size=len(X))
    assert ids_of(SMDRegressor().fit(X, y)) == []


def test_a_column_that_only_marks_spells_of_errors_is_no_id():
    day = np.arange(12_000) // 40
    random = np.random.default_rng(0)
    y = random.normal(size=300).cumsum()[day] + random.normal(size=len(day))
    assert ids_of(SMDRegressor().fit(pd.DataFrame({"day": day, "date": day % 31}), y)) == []


def test_rows_batches_and_a_file_in_between_give_one_model(tmp_path):
    X, y, _ = shops(range(45), 600)
    X.loc[::7, "shop"] = np.nan
    X.loc[500, "shop"] = 2.5
    whole, by_row = SMDRegressor().fit(X, y), SMDRegressor()
    for row, x in enumerate(X.to_dict("records")):
        by_row.learn_one(x, y[row])
        if row in (50, 400):
            by_row.save(tmp_path / "model.sl")
            by_row = pickle.loads(pickle.dumps(load(tmp_path / "model.sl")))
    assert ids_of(whole) == ["shop"]
    answers = [by_row.predict_one(x) for x in X.to_dict("records")]
    assert answers == pytest.approx(whole.predict(X), rel=1e-12)


def test_a_merged_model_keeps_the_ids_of_its_parts(in_tmp_path):
    X, y, _ = shops(range(45))
    for name, rows, ids in ("a.sl", slice(40), []), ("b.sl", slice(40, LEARNT), ["shop"]):
        model = SMDRegressor().fit(X[rows], y[rows])
        model.save(name)
        assert ids_of(model) == ids
    cli("merge", "a.sl", "b.sl", "--save", "both.sl")
    assert abs(load("both.sl").predict(X[LEARNT:]) - y[LEARNT:]).mean() < 0.2


def test_the_summary_names_ids_unless_they_are_declared_numeric(tmp_path):
    X, y, _ = shops(range(45), 1000)
    X.assign(y=y).to_csv(path := tmp_path / "shops.csv", index=False)
    assert "shop (45): whole numbers that are also categories" in cli("run", path).output
    assert cli_json("run", path)["ids"] == ["shop"]
    assert cli_json("run", path, "--numeric", "shop")["ids"] == []
