"""Public holidays as features."""

import sys

import numpy as np
import pandas as pd
import pytest
from pandas.tseries.holiday import USFederalHolidayCalendar

from streamlearn import SMDRegressor, UsageError
from streamlearn.checks import check_features


def described(spec, when):
    row = SMDRegressor(derive=["none", f"holidays:at,{spec}"])._model.derive_row({"at": when})
    return [cell for name, cell in row.items() if name != "at"]


@pytest.mark.parametrize(
    ("spec", "when", "expected"),
    [
        ("country=US", "2024-07-04T23:30-05:00", ["holiday", "Independence Day"]),
        ("country=us", "2024-11-29", ["day after", "after Thanksgiving Day"]),
        ("country=US", "2023-12-31", ["day before at a weekend", "before New Year's Day"]),
        ("country=DE", "2025-01-06", ["ordinary day", None]),
        ("country=DE,subdivision=BY", "2025-01-06", ["holiday", "Epiphany"]),
    ],
)
def test_a_local_date_is_described_in_english_whatever_the_locale(
    spec, when, expected, monkeypatch
):
    monkeypatch.setenv("LANGUAGE", "th")
    assert described(spec, pd.Timestamp(when)) == expected


def test_a_model_learns_the_holidays_of_pandas_by_either_door():
    X = pd.DataFrame({"at": pd.date_range("2015-01-01", "2018-12-31")})
    is_holiday = X["at"].isin(USFederalHolidayCalendar().holidays("2015", "2019")).to_numpy()
    y = 100 - 30 * is_holiday + np.random.default_rng(0).normal(size=len(X))
    one, many = (SMDRegressor(derive="holidays:at,country=US") for _ in range(2))
    many.learn_many(X[:-365], y[:-365])
    for x, target in zip(X[:-365].to_dict("records"), y, strict=False):
        one.learn_one(x, target)
    assert one.weights == many.weights
    errors = abs(many.predict_many(X[-365:]) - y[-365:])
    assert errors[is_holiday[-365:]].mean() < 8
    assert errors.mean() < 1.5


def test_it_keeps_the_contract():
    found = check_features("holidays:day,country=US")
    assert [result.status for result in found][:4] == ["passed"] * 4


def test_what_is_lacking_is_named(monkeypatch):
    day = pd.Timestamp("2024-01-01")
    with pytest.raises(UsageError, match="no country 'XX'"):
        described("country=XX", day)
    with pytest.raises(UsageError, match="subdivision of US 'ZZ'"):
        described("country=US,subdivision=ZZ", day)
    monkeypatch.setitem(sys.modules, "holidays", None)
    with pytest.raises(UsageError, match="pip install holidays"):
        described("country=US", day)
