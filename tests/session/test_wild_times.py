"""A clock change or a wild time never stops a model, and a lone wild time costs only its row."""

import json

import numpy as np
import pandas as pd
import pytest

from streamlearn import SMDRegressor, load
from streamlearn.adapters import learn_from
from streamlearn.model.late.delay_clock import DelayClock
from streamlearn.serving.live import live_model
from support import cli, cli_json
from support.shop_panels import saved

pytestmark = pytest.mark.usefixtures("in_tmp_path")
WILD = ["2042-01-10 05:00:00", "1970-01-01 00:00:00"]


def hours(rows=600):
    random, at = np.random.default_rng(0), pd.date_range("2024-01-01", periods=rows, freq="h")
    y = 50 + 10 * np.sin(at.hour * np.pi / 12) + 0.5 * random.normal(size=rows).cumsum()
    return pd.DataFrame({"at": at.astype(str), "y": np.round(y, 3)})


def with_time(frame, row, time):
    return frame.assign(at=frame["at"].mask(frame.index == row, time))


def piped(frame, *options):
    result = cli("run", "-", "--json", *options, input=frame.to_csv(index=False))
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("row", [0, 300, 599])
@pytest.mark.parametrize("time", WILD)
def test_a_wild_time_leaves_the_delay_as_it_was(time, row):
    found = piped(with_time(hours(), row, time), "--time=at", "--delay=24h")
    assert found["rows"] == 600
    assert found["held"] in (24, 25)
    # The last value is that of a day before, if the delay holds. A first row of 1970 is due.
    expected = piped(hours(), "--time=at", "--delay=24h")["last_value"]["mae"]
    assert row == 0 or found["last_value"]["mae"] == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("time", WILD)
def test_a_wild_time_keeps_its_place_in_a_file_that_is_sorted(time):
    frame = with_time(hours(), 300, time)
    expected = piped(frame, "--time=at", "--delay=24h")
    assert cli_json("run", saved(frame), "--delay=24h")["metrics"] == expected["metrics"]


def test_a_clock_change_stops_neither_a_pipe_nor_a_file():
    minutes = pd.date_range("2024-10-27", periods=360, freq="min")
    local = minutes - pd.to_timedelta(60 * (np.arange(360) >= 180), "min")
    frame = hours(360).assign(at=local.astype(str))
    assert piped(frame, "--time=at", "--delay=5min")["held"] == 5
    assert cli_json("run", saved(frame), "--time=at", "--delay=5min")["rows"] == 360


@pytest.mark.parametrize("options", [[], ["--delay=24h"]])
def test_a_server_goes_on_after_a_wild_time(options):
    frame = with_time(hours(), 550, WILD[0])
    cli_json("run", saved(frame[:540]), "--time=at", *options, "--save=m.sl")
    with live_model("m.sl") as live:
        for row in frame[540:].to_dict("records"):
            live.learn(json.dumps(row).encode())
    expected = piped(frame, "--time=at", *options)
    assert load("m.sl").weights == pytest.approx(expected["weights"])


def test_the_clock_reads_alike_in_any_batches_and_believes_a_true_gap():
    random = np.random.default_rng(0)
    given = np.arange(300.0) + 1e5 * (np.arange(300) >= 100) - 5e3 * (np.arange(300) >= 200)
    given[[50, 150, 250]], given[random.integers(300, size=20)] = [1e9, -1e9, 1e9], np.nan
    answered, started, last = DelayClock().read(given, 3.0)
    clock, parts = DelayClock(), []
    for time in given:
        *part, clock = clock.read(np.array([time]), 3.0)
        parts.append(part)
    assert np.array_equal(np.hstack(parts), [answered, started])
    assert clock == last
    assert (np.diff(answered) >= 0).all()
    assert answered[[60, 120]] == pytest.approx([60, 1e5 + 120], abs=2)
    assert last.now == pytest.approx(1e5 + 299, abs=5)


@pytest.mark.parametrize("drop", [[], ["at"]])
def test_dates_as_text_from_python_are_delayed_as_a_files_are(drop):
    frame = hours().assign(x=lambda f: f["y"].round(-1))[["at", "x", "y"]]
    options = {"time": "at", "delay": "24h", "drop": drop}
    pairs = [({"at": at, "x": x}, y) for at, x, y in frame.itertuples(index=False)]
    learn_from(from_pairs := SMDRegressor(), source=pairs, **options)
    learn_from(from_file := SMDRegressor(), saved(frame), **options)
    found, expected = (model._model.summary() for model in (from_pairs, from_file))
    assert (found["held"], found["metrics"]) == (24, pytest.approx(expected["metrics"]))
