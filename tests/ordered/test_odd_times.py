"""Wild, missing, reversed and repeated dates do no harm."""

import datetime as dt
import functools

import numpy as np
import pytest

from streamlearn import SMDRegressor
from support.ordered_rows import as_csv, busy_series, command_answers, mae
from support.servers import succeed

pytestmark = pytest.mark.usefixtures("in_tmp_path")

LEARNT = 1000
ODD = ["9999-12-31 23:59:59", "1900-01-01 00:00:00", ""]


def later_error(X, y):
    succeed("run", as_csv("a.csv", X[:LEARNT], y[:LEARNT]), "--no-shuffle", "--save", "m.sl")
    return mae(command_answers("m.sl", X[LEARNT:])["prediction"].to_numpy(), y[LEARNT:])


def series():
    X, y = busy_series(LEARNT + 300)
    return X.astype({"t": str}), y


@functools.cache
def clean_error():
    return later_error(*series())


@pytest.mark.parametrize("row", [0, 600, LEARNT - 1])
@pytest.mark.parametrize("date", ODD)
def test_one_odd_date_does_not_spoil_later_answers(date, row):
    X, y = series()
    X.loc[row, "t"] = date
    assert later_error(X, y) < 1.3 * clean_error()


@pytest.mark.parametrize("loss", ["abs", "poisson"])
@pytest.mark.parametrize("order", ["forward", "backward", "twice over", "stuck", "half missing"])
def test_any_date_gets_a_finite_answer_after_any_order_of_dates(order, loss):
    X, y = busy_series(600)
    times = list(X["t"].dt.to_pydatetime())
    times = {
        "forward": times,
        "backward": times[::-1],
        "twice over": times[:300] * 2,
        "stuck": times[:300] + [times[300]] * 300,
        "half missing": [time if at % 2 else None for at, time in enumerate(times)],
    }[order]
    model = SMDRegressor(loss, interval=0.8)
    for x, time, target in zip(X.to_dict("records"), times, y, strict=True):
        model.learn_one(x | {"t": time}, target)
    for time in (dt.datetime(9999, 12, 31), dt.datetime(1, 1, 2), times[-1], None):
        x = {"t": time, "x": 0.0}
        bounds = model.predict_one(x, with_interval=True)
        assert np.isfinite([bounds.lower, model.predict_one(x), bounds.upper]).all()
    assert y.min() < model.predict_one({"t": times[-1], "x": 0.0}) < y.max()
