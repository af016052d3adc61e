"""A column's levels behave alike whether they are packed or not."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamlearn
from streamlearn import SMDRegressor
from streamlearn.features import SparseNames, levels
from streamlearn.schema import Gaps


@pytest.fixture
def pack_early(monkeypatch):
    def start():
        monkeypatch.setattr(levels, "_MOST_UNPACKED", 3)
        monkeypatch.setattr(levels, "_JOINED", 4)

    return start


def test_they_are_those_of_a_dictionary(pack_early):
    pack_early()
    random, found, expected = np.random.default_rng(0), levels.Levels(), {}
    letters = ["a", "b", "é", "\0", "\n", "\ud800", "🙂"]
    for feature in range(1, 3000):
        text = "".join(letters[at] for at in random.integers(7, size=random.integers(5)))
        assert found.feature_of(text) == expected.get(text, 0)
        if text not in expected:
            found.add(text, expected.setdefault(text, feature))
    assert list(found) == [found[at] for at in range(len(found))] == list(expected)
    assert found.features().tolist() == list(expected.values())
    assert 3 < len(found.quick) < len(expected)


@pytest.mark.parametrize("limit", [10**6, 700], ids=["with room", "until the names run out"])
@pytest.mark.filterwarnings("ignore:The limit on feature names")
def test_many_levels_get_the_features_that_each_would(pack_early, limit):
    pack_early()
    random, together, singly = np.random.default_rng(0), *(SparseNames(1, limit) for _ in "ab")
    for turn in range(120):
        drawn = random.choice(1500, random.integers(60), replace=turn % 5 == 0)
        texts = [f"level {n}" * (1 if n % 200 else 20) for n in drawn]
        expected = [singly.of_level(turn % 2, text, True) for text in texts]
        assert list(together.learn_levels(turn % 2, texts)) == expected
    features = np.arange(1, singly.size)[:2000]
    names = list(singly.named(features))
    assert list(together.named(features)) == names
    assert list(together.named(features, as_keys=True)) == list(map(str, names))
    assert (together.size, together.room) == (singly.size, singly.room)


def visits(kinds):
    random = np.random.default_rng(0)
    users = random.integers(kinds, size=400)
    X = pd.DataFrame({"x": random.normal(size=400), "user": [f"User {n}" for n in users]})
    return X, X["x"] + users % 3


@pytest.mark.parametrize("kinds", [60, 10**6], ids=["recurring", "identifiers"])
def test_packing_changes_no_model(pack_early, tmp_path, kinds):
    X, y = visits(kinds)
    respelt = X.assign(user=X["user"].str.lower())

    def outcome():
        model = SMDRegressor()
        model.learn_many(X[:200], y[:200])
        for x, target in zip(X[200:].to_dict("records"), y[200:], strict=True):
            model.learn_one(x, target)
        model.save(tmp_path / "model.sl")
        copies = streamlearn.load(tmp_path / "model.sl"), pickle.loads(pickle.dumps(model))
        for copy in copies:
            np.testing.assert_array_equal(copy.predict_many(X), model.predict_many(X))
            copy.learn_many(X[150:250], y[150:250])
        return [
            (list(each.weights.items()), each.predict_many(respelt).tolist())
            for each in (model, *copies)
        ]

    unpacked = outcome()
    pack_early()
    assert outcome() == unpacked


CELLS = st.sampled_from(["", "NA", "None", "none", "nan", "a", " a", "a\0", "a\xa0", "e\u0301"])


@settings(derandomize=True, deadline=None)
@given(
    st.lists(CELLS | st.text("aN/\t\x1f ", max_size=4), max_size=4), st.sampled_from([None, ["a"]])
)
def test_many_cells_name_the_levels_that_each_does(texts, missing):
    gaps = Gaps(missing)
    assert gaps.levels(texts) == list(map(gaps.level, texts))


def test_a_long_level_that_format_1_kept_whole_is_still_found():
    state, text = SparseNames(1, 10).export(), "long " * 30
    state |= {"ids": 2, "levels": [{"column": "c", "names": [text], "ids": np.array([1])}]}
    names = SparseNames.restored(state)
    assert [names.of_level("c", text, learning) for learning in (False, True)] == [1, 1]


def test_the_weights_can_be_read_while_another_thread_names_features():
    model, interval = SMDRegressor(), sys.getswitchinterval()
    model.learn_one({"id": "first"}, 0.0)

    def learn():
        for at in range(3000):
            model.learn_one({"id": f"user {at}", **{f"w{at} {n}": 1.0 for n in range(5)}}, at % 3)

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(1) as pool:
            learnt = pool.submit(learn)
            while not learnt.done():
                assert np.isfinite(model._learner.terms().weights).all()
                assert model._learner.space.names.levels["id"].features().all()
            learnt.result()
    finally:
        sys.setswitchinterval(interval)
    assert sum(str(key).startswith("id=") for key in model.weights) == 3001
