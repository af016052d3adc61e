"""The trend, the seasons and the level: against the truth, and as parts of an answer."""

import functools
import json
import math
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import streamlearn
from streamlearn import SMDClassifier, SMDRegressor
from streamlearn_cli import main

WEEK = np.array([1.0, 1.0, 1.0, 1.0, 3.0, -3.0, -4.0])


def day_shape(hours):
    return 8 * np.sin(np.asarray(hours) * math.tau / 24)


def year_shape(days):
    return 10 * np.cos(np.asarray(days) * math.tau / 365.25)


def hourly(rows=6000, zone=None):
    rng, t = np.random.default_rng(0), pd.date_range("2023-01-02", periods=rows, freq="h", tz=zone)
    x = rng.normal(size=rows)
    y = 50 + 0.2 * np.arange(rows) / 24 + day_shape(t.hour) + WEEK[t.day_of_week] + 2 * x
    return pd.DataFrame({"t": t, "x": x}), y + rng.normal(size=rows)


def daily(rows=2200):
    rng, t = np.random.default_rng(1), pd.date_range("2015-01-01", periods=rows, freq="D")
    y = 100 + 0.01 * np.arange(rows) + year_shape(t.day_of_year - 1) + WEEK[t.day_of_week]
    return pd.DataFrame({"t": t}), y + rng.normal(size=rows)


def monthly(rows=240):
    t = pd.date_range("2000-01-01", periods=rows, freq="MS")
    y = 100 + year_shape(t.day_of_year - 1) + np.random.default_rng(2).normal(size=rows)
    return pd.DataFrame({"t": t}), y


def wandering(rows=3000):
    rng = np.random.default_rng(3)
    x = rng.normal(size=rows)
    y = 2 * x + 0.01 * np.arange(rows) + 0.3 * rng.normal(size=rows).cumsum()
    return pd.DataFrame({"t": np.arange(rows) + 1.0, "x": x, "u": 2.0 * np.arange(rows)}), y


def as_labels(y, count):
    return np.array(list("abc"))[np.searchsorted(np.quantile(y, [0.4, 0.7][: count - 1]), y)]


CASES = {
    "hourly": (hourly, SMDRegressor, {}, np.asarray),
    "zone": (functools.partial(hourly, zone="Europe/Berlin"), SMDRegressor, {}, np.asarray),
    "daily": (daily, SMDRegressor, {}, np.asarray),
    "monthly": (monthly, SMDRegressor, {}, np.asarray),
    "months": (daily, SMDRegressor, {"derive": ["calendar:t"]}, np.asarray),
    "lag": (hourly, SMDRegressor, {"derive": ["auto", "lag:y"]}, np.asarray),
    "counter": (wandering, SMDRegressor, {}, np.asarray),
    "interval": (hourly, SMDRegressor, {"interval": 0.9}, np.asarray),
    "counts": (hourly, SMDRegressor, {"loss": "poisson"}, np.round),
    "two labels": (hourly, SMDClassifier, {}, functools.partial(as_labels, count=2)),
    "three labels": (hourly, SMDClassifier, {}, functools.partial(as_labels, count=3)),
    "noise": (hourly, SMDRegressor, {}, np.random.default_rng(4).permutation),
}


@functools.cache
def trained(case):
    rows, kind, options, target = CASES[case]
    (X, y), model = rows(), kind(**options)
    model.learn_many(X, target(y))
    return model, X


def contributions(model, x):
    lines = model.debug_one(x, decimals=10).splitlines()[1:]
    cells = [re.split(r"\s{2,}", line.strip()) for line in lines]
    return {row[0]: float(row[-1].replace(",", "")) for row in cells}


def linked(model, x):
    answer = model._model.predict_row(x)
    if isinstance(answer, list):
        return max(answer)
    return math.log(answer) if model.loss == "poisson" else answer


def cli(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("case", ["hourly", "zone"])
def test_an_hourly_series_gives_back_its_trend_and_seasons(case):
    time = trained(case)[0].time_parts
    day, week = time["seasons"]["daily"], time["seasons"]["weekly"]
    assert time["trend"]["slope_ahead"] == pytest.approx(0.2, rel=0.1)
    assert day["points"] == [f"{hour:02}:00" for hour in range(24)]
    # The time stage knows nothing of summer time.
    assert day["values"] == pytest.approx(day_shape(range(24)), abs=2 if case == "zone" else 0.8)
    assert np.reshape(week["values"], (7, 24)).mean(axis=1) == pytest.approx(WEEK, abs=0.5)
    assert time["seasons"]["yearly"] is None
    assert trained(case)[0].weights["t"] * 86400 == pytest.approx(time["trend"]["slope"])
    assert time["first"] == "2023-01-02T00:00:00" + ("+01:00" if case == "zone" else "")


@pytest.mark.parametrize("case", ["daily", "months"])
def test_a_daily_series_has_a_week_and_a_year_but_no_day(case):
    time = trained(case)[0].time_parts
    seasons = time["seasons"]
    assert seasons["daily"] is None
    assert seasons["weekly"]["points"] == ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
    assert seasons["weekly"]["values"] == pytest.approx(WEEK, abs=0.4)
    assert np.std(seasons["yearly"]["values"] - year_shape(range(365))) < 0.7
    assert time["trend"]["slope"] == pytest.approx(0.01, rel=0.15)


def test_a_monthly_series_has_only_a_year():
    seasons = trained("monthly")[0].time_parts["seasons"]
    assert [name for name, season in seasons.items() if season] == ["yearly"]
    assert seasons["yearly"]["size"] == pytest.approx(20, rel=0.15)


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_the_parts_add_up_to_the_answer(case, is_loaded, tmp_path):
    model, X = trained(case)
    if is_loaded:
        model.save(tmp_path / "m.slm")
        loaded = streamlearn.load(tmp_path / "m.slm")
        assert loaded.time_parts == model.time_parts
        model = loaded
    last, step = X.iloc[-1].to_dict(), X["t"].iloc[-1] - X["t"].iloc[-2]
    rows = [last | {"t": last["t"] + steps * step} for steps in (0, 1, 7, 500, -100)]
    rows += [X.iloc[at].to_dict() for at in (3, 28, 50, len(X) // 2)]
    rows.append({key: value for key, value in last.items() if key != "t"})
    if case == "counter":
        rows += [x | {"u": 2 * x["t"]} for x in rows[:5]]
    for x in rows:
        found = contributions(model, x)
        assert sum(found.values()) == pytest.approx(linked(model, x), abs=1e-6)
        assert "(clipped by the link)" not in found, x
        assert case == "counter" or "t" not in found


def test_a_row_gets_the_parts_that_the_model_describes():
    model, X = trained("hourly")
    time, when = model.time_parts, pd.Timestamp("2023-09-30 06:00")
    found = contributions(model, {"t": when, "x": 0.0})
    days = (when - X["t"].iloc[-1]) / pd.Timedelta(days=1)
    assert found["Trend along t"] == pytest.approx(days * time["trend"]["slope_ahead"])
    assert found["Intercept"] == pytest.approx(time["intercept"])
    for name, point in {"daily": "06:00", "weekly": "Sat 06:00"}.items():
        season = time["seasons"][name]
        value = season["values"][season["points"].index(point)]
        assert found[f"{name.capitalize()} season"] == pytest.approx(value)
    assert not any("t.hour=" in name or "t.weekday=" in name for name in found)
    assert "2023-09-30T06:00:00" in model.debug_one({"t": when, "x": 0.0})


def test_the_level_follows_a_late_jump_and_then_fades():
    (X, y), model = hourly(), SMDRegressor()
    errors = np.random.default_rng(5).normal(size=len(y))
    for at in range(1, len(y)):
        errors[at] += 0.95 * errors[at - 1]
    errors[-12:] = 8
    model.learn_many(X, y + errors)
    level = model.time_parts["level"]
    assert level["now"] == pytest.approx(8, abs=3)
    assert abs(level["values"][-1]) < 1.5
    following = X.iloc[-1].to_dict() | {"t": X["t"].iloc[-1] + pd.Timedelta(hours=1)}
    assert contributions(model, following)["Level (from recent errors)"] == pytest.approx(
        level["now"], abs=1
    )


def test_a_second_column_of_dates_is_shown_as_a_date():
    (X, y), model = hourly(500), SMDRegressor()
    X["due"] = X["t"] + pd.Timedelta(days=3)
    model.learn_many(X, y)
    assert "2023-01-25T19:00:00" in model.debug_one(X.iloc[-1].to_dict())


def test_a_description_does_not_depend_on_earlier_questions():
    model, X = trained("counter")
    before = model.time_parts
    model.predict_one(X.iloc[5].to_dict() | {"x": 9.0})
    assert model.time_parts == before


def test_independent_rows_have_no_time():
    rng, model = np.random.default_rng(6), SMDRegressor()
    X = rng.normal(size=(2000, 2))
    model.learn_many(X, X[:, 0] + rng.normal(size=2000))
    assert model.time_parts is None
    assert "Level" not in model.debug_one({0: 1.0, 1: 2.0})


@pytest.mark.parametrize("case", ["hourly", "three labels", "counts"])
def test_the_commands_show_each_season_once_and_in_dates(case, tmp_path):
    (X, y), name = hourly(), "<i>t"
    data, saved, page = (tmp_path / file for file in ("d.csv", "m.slm", "r.html"))
    X.assign(y=CASES[case][3](y)).rename(columns={"t": name}).to_csv(data, index=False)
    run = ["run", data, "--target", "y", *(["--loss", "poisson"] if case == "counts" else [])]
    summary = cli(*run, "--save", saved, "--report", page)
    found, text = json.loads(cli("inspect", saved, "--json")), cli("inspect", saved, "--top", 0)
    assert found["time"] == json.loads(cli(*run, "--json"))["time"]
    assert name in (found["weights"]["a"] if case == "three labels" else found["weights"])
    assert f"by {name};" in summary
    assert "from 2023-01-02 to 2023-09-08T23:00:00" in text
    assert "t.hour=" not in text + summary
    assert ("logarithms" in text) == (case == "counts")
    html = page.read_text()
    assert all(part in html for part in ("Daily season", ">06:00<", ">Sat<", ">1 day<"))
    assert name not in html
