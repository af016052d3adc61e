"""A panel's key is named or found, through every door, and no other column is taken for one."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from streamlearn import SMDClassifier, SMDRegressor, UsageError, evaluate, load
from streamlearn.adapters import learn_from
from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def panel(shops=6, days=60, is_numbered=False):
    """Give daily sales, in time order."""
    random = np.random.default_rng(0)
    day, shop = np.divmod(np.arange(shops * days), shops)
    dates = pd.date_range("2024-01-01", periods=days).strftime("%Y-%m-%d")
    price = random.uniform(1, 2, len(day)).round(3)
    sales = 20.0 * (1 + shop * 5 % 7) - 4 * price + random.normal(size=len(day))
    names = 100 + shop if is_numbered else [f"shop {n}" for n in shop]
    return pd.DataFrame({"date": dates[day], "shop": names, "price": price, "y": sales.round(3)})


def saved(frame, name="a.csv"):
    frame.to_csv(name, index=False)
    return name


def key_of(model):
    schema = (load(model) if isinstance(model, str) else model)._model.schema
    return schema.time, schema.series


def by_rows(model, frame):
    for x in frame.to_dict("records"):
        y = x.pop("y")
        model.learn_one(x, y)
    return model


def in_batches(model, frame, size):
    for start in range(0, len(frame), size):
        rows = frame[start : start + size]
        model.learn_many(rows.drop(columns="y"), rows["y"])
    return model


def test_a_named_key_is_a_category_through_every_door():
    frame = panel(is_numbered=True)
    found = cli_json("run", saved(frame), "--series", "shop", "--save", "m.sl")
    assert "shop=103" in found["weights"]
    assert key_of("m.sl") == ("date", ["shop"])
    learn_from(from_file := SMDRegressor(series="shop"), "a.csv")
    learn_from(from_frame := SMDRegressor(series=["shop"]), pl.from_pandas(frame))
    fitted = SMDRegressor(series="shop").partial_fit(frame.drop(columns="y"), frame["y"])
    for model in (from_file, from_frame, fitted, by_rows(SMDRegressor(series="shop"), frame)):
        assert key_of(model) == ("date", ["shop"])
        assert model.weights == pytest.approx(found["weights"])


def test_the_key_is_remembered_and_cannot_change():
    frame = panel()
    cli_json("run", saved(frame[:120]), "--series=shop", "--drop=shop", "--save=m.sl")
    found = cli_json("run", saved(frame), "--resume=m.sl", "--save=m.sl")
    assert (found["rows"], found["categorical"].count("shop")) == (360, 0)
    assert (load("m.sl").series, key_of("m.sl")) == (["shop"], ("date", ["shop"]))
    assert cli("run", "a.csv", "--resume=m.sl", "--series=shop").exit_code == 0
    for other in ("none", "price"):
        assert "series 'shop'" in cli("run", "a.csv", "--resume=m.sl", "--series", other).stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--series=shp"], "'shop'"),
        (["--series=y", "--target=y"], "both --series and the target"),
        (["--series=shop", "--numeric=shop"], "cannot be both"),
        (["--series=shop", "--shuffle"], "--series"),
        (["--series=shop", "--workers=2"], "--series"),
    ],
)
def test_a_key_that_cannot_be_is_refused(options, words):
    result = cli("run", saved(panel()), *options)
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr


def test_an_estimator_refuses_a_key_that_its_table_lacks():
    with pytest.raises(UsageError, match="'shop'"):
        in_batches(SMDRegressor(series="shp"), panel(), 100)
    with pytest.raises(UsageError, match="series is"):
        SMDRegressor(series=3)


@pytest.mark.parametrize("is_numbered", [False, True])
def test_a_stream_shows_its_key_at_the_same_row_however_it_is_cut(is_numbered):
    frame = panel(is_numbered=is_numbered)
    expected = by_rows(SMDRegressor(), frame)
    assert key_of(expected) == ("date", ["shop"])
    resumed = by_rows(pickle.loads(pickle.dumps(by_rows(SMDRegressor(), frame[:21]))), frame[21:])
    piped = json.loads(
        cli("run", "-", "--save=m.sl", "--json", input=frame.to_csv(index=False)).stdout
    )
    assert piped["weights"] == pytest.approx(expected.weights)
    for model in (resumed, *(in_batches(SMDRegressor(), frame, size) for size in (7, 1000))):
        assert key_of(model) == ("date", ["shop"])
        assert model.weights == pytest.approx(expected.weights)
    assert key_of(by_rows(SMDRegressor(series="none"), frame)) == (None, [])
    # What was piped is known again, though its key is now a category.
    assert cli_json("run", saved(frame), "--resume=m.sl")["rows"] == len(frame)


@pytest.mark.parametrize(
    "options", [{"interval": 0.8}, {"loss": "poisson"}, {"labels": 2}, {"labels": 4}]
)
def test_every_head_takes_a_numbered_key_in_mid_stream(options):
    frame, labels = panel(shops=150, days=8, is_numbered=True), options.get("labels")
    if labels:
        frame["y"] = pd.qcut(frame["y"], labels, labels=False)
    model = in_batches(SMDClassifier() if labels else SMDRegressor(**options), frame, 500)
    assert key_of(model) == ("date", ["shop"])
    model.save("m.sl")
    x = frame.drop(columns="y")[-150:]
    assert load("m.sl").predict_many(x).tolist() == model.predict_many(x).tolist()


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_is_learnt_and_scored_as_its_file_is(library):
    frame = panel().assign(w=lambda f: 1.0 + (f.index % 3), note="x")
    frame.loc[5, "y"] = np.nan
    options = {"target": "y", "weight": "w", "drop": "note"}
    given = frame if library is pd else pl.from_pandas(frame)
    with pytest.warns(UserWarning, match="1 with no target"):
        learn_from(from_file := SMDRegressor(), saved(frame), **options)
    with pytest.warns(UserWarning, match="1 with no target"):
        learn_from(model := SMDRegressor(), given, **options)
    assert model.weights == pytest.approx(from_file.weights)
    assert evaluate(model, given)["metrics"] == pytest.approx(evaluate(model, "a.csv")["metrics"])
    with pytest.raises(UsageError, match="'price'"):
        learn_from(SMDRegressor(), given, target="prices")


def test_a_frame_of_labels_keeps_their_types():
    frame = panel().assign(y=lambda f: f["y"] > 70)
    learn_from(model := SMDClassifier(), frame)
    assert model.predict_one(frame.drop(columns="y").iloc[-2].to_dict()) is True
    assert evaluate(model, frame)["metrics"]["accuracy"] > 0.95
