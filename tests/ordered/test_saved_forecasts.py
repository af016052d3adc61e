"""A model that learns no more answers later rows about as well as the truth does."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from scipy.stats import norm

from streamlearn import SMDClassifier, SMDRegressor
from support.ordered_rows import daily_wave, dated, log_loss, mae, persistent, taught

MIRRORS = ["adaptive", "entropy", "euclidean:radius=20"]
NUMBERS = [{"mirror": mirror} for mirror in MIRRORS] + [{"loss": "squared"}]


def daily_cycle():
    X, random = dated(2500)
    return X, 8 * daily_wave(X), random


def weekly_cycle():
    X, random = dated(1200, "D")
    return X, np.array([0, 1, 1, 2, 5, -6, -8])[X["t"].dt.day_of_week], random


def yearly_cycle():
    X, random = dated(2000, "D")
    return X, 10 * np.sin(X["t"].dt.day_of_year.to_numpy() * 2 * np.pi / 365.25), random


def trend():
    X, random = dated(2500)
    return X, np.arange(2500) / 50, random


def trend_by_row_number():
    X, baseline, random = trend()
    return X.assign(t=np.arange(len(X))), baseline, random


def lasting_move():
    X, random = dated(2500)
    return X, 15.0 * (np.arange(2500) > 1200), random


def later_error(kind, options):
    """Give the mean distance from the truth over the last fifth of the rows. The noise is 1."""
    X, baseline, random = kind()
    truth, learnt = 100 + 2 * X["x"] + baseline, len(X) * 4 // 5
    y = truth + random.normal(size=len(X))
    model = taught(SMDRegressor(**options), X[:learnt], y[:learnt])
    return mae(model.predict_many(X[learnt:]), truth[learnt:])


@pytest.mark.parametrize("options", NUMBERS, ids=str)
@pytest.mark.parametrize("kind", [daily_cycle, weekly_cycle, lasting_move])
def test_a_short_cycle_or_a_new_level_goes_on(kind, options):
    assert later_error(kind, options) < 0.5


@pytest.mark.parametrize("options", NUMBERS, ids=str)
@pytest.mark.parametrize("derive", ["auto", "none"])
def test_a_yearly_cycle_goes_on(derive, options):
    assert later_error(yearly_cycle, options | {"derive": derive}) < 0.8


def test_a_calendar_that_only_followed_the_level_is_not_saved():
    X, random = dated(20_000, "5min")
    y = persistent(random, len(X), kept=0.998)
    answers = taught(SMDRegressor(), X[["t"]][:16_000], y[:16_000]).predict_many(X[["t"]][18_000:])
    assert answers.std() < 0.3 * y.std()


@pytest.mark.parametrize("options", [{}, {"derive": "none"}, {"l2": 1e-4}], ids=str)
@pytest.mark.parametrize("rise", [0, 3])
def test_a_row_number_beside_categories_gets_no_false_slope(rise, options):
    random, rows = np.random.default_rng(5), np.arange(40_000.0)
    X = pd.DataFrame({n: random.choice(list("uvw"), len(rows)) for n in "abcdef"}).assign(row=rows)
    truth = rise * rows / 20_000
    y = truth + random.normal(size=len(rows))
    model = taught(SMDRegressor(**options), X[:20_000], y[:20_000])
    assert mae(model.predict_many(X), truth) < 0.2


@pytest.mark.parametrize("options", NUMBERS, ids=str)
@pytest.mark.parametrize("kind", [trend, trend_by_row_number])
def test_a_true_trend_goes_on(kind, options):
    # To stay at the last value would miss by 5.
    assert later_error(kind, options) < 1.5


@pytest.mark.parametrize("options", [{}, {"mirror": "entropy"}, {"loss": "squared"}], ids=str)
@pytest.mark.parametrize("ending", ["holiday", "typo"])
def test_an_odd_ending_is_not_carried_into_later_weeks(ending, options):
    X, baseline, random = daily_cycle()
    truth = 100 + 2 * X["x"].to_numpy() + baseline
    y = (truth + random.normal(size=len(X)))[:2000]
    if ending == "holiday":
        y[-24:] -= 30
    else:
        y[-1] *= 1000
    model = taught(SMDRegressor(**options), X[:2000], y)
    assert mae(model.predict_many(X[2168:]), truth[2168:]) < 1.5


def test_most_random_walks_along_a_row_number_are_given_no_trend():
    drifts = []
    for seed in range(7):
        X, random = dated(3000, seed=seed)
        X["t"] = np.arange(3000)
        y = random.normal(size=1500).cumsum()
        answers = taught(SMDRegressor(), X[:1500], y).predict_many(X.assign(x=0.0)).to_numpy()
        drifts.append(abs(answers[-168:].mean() - answers[2160:2328].mean()))
    # In those 672 rows, a line through the walk's ends would typically move by 12.
    assert np.median(drifts) < 2


@pytest.mark.parametrize("options", NUMBERS, ids=str)
@pytest.mark.parametrize("direction", [1, -1])
def test_rows_sorted_by_a_feature_still_teach_its_slope(direction, options):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"area": random.uniform(20, 120, 2500), "x": random.normal(size=2500)})
    truth = 0.5 * X["area"] + 2 * X["x"]
    order = np.argsort(direction * X["area"][:2000])
    y = truth[order] + random.normal(size=2000)
    model = taught(SMDRegressor(**options), X.iloc[order], y)
    assert mae(model.predict_many(X[2000:]), truth[2000:]) < 0.5


@pytest.mark.parametrize("mirror", MIRRORS)
@pytest.mark.parametrize("seed", range(3))
def test_rare_clicks_of_noise_stay_rare(seed, mirror):
    X, random = dated(28_000, "min", seed)
    y = random.random(20_000) < 0.005
    y[-1] = True
    chances = taught(SMDClassifier(mirror=mirror), X[:20_000], y).predict_proba_many(X[20_000:])
    assert 0.003 < chances[True].mean() < 0.009
    # The first rows follow a click, and may get some level.
    assert chances[True][10:].max() < 0.03


@pytest.mark.parametrize("mirror", MIRRORS)
def test_a_quantile_follows_the_cycle_and_the_trend(mirror):
    X, random = dated(3000)
    centre = 8 * daily_wave(X) + np.arange(3000) / 100
    y = centre + random.normal(size=3000)
    model = taught(SMDRegressor("pinball:0.9", mirror), X[:2400], y[:2400])
    assert mae(model.predict_many(X[2400:]), centre[2400:] + norm.ppf(0.9)) < 1


@pytest.mark.parametrize("mirror", MIRRORS)
def test_counts_follow_the_cycle_and_their_growth(mirror):
    X, random = dated(3000)
    rate = np.exp(1 + daily_wave(X) + 0.3 * X["x"] + np.arange(3000) / 2000)
    model = taught(SMDRegressor("poisson", mirror), X[:2400], random.poisson(rate[:2400]))
    assert mae(np.log(model.predict_many(X[2400:])), np.log(rate[2400:])) < 0.1


@pytest.mark.parametrize("mirror", MIRRORS)
def test_chances_follow_the_cycle_and_a_steep_trend(mirror):
    X, random = dated(5000)
    truth = expit(2 * daily_wave(X) + X["x"] + np.arange(5000) / 800 - 4).to_numpy()
    y = random.random(5000) < truth
    chances = taught(SMDClassifier(mirror=mirror), X[:4000], y[:4000]).predict_proba_many(X[4000:])
    assert log_loss(chances[True], y[4000:]) < 1.1 * log_loss(truth[4000:], y[4000:])


@pytest.mark.parametrize("last_run", [0, 24])
def test_many_labels_follow_the_cycle_even_after_a_day_of_one(last_run):
    X, random = dated(3500)
    logits = np.column_stack([2 * daily_wave(X), X["x"], np.zeros(3500)])
    y = np.array(list("abc"))[(logits + random.gumbel(size=logits.shape)).argmax(axis=1)]
    y[3000 - last_run : 3000] = "c"
    chances = taught(SMDClassifier(), X[:3000], y[:3000]).predict_proba_many(X[3168:])
    assert mae(chances[list("abc")], softmax(logits[3168:], axis=1)) < 0.06


@pytest.mark.parametrize("first", [3000, 4100, 5000])
def test_a_date_that_first_comes_late_does_no_harm(first):
    X, random = dated(first + 2000)
    truth = 3 * X["x"].to_numpy()
    y = truth + random.normal(size=len(X))
    model = taught(SMDRegressor(), X[["x"]][:first], y[:first])
    model.learn_many(X[first:-1000], y[first:-1000])
    assert mae(model.predict_many(X[-1000:]), truth[-1000:]) < 0.6
