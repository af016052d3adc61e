"""Saved models of panels and of regular series, scored on the rows that came later."""

import numpy as np
import pandas as pd
import pytest

from streamlearn import SMDRegressor
from streamlearn.estimators.batches import block_of
from support.panels import WEEK, Panel


def ends_of(model, X):
    return model._model.predict(block_of(X))[:, 1:3].T


def dates(rows, step="D"):
    return pd.DataFrame({"t": pd.date_range("2010-01-01", periods=rows, freq=step)})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"series": "shop"},
        {"loss": "squared"},
        {"loss": "gamma"},
        {"mirror": "entropy"},
        {"derive": "lag:y,back=7d"},
    ],
    ids=str,
)
def test_shops_of_every_size_share_one_week(options):
    panel = Panel()
    errors = panel.errors(panel.teach(SMDRegressor(**options)))
    assert errors.mean() < 1.15
    assert errors.max() < 1.6


def promotions(panel):
    panel.X["offer"] = 1.0 * (panel.random.random(len(panel.X)) < 0.15)
    panel.set_truth(panel.truth * (1 + 0.5 * panel.X["offer"].to_numpy()))


def one_effect_for_all(panel):
    panel.X["x"] = x = panel.random.normal(size=len(panel.X))
    panel.set_truth(panel.size + 3 * x, noise=0.3)


def a_column_that_grows_with_the_shop(panel):
    panel.X["visits"] = visits = panel.size * panel.random.lognormal(0, 0.4, len(panel.X))
    panel.set_truth(0.3 * visits)


def a_shared_trend(panel):
    panel.set_truth(100 + 10 * panel.shop + 0.5 * panel.day + 10 * WEEK[panel.day % 7], noise=1.0)


def a_week_for_each_shop(panel):
    panel.set_truth(panel.size * WEEK[(panel.day + panel.shop) % 7])


def absent_rows(panel):
    panel.y[(panel.random.random(len(panel.y)) < 0.2) & ~panel.is_later] = np.nan


def a_holiday_at_the_end(panel):
    panel.y[panel.day == panel.day[panel.is_later][0] - 1] *= 0.3


@pytest.mark.parametrize(
    "change",
    [
        promotions,
        one_effect_for_all,
        a_column_that_grows_with_the_shop,
        a_shared_trend,
        a_week_for_each_shop,
        absent_rows,
        a_holiday_at_the_end,
    ],
)
@pytest.mark.parametrize("series", ["shop", "auto"])
def test_a_panel_is_forecast_nearly_as_well_as_by_the_truth(change, series):
    change(panel := Panel())
    assert panel.errors(panel.teach(SMDRegressor(series=series))).mean() < 1.3


@pytest.mark.parametrize("series", ["shop", "auto"])
def test_a_key_of_many_words_is_no_free_text(series):
    panel = Panel()
    panel.X["shop"] = "the corner shop of " + panel.X["shop"]
    assert panel.errors(panel.teach(SMDRegressor(series=series))).mean() < 1.3


def test_a_new_shop_borrows_the_week_of_the_rest():
    panel = Panel()
    panel.y[(panel.shop == 17) & (panel.day < 200 - 14 - 3)] = np.nan
    errors = panel.errors(panel.teach(SMDRegressor()))
    # Its own mean would be five times as far off as the truth.
    assert errors[17] < 2.5
    assert np.delete(errors, 17).mean() < 1.15


def test_a_shop_that_has_doubled_for_good_is_followed():
    panel = Panel(largest=3)
    panel.set_truth(panel.truth * np.where((panel.shop == 3) & (panel.day > 140), 2, 1))
    assert panel.errors(panel.teach(SMDRegressor()))[3] < 3


@pytest.mark.parametrize("step", ["MS", "ME"])
def test_a_season_that_changes_is_followed_by_its_lag(step):
    random, season = np.random.default_rng(0), 12
    y = 100 + random.normal(size=(40, season)).cumsum(axis=0).ravel() * 3
    X = dates(len(y), step)
    model = SMDRegressor().fit(X[:-season], y[:-season])
    assert model.time_parts["own_past"] == {"is_panel": False, "seasonal_lags": [season]}
    last_year = abs(y[-2 * season : -season] - y[-season:]).mean()
    assert abs(model.predict_many(X[-season:]) - y[-season:]).mean() < 1.3 * last_year


def test_holidays_that_come_back_each_year_are_learnt():
    X = dates(6 * 365)
    day = X["t"].dt
    is_fixed = (day.month == 7) & (day.day == 14)
    is_moving = (day.month == 5) & (day.day > 24) & (day.day_of_week == 0)
    truth = 100 * np.where(is_fixed | is_moving, 0.5, 1.0)
    y = truth + np.random.default_rng(0).normal(size=len(X))
    model = SMDRegressor().fit(X[:-365], y[:-365])
    assert abs(model.predict_many(X[-365:]) - truth[-365:]).max() < 10


def test_the_interval_of_a_random_walk_widens_as_its_errors_do():
    y, X = np.random.default_rng(0).normal(size=3000).cumsum(), dates(3025)
    lower, upper = ends_of(SMDRegressor(interval=0.8).fit(X[:3000], y), X[3000:])
    assert (upper - lower)[[0, 24]] == pytest.approx([2.56, 12.8], rel=0.25)


def test_intervals_cover_small_and_large_shops_at_every_step():
    panel = Panel(shops=200, days=300)
    walks = panel.random.normal(size=(300, 200)).cumsum(axis=0).ravel()
    panel.set_truth(panel.size * (2 + 0.02 * walks), noise=0.01 * panel.size)
    later = panel.is_later
    lower, upper = ends_of(panel.teach(SMDRegressor(interval=0.8)), panel.X[later])
    is_covered = ((lower <= panel.y[later]) & (panel.y[later] <= upper)).reshape(14, 200)
    parts = is_covered[:2], is_covered[-2:], is_covered[:, :100], is_covered[:, 100:]
    assert [part.mean() for part in parts] == pytest.approx([0.8] * 4, abs=0.05)


def test_intervals_of_a_young_panel_cover_as_asked():
    panel = Panel(shops=1000, days=44)
    walks = panel.random.normal(size=(44, 1000)).cumsum(axis=0).ravel()
    panel.set_truth(panel.size * np.exp(0.03 * walks), noise=0.001 * panel.size)
    first = panel.is_later & (panel.day < 33)
    lower, upper = ends_of(panel.teach(SMDRegressor(interval=0.8)), panel.X[first])
    is_covered = (lower <= panel.y[first]) & (panel.y[first] <= upper)
    assert is_covered.mean() == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("loss", ["squared", "tweedie"])
@pytest.mark.parametrize("shops", [1, 20])
def test_a_mean_counts_rare_sales_in_full(loss, shops):
    random, rows = np.random.default_rng(0), 12_000
    hours = pd.date_range("2020-01-01", periods=rows // shops, freq="h").repeat(shops)
    X = pd.DataFrame({"t": hours, "shop": [f"s{row % shops}" for row in range(rows)]})
    y = random.binomial(1, 0.02, rows) * random.gamma(2, 25, rows)
    model, forecasts = SMDRegressor(loss=loss).fit(X[:8000], y[:8000]), []
    for origin in range(8000, rows, 200):
        forecasts.append(model.predict_many(X[origin:][:200]))
        model.partial_fit(X[origin:][:200], y[origin:][:200])
    assert np.mean(forecasts) == pytest.approx(1.0, rel=0.25 if shops == 1 else 0.5)


def test_intervals_are_of_the_targets_size_from_the_first_row():
    panel, model, widths = Panel(days=20, largest=2), SMDRegressor(interval=0.8, series="shop"), []
    for x, y in zip(panel.X.to_dict("records"), 1e9 * panel.y, strict=True):
        widths.append(model.predict_one(x, with_interval=True).width)
        model.learn_one(x, y)
    assert 1e8 < max(widths) < 1e10


def test_a_forecast_without_the_features_goes_by_the_series_own_past():
    a_column_that_grows_with_the_shop(panel := Panel())
    panel.X["visits"] *= WEEK[panel.day % 7] * (1 + panel.day / 100)
    panel.set_truth(0.3 * panel.X["visits"].to_numpy())
    model = panel.teach(SMDRegressor(interval=0.8))
    with pytest.warns(UserWarning, match="own past alone"):
        found = model.forecast(14)
    y, size = panel.y[panel.is_later], panel.size[panel.is_later]
    median = 0.3 * size * (WEEK[panel.day % 7] * (1 + panel.day / 100))[panel.is_later]
    ours, least = (np.mean(abs(guess - y) / size) for guess in (found["prediction"], median))
    assert ours < 1.2 * least
    # The intervals of the model that knows the features would hold about a sixth.
    assert 0.7 < ((found["lower"] <= y) & (y <= found["upper"])).mean() < 0.97


def test_of_columns_that_wander_together_the_one_that_matters_is_found():
    random = np.random.default_rng(0)
    walks = random.normal(size=(3020, 20)).cumsum(axis=0)
    X = dates(3020).join(pd.DataFrame(walks + 2 * walks[:, :1]).add_prefix("x"))
    y = 500 + X["x7"] + 0.01 * random.normal(size=3020)
    model = SMDRegressor().fit(X[:3000], y[:3000])
    assert model.weights["x7"] == pytest.approx(1, abs=0.1)


def test_a_quantile_of_a_panel_covers():
    panel = Panel(shops=50)
    forecasts = panel.teach(SMDRegressor(loss="pinball:0.9")).predict_many(panel.X[panel.is_later])
    assert (panel.y[panel.is_later] <= forecasts).mean() == pytest.approx(0.9, abs=0.04)


def test_a_target_that_was_never_negative_gets_no_negative_answer():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=3000)})
    y = 1.0 * random.poisson(np.exp(X["x"]))
    model, far = SMDRegressor(loss="squared", interval=0.9, derive="none").fit(X, y), {"x": -4.0}
    assert ends_of(model, X).min() == model.predict_one(far) == 0
    assert model.predict_one(far, with_interval=True).lower == 0
    model.learn_one({"x": -2.0}, -1.0)
    assert model.predict_one(far) < 0


def test_the_interval_of_a_far_quantile_covers_as_asked():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=8000)})
    y = X["x"] + random.normal(size=8000)
    model = SMDRegressor(loss="pinball:0.99", interval=0.5).fit(X[:6000], y[:6000])
    lower, upper = ends_of(model, X[6000:])
    assert ((lower <= y[6000:]) & (y[6000:] <= upper)).mean() == pytest.approx(0.5, abs=0.06)
