"""Which names get a weight, which keep it, and which can be read from a saved model."""

import pickle
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import streamlearn
from streamlearn import DataWarning, SMDClassifier, SMDRegressor, Texts
from streamlearn.features.compiled import keys_of, seed_of
from streamlearn.features.loops.state import FREE_START

pytestmark = pytest.mark.filterwarnings("ignore:The limit of")

A, B, C, D = 0x6A09E667F3BCC909, 0x3C6EF372FE94F82B, 0x510E527FADE682D1, 0x1F83D9ABFB41BD6B
# A level's key and fold, and the key of the index 255. Saved models depend on them.
PINNED_LEVEL = [[3225904121213837033], [-5548551770415296877]]
PINNED_INDEX = [2722664663434465566]


def folded(left, right):
    return (left * right >> 64) ^ (left * right) % 2**64


def plain_hash(text, seed):
    """The hash as docs/model-format.md gives it."""
    data = text.encode()
    state = folded(seed % 2**64 ^ A, len(data) ^ C)
    while True:
        first, second = (int.from_bytes(data[at : at + 8], "little") for at in (0, 8))
        if len(data) <= 16:
            return folded(folded(first ^ A, state ^ second ^ B) ^ C, D)
        state, data = folded(first ^ A, second ^ state ^ B), data[16:]


def test_keys_are_those_of_the_format():
    texts = [
        "é" * (size % 3) + "streamlearn " * (size // 12) + "x" * (size % 12) for size in range(60)
    ]
    for seed in 0, seed_of("town"):
        keys = keys_of(Texts.of(texts), seed)[0].view(np.uint64).tolist()
        assert keys == [plain_hash(text, seed) for text in texts]
    assert seed_of("town") % 2**64 == plain_hash("town", 1)
    assert [part.tolist() for part in keys_of(Texts.of(["Oslo"]), seed_of("town"))] == PINNED_LEVEL
    assert keys_of(Texts.of(["\x01ff"]), 0)[0].tolist() == PINNED_INDEX


def test_a_million_similar_names_have_a_million_keys():
    names = Texts.of(f"user{at}@example.org" for at in range(1_000_000))
    assert len(np.unique(keys_of(names, 0)[0])) == len(names)


def levels_of(model):
    return {key.partition("=")[2] for key in model.weights if key.startswith("id=")}


def test_past_the_free_start_a_level_waits_for_its_second_row():
    model = SMDRegressor(derive="none")
    first = pd.DataFrame({"id": [f"n{at}" for at in range(FREE_START)]})
    model.learn_many(first, np.zeros(FREE_START))
    model.learn_many(pd.DataFrame({"id": ["once", "twice", "saved", "twice"]}), np.ones(4))
    model = pickle.loads(pickle.dumps(model))
    model.predict_one({"id": "once"})
    model.learn_one({"id": "saved"}, 1.0)
    assert {level for level in levels_of(model) if "<id" not in level} == {"saved"}
    assert len(levels_of(model)) == FREE_START + 2
    asked = model.predict_many(pd.DataFrame({"id": ["once", "never", "twice"]}))
    assert asked[0] == asked[1] < asked[2]


def test_a_full_table_evicts_levels_of_one_row_and_then_the_stalest():
    model = SMDRegressor(max_features=16, derive="none")
    recurring = [f"r{at}" for at in range(15)]
    levels = [*recurring, *recurring[::-1], "lone", "new", "new", "new"]
    with pytest.warns(DataWarning, match="max_features") as caught:
        model.learn_many(pd.DataFrame({"id": levels}), np.ones(len(levels)))
    assert len(caught) == 1
    assert levels_of(model) == {*recurring[:14], "new"}


def test_a_reused_feature_starts_afresh():
    model = SMDRegressor(max_features=64, derive="none")
    for era in range(6):
        draw = random.Random(era)
        for at in draw.choices(range(40), k=3000):
            model.learn_one({"id": f"{era} {at}"}, 10.0 * ((at + era) % 3))
    asked = [model.predict_one({"id": f"5 {at}"}) for at in range(40)]
    assert asked == pytest.approx([10.0 * ((at + 5) % 3) for at in range(40)], abs=1)
    assert len(levels_of(model)) <= 64


def crowded(rows=3000):
    draw = random.Random(0)
    X = [
        {"x": draw.random(), "id": f"User {int(draw.paretovariate(0.3))}"}
        | {f"word {int(draw.paretovariate(0.4))}": 1.0 for _ in range(4)}
        for _ in range(rows)
    ]
    return X, np.array([len(x["id"]) % 3 for x in X])


@pytest.mark.parametrize(
    "new_model",
    [
        lambda: SMDRegressor(max_features=200),
        lambda: SMDRegressor(max_features=200, step=0.01, mirror="entropy"),
        lambda: SMDRegressor(max_features=200, interval=0.8),
        lambda: SMDClassifier(max_features=600),
    ],
)
def test_neither_saving_nor_batching_nor_asking_changes_what_is_evicted(new_model, tmp_path):
    (X, y), whole, resumed = crowded(), new_model(), new_model()
    whole.learn_many(X, y)
    for rows in map(slice, [0, 7, 500, 1020, 2100], [7, 500, 1020, 2100, 3000]):
        resumed.predict_many(X[::-7])
        resumed.learn_many(X[rows][:-3], y[rows][:-3])
        for x, target in zip(X[rows][-3:], y[rows][-3:].tolist(), strict=True):
            resumed.learn_one(x, target)
        resumed.save(tmp_path / "model.sl")
        resumed = streamlearn.load(tmp_path / "model.sl")
    assert whole._learner.space.vocabulary.table["next_eviction"] > 2000
    np.testing.assert_array_equal(resumed.predict_many(X), whole.predict_many(X))


def test_the_limit_is_shared_among_many_labels():
    model, (X, _) = SMDClassifier(max_features=1000), crowded()
    model.learn_many(X, np.arange(len(X)) % 10)
    assert 50 < len(model.weights[0]) <= 100 + 2


@pytest.mark.parametrize(
    ("learnt", "asked", "is_found"),
    [
        (["New York", "Oslo"], " new   YORK", True),
        (["München", "Αθήνα"], "MÜNCHEN", True),
        (["München", "Αθήνα"], "ΑΘΉΝΑ", True),
        (["STRASSE", "Huế"], "straße", True),
        (["STRASSE", "Huế"], "HUẾ", True),
        (["01234", "x"], "1234", True),
        (["1234", "x"], "001234", True),
        (["ab", "AB"], "Ab", False),
        (["a b", "x"], "ab", False),
        (["01x", "x"], "1x", False),
    ],
)
def test_another_spelling_finds_its_one_level_even_without_the_name(learnt, asked, is_found):
    model = SMDRegressor(derive="none")
    levels = [*(f"other {at}" for at in range(50)), *learnt]
    model.learn_many(pd.DataFrame({"id": pd.Categorical(levels)}), np.arange(52.0) ** 2)
    model = pickle.loads(pickle.dumps(model))
    assert not levels_of(model) & set(learnt)
    answers = {text: model.predict_one({"id": text}) for text in [*learnt, "unknown"]}
    assert (model.predict_one({"id": asked}) != answers["unknown"]) == is_found
    assert model.predict_one({"id": asked}) in answers.values()
    assert model.predict_many(pd.DataFrame({"id": [asked]}))[0] == model.predict_one({"id": asked})


def test_long_levels_are_told_apart_and_shown_short():
    model, levels = SMDRegressor(derive="none"), ["é" * 500 + end for end in "ab"]
    for at in range(200):
        model.learn_one({"id": levels[at % 2]}, at % 2)
    assert [model.predict_one({"id": level}) for level in levels] == pytest.approx([0, 1], abs=0.1)
    assert [len(level) < 70 for level in levels_of(model)] == [True, True]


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
                assert not any("<id" in key for key in model.weights)
            learnt.result()
    finally:
        sys.setswitchinterval(interval)
    assert len(levels_of(model)) == 3001
