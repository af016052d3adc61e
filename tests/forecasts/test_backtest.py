"""A backtest scores what a saved model would have forecast, beside each series' own past."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import streamlearn
from streamlearn.session import shuffling
from streamlearn.session.forecasts import holding
from support import cli, cli_json
from support.shop_sales import shops

DAY = pd.Timedelta(days=1)


def written(rows, path):
    rows.to_csv(path, index=False)
    return path


def forecasts(path, *options):
    result = cli(
        "backtest", path, "--horizon", "7d", "--origins", 3, "--predictions", "-", *options
    )
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), parse_dates=["origin", "day"])


def test_the_scores_are_those_of_the_predictions_and_of_each_series_own_past(tmp_path):
    rows = shops()
    path = written(rows.sort_values(["shop", "day"]), tmp_path / "rows.csv")
    output = tmp_path / "out.csv"
    found = cli_json("backtest", path, "--horizon", 10, "--interval", 0.8, "--predictions", output)
    out = pd.read_csv(output, parse_dates=["origin", "day"])
    assert [*out] == ["origin", "step", "day", "shop", "actual", "prediction", "lower", "upper"]
    assert found["origins"] == [str(day.date()) for day in rows["day"].unique()[-81:-1:10]]
    assert (out["day"] - out["origin"] == out["step"] * DAY).all()
    assert out["actual"].tolist() == rows["sales"][-240:].tolist()

    wide = rows.pivot(index="day", columns="shop", values="sales")

    def at(table, days):
        return table.stack()[pd.MultiIndex.from_arrays([days, out["shop"]])].to_numpy()

    scale = at(wide.diff(7).abs().expanding().mean(), out["origin"])
    guesses = {
        "metrics": out["prediction"],
        "baseline": at(wide.expanding().mean(), out["origin"]),
        "last_value": at(wide, out["origin"]),
        "seasonal": at(wide, out["day"] - 7 * DAY * np.ceil(out["step"] / 7)),
    }
    groups = [(found, out.index)]
    groups += [(group, out.index[out["step"] == group["step"]]) for group in found["by_horizon"]]
    groups += [(g, out.index[out["shop"] == g["series"]["shop"]]) for g in found["by_series"]]
    assert len(groups) == 1 + 10 + 3
    outside = (out["actual"] - out["actual"].clip(out["lower"], out["upper"])).abs()
    for group, own in groups:
        for name, guess in guesses.items():
            errors = (out["actual"] - guess).abs()[own]
            expected = [errors.mean(), (errors**2).mean() ** 0.5, (errors / scale[own]).mean()]
            assert [group[name][key] for key in ("mae", "rmse", "mase")] == pytest.approx(expected)
        score = (out["upper"] - out["lower"] + 10 * outside)[own].mean()
        assert group["metrics"]["interval_score"] == pytest.approx(score)
        assert group["metrics"]["coverage"] == pytest.approx((outside[own] == 0).mean())
    scaled = [group["metrics"]["mase"] for group in found["by_series"]]
    assert scaled == sorted(scaled, reverse=True)


@pytest.mark.parametrize(
    ("options", "days_late"),
    [
        ([], 0),
        (["--derive", "lag:sales,back=1d", "--interval", 0.8], 0),
        (["--loss", "poisson"], 0),
        (["--delay", "9d", "--derive", "lag:sales,back=1d"], 9),
    ],
)
def test_a_forecast_is_that_of_a_model_that_never_saw_later_targets(tmp_path, options, days_late):
    rows = shops()
    path, model = written(rows, tmp_path / "rows.csv"), tmp_path / "m.sl"
    out = forecasts(path, *options, "--save", tmp_path / "whole.sl")
    origin = out["origin"].unique()[1]
    is_known = rows["day"] <= origin - days_late * DAY
    cli_json("run", written(rows[is_known], tmp_path / "known.csv"), *options, "--save", model)
    later = rows[~is_known & (rows["day"] <= origin + 7 * DAY)].drop(columns="sales")
    asked = cli("predict", model, written(later, tmp_path / "later.csv")).stdout
    expected = pd.read_csv(io.StringIO(asked))[-21:]
    np.testing.assert_allclose(out[out["origin"] == origin][expected.columns], expected, rtol=1e-9)

    cli_json("run", path, *options, "--save", model)
    answers = [
        cli("predict", m, tmp_path / "later.csv").stdout for m in (model, tmp_path / "whole.sl")
    ]
    assert answers[0] == answers[1]


def test_every_door_and_any_batching_gives_the_same_scores(tmp_path, monkeypatch):
    rows = shops()
    path = written(rows, tmp_path / "rows.csv")
    expected = cli_json("backtest", path, "--horizon", 7)
    by_shop = rows.sort_values(["shop", "day"])
    piped = cli("backtest", "-", "--horizon", 7, "--json", input=by_shop.to_csv(index=False))
    found = [json.loads(piped.stdout)]
    found += [streamlearn.backtest(d, horizon="1w") for d in (path, rows, pl.from_pandas(by_shop))]
    monkeypatch.setattr(holding, "_ROWS_AT_ONCE", 5)
    monkeypatch.setattr(shuffling, "RUN_BYTES", 100)
    found.append(streamlearn.backtest(path, horizon=7))
    for own in found:
        assert [own[key] for key in ("metrics", "by_series")] == [
            expected[key] for key in ("metrics", "by_series")
        ]


def test_the_screen_says_when_a_baseline_wins_and_what_was_known(tmp_path):
    rows = shops().assign(
        rain=np.sin(np.arange(360)),
        sales=lambda rows: rows["day"].dt.day_of_week ** 2 + rows.index % 3,
    )
    rows = rows[["day", "shop", "rain", "sales"]]
    result = cli(
        "backtest", written(rows, tmp_path / "rows.csv"), "--horizon", "30d", "--step", 1e-9
    )
    shown = " ".join(result.stdout.split())
    assert "the model loses to a baseline" in shown
    assert "last season (0)" in shown
    assert "only 3 of 8 origins" in shown
    assert "and in advance, rain" in shown
    assert "Steps ahead" in shown
    assert "Worst series" in shown


def test_rows_with_no_target_a_wild_time_and_a_new_series_move_no_origin(tmp_path):
    rows = shops()
    last = rows["day"].max()
    odd = pd.DataFrame([[last, "new", 5.0], [last + DAY, "shop 0", None]], columns=rows.columns)
    more = pd.concat([rows, odd], ignore_index=True)
    more.loc[150, "day"] += 7000 * DAY
    out = forecasts(written(more, tmp_path / "more.csv"))
    expected = forecasts(written(rows, tmp_path / "rows.csv"))
    pd.testing.assert_frame_equal(out[:-1], expected, rtol=0.05)
    assert out["shop"].iloc[-1] == "new"


def test_irregular_times_are_scored_in_the_step_that_they_lie_in():
    random = np.random.default_rng(0)
    times = pd.Timestamp("2024") + pd.to_timedelta(random.exponential(60, 9000).cumsum(), "s")
    rows = pd.DataFrame({"at": times, "y": random.normal(size=9000)})
    found = streamlearn.backtest(rows, horizon="1d", origins=2)
    assert found["rows"] == pytest.approx((times > times[-1] - 2 * DAY).sum(), abs=5)
    assert len(found["by_horizon"]) <= 1000


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows.drop(columns="day"), [], "--time"),
        (lambda rows: rows.assign(sales=["up", "down"] * 180), [], "forecasts numbers"),
        (lambda rows: rows[:21], [], "shorter --horizon"),
        (lambda rows: rows[:3], [], "two times"),
        (lambda rows: rows, ["--origins", 50], "or --origins 16"),
        (lambda rows: rows, ["--delay", 6], "cannot count rows"),
        (lambda rows: rows, ["--shuffle"], "Leave out --shuffle"),
    ],
)
def test_what_cannot_be_backtested_is_refused(tmp_path, change, options, message):
    path = written(change(shops()), tmp_path / "rows.csv")
    result = cli("backtest", path, "--horizon", 7, *options, "--save", tmp_path / "m.sl")
    assert result.exit_code
    assert message in " ".join(result.stderr.split())
    assert not (tmp_path / "m.sl").exists()
