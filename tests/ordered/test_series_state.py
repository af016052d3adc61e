"""A panel's model is the same however its rows come, and stays whole and bounded."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest

from streamlearn import Loss, SMDRegressor, load
from streamlearn.errors import PluginError
from streamlearn.model.series import index, rings
from streamlearn.model.series.reading import timeline_of
from support import cli
from support.panels import Panel
from support.servers import succeed

pytestmark = pytest.mark.usefixtures("in_tmp_path")

KINDS = {
    "plain": {},
    "two columns": {"series": ["region", "number"]},
    "interval": {"interval": 0.8},
    "counts": {"loss": "poisson"},
    "lag": {"derive": "lag:y,back=7d"},
}


@functools.cache
def rows():
    panel = Panel(shops=10, days=60)
    X = panel.X.assign(visits=panel.truth, region=np.array(["N", "S"])[panel.shop % 2])
    is_kept = (panel.shop < 8) | (panel.day > 20)
    X, y, is_later = (
        X.assign(number=panel.shop // 2)[is_kept],
        panel.y[is_kept],
        panel.is_later[is_kept],
    )
    return X[~is_later], y[~is_later], X[is_later]


def new(kind="plain"):
    return SMDRegressor(**{"series": "shop"} | KINDS[kind])


def answers(model):
    later = rows()[2]
    one = model._model.answer_row(later.iloc[0].to_dict())
    return [*one.values(), *model.predict_many(later)]


def in_batches(model, size, between=lambda model: model):
    X, y, _ = rows()
    for first in range(0, len(y), size):
        model.learn_many(X[first : first + size], y[first : first + size])
        model = between(model)
    return model


@pytest.mark.parametrize("kind", KINDS)
def test_single_rows_and_saving_teach_what_one_batch_does(kind):
    (X, y, later), model = rows(), new(kind)
    for x, target in zip(X.to_dict("records"), y.tolist(), strict=True):
        model.predict_one(later.iloc[-1].to_dict())
        model.learn_one(x, target)
    unbroken = answers(in_batches(new(kind), 1000))
    assert answers(model) == unbroken
    assert answers(in_batches(new(kind), 67, lambda m: pickle.loads(pickle.dumps(m)))) == unbroken


def test_the_stalest_series_are_forgotten_and_the_rings_shorten(monkeypatch):
    monkeypatch.setattr(index, "MOST_SERIES", 16)
    monkeypatch.setattr(rings, "_ALL_RINGS", 16 * rings.SHORTEST_RING)
    panel = Panel(shops=6, days=100)
    # Two shops go on throughout, and the others are replaced every ten days.
    shops = panel.X["shop"] + np.where(panel.shop < 2, "", (panel.day // 10).astype(str))
    X, models = panel.X.assign(shop=shops), []
    for size in (7, 600):
        models.append(model := new())
        for first in range(0, 600, size):
            model.learn_many(X[first : first + size], panel.y[first : first + size])
    assert models[0].predict_many(X).tolist() == models[1].predict_many(X).tolist()
    names = timeline_of(model._learner).names
    assert len(names) < 16
    assert {("shop0",), ("shop59",)} <= set(names)
    assert model._learner.series.stage.parts["rings"].size <= 16 * rings.SHORTEST_RING


def test_a_refused_row_leaves_the_series_as_they_were():
    def gradient(y, p):
        if abs(y) > 1e8:
            raise ValueError("too large")
        return -1.0 if y > p else 1.0

    def taught(is_disturbed):
        model = SMDRegressor(
            loss=Loss(value=lambda y, p: abs(y - p), gradient=gradient), series="shop"
        )
        model.learn_many(X[:300], y[:300])
        if is_disturbed:
            with pytest.raises(PluginError):
                model.learn_one(X.iloc[300].to_dict(), 1e12)
        model.learn_many(X[300:], y[300:])
        return answers(model)

    X, y, _ = rows()
    assert taught(True) == taught(False)


@pytest.mark.parametrize("year", [1970, 2042])
def test_a_wild_time_does_not_stop_its_series(year):
    panel = Panel(days=100)
    panel.X.loc[1003, "date"] = pd.Timestamp(year, 1, 1)
    model = panel.teach(new())
    assert panel.errors(model)[3] < 1.6
    assert len(set(timeline_of(model._learner).ends)) == 1


@pytest.mark.parametrize("row", [0, 500, 999])
@pytest.mark.parametrize("year", [1970, 2042])
def test_a_wild_time_costs_a_lone_series_little(year, row):
    X = pd.DataFrame({"t": pd.date_range("2024-01-01", periods=1003, freq="h")})
    y, wild = np.random.default_rng(1).normal(size=1003).cumsum(), X[:1000].copy()
    wild.loc[row, "t"] = pd.Timestamp(year, 1, 1)
    model = SMDRegressor()
    model.learn_many(wild, y[:1000])
    assert model.time_parts["latest"].startswith("2024-02-11")
    assert model.time_parts["own_past"]
    assert model.predict_many(X[1000:]).tolist() == pytest.approx([y[998:1000].mean()] * 3, abs=2)


def test_a_saved_model_names_no_rare_series_among_many():
    panel = Panel(shops=40, days=30)
    panel.y[(panel.shop == 39) & (panel.day < 14)] = np.nan
    model = panel.teach(new())
    model.save("m.sl")
    loaded, later = load("m.sl"), panel.X[panel.is_later]
    assert timeline_of(loaded._learner).names[-2:] == [("shop38",), None]
    assert loaded.predict_many(later).tolist() == model.predict_many(later).tolist()


@pytest.mark.parametrize("kind", ["plain", "counts"])
def test_the_parts_of_an_answer_add_up(kind):
    model, x = in_batches(new(kind), 1000), rows()[2].iloc[7].to_dict()
    table = model.debug_one(x, decimals=9)
    parts = [float(line.split()[-1].replace(",", "")) for line in table.splitlines()[1:]]
    answer = model.predict_one(x)
    assert sum(parts) == pytest.approx(np.log(answer) if kind == "counts" else answer)
    assert "clipped by" not in table
    assert "raised to" not in table


def test_a_merged_model_forecasts_the_series_of_all_its_parts():
    panel = Panel()
    for part in (0, 1):
        own, model = ~panel.is_later & (panel.shop % 2 == part), new()
        model.learn_many(panel.X[own], panel.y[own])
        model.save(f"{part}.sl")
    succeed("merge", "0.sl", "1.sl", "--save", "both.sl")
    assert panel.errors(load("both.sl")).max() < 2.5


def test_predict_names_a_new_series_and_refuses_rows_without_their_key():
    panel = Panel(days=30)
    panel.teach(new()).save("m.sl")
    later = panel.X[panel.is_later]
    later.replace("shop3", "shop99").to_csv("new.csv", index=False)
    later.drop(columns="shop").to_csv("keyless.csv", index=False)
    warning = " ".join(cli("predict", "m.sl", "new.csv").stderr.split())
    assert "such as 'shop99', in 14 of 280 rows. A new series" in warning
    assert "lacks the column 'shop'" in cli("predict", "m.sl", "keyless.csv").stderr
