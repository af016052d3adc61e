"""Under `simplex`, a forecaster that a row lacks sleeps, whichever way the rows come."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import streamlearn
from streamlearn import DataWarning, PluginError, SMDClassifier, SMDRegressor
from streamlearn_plugins.mirrors import simplex
from support import cli, progressive
from support.exports import assert_exports
from support.servers import predicted, server, succeed, write_rows

NAMES = ["a", "b", "c", "ets(k=2)"]
STEPS = pytest.mark.parametrize("step", ["auto", 0.05])


def forecasts(rows=400, seed=0):
    """The best forecaster starts at row 100. Others have gaps, and row 150 has no forecast."""
    random = np.random.default_rng(seed)
    y = 100 + 10 * random.normal(size=rows)
    X = y[:, None] + random.normal(size=(rows, 4)) * [2, 3, 8, 1]
    X[1:][random.random((rows - 1, 4)) < 0.2] = np.nan
    X[:100, 3] = X[150] = np.nan
    return pd.DataFrame(X, columns=NAMES), y


def records(X):
    return [{k: v for k, v in row.items() if v == v} for row in X.to_dict("records")]


def blend(**options):
    model = SMDRegressor(mirror="simplex", **options)
    model.learn_many(*forecasts())
    return model


def sleeping_experts(X, y, step, average):
    """Exponentiated gradient for specialists, under the absolute loss. It skips an empty row."""
    weights, sums, answers = np.full(X.shape[1], 1 / X.shape[1]), np.zeros(X.shape[1]), []
    for x, target in zip(X, y, strict=True):
        awake = ~np.isnan(x)
        used = sums if average and answers else weights
        answers.append(np.average(x[awake], weights=used[awake]) if awake.any() else np.nan)
        sums += weights
        if awake.any():
            errors = x[awake] - (current := np.average(x[awake], weights=weights[awake]))
            moved = weights[awake] * np.exp(-step * np.sign(current - target) * errors)
            weights[awake] = moved * weights[awake].sum() / moved.sum()
    return np.array(answers), sums / len(y) if average else weights


@pytest.mark.parametrize("average", [False, True])
def test_a_numeric_step_agrees_with_numpy(average):
    X, y = forecasts()
    answers, weights = sleeping_experts(X.to_numpy(), y, 0.05, average)
    options = {"step": 0.05, "average": average, "fit_intercept": False}
    found = progressive(X.to_numpy(), y, mirror="simplex", **options)
    np.testing.assert_allclose(found[~np.isnan(answers)], answers[~np.isnan(answers)], rtol=1e-10)
    assert blend(**options).weights == pytest.approx(dict(zip(NAMES, weights, strict=True)))


def test_the_tuning_free_rule_beats_the_best_step_in_hindsight_or_nearly():
    X, y = forecasts(2000)
    errors = [
        np.nanmean(abs(sleeping_experts(X.to_numpy(), y, step, False)[0] - y))
        for step in (0.003, 0.01, 0.03, 0.1)
    ]
    found = abs(progressive(X.to_numpy(), y, mirror="simplex") - y)[X.notna().any(axis=1)]
    assert found.mean() < 1.03 * min(errors)


def test_the_answer_is_the_renormalised_blend_plus_the_intercept():
    model = blend()
    weights = model.weights
    assert sum(weights.values()) == pytest.approx(1)
    assert max(weights, key=weights.get) == "ets(k=2)"
    for row in ({"a": 5e6}, {"a": 90.0, "c": 120.0, "b": None}, dict.fromkeys(NAMES, 7.0)):
        awake = [name for name in row if row[name] is not None]
        expected = np.average([row[n] for n in awake], weights=[weights[n] for n in awake])
        assert model.predict_one(row | {"new": 1e9}) == pytest.approx(expected + model.intercept)


@STEPS
def test_a_sleeper_keeps_its_share(step):
    model = SMDRegressor(mirror="simplex", step=step, average=False, fit_intercept=False)
    model.learn_one(dict.fromkeys("abc", 3.0), 3.0)
    X, y = forecasts()
    model.learn_many(X[["a", "c"]][:90], y[:90])
    assert model.weights["b"] == pytest.approx(1 / 3)
    assert model.weights["a"] > 2 * model.weights["c"]


@STEPS
def test_with_no_forecast_the_answer_is_the_usual_blend(step):
    model = blend(step=step, fit_intercept=False)
    assert model.predict_one({}) == pytest.approx(forecasts()[1][-16:].mean(), abs=5)
    assert model.predict_many(pd.DataFrame({"a": [np.nan]}))[0] == model.predict_one({})


def test_before_it_has_learnt_a_blend_weighs_all_equally():
    model, row = SMDRegressor(mirror="simplex"), {"day": "2024-01-01", "a": 90.0, "b": 100}
    assert model.predict_one(row | {"c": None}) == 95
    assert model.predict_many(pd.DataFrame([row | {"day": pd.Timestamp(0)}]))[0] == 95
    assert model.weights == {}


@STEPS
@pytest.mark.usefixtures("in_tmp_path")
def test_every_door_gives_the_same_model(step):
    (X, y), expected = forecasts(), blend(step=step)
    by_row, pieces, polars, array = (SMDRegressor(mirror="simplex", step=step) for _ in range(4))
    for at, (row, target) in enumerate(zip(records(X), y, strict=True)):
        by_row = pickle.loads(pickle.dumps(by_row)) if at in (50, 120) else by_row
        by_row.learn_one(row, target)
    for start in range(0, len(y), 70):
        pieces.learn_many(records(X)[start : start + 70], y[start : start + 70])
    polars.learn_many(pl.from_dict(X.to_dict("series")).fill_nan(None), y)
    array.learn_many(X.to_numpy(), y)
    assert list(array.weights.values()) == list(expected.weights.values())

    X.assign(y=y).to_csv("rows.csv", index=False)
    X.assign(y=y).to_parquet("rows.parquet")
    write_rows("rows.jsonl", records(X.assign(y=y)))
    models = [by_row, pieces, polars]
    for name in ("rows.csv", "rows.parquet", "rows.jsonl"):
        options = f"--target y --mirror simplex --step {step} --save {name}.sl"
        succeed("run", name, *options.split())
        models.append(streamlearn.load(f"{name}.sl"))
    for model in models:
        assert model.weights == pytest.approx(expected.weights)
        assert model.predict_many(X).tolist() == pytest.approx(expected.predict_many(X).tolist())


@pytest.mark.usefixtures("in_tmp_path")
def test_a_server_learns_a_late_forecaster_and_answers_as_predict_does():
    X, y = forecasts()
    rows, asked = records(X.assign(y=y)), records(X[140:160])
    write_rows("first.jsonl", rows[:60])
    succeed("run", "first.jsonl", "--target", "y", "--mirror", "simplex", "--save", "m.sl")
    with server("m.sl", "--learn") as process:
        client = process.client()
        client("/learn", rows[60:])
        answers = [answer["prediction"] for answer in client("/predict", asked)]
    blend().save("whole.sl")
    assert answers == pytest.approx([row["prediction"] for row in predicted("whole.sl", asked)])


@STEPS
def test_reasons_add_up_and_a_sleeper_has_none(step):
    model = blend(step=step)
    for row in ({"a": 90.0, "c": 120.0}, {}):
        reasons = model.explain_one(row)
        assert sum(reasons.values()) == pytest.approx(model.predict_one(row))
        assert {name for name, effect in reasons.items() if effect} == {*row, "<typical>"}
    lines = [line.split() for line in model.debug_one({"a": 90.0, "c": 120.0}).splitlines()]
    assert ["b", "asleep", "0.00000"] in lines
    assert sum(float(line[-1]) for line in lines[1:]) == pytest.approx(
        model.predict_one({"a": 90.0, "c": 120.0}), abs=1e-3
    )


@pytest.mark.parametrize("options", [{}, {"step": 0.05}, {"interval": 0.8}], ids=str)
def test_an_export_answers_as_predict_does(options):
    X, y = forecasts()
    X = X.set_axis(list("abcd"), axis=1)
    model = SMDRegressor(mirror="simplex", **options).fit(X, y)
    assert_exports(pickle.loads(pickle.dumps(model)), X[140:170])


@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1e9, 0), (1, 1e7), (-1, 0)])
def test_the_unit_and_the_origin_do_not_matter(unit, origin):
    X, y = forecasts()
    model = SMDRegressor(mirror="simplex")
    model.learn_many(X * unit + origin, y * unit + origin)
    assert model.weights == pytest.approx(blend().weights, abs=1e-4)


def test_dates_and_text_are_no_forecasters():
    X, y = forecasts()
    wider = X.assign(day=pd.date_range("2024-01-01", periods=len(y)), town=["Ely", "Rye"] * 200)
    model = SMDRegressor(mirror="simplex")
    with pytest.warns(DataWarning, match="'town' adds nothing"):
        model.learn_many(wider, y)
    assert model.weights == pytest.approx(blend().weights)
    assert "town" not in model.export("sql")


@pytest.mark.parametrize("damage", ["bias", "spike", "temperature"])
def test_a_poor_forecaster_does_no_lasting_harm(damage):
    random = np.random.default_rng(0)
    y = 1000 + 5 * random.normal(size=2000).cumsum()
    X = y[:, None] + random.normal(size=(2000, 4)) * [1, 2, 3, 20]
    clean = abs(progressive(X, y, mirror="simplex") - y)[1000:].mean()
    if damage == "spike":
        X[500, 0] = 1e12
    else:
        X[:, 3] = X[:, 3] + 100 if damage == "bias" else random.normal(20, 5, 2000)
    assert abs(progressive(X, y, mirror="simplex") - y)[1000:].mean() < 1.1 * clean


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_margins_and_logarithms_are_blended(loss):
    X, y = forecasts(1500)
    X, margins, random = (X - 100) / 10, (y - 100) / 10, np.random.default_rng(0)
    if loss == "poisson":
        model = SMDRegressor(loss, "simplex").fit(X, random.poisson(np.exp(margins)))
        answer = np.log(model.predict_one({"c": 0.7}))
    else:
        model = SMDClassifier(loss, "simplex").fit(X, random.logistic(size=1500) < margins)
        chances = model.predict_proba_one({"c": 0.7})
        answer = np.log(chances[True] / chances[False])
    assert answer == pytest.approx(0.7 + model.intercept)
    assert model.weights["c"] < 0.15


@pytest.mark.usefixtures("in_tmp_path")
def test_chances_are_blended_as_they_are():
    random = np.random.default_rng(0)
    chances = random.random(2000)
    rows = {"good": chances, "poor": random.random(2000), "y": 1 * (random.random(2000) < chances)}
    pd.DataFrame(rows).to_csv("rain.csv", index=False)
    succeed("run", "rain.csv", "--target", "y", "--mirror", "simplex", "--save", "m.sl")
    [answer] = predicted("m.sl", [{"good": 0.2, "poor": 0.9}])
    assert answer["prediction"] == pytest.approx(0.2, abs=0.06)


def test_each_of_many_labels_has_a_blend():
    X, y = forecasts()
    model = SMDClassifier(mirror="simplex").fit((X - 100) / 10, np.digitize(y, [95, 105]))
    assert [sum(own.values()) for own in model.weights.values()] == pytest.approx([1, 1, 1])
    assert sum(model.predict_proba_one({"a": 1.0}).values()) == pytest.approx(1)


def test_the_zeros_of_a_sparse_matrix_are_no_gaps():
    X = np.random.default_rng(0).integers(2, size=(500, 3)).astype(float)
    model = SMDRegressor(mirror="simplex", fit_intercept=False)
    model.learn_many(scipy.sparse.csr_array(X), X @ [0.7, 0.3, 0])
    model = pickle.loads(pickle.dumps(model))
    assert model.predict_many(scipy.sparse.eye_array(3).tocsr()) == pytest.approx(
        [0.7, 0.3, 0], abs=0.05
    )


@pytest.mark.usefixtures("in_tmp_path")
def test_merged_blends_go_on_sleeping_and_learning():
    blend().save("one.sl")
    SMDRegressor(mirror="simplex").fit(*forecasts(seed=1)).save("two.sl")
    succeed("merge", "one.sl", "two.sl", "--save", "both.sl")
    merged = streamlearn.load("both.sl")
    for _ in range(2):
        assert merged.weights == pytest.approx(blend().weights, abs=0.1)
        assert merged.predict_one({"c": 70.0}) == pytest.approx(70, abs=0.5)
        merged.learn_many(*forecasts(seed=2))


@STEPS
def test_a_released_model_answers_as_it_did(step, tmp_path):
    stem = Path(__file__).parents[1] / "models" / "blends" / f"v2-blend-{step}"
    recorded, model = json.loads(Path(f"{stem}.json").read_text()), streamlearn.load(f"{stem}.sl")
    model.save(tmp_path / "again.sl")
    for opened in (model, streamlearn.load(tmp_path / "again.sl")):
        answers = list(map(opened.predict_one, recorded["rows"]))
        assert answers == pytest.approx(recorded["predictions"])
    blend(step=step).save(tmp_path / "new.sl")
    result = cli("merge", tmp_path / "again.sl", tmp_path / "new.sl", "--save", tmp_path / "m.sl")
    assert "sleep in only some" in result.stderr


def test_a_map_that_blends_needs_an_inverse():
    with pytest.raises(PluginError, match="to_dual"):
        replace(simplex(), to_dual=None)
