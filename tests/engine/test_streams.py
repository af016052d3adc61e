"""Ordered data of ordinary kinds, which the default rule must learn and not forget."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from river import preprocessing

from streamlearn import SMDRegressor
from support import as_dicts, linear_rows, progressive

MAPS = ["adaptive", "entropy", "euclidean", "pnorm"]
# The mean size of the noise in `linear_rows`.
NOISE = 0.3


def taught(X, y, loss="abs", mirror="adaptive"):
    model = SMDRegressor(loss, mirror)
    model.learn_many(X, y)
    return model


def saved_error(model, X, y):
    return abs(np.asarray(model.predict_many(X)) - y).mean()


def spells(random, rows, length):
    """Noise that stays alike for about `length` rows."""
    window = np.hanning(length)
    return np.convolve(random.normal(size=rows + length - 1), window, "valid") / np.hypot.reduce(
        window
    )


@pytest.mark.parametrize("mirror", MAPS)
def test_sensors_that_rest_at_night_keep_their_meaning(mirror):
    random = np.random.default_rng(0)
    is_day = np.arange(12_000) % 1200 > 700
    noise = random.normal(size=(12_000, 2)) * (0.02 + is_day[:, None])
    X = np.column_stack([is_day * (400 + 20 * noise[:, 0]), 19 + 2 * is_day + 0.2 * noise[:, 1]])
    y = np.where(is_day, 1.0, -1.0)
    assert np.logaddexp(0, -y * progressive(X, y, loss="logistic", mirror=mirror)).mean() < 0.05


@pytest.mark.parametrize("mirror", MAPS)
@pytest.mark.parametrize("loss", ["abs", "squared"])
@pytest.mark.parametrize("outage", [10, 80])
def test_a_meter_that_fails_at_the_end_erases_nothing(outage, loss, mirror):
    X, y = linear_rows(20_000)
    read = y + 300
    read[-outage:] = np.random.default_rng(0).normal(0, 0.01, outage)
    assert saved_error(taught(X, read, loss, mirror), X, y + 300) < 1.5 * NOISE


@pytest.mark.parametrize("mirror", MAPS)
def test_the_model_comes_back_after_a_long_outage(mirror):
    X, y = linear_rows(12_030)
    read = y + 300
    read[10_000:12_000] = 0
    assert saved_error(taught(X, read, mirror=mirror), X, y + 300) < 1.5 * NOISE


@pytest.mark.parametrize("mirror", MAPS)
@pytest.mark.parametrize("price", [999, 25_000])
def test_one_dear_product_is_learnt(price, mirror):
    random = np.random.default_rng(0)
    product = random.integers(0, 40, 15_000)
    prices = np.append(random.uniform(2, 20, 39), price)
    frame = pd.DataFrame({"product": [f"p{n}" for n in product]})
    model = taught(frame, prices[product] + random.normal(0, 0.5, len(product)), mirror=mirror)
    assert model.predict_one({"product": "p39"}) == pytest.approx(price, rel=0.01)
    assert model.predict_one({"product": "p3"}) == pytest.approx(prices[3], abs=0.5)


@pytest.mark.parametrize("mirror", MAPS)
def test_bulk_orders_get_a_slope(mirror):
    random = np.random.default_rng(0)
    is_bulk = random.random(30_000) < 0.01
    count = np.where(
        is_bulk, random.choice([300, 600, 1200], 30_000), random.integers(1, 6, 30_000)
    )
    model = taught(count[:, None], 4 * count + random.normal(size=30_000), mirror=mirror)
    for ordered in (2, 300, 600, 1200):
        assert model.predict_one({0: ordered}) == pytest.approx(4 * ordered, rel=0.05)


@pytest.mark.parametrize("mirror", MAPS)
def test_a_machine_that_ends_idle_keeps_its_slope(mirror):
    random = np.random.default_rng(0)
    load = (np.arange(16_000) // 2000 % 2 == 0) * random.uniform(10, 90, 16_000)
    model = taught(load[:, None], 5 + 12 * load + random.normal(size=16_000), mirror=mirror)
    assert model.predict_one({0: 70}) == pytest.approx(5 + 12 * 70, rel=0.01)


@pytest.mark.parametrize("mirror", MAPS)
@pytest.mark.parametrize("hours_closed", [1, 24, 700])
def test_closing_is_learnt_from_its_flag(hours_closed, mirror):
    X, y = linear_rows(20_000)
    is_closed = np.arange(len(y)) // hours_closed % 7 == 6
    sales = np.where(is_closed, 0, 500 + y)
    X = np.column_stack([X * ~is_closed[:, None], is_closed])
    assert abs(sales - progressive(X, sales, mirror=mirror))[10_000:].mean() < 1


def test_spells_that_a_column_explains_are_learnt_once_they_keep_coming():
    random, rows = np.random.default_rng(0), np.arange(40_000)
    is_raised = rows // 60 % 2
    # The flag is an old one when it starts to matter.
    y = random.normal(0, NOISE, len(rows)) + 300 * is_raised * (rows > 2000)
    assert abs(y - progressive(1.0 * is_raised[:, None], y))[20_000:].mean() < 1.5 * NOISE


@pytest.mark.parametrize("small", [0, 0.01, 1])
def test_rare_claims_among_small_amounts_count_in_the_total(small):
    random = np.random.default_rng(0)
    X = random.normal(size=(150_000, 3))
    y = (random.random(len(X)) < 0.002) * random.uniform(2000, 6000, len(X))
    y += small * random.random(len(X))
    late = slice(len(X) // 2, None)
    assert progressive(X, y, loss="squared")[late].sum() == pytest.approx(y[late].sum(), rel=0.25)


@pytest.mark.parametrize("rows_each", [150, 800])
def test_rows_grouped_by_store_leave_each_store_its_effect(rows_each):
    X, y = linear_rows(30 * rows_each, features=2)
    store = np.arange(len(y)) // rows_each
    y += np.random.default_rng(1).normal(0, 20, 30)[store]
    frame = pd.DataFrame(X).assign(store=store.astype(str))
    assert saved_error(taught(frame, y), frame, y) < 2 * NOISE


@pytest.mark.parametrize("seed", range(3))
def test_the_intercept_keeps_up_beside_many_words(seed):
    random = np.random.default_rng(seed)
    X = (random.random((2000, 60)) < 0.15) * random.integers(1, 4, (2000, 60))
    y = X @ random.normal(size=60) + random.normal(0, 0.1, 2000)
    words = scipy.sparse.csr_array(X)
    assert saved_error(taught(words, y), words, y) < 0.1


def test_a_clock_does_not_soak_up_passing_spells():
    random = np.random.default_rng(0)
    X, y = linear_rows(4000, features=2)
    X = np.column_stack([X, np.arange(len(y))])
    slopes = [taught(X, y + 20 * spells(random, len(y), 150)).weights[2] for _ in range(5)]
    # A slope that chased the spells would be about 0.3.
    assert np.abs(slopes).mean() < 0.02


def test_a_scaler_in_front_does_little_harm():
    random = np.random.default_rng(0)
    level = 45 + np.cumsum(random.normal(0, 0.15, 1500))
    X, y = level[:, None] + random.normal(size=(1500, 4)), level + random.normal(0, 0.1, 1500)

    def error(model):
        total = 0.0
        for x, target in zip(as_dicts(X), y, strict=True):
            total += abs(model.predict_one(x) - target)
            model.learn_one(x, target)
        return total

    assert error(preprocessing.StandardScaler() | SMDRegressor()) < 1.3 * error(SMDRegressor())


@pytest.mark.parametrize("trend", [0, 30])
def test_a_row_number_beside_many_categories_gets_its_true_slope(trend):
    random, rows = np.random.default_rng(0), np.arange(30_000.0)
    X = pd.DataFrame({f"c{n}": random.choice(list("uvw"), len(rows)) for n in range(6)})
    mean = (X["c0"] == "u") + trend * rows / len(rows)
    model = taught(X.assign(row=rows), mean + random.normal(size=len(rows)))
    assert saved_error(model, X.assign(row=rows), mean) < 0.2
