"""Steps and horizons agree with the calendars of pandas."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from streamlearn import Block, DataWarning, UsageError
from streamlearn.schema import Dates, Schema
from streamlearn.session.forecasts.horizon import Horizon
from streamlearn.session.forecasts.survey import survey


def seconds(times):
    return (times - pd.Timestamp("1970-01-01")).total_seconds().to_numpy()


def steps_of(times, has_dates=True):
    schema = Schema(kinds={"t": Dates()} if has_dates else {})
    block = Block(target=np.ones(len(times)), numbers=np.array(times, float)[:, None], names=["t"])
    return survey([block], schema, "t", []).time.steps


@pytest.mark.parametrize(
    ("frequency", "season", "horizon", "count"),
    [
        ("15min", 96, dt.timedelta(hours=2), 8),
        ("h", 24, "36h", 36),
        ("bh", 8, "1w", 40),
        ("D", 7, "2w", 14),
        ("B", 5, "14d", 10),
        ("W-WED", 52, "13w", 13),
        ("4W", 13, "8w", 2),
        ("MS", 12, "1y", 12),
        ("ME", 12, "3mo", 3),
        ("QS", 4, "2q", 2),
        ("QE", 4, "365d", 4),
        ("YS", 1, "5y", 5),
        ("2YE", 1, "5y", 2),
    ],
)
def test_steps_go_on_as_the_calendar_does(frequency, season, horizon, count):
    times = seconds(pd.date_range("1703-01-01", periods=230, freq=frequency))
    steps, numbers = steps_of(np.delete(times[:200], [50, 170])), np.arange(-199, 31)
    np.testing.assert_array_equal(steps.times_of(numbers), times)
    np.testing.assert_array_equal(steps.numbers_of(times), numbers)
    assert (steps.season, Horizon.parse(horizon).count(steps)) == (season, count)


def test_plain_numbers_may_be_years():
    steps = steps_of(1990 + np.arange(40) / 4, has_dates=False)
    assert (steps.season, Horizon.parse("2y").count(steps)) == (4, 8)
    with pytest.warns(DataWarning, match="do not follow the calendar"):
        steps_of([20240130, 20240131, 20240201], has_dates=False)
    with pytest.raises(UsageError, match="a number of steps"):
        Horizon.parse("2d").count(steps_of(np.arange(40), has_dates=False))


@pytest.mark.parametrize(
    "horizon", ["0", "-3", "1.5", "1.5mo", "soon", "1e99", "3m", "999999999999y"]
)
def test_a_horizon_that_makes_no_sense_is_refused(horizon):
    steps = steps_of(seconds(pd.date_range("2020", periods=30, freq="MS")))
    with pytest.raises(UsageError, match="--horizon"):
        Horizon.parse(horizon).count(steps)
