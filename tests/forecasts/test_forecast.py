"""`forecast` makes the rows that come next, and answers them as `predict` does."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import streamlearn
from streamlearn import DataWarning, SMDRegressor
from streamlearn.adapters import learn_from
from support import cli, cli_json
from support.shop_sales import shops


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def learnt(rows, *options):
    rows.to_csv("rows.csv", index=False)
    cli_json("run", "rows.csv", *options, "--save", "m.sl")


def printed(command, *arguments, rows=None):
    if rows is not None:
        rows.to_csv("future.csv", index=False)
    result = cli(command, "m.sl", *([] if rows is None else ["future.csv"]), *arguments)
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), dtype={0: str}), " ".join(result.stderr.split())


@pytest.mark.parametrize(
    "options", [[], ["--interval", 0.8, "--derive", "lag:sales,back=1d"], ["--loss", "poisson"]]
)
@pytest.mark.parametrize("is_numbered", [False, True])
def test_it_answers_the_next_rows_as_predict_does(options, is_numbered):
    rows = shops(134)
    if is_numbered:
        rows["shop"] = rows["shop"].str[-1].astype(int) + 100
    learnt(rows[:360], *options)
    expected, _ = printed("predict", "--keep", "day,shop", rows=rows[360:].drop(columns="sales"))
    found, warnings = printed("forecast", "--horizon", "2w")
    pd.testing.assert_frame_equal(found, expected)
    assert not warnings
    frame = streamlearn.load("m.sl").forecast(14)
    pd.testing.assert_frame_equal(frame.astype({"day": str}), expected, check_dtype=False)


@pytest.mark.parametrize(
    ("times", "following"),
    [
        (pd.date_range(end="2024-01-31", periods=40, freq="ME"), ["2024-02-29", "2024-03-31"]),
        (pd.date_range(end="2024-10-01", periods=40, freq="QS"), ["2025-01-01", "2025-04-01"]),
        (pd.date_range(end="2024-05-02", periods=40, freq="B"), ["2024-05-03", "2024-05-06"]),
        (
            pd.date_range(end="2024-05-03 15:00", periods=200, freq="bh"),
            ["2024-05-03T16:00:00", "2024-05-06T09:00:00"],
        ),
        (
            pd.date_range(end="2024-01-31 23:00", periods=99, freq="h", tz="America/New_York"),
            ["2024-02-01T00:00:00-05:00", "2024-02-01T01:00:00-05:00"],
        ),
        (
            pd.date_range(end="2024-05-03", periods=99, freq="B", tz="America/New_York"),
            ["2024-05-06T00:00:00-04:00", "2024-05-07T00:00:00-04:00"],
        ),
        (range(1952, 2008, 5), ["2012", "2017"]),
    ],
)
def test_times_go_on_as_they_were_learnt(times, following):
    learnt(pd.DataFrame({"t": times, "y": 5 + np.sin(np.arange(len(times)))}), "--time", "t")
    assert printed("forecast", "--horizon", 2)[0]["t"].tolist() == following


@pytest.mark.parametrize("by", [["day", "shop"], ["day"], ["shop"]])
def test_features_are_joined_by_what_the_data_has(by):
    rows = shops(127)
    rows.insert(2, "offer", rows.groupby(by).ngroup() * 7919 % 5 / 2)
    rows["sales"] *= 1 + rows["offer"] / 4
    learnt(rows[:360])
    future = rows[360:].drop(columns="sales")
    expected, _ = printed("predict", "--keep", "day,shop", rows=future)
    given = rows[[*by, "offer"]].drop_duplicates().sample(frac=1, random_state=0)
    found, warnings = printed("forecast", "--horizon", 7, rows=given)
    pd.testing.assert_frame_equal(found, expected)
    assert not warnings
    frame = streamlearn.load("m.sl").forecast(7, pl.from_pandas(given))
    np.testing.assert_allclose(frame["prediction"].to_numpy(), expected["prediction"])
    assert "also learnt from 'offer'. Without that" in printed("forecast", "--horizon", 7)[1]
    if "day" in by:
        assert "for 3 of 24 rows" in printed("forecast", "--horizon", 8, rows=given)[1]


def test_a_series_that_ended_is_left_out_unless_it_is_named_as_a_new_one_may_be():
    rows = shops()
    learnt(rows[(rows["shop"] != "shop 1") | (rows.index < 200)])
    found, warnings = printed("forecast", "--horizon", 1)
    assert found["shop"].tolist() == ["shop 0", "shop 2"]
    assert "'shop 1'" in warnings
    found, _ = printed("forecast", "--horizon", 1, rows=pd.DataFrame({"shop": ["=new", "shop 1"]}))
    assert found["shop"].tolist() == ["'=new", "shop 0", "shop 1", "shop 2"]
    assert found["prediction"].notna().all()


def test_an_estimator_forecasts_without_changing():
    rows, model, twin = shops(), SMDRegressor(), SMDRegressor()
    for own in (model, twin):
        learn_from(own, rows[:300].assign(rain=1.0), target="sales")
    with pytest.warns(DataWarning, match="'rain'"):
        model.forecast("3d")
    for own in (model, twin):
        own.learn_many(rows[300:][["day", "shop"]], rows["sales"][300:])
    given = rows[["shop"]].assign(rain=1.0)
    pd.testing.assert_frame_equal(model.forecast(3, given), twin.forecast(3, given))


@pytest.mark.parametrize(
    ("columns", "horizon", "message"),
    [
        (["sales"], 3, "--time"),
        (["day", "sales"], 200_000, "at most"),
        (["day", "sales"], "1h", "1 d"),
    ],
)
def test_what_cannot_be_forecast_is_refused(columns, horizon, message):
    learnt(shops(sizes=[5])[columns])
    result = cli("forecast", "m.sl", "--horizon", horizon)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
