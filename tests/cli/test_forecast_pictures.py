"""The pictures with which a report on ordered data leads."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamlearn.session import tracing
from support import cli
from support.pages import Page

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def shops(days=90, count=40):
    """The shop `<b>7` is the noisiest for its size."""
    random, numbers = np.random.default_rng(0), np.tile(np.arange(count), days)
    noise = np.where(numbers == 7, 0.9, 0.01) * random.uniform(-1, 1, len(numbers))
    return pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01", periods=days).repeat(count),
            "shop": [f"<b>{number}" for number in numbers],
            "y": 2e9 * (1 + numbers / count) * (1 + noise),
        }
    )


def page_of(frame, *command):
    frame.to_csv("a.csv", index=False)
    result = cli(*command, "a.csv", "--target=y", "--report=r.html")
    assert result.exit_code == 0, result.stderr
    html = Path("r.html").read_text(encoding="utf-8")
    assert not re.search(r"\de\+\d|×10", html + result.stdout)
    return Page(html)


def worst_of(page):
    return page.texts[page.texts.index("The worst series") + 2]


def test_a_panel_leads_with_its_dates_its_band_and_its_worst_series():
    frame = shops()
    page = page_of(frame[:2800], "run", "--series=shop", "--interval=0.8", "--save=m.sl")
    assert page.texts.index("Prediction against actual") < page.texts.index("Accuracy")
    assert {"80% interval", "Mean of 40 series", "2024-01-22", "3B"} < set(page.texts)
    assert "one step ahead" in " ".join(page.texts)
    assert (worst_of(page), "b" in page.tags) == ("<b>7", False)
    page = page_of(frame[2800:], "evaluate", "m.sl")
    assert "A frozen forecast" in " ".join(page.texts)
    assert worst_of(page) == "<b>7"


def test_a_rare_series_is_not_named():
    page = page_of(shops(days=4), "run", "--series=shop")
    assert worst_of(page).startswith("<id ")
    assert "<b>" not in " ".join(page.texts)


def test_only_the_latest_rows_are_kept_and_a_wild_time_is_not_drawn(monkeypatch):
    monkeypatch.setattr(tracing, "MOST_ROWS", 100)
    frame = shops(days=1000, count=1).drop(columns="shop")
    frame.loc[999, "day"] = pd.Timestamp("2099-01-01")
    texts = page_of(frame, "run").texts
    dates = [text for text in texts[: texts.index("Accuracy")] if re.fullmatch(r"2[\d-]{3,}", text)]
    assert "2026-06" <= min(dates) < max(dates) <= "2026-10"


def test_an_evaluation_with_a_lag_is_not_called_a_forecast():
    frame = shops(days=300, count=1)[["y"]].assign(x=0)
    page_of(frame[:200], "run", "--derive=lag:y", "--save=m.sl")
    text = " ".join(page_of(frame[200:], "evaluate", "m.sl").texts)
    assert "its lags read these rows' actual values" in text
    assert "frozen forecast" not in text


def test_dates_in_no_order_have_no_such_picture_but_are_still_dates():
    frame = shops(days=3000, count=1).drop(columns="shop")
    frame["y"] = 10 * np.sin(np.arange(3000) / 500)
    texts = page_of(frame.sample(frac=1, random_state=0), "run", "--shuffle").texts
    assert "Prediction against actual" not in texts
    assert {"2026", "2028"} < set(texts[texts.index("What each column does") :])


@pytest.mark.parametrize("horizon", [1, 7])
def test_a_backtest_shows_frozen_forecasts_and_the_error_by_horizon(horizon):
    page = page_of(shops(), "backtest", f"--horizon={horizon}", "--interval=0.8", "--derive=lag:y")
    assert page.texts.index("Forecast against actual") < page.texts.index("Accuracy")
    assert "frozen forecasts" in " ".join(page.texts)
    assert {"80% interval", "last value", "last season"} < set(page.texts)
    assert ("Error by horizon" in page.texts) == (horizon > 1)
    assert (worst_of(page), "b" in page.tags) == ("<b>7", False)


@pytest.mark.parametrize("targets", [[0.0], [1e308, -1.7e308]])
@pytest.mark.parametrize("days", [1, 2, 40])
def test_odd_panels_get_a_page(targets, days):
    shops(days, count=4).assign(y=np.resize(targets, 4 * days)).to_csv("a.csv", index=False)
    assert cli("run", "a.csv", "--series=shop", "--report=r.html").exit_code == 0
    assert "Accuracy" in Page(Path("r.html").read_text(encoding="utf-8")).texts


def test_a_backtest_over_years_is_drawn():
    frame = shops(days=30, count=5).assign(day=np.arange(1990, 2020).repeat(5))
    page = page_of(frame, "backtest", "--time=day", "--series=shop", "--horizon=2")
    assert "2010" in page.texts
