"""The compiled reader of dictionaries, against the careful path that a subclass of dict takes."""

import datetime as dt
import gc
import random
import sys
import threading
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from streamlearn import DataError, SMDClassifier, SMDRegressor
from streamlearn.features import FeatureSpace


class Careful(dict):
    pass


ODD_NUMBERS = [
    *(None, np.nan, np.inf, -1, -1.0, 0, True, 10**400, "NA", "2.5", "stray", Decimal(2), pd.NA),
    *(np.float32(1.5), np.float64(2.5), np.int64(-1), np.bool_(True), dt.timedelta(1)),
    np.timedelta64(3, "ms"),
]
ODD_TEXTS = [
    None,
    np.nan,
    "",
    "NA",
    " a",
    "A",
    "e\u0301",
    "x" * 200,
    np.str_("b"),
    3,
    2.5,
    "\ud800",
]


def table_row(draw, at):
    x = {"size": draw.gauss(0, 1), "age": draw.randrange(90), "kind": draw.choice("abc")}
    x |= {"id": f"row {at}", "late": 1e9 + at} if at > 100 else {}
    x |= {"age": draw.choice(ODD_NUMBERS)} if at > 40 and draw.random() < 0.2 else {}
    x |= {"kind": draw.choice(ODD_TEXTS)} if at > 40 and draw.random() < 0.2 else {}
    return {key: x[key] for key in draw.sample(list(x), len(x)) if at < 40 or draw.random() < 0.9}


def words(spell):
    def row(draw, at):
        keys = {spell(int(draw.paretovariate(0.4))) for _ in range(draw.randrange(60))}
        x = {key: draw.choice([1, 2.0, draw.random()]) for key in sorted(keys, key=repr)}
        x |= {spell(-2): 1e9 + at} if at > 200 and at % 3 else {}
        x |= {spell(-3): draw.gauss(0, 1)} if at > 300 else {}
        return x | {spell(draw.randrange(999)): None} if at % 97 == 0 else x

    return row


STREAMS = {
    "a table": table_row,
    "words": words(str),
    "words with one start": words("a long prefix:{}".format),
    "words of any script": words(lambda n: "aé\0字😀\ud800"[n % 6] + str(n)),
    "words that differ late": words(lambda n: "é" * (n % 9) + str(n // 27) + "\0" * (n // 9 % 3)),
    "long documents": lambda draw, at: {
        f"word {n}": draw.random() for n in draw.sample(range(3000), 20 + at % 45 // 40 * 500)
    },
    "integers": words(lambda n: n * (-1) ** (n % 2)),
    "huge integers": words(lambda n: n << 60),
    "pairs": words(lambda n: (n % 3, str(n))),
    "mixed keys": words(lambda n: n if n % 2 else str(n)),
}


@pytest.mark.filterwarnings("ignore:The (limit on|numeric) feature")
@pytest.mark.parametrize("options", [{}, {"step": 0.01}, {"max_features": 150}], ids=str)
@pytest.mark.parametrize("stream", STREAMS)
def test_it_gives_the_careful_model(stream, options):
    fast, careful, draw = SMDRegressor(**options), SMDRegressor(**options), random.Random(0)
    for at in range(450):
        x, y = STREAMS[stream](draw, at), draw.gauss(0, 1)
        assert fast.predict_one(x) == careful.predict_one(Careful(x))
        fast.learn_one(x, y)
        careful.learn_one(Careful(x), y)
    np.testing.assert_equal(fast._learner.export(), careful._learner.export())


def test_rows_of_either_path_share_one_window():
    mixed, careful, draw = SMDRegressor(), SMDRegressor(), random.Random(0)
    for at in range(450):
        x, y = STREAMS["words"](draw, at), draw.gauss(0, 1)
        mixed.learn_one(x if at % 50 else Careful(x), y)
        careful.learn_one(Careful(x), y)
    assert "-3" in mixed._learner.space.columns
    np.testing.assert_equal(mixed._learner.export(), careful._learner.export())


def same_by_both_paths(rows, **options):
    fast, careful = SMDRegressor(**options), SMDRegressor(**options)
    for at, x in enumerate(rows):
        fast.learn_one(x, at % 5)
        careful.learn_one(Careful(x), at % 5)
    np.testing.assert_equal(fast._learner.export(), careful._learner.export())
    return fast


@pytest.mark.parametrize("others", [{}, {"word": 1.0}], ids=["no window", "an open window"])
def test_a_text_column_that_once_holds_a_number_has_the_same_gaps(others):
    cells = [*"ab" * 25, 3.0, *[None] * 40]
    same_by_both_paths({"k": cell, **(others if at > 40 else {})} for at, cell in enumerate(cells))


@pytest.mark.filterwarnings("ignore:The limit on feature")
def test_names_that_share_a_hashed_feature_are_watched_apart():
    rows = [{f"w{at}": 1.0} for at in range(40)] + [{"w19": 1.0}, {"w3502": 2.0}] * 5
    names = same_by_both_paths(rows, max_features=3)._learner.space.names
    assert names.of_number("w19", False) == names.of_number("w3502", False)


@pytest.mark.filterwarnings("ignore:The limit on feature")
@pytest.mark.parametrize("door", ["word", "level", "careful row", "frame"])
def test_a_hashed_word_is_predicted_however_hashing_began(door):
    model = SMDRegressor(max_features=40)
    for at in range(80):
        model.learn_one({f"w{at % 38}": 1.0, "kind": "ab"[at % 2]}, at % 5)
    assert model.predict_one({"late": 1.0}) == model.predict_one({})
    if door == "frame":
        model.learn_many(pd.DataFrame({"kind": ["c"]}), [1.0])
    else:
        x = {"kind": "c"} if door == "level" else {"other": 1.0}
        model.learn_one(Careful(x) if door == "careful row" else x, 1.0)
    model.learn_one({"late": 1.0}, 9.0)
    assert model.predict_one({"late": 1.0}) == model.predict_one(Careful(late=1.0))
    assert model.predict_one({"late": 1.0}) > model.predict_one({})


def test_a_column_is_found_among_a_vocabulary_in_any_window():
    draw = random.Random(0)
    rows = [{f"w{draw.randrange(500)}": draw.random() for _ in range(20)} for _ in range(300)]
    for at, x in enumerate(rows[200:]):
        x["time"] = 1e9 + at
    assert list(same_by_both_paths(rows)._learner.space.columns) == ["time"]


def test_many_labels_give_the_careful_model():
    fast, careful, draw = SMDClassifier(), SMDClassifier(), random.Random(0)
    for at in range(300):
        x, y = STREAMS["words"](draw, at), draw.randrange(1 + at // 60)
        assert fast.predict_proba_one(x) == careful.predict_proba_one(Careful(x))
        fast.learn_one(x, y)
        careful.learn_one(Careful(x), y)


@pytest.fixture
def model():
    model = SMDRegressor()
    for at in range(100):
        model.learn_one({"size": at % 7, "kind": "ab"[at % 2], f"word {at % 9}": 1.0}, at % 7)
    return model


def test_new_words_new_levels_and_gaps_stay_on_the_fast_path(model, monkeypatch):
    monkeypatch.delattr(FeatureSpace, "run_row")
    for x in {"size": None, "kind": "new"}, {"kind": None, "new word": 2}, {}:
        model.predict_one(x)
        model.learn_one(x, 1.0)
    assert {"kind=new", "new word"} <= model.weights.keys()
    assert model.missing == {"size": 3, "kind": 1}


def test_a_dictionary_that_is_changed_between_calls_is_read_again(model):
    x = {"size": 1.0, "kind": "a", "word 1": 1.0}
    changes = [("size", 5.0), ("kind", "b"), ("word 1", 3.0), ("word 2", 1.0), ("size", None)]
    for key, value in changes:
        model.predict_one(x)
        x[key] = value
        assert model.predict_one(x) == model.predict_one(Careful(x))
    del x["kind"]
    assert model.predict_one(x) == model.predict_one(Careful(x))


def test_a_refused_row_leaves_no_value_behind(model):
    model.predict_one({"kind": "a", "size": 1.0})
    before = model.predict_one({"kind": "a"})
    with pytest.raises(DataError):
        model.learn_one({"kind": "a", "size": 6.0, "new": 1.0, "bad": []}, 1.0)
    assert model.predict_one({"kind": "a"}) == before
    assert "new" not in model.weights


def test_no_reference_is_leaked_or_lost(model):
    key, number, text, bad = "".join("key"), float("1.25"), "".join("text"), object()
    rows = [{key: number, "kind": text}, {"kind": None, key: 3}, {"size": number, key: bad}]

    def counts():
        for x in rows * 320:
            for call in model.predict_one, lambda x: model.learn_one(x, number):
                try:
                    call(x)
                except DataError:
                    assert x[key] is bad
        gc.collect()
        return [*map(sys.getrefcount, (key, number, text, bad, *rows))], sys.getallocatedblocks()

    counts()
    (before, blocks), nones = counts(), sys.getrefcount(None)
    after, later_blocks = counts()
    assert after == before
    assert later_blocks - blocks < 200
    assert abs(sys.getrefcount(None) - nones) < 200


def test_a_key_that_raises_or_empties_its_row_does_no_harm(model):
    class Key(str):
        action = None

        def __hash__(self):
            if self.action:
                self.action()
            return super().__hash__()

    x = {(key := Key("size")): float("2.5"), "kind": "a"}
    key.action = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        model.predict_one(x)
    expected, key.action = model.predict_one({"size": 2.5, "kind": "a"}), x.clear
    assert model.predict_one(x) == expected


def test_a_warning_that_is_an_error_reaches_the_caller():
    model = SMDRegressor(max_features=50)
    with warnings.catch_warnings(action="error"), pytest.raises(Warning, match="limit on feature"):
        [model.learn_one({"size": at % 7, f"word {at}": 1.0}, 1.0) for at in range(60)]
    assert np.isfinite(model.predict_one({"size": 1}))


def test_one_thread_predicts_while_another_names_features(model):
    rows = [{"size": 1.0, "kind": f"level {at}", f"new {at}": 1.0} for at in range(5000)]
    learner = threading.Thread(target=lambda: [model.learn_one(x, 1.0) for x in rows])
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        learner.start()
        while learner.is_alive():
            assert np.isfinite(model.predict_one(rows[min(model._model.rows - 100, 4999)]))
    finally:
        sys.setswitchinterval(interval)
    assert model._model.rows == 5100
