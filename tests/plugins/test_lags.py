"""Lags that follow the time, and that take the model's own forecasts."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from streamlearn import SMDClassifier, SMDRegressor, UsageError, load
from streamlearn.contracts import Block
from streamlearn.features.tables import no_targets
from streamlearn.model import forecasting
from streamlearn.serving.answering import Answering
from streamlearn.store import ModelFile
from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("in_tmp_path")

DAYS = pd.date_range("2024-01-01", periods=200)


def derived(spec, frame, series=(), time=None, delay=0):
    """Give a lag's columns, once blocks of several sizes and single mappings have agreed."""
    rows, targets, found = (
        frame.drop(columns="y").to_dict("records"),
        frame["y"].to_numpy(float),
        [],
    )
    for size in (len(rows), 37, 2, 0):
        model = SMDRegressor(derive=["none", spec])._model
        model.schema.series, model.schema.time = list(series), time
        derivation, reader, parts = model.derivation, model.learner.space.reader, []
        for at in range(0, len(rows), size or 1):
            if size:
                block = Block(records=rows[at : at + size], target=targets[at : at + size])
                table = derivation.apply(block, reader, np.full(len(block), delay), is_learnt=True)[
                    1
                ]
            else:
                table = derivation.apply_to_row(rows[at], reader, is_learnt=True)[1]
                table.hidden, table.y = np.array([delay]), targets[at]
                with np.errstate(all="ignore"):
                    table.found[0] = derivation._plugins[0].derive(table)
            parts.append(np.column_stack(list(table.found[0].values())))
            derivation.update(table)
        found.append((np.concatenate(parts), derivation.export()["states"]))
    for other in found[1:]:
        np.testing.assert_equal(other, found[0])
    return found[0][0]


def counting(times):
    return pd.DataFrame({"at": times, "y": np.arange(len(times), dtype=float)})


@pytest.mark.parametrize(
    ("times", "spec"),
    [
        (DAYS, "rows=10"),
        (DAYS, "back=10d"),
        (pd.date_range("2024-03-01", periods=200, tz="Europe/Berlin"), "rows=10"),
        (pd.date_range("2024-03-01", periods=200, tz="Europe/Berlin"), "back=10d"),
        (pd.date_range("2024-10-24", periods=200, freq="h", tz="Europe/Berlin"), "rows=10"),
        (pd.date_range("2024-10-24", periods=200, freq="h", tz="Europe/Berlin"), "back=10h"),
        (pd.date_range("2024-01-01", periods=200, freq="min"), "rows=10"),
        (pd.bdate_range("2024-01-01", periods=200), "rows=10"),
        (pd.bdate_range("2024-01-01", periods=200), "back=2w"),
        (pd.date_range("2000-01-01", periods=200, freq="MS"), "rows=10"),
        (np.arange(200) / 10, "rows=10"),
        (np.arange(200) / 10, "back=1"),
    ],
)
def test_an_absent_time_shifts_nothing_and_gives_way_to_its_own_lag(times, spec):
    absent = [54, 120, 121, 122]
    frame = counting(times).drop(absent)
    expected = frame["y"] - np.where((frame["y"] - 10).isin(absent), 20, 10)
    found = derived(f"lag:y,{spec}", frame, time="at")[:, 0]
    np.testing.assert_equal(found, expected.where(expected >= 0).to_numpy())


@pytest.mark.parametrize("freq", ["MS", "ME"])
@pytest.mark.parametrize(("back", "rows"), [("1mo", 1), ("1y", 12)])
def test_months_follow_the_calendar(freq, back, rows):
    frame = counting(pd.date_range("1968-01-01", periods=60, freq=freq))
    np.testing.assert_equal(
        derived(f"lag:y,back={back}", frame)[:, 0], frame["y"].shift(rows).array
    )


def uneven_times():
    seconds = np.random.default_rng(0).exponential(3600, 200).cumsum().round()
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s")


@pytest.mark.parametrize(
    "times",
    [
        uneven_times(),
        DAYS.repeat(3)[:200],
        DAYS[np.random.default_rng(0).permutation(200)],
        pd.date_range("2024-01-01", periods=200, freq="C"),
        pd.date_range("2024-01-01 11:00", periods=200, freq="bh"),
    ],
)
def test_rows_are_counted_where_no_time_is_absent(times):
    frame = counting(times)
    # The first weekend of hourly rows cannot be told from an absence.
    found = derived("lag:y,rows=3", frame)[50:, 0]
    np.testing.assert_equal(found, frame["y"].shift(3)[50:].array)


@pytest.mark.parametrize("delay", [0, 7])
def test_a_lag_by_time_on_uneven_rows_is_that_of_pandas(delay):
    frame = counting(uneven_times()).assign(shop=np.arange(200) % 2, town=["u", "v", "v", "v"] * 50)
    expected = []
    for row in frame.itertuples():
        own = frame[: max(row.Index - delay, 0)]
        own = own[(own["shop"] == row.shop) & (own["town"] == row.town)]
        values = own["y"][own["at"] <= row.at - pd.Timedelta("5h")].tail(3)
        expected.append([values.max(), values.mean()])
    found = derived("lag:y,back=5h,mean=3", frame, series=["shop", "town"], delay=delay)
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("spec", ["rows=10", "back=10d"])
@pytest.mark.parametrize("wild", ["2042-01-01", "2025-01-01", "1924-01-01", None])
def test_a_wild_time_costs_only_its_row(spec, wild):
    frame = counting(DAYS)
    frame.loc[[60, 130], "at"] = pd.Timestamp(wild)
    wrong = derived(f"lag:y,{spec}", frame)[10:, 0] != frame["y"][10:] - 10
    assert set(wrong.index[wrong]) <= {60, 70, 130, 140}


@pytest.mark.parametrize("spec", ["rows=3", "back=3d"])
@pytest.mark.parametrize("delay", [0, 9])
def test_a_messy_panel_reads_only_known_targets_however_it_is_batched(spec, delay):
    random = np.random.default_rng(1)
    frame = counting(DAYS.repeat(2)).assign(shop=["u", "v"] * 200)
    frame.loc[random.random(400) < 0.03, "at"] -= pd.Timedelta("4D")
    frame.loc[random.random(400) < 0.02, "at"] += pd.Timedelta("9D")
    frame = frame[random.random(400) < 0.93].reset_index(drop=True)
    frame["y"] = np.where(random.random(len(frame)) < 0.1, np.nan, frame.index)
    found = derived(f"lag:y,{spec},mean=2", frame, series=["shop"], delay=delay)
    assert not (np.arange(len(frame)) - delay <= found.T).any()
    assert np.isfinite(found).mean() > 0.85


@pytest.mark.parametrize(
    ("spec", "columns", "words"),
    [
        ("back=7d", ["x"], "needs a column of dates"),
        ("back=7", ["at"], "needs a unit"),
        ("back=7x", ["at"], "such as 90min"),
        ("back=0d", ["at"], "above 0"),
        ("back=1.5mo", ["at"], "whole months"),
        ("back=7d,rows=2", ["at"], "not both"),
    ],
)
def test_a_lag_that_cannot_work_is_refused(spec, columns, words):
    frame = counting(DAYS).assign(x=1.0)
    with pytest.raises(UsageError, match=words):
        SMDRegressor(derive=f"lag:y,{spec}").learn_many(frame[columns], frame["y"])


def predicted(frame):
    frame.to_csv("new.csv", index=False)
    return pd.read_csv(io.StringIO(cli("predict", "m.sl", "new.csv").stdout))


def learnt(frame, *options):
    frame.to_csv("a.csv", index=False)
    cli_json("run", "a.csv", "--target=y", "--save=m.sl", *options)


def autoregression(slope, rows=3000):
    values = [0.0]
    for noise in np.random.default_rng(0).normal(size=rows - 1):
        values.append(slope * values[-1] + noise)
    return pd.DataFrame({"x": 0, "y": 50 + np.array(values)})


def test_a_prediction_that_starts_late_keeps_its_season():
    days = pd.date_range("2022-01-01", periods=830)
    season = np.random.default_rng(0).normal(0, 10, 10)
    frame = pd.DataFrame({"day": days, "y": np.resize(season, 830)})
    learnt(frame[:800], "--derive=lag:y,rows=10")
    found = predicted(frame[803:][["day"]])["prediction"]
    assert found.to_numpy() == pytest.approx(frame["y"][803:], abs=0.5)


def test_a_lag_takes_the_forecast_by_every_door(monkeypatch):
    frame, future = autoregression(0.8), pd.DataFrame({"x": [0] * 12})
    frame.loc[2999, "y"] = 54
    learnt(frame, "--derive=lag:y", "--interval=0.8")
    found = predicted(future)
    assert found["prediction"].to_numpy() == pytest.approx(
        50 + 4 * 0.8 ** np.arange(1, 13), abs=0.3
    )
    model = load("m.sl")
    for _ in range(2):
        assert np.array(model.predict_many(future)) == pytest.approx(found["prediction"])
    served = Answering(ModelFile("m.sl")).predict(json.dumps([{"x": 0}] * 12).encode())
    pd.testing.assert_frame_equal(pd.DataFrame(served), found)
    monkeypatch.setattr(forecasting, "_ROWS_AT_ONCE", 5)
    forecaster = model._model.forecaster()
    blocks = (Block(records=[{"x": 0}] * rows, target=no_targets(rows)) for rows in (1, 8, 3))
    outputs = np.concatenate([forecaster.answer(block)[1] for block in blocks])
    assert outputs[:, :3] == pytest.approx(found.to_numpy())


def test_the_interval_of_a_random_walk_widens_with_the_root_of_the_steps():
    learnt(autoregression(1.0), "--derive=lag:y", "--interval=0.8")
    found = predicted(pd.DataFrame({"x": [0] * 25}))
    widths = (found["upper"] - found["lower"])[[0, 24]]
    assert widths.to_numpy() == pytest.approx([2.56, 12.8], rel=0.2)


def test_no_forecast_is_used_before_the_delay_has_passed():
    frame = autoregression(0.9)
    frame.loc[2999, "y"] = 56
    learnt(frame, "--derive=lag:y", "--delay=4")
    found = predicted(pd.DataFrame({"x": [0] * 12}))["prediction"].to_numpy().reshape(3, 4)
    assert pytest.approx(np.tile(50 + 6 * 0.9 ** np.array([4, 8, 12]), (4, 1)), abs=0.5) == found.T


def test_each_group_takes_its_own_forecasts_in_any_order():
    shops = [autoregression(0.8, 800).assign(shop=shop) for shop in "uv"]
    frame = pd.concat(shops).sort_index(kind="stable")
    frame.iloc[-2:, 1] = 54, 46
    model = SMDRegressor(derive="lag:y,by=shop")
    model.learn_many(frame[["shop"]], frame["y"])
    by_time = np.array(model.predict_many(pd.DataFrame({"shop": list("uv" * 6)}))).reshape(6, 2).T
    by_shop = np.array(model.predict_many(pd.DataFrame({"shop": sorted("uv" * 6)}))).reshape(2, 6)
    assert by_time == pytest.approx(by_shop)
    assert by_time == pytest.approx(50 + np.outer([4, -4], 0.8 ** np.arange(1, 7)), abs=0.6)


def test_a_lag_of_labels_takes_the_predicted_label():
    model = SMDClassifier(derive="lag:y")
    model.learn_many(pd.DataFrame({"x": [0.0] * 400}), [False, True] * 200)
    assert list(model.predict_many(pd.DataFrame({"x": [0.0] * 6}))) == [False, True] * 3
