"""One instant has one answer, in the zone that was learnt."""

import io

import numpy as np
import pandas as pd
import pytest

from streamlearn import SMDRegressor, load
from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def rush_hours(start, zones, rows=900):
    """Give rows whose target is 100 at ten o'clock, by the clock in which each is written."""
    instants = pd.date_range(start, periods=rows, freq="h", tz="UTC")
    local = [at.tz_convert(zones[n % len(zones)]) for n, at in enumerate(instants)]
    y = [100.0 * (at.hour == 10) for at in local] + np.random.default_rng(0).normal(size=rows)
    return pd.DataFrame({"at": [at.isoformat() for at in local], "y": y.round(3)})


@pytest.mark.parametrize("derive", [["auto"], ["none", "calendar:at"]])
def test_an_instant_has_one_answer_however_it_is_written(derive):
    rush_hours("2024-01-01", ["-05:00"]).to_csv("a.csv", index=False)
    cli_json("run", "a.csv", "--loss=squared", "--save=m.sl", *(f"--derive={d}" for d in derive))
    ways = ["2024-02-08T10:00-05:00", "2024-02-08T15:00Z", "2024-02-08T11:00-04:00"]
    model = load("m.sl")
    answers = [model.predict_one({"at": at}) for at in ways]
    answers += [model.predict_one({"at": pd.Timestamp(ways[0]).tz_convert("Asia/Tokyo")})]
    answers += model.predict_many(pd.DataFrame({"at": ways})).tolist()
    printed = cli("predict", "m.sl", "-", input="\n".join(["at", *ways, ""])).stdout
    answers += pd.read_csv(io.StringIO(printed))["prediction"].tolist()
    assert answers == pytest.approx([answers[0]] * 10)
    assert answers[0] > 70


@pytest.mark.parametrize("zones", [["America/New_York"], ["-05:00", "+09:00", "+01:00"]])
def test_summer_time_and_a_log_of_many_zones_keep_their_local_hours(zones):
    frame = rush_hours("2024-02-20", zones)
    (model := SMDRegressor(loss="squared")).learn_many(frame[["at"]], frame["y"])
    by_rows = SMDRegressor(loss="squared")
    for at, y in frame.itertuples(index=False):
        by_rows.predict_one(x := {"at": at})
        by_rows.learn_one(x, y)
    assert by_rows.weights == pytest.approx(model.weights)
    hours = {key: w for key, w in model.weights.items() if key.startswith("at.hour")}
    assert max(hours, key=hours.get) == "at.hour=10"
    if len(zones) == 1:
        local, utc = ({"at": f"2024-03-29T{at}"} for at in ("10:00-04:00", "14:00Z"))
        assert model.predict_one(local) == model.predict_one(utc) > 70


def test_rows_that_come_in_another_zone_are_learnt_in_the_first():
    frame = rush_hours("2024-01-01", ["-05:00"], 300)
    in_utc = pd.to_datetime(frame["at"], utc=True).map(pd.Timestamp.isoformat)
    mixed = frame.assign(at=frame["at"].where(frame.index < 100, in_utc))
    first, second = (SMDRegressor().fit(f[["at"]], f["y"]) for f in (frame, mixed))
    assert first.weights == second.weights
