"""Blocks that go to the engine at once, against the same rows one at a time."""

import math

import numpy as np
import pandas as pd
import pytest

from streamlearn import Loss, PluginError, SMDRegressor, load
from streamlearn.engine.memory import copied
from streamlearn.features import Encoder


def table(rows):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(rows, 3)), columns=["b", "a", "c"])
    return X.mask(random.random(X.shape) < 0.1), random.normal(size=rows)


def one_at_a_time(model, X, y):
    for x, target in zip(X.to_dict("records"), y, strict=True):
        model.learn_one(x, target)
    return model


@pytest.mark.parametrize("options", [{}, {"step": 0.01, "mirror": "simplex"}], ids=str)
@pytest.mark.parametrize("rows", [1, 20, 32, 33, 100])
def test_a_first_table_gives_the_model_of_its_rows(rows, options):
    X, y = table(rows)
    y[10::5] = -9999
    expected, model = one_at_a_time(SMDRegressor(**options), X, y), SMDRegressor(**options)
    model.learn_many(X, y)
    np.testing.assert_equal(copied(model._learner.state()), copied(expected._learner.state()))


def test_no_row_of_a_first_table_goes_by_itself(monkeypatch):
    monkeypatch.delattr(Encoder, "run_row")
    assert SMDRegressor().fit(*table(100)).weights.keys() >= {"a", "b", "c"}


def test_a_first_table_that_is_refused_leaves_the_model_of_its_earlier_rows():
    loss = Loss(
        value=lambda y, p: abs(y - p),
        gradient=lambda y, p: math.nan if y == 7 else p - y,
        c1=1,
        c2=1,
    )
    X, y = table(50)
    y[20], model = 7, SMDRegressor(loss)
    with pytest.raises(PluginError, match="row 21"):
        model.learn_many(X, y)
    expected = one_at_a_time(SMDRegressor(loss), X[:20], y[:20])
    np.testing.assert_equal(copied(model._learner.state()), copied(expected._learner.state()))


@pytest.mark.filterwarnings("ignore:The limit of")
def test_no_row_goes_by_itself_when_the_vocabulary_fills(monkeypatch):
    X, y = table(3000)
    X["id"] = pd.Categorical([f"row {at}" for at in range(len(X))])
    expected = one_at_a_time(SMDRegressor(max_features=1700, derive="none"), X, y)
    monkeypatch.delattr(Encoder, "run_row")
    model = SMDRegressor(max_features=1700, derive="none")
    model.learn_many(X, y)
    assert model.weights == expected.weights


def test_a_model_that_is_written_in_several_parts_is_whole(tmp_path):
    model = SMDRegressor()
    for at in range(70):
        model.learn_one({f"{at} {word}": 1.0 + word for word in range(1000)}, at % 7)
    model.save(tmp_path / "m.sl")
    saved, own = (
        copied(m._learner.state())["loops"][0]["home"]["sparse"]
        for m in (load(tmp_path / "m.sl"), model)
    )
    assert len(own["in_use"]) > 2**16
    np.testing.assert_equal(saved, own)


def test_the_largest_few_effects_are_the_start_of_the_whole_ranking():
    model = SMDRegressor()
    for at in range(60):
        # Words that always come together tie.
        model.learn_one({f"{at % 9} {word}": 1.0 for word in range(4)}, at % 9)
    terms = model._learner.coefficients()
    for count in range(len(terms) + 2):
        assert terms.ranking(count).tolist() == terms.ranking(None)[:count].tolist()
