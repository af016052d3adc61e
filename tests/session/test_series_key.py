"""A panel's key is named or found, through every door, and no other column is taken for one."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from streamlearn import DataWarning, SMDClassifier, SMDRegressor, UsageError, evaluate, load
from streamlearn.adapters import learn_from
from streamlearn.serving.live import live_model
from support import cli, cli_json
from support.shop_panels import panel, saved

pytestmark = pytest.mark.usefixtures("in_tmp_path")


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
    fitted = SMDRegressor(series="shop").fit(frame.drop(columns="y"), frame["y"])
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
        (["--series=y"], "'y'"),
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
    with pytest.warns(DataWarning, match="1 with no target"):
        learn_from(from_file := SMDRegressor(), saved(frame), **options)
    with pytest.warns(DataWarning, match="1 with no target"):
        learn_from(model := SMDRegressor(), given, **options)
    assert model.weights == pytest.approx(from_file.weights)
    assert evaluate(model, given)["metrics"] == pytest.approx(evaluate(model, "a.csv")["metrics"])
    with pytest.raises(UsageError, match="'price'"):
        learn_from(SMDRegressor(), given, target="prices")
    with pytest.raises(UsageError, match="with text"):
        learn_from(SMDRegressor(), pd.DataFrame(np.eye(3)), target=0)


def test_a_frame_of_labels_keeps_their_types():
    frame = panel().assign(y=lambda f: f["y"] > 70)
    learn_from(model := SMDClassifier(), frame)
    assert model.predict_one(frame.drop(columns="y").iloc[-2].to_dict()) is True
    assert evaluate(model, frame)["metrics"]["accuracy"] > 0.95


def found_in(frame, *options):
    """Give the time and the key that a file shows, which `fit` must find too."""
    found = cli_json("run", saved(frame), "--target=y", "--save=m.sl", *options)
    time, key = key_of("m.sl")
    assert (found["series"] or {"columns": []})["columns"] == key
    if not options:
        assert key_of(SMDRegressor().fit(frame.drop(columns="y"), frame["y"])) == (time, key)
    return time, key


def test_a_file_shows_its_key_before_its_first_row():
    frame = panel(is_numbered=True)
    named = cli_json("run", saved(frame), "--series=shop")
    found = cli_json("run", "a.csv")
    assert found["series"] == {"columns": ["shop"], "count": 6}
    assert (found["weights"], found["metrics"]) == (named["weights"], named["metrics"])
    assert "6, by 'shop', over 'date'" in cli("run", "a.csv").stdout
    assert cli_json("compare", "a.csv", "--loss=abs", "--loss=squared")["series"] == found["series"]
    assert found_in(frame, "--series=none") == (None, [])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("is_numbered", [False, True])
def test_a_key_that_was_found_does_not_hide_the_rows_that_were_read(suffix, is_numbered):
    frame = panel(is_numbered=is_numbered).assign(date=lambda f: pd.to_datetime(f["date"]))
    for rows in (120, 240, 360):
        getattr(frame[:rows], f"to_{suffix}")(f"a.{suffix}", index=False)
        found = cli_json("run", f"a.{suffix}", "--save=m.sl", "--resume=m.sl")
        assert (found["rows"], found["series"]) == (rows, {"columns": ["shop"], "count": 6})


def test_the_key_is_the_least_that_tells_the_rows_apart():
    frame = panel(shops=12)
    number = frame["shop"].str[5:].astype(int)
    twins = frame.assign(code=number + 7, region=number % 2, open=frame.index % 5 > 0)
    assert found_in(twins) == ("date", ["shop"])
    pairs = frame.assign(shop=number // 4, item=[f"i{n % 4}" for n in number])
    assert found_in(pairs.sort_values(["shop", "item"])) == ("date", ["item", "shop"])
    untidy = pd.concat([frame.sample(frac=0.8, random_state=0), frame[::50]])
    assert found_in(untidy) == ("date", ["shop"])


def test_no_other_column_is_taken_for_a_key():
    random, frame = np.random.default_rng(0), panel(shops=24)
    rows = len(frame)
    for shop in (
        [f"order {n}" for n in range(rows)],
        np.tile(random.normal(size=24), rows // 24),
        [f"user {n}" for n in random.integers(30, size=rows)],
        random.integers(500, size=rows),
        np.arange(rows) % 24,
        [f"{n % 24}:00" for n in range(rows)],
    ):
        assert found_in(frame.assign(shop=shop)) == (None, [])
        assert key_of(in_batches(SMDRegressor(), frame.assign(shop=shop), 500)) == (None, [])
    assert found_in(frame.drop(columns="shop").assign(y=np.arange(rows) % 24 * 7)) == (None, [])


@pytest.mark.parametrize("by", ["day", "shop"])
def test_numbered_days_are_told_from_numbered_shops(by):
    frame = panel(shops=20, days=40, is_numbered=True)
    frame = frame.assign(day=frame.index // 20).drop(columns="date")
    assert found_in(frame.sort_values(by, kind="stable")) == ("day", ["shop"])


def test_the_parts_of_one_series_time_are_no_panel():
    hours = pd.date_range("2023-01-01", periods=2000, freq="h")
    y = np.random.default_rng(0).normal(size=2000).cumsum()
    parts = {"month": hours.month, "day": hours.day, "hour": hours.hour}
    assert found_in(pd.DataFrame({**parts, "y": y})) == (None, [])
    years, months = np.divmod(np.arange(240), 12)
    monthly = pd.DataFrame({"year": 2000 + years, "month": months + 1, "y": y[:240]})
    assert found_in(monthly) == (None, [])


def test_a_model_that_is_saved_while_it_looks_holds_no_row():
    people = np.arange(40)
    frame = pd.DataFrame({"date": "2024-01-01", "age": people * 7 % 40, "zip": people, "y": 1.0})
    cells = dict(by_rows(SMDRegressor(), frame)._model.export()["search"]["cells"])
    for name in ("age", "zip"):
        assert (np.diff(cells[name]) > 0).all()
        assert not set(cells[name]) & set(people)


def test_a_server_finds_the_key():
    frame = panel(is_numbered=True)
    cli_json("run", saved(frame[:6]), "--save=m.sl")
    with live_model("m.sl") as live:
        for row in frame[6:].to_dict("records"):
            live.learn(json.dumps(row).encode())
    assert key_of("m.sl") == ("date", ["shop"])
    assert "shop=103" in load("m.sl").weights


def test_a_panel_may_go_on_with_late_labels():
    cli_json("run", saved(panel()[:300]), "--save=m.sl")
    later = saved(panel()[300:].assign(order=range(60), y=np.nan), "b.csv")
    assert cli_json("run", later, "--resume=m.sl", "--id=order")["held"] == 60


def test_an_earlier_format_does_not_start_to_look():
    model = load(Path(__file__).parents[1] / "models" / "v2-auto.sl")
    assert key_of(in_batches(model, panel(), 100)) == (None, [])
