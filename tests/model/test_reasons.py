"""Each input column's whole effect, beside planted truths and Shapley values by brute force."""

import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from streamlearn import BatchRegressor, SMDClassifier, SMDRegressor, load
from streamlearn.model.reasons import explaining
from support import cli

MODELS = Path(__file__).parents[1] / "models"
TOWNS = {"Oslo": 1.0, "Bergen": -1.0, "Molde": 3.0}


def shop_rows(rows, seed=0):
    """A slope, a curve, a pair, a category, gaps that matter, and a column that does not."""
    random = np.random.default_rng(seed)
    a, b, c, noise = random.normal(size=(4, rows))
    town = random.choice(list(TOWNS), rows, p=[0.7, 0.2, 0.1])
    c[random.random(rows) < 0.2] = np.nan
    of_town = pd.Series(town).map(TOWNS).to_numpy()
    truth = {"a": 2 * a + a * b / 2, "b": b * b - 1 + a * b / 2, "town": of_town - 0.8}
    truth |= {"c": np.where(np.isnan(c), 2.0, c) - 0.4, "noise": 0 * a}
    X = pd.DataFrame({"a": 50 + 10 * a, "b": b, "c": c, "town": town, "noise": noise})
    y = 20 + sum(truth.values()) + random.normal(0, 0.2, rows)
    return X.assign(years=random.uniform(1, 2, rows)), y, pd.DataFrame(truth)


def effects(model, X):
    return pd.DataFrame([model.explain_one(x) for x in X.to_dict("records")]).fillna(0.0)


def reloaded(model, tmp_path):
    model.save(tmp_path / "m.sl")
    return load(tmp_path / "m.sl")


def margins(model, X):
    if isinstance(model, SMDClassifier):
        logits = model._outputs(X)
        return logits[:, 0] if logits.shape[1] == 2 else logits.max(axis=1)
    answers = np.asarray(model.predict_many(X))
    return np.log(answers) if model._model.settings.loss.link == "log" else answers


def rms(values):
    return np.sqrt((values**2).mean(axis=0))


def labels(count):
    return lambda y: np.digitize(y, np.quantile(y, np.arange(1, count) / count))


HEADS = {
    "number": (SMDRegressor, {}, np.asarray),
    "penalties": (SMDRegressor, {"l1": 0.03, "l2": 0.1}, np.asarray),
    "interval": (SMDRegressor, {"interval": 0.8}, np.asarray),
    "log link": (SMDRegressor, {"loss": "poisson", "exposure": "years"}, np.abs),
    "two labels": (SMDClassifier, {}, labels(2)),
    "four labels": (SMDClassifier, {}, labels(4)),
    "fixed step": (SMDRegressor, {"mirror": "euclidean", "step": 1e-4}, np.asarray),
}


@pytest.mark.parametrize("rows", [0, 3, 4000])
@pytest.mark.parametrize("head", HEADS)
def test_the_columns_alone_add_up_to_the_margin_of_every_head(head, rows):
    (kind, options, target), (X, y, _) = HEADS[head], shop_rows(4000)
    model = kind(**options)
    model.learn_many(X[:rows], target(y)[:rows])
    new = shop_rows(30, seed=1)[0]
    new.loc[:4, "a"], new.loc[4:6, "town"] = [np.nan, np.inf, 1e9, -1e9, 900], ["new", None, ""]
    found = effects(model, new)
    np.testing.assert_allclose(found.sum(axis=1), margins(model, new), rtol=1e-8, atol=1e-8)
    assert set(found) <= {*X, "<typical>", "<limit>"}
    assert head == "four labels" or found["<typical>"].nunique() == 1


@pytest.mark.parametrize("head", ["penalties", "log link", "two labels", "fixed step", "fit"])
def test_effects_average_zero_over_the_learnt_rows(head, tmp_path):
    X, y, _ = shop_rows(4000)
    if head == "fit":
        model = BatchRegressor("lad").fit(X, y)
    else:
        kind, options, target = HEADS[head]
        model = kind(**options).partial_fit(X, target(y))
    found = effects(reloaded(model, tmp_path), X[:600])[["a", "b", "c", "town"]]
    assert (abs(found.mean()) < 0.05 * found["a"].std() + 0.1 * found.std()).all()


def test_a_numeric_step_knows_the_mean_row_after_a_merge(tmp_path):
    (X, y, _), paths = shop_rows(300), [tmp_path / name for name in ("a.sl", "b.sl", "m.sl")]
    for rows, path in zip([slice(100), slice(100, None)], paths, strict=False):
        SMDRegressor(mirror="euclidean", step=1e-4).partial_fit(X[rows], y[rows]).save(path)
    cli("merge", *paths[:2], "--save", paths[2])
    found = effects(load(paths[2]), X)
    np.testing.assert_allclose(found[X.columns].mean(), 0, atol=1e-9)


def test_planted_effects_are_found():
    (X, y, _), (new, _, truth) = shop_rows(20_000), shop_rows(200, seed=1)
    found = effects(SMDRegressor().fit(X, y), new)
    assert (rms(found[truth.columns] - truth) < 0.2).all()
    assert found["<typical>"][0] == pytest.approx(20, abs=0.15)


def test_a_bend_is_shared_as_shapley_values_by_brute_force_share_it():
    random, names = np.random.default_rng(0), list("abcdef")
    X = pd.DataFrame(random.normal(size=(20_000, 6)), columns=names)
    model = SMDRegressor().fit(X, np.exp(X @ [0.5, 0.3, -0.3, 0.2, 0.2, 0.0]))
    assert model.terms[0]["name"] == "<linear>"
    subsets, background = np.array(list(itertools.product([0, 1], repeat=6))), X.to_numpy()[:1000]
    shapley = []
    for x in X.to_numpy()[-25:]:
        mixed = np.where(subsets[:, None], x, background).reshape(-1, 6)
        worth = model.predict(pd.DataFrame(mixed, columns=names)).reshape(64, -1).mean(axis=1)
        sizes = subsets.sum(axis=1)[:, None] - subsets
        weights = 1 / (6 * np.vectorize(math.comb)(5, sizes))
        shapley.append(worth @ (weights * (2 * subsets - 1)))
    errors = rms(effects(model, X[-25:])[names].to_numpy() - shapley)
    assert (errors < 0.2 * rms(np.array(shapley)) + 0.01).all()


def test_a_date_has_its_trend_and_seasons_and_the_level_is_apart(tmp_path):
    random, at = np.random.default_rng(0), np.arange(4000)
    X = pd.DataFrame({"t": pd.date_range("2023-01-02", periods=4000, freq="h")})
    X["x"], of_time = random.normal(size=4000), at / 1000 + 2 * np.sin(at * np.pi / 12)
    spell = np.convolve(random.normal(0, 0.03, 4019), np.ones(20), "valid")
    model = SMDRegressor().fit(X, 30 + of_time + X["x"] + spell)
    rows = pd.concat([X[::19], X[-1:].assign(t=X["t"].max() + pd.Timedelta("1h"))])
    found = effects(model := reloaded(model, tmp_path), rows)
    assert set(found) - {"<level>", "<own past>"} == {"t", "x", "<typical>"}
    assert len(found.columns) == 4
    at_zero = margins(model, X.assign(x=0.0))
    assert rms(found["t"][:-1] - (at_zero - at_zero.mean())[::19]) < 0.2
    assert np.corrcoef(found["t"][:-1], of_time[::19])[0, 1] > 0.95
    assert rms(found["x"] - rows["x"].to_numpy()) < 0.1
    np.testing.assert_allclose(found.sum(axis=1), margins(model, rows))
    timeless = model.explain_one({"x": 1.0})
    assert timeless["x"] == pytest.approx(1, abs=0.2)
    assert sum(timeless.values()) == pytest.approx(model.predict_one({"x": 1.0}))


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_a_panel_is_explained_in_each_series_own_units(loss):
    random, sizes = np.random.default_rng(0), np.tile([10.0, 30, 100, 300], 401)
    days = pd.date_range("2023-01-02", periods=401).repeat(4)
    X = pd.DataFrame({"day": days, "shop": list("abcd") * 401, "sale": random.integers(0, 2, 1604)})
    y = sizes * (1 + 0.5 * X["sale"] + random.normal(0, 0.02, 1604))
    model = SMDRegressor(loss, series="shop", time="day").fit(X[:-4], y[:-4])
    rows = pd.concat([X[-4:], X[-1:].assign(shop="new")]).assign(sale=1)
    found = effects(model, rows)
    np.testing.assert_allclose(found.sum(axis=1), margins(model, rows))
    assert set(found) == {"day", "shop", "sale", "<own past>", "<typical>"}
    usual, sale = 1.25 * sizes[:4], 0.25 * sizes[:4]
    if loss == "poisson":
        usual, sale = np.log(usual), np.log(1.5) / 2
    np.testing.assert_allclose(found["shop"][:4], usual - usual.mean(), atol=0.07 * usual.std())
    np.testing.assert_allclose(found["sale"][:4], sale, rtol=0.2)


def test_words_tags_products_and_lags_have_plain_names(tmp_path):
    random = np.random.default_rng(0)
    words = random.choice([f"w{a}{b}" for a in "abcdefg" for b in "abcdefg"], (2000, 12))
    X = pd.DataFrame({"note": list(map(" ".join, words)), "p": random.normal(size=2000)})
    X["q"], X["tags=red"] = random.choice(["u", "v"], 2000), random.random(2000) < 0.3
    X.loc[1990:1992, "note"] += " seldom"
    has_word = X["note"].str.contains("waa")
    rows = [{k: v for k, v in x.items() if v is not False} for x in X.to_dict("records")]
    model = SMDRegressor(derive=["auto", "cross:p,q", "lag:p"])
    for x, y in zip(rows, 5 + 2 * has_word + X["tags=red"], strict=True):
        model.learn_one(x, y)
    model = reloaded(model, tmp_path)
    found = pd.DataFrame(map(model.explain_one, rows[-100:]))
    assert set(found) == {"note", "tags", "p", "q", "p*q", "p.lag1", "<typical>"}
    assert rms(found["note"] - 2 * (has_word - has_word.mean())[-100:].to_numpy()) < 0.15
    assert rms(found["tags"] - (X["tags=red"] - 0.3)[-100:].to_numpy()) < 0.1


def test_the_levels_of_a_numbered_column_are_part_of_its_effect():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"shop": random.integers(0, 60, 12_000), "x": random.normal(size=12_000)})
    truth = random.normal(size=60)[X["shop"]]
    found = effects(SMDRegressor().fit(X, truth + X["x"] + random.normal(0, 0.2, len(X))), X[:100])
    assert set(found) == {"shop", "x", "<typical>"}
    assert rms(found["shop"] - (truth - truth.mean())[:100]) < 0.15


def test_a_lone_count_is_measured_from_its_absence():
    matrix, model = sparse.random(3000, 50, 0.1, "csr", random_state=0), SMDRegressor(derive="none")
    model.learn_many(matrix, matrix @ np.arange(50))
    found = model.explain_one({7: 0.5, 40: 1.0})
    assert found == pytest.approx({40: 40, 7: 3.5, "<typical>": 0}, abs=1)
    assert list(found) == [40, 7, "<typical>"]


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.sl")), ids=lambda path: path.stem)
def test_models_of_earlier_formats(path):
    model, X = load(path), pd.read_csv(MODELS / "shops.csv")[:20]
    found = effects(model, X)
    expected = [margins(model, X[at : at + 1])[0] for at in range(20)]
    np.testing.assert_allclose(found.sum(axis=1), expected, rtol=1e-8, atol=1e-8)
    assert "<latest rows>" not in found


def test_only_a_small_model_is_frozen_anew_after_every_row():
    for levels, is_frozen_anew in (10, True), (40_000, False):
        X = pd.DataFrame({"user": [f"u{at % levels}" for at in range(120_000)], "x": 1.0})
        model, x = SMDRegressor(derive="none"), {"user": "u1", "x": 1.0}
        model.learn_many(X, np.random.default_rng(0).normal(size=len(X)))
        model.explain_one(x)
        frozen = explaining._frozen[model._learner]
        model.learn_one(x, 3.0)
        found = model.explain_one(x)
        assert (explaining._frozen[model._learner] is not frozen) == is_frozen_anew
        assert ("<latest rows>" not in found) == is_frozen_anew
        assert sum(found.values()) == pytest.approx(model.predict_one(x))
