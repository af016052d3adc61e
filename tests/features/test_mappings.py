"""The quick reading of a mapping, against the careful reading and against a block."""

import datetime as dt
import random
import sys
import threading
import warnings
from collections import Counter, OrderedDict, UserDict
from decimal import Decimal
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest

from streamlearn import DataError, SMDClassifier, SMDRegressor
from streamlearn.engine.memory import copied
from streamlearn.features.plans import NeedsCareError
from streamlearn.features.reading import RowReader


def careful(model):
    """Have a model read every mapping with care."""

    def meanings():
        raise NeedsCareError

    model._learner.space.reader.meanings = meanings
    return model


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


@pytest.mark.filterwarnings("ignore:The (limit of|numeric feature)")
@pytest.mark.parametrize("options", [{}, {"step": 0.01}, {"max_features": 150}], ids=str)
@pytest.mark.parametrize("stream", STREAMS)
def test_every_reading_gives_one_model(stream, options):
    quick, slow, batched = (SMDRegressor(**options) for _ in range(3))
    draw, slow = random.Random(0), careful(slow)
    rows, y = zip(
        *((STREAMS[stream](draw, at), draw.gauss(0, 1)) for at in range(450)), strict=True
    )
    for x, target in zip(rows, y, strict=True):
        assert quick.predict_one(x) == slow.predict_one(x)
        quick.learn_one(x, target)
        slow.learn_one(x, target)
    np.testing.assert_equal(copied(quick._learner.state()), copied(slow._learner.state()))
    for some in map(slice, [0, 20, 170, 171], [20, 170, 171, 450]):
        batched.learn_many(rows[some], y[some])
    assert batched.weights == quick.weights
    assert batched.predict_many(rows).tolist() == pytest.approx(
        list(map(quick.predict_one, rows)), rel=1e-12
    )


@pytest.mark.parametrize("kind", [OrderedDict, Counter, MappingProxyType, UserDict])
def test_any_mapping_gives_the_model_of_a_dictionary(kind):
    plain, other, draw = SMDRegressor(), SMDRegressor(), random.Random(0)
    for at in range(100):
        x = STREAMS["words"](draw, at) | {"kind": "ab"[at % 2]}
        plain.learn_one(x, at % 5)
        other.learn_one(kind(x), at % 5)
    assert other.weights == plain.weights


def test_a_column_is_found_among_a_vocabulary_in_a_late_window():
    draw, model = random.Random(0), SMDRegressor()
    for at in range(300):
        x = {f"w{draw.randrange(500)}": draw.random() for _ in range(20)}
        model.learn_one(x | {"time": 1e9 + at} if at >= 200 else x, at % 5)
    assert list(model._learner.space.columns) == ["time"]


def test_many_labels_give_the_careful_model():
    quick, slow, draw = SMDClassifier(), careful(SMDClassifier()), random.Random(0)
    for at in range(300):
        x, y = STREAMS["words"](draw, at), draw.randrange(1 + at // 60)
        assert quick.predict_proba_one(x) == slow.predict_proba_one(x)
        quick.learn_one(x, y)
        slow.learn_one(x, y)


@pytest.fixture
def model():
    model = SMDRegressor()
    for at in range(100):
        model.learn_one({"size": at % 7, "kind": "ab"[at % 2], f"word {at % 9}": 1.0}, at % 7)
    return model


def test_new_words_new_levels_and_gaps_stay_on_the_fast_path(model, monkeypatch):
    monkeypatch.delattr(RowReader, "split_with_care")
    for x in {"size": None, "kind": "new"}, {"kind": None, "new word": 2}, {}:
        model.predict_one(x)
        model.learn_one(x, 1.0)
    assert {"kind=new", "new word"} <= model.weights.keys()
    assert model.missing == {"size": 3, "kind": 2}


def test_a_dictionary_that_is_changed_between_calls_is_read_again(model):
    x = {"size": 1.0, "kind": "a", "word 1": 1.0}
    changes = [("size", 5.0), ("kind", "b"), ("word 1", 3.0), ("word 2", 1.0), ("size", None)]
    for key, value in changes:
        model.predict_one(x)
        x[key] = value
        assert model.predict_one(x) == model.predict_many([x])[0]
    del x["kind"]
    assert model.predict_one(x) == model.predict_many([x])[0]


def test_a_refused_row_leaves_no_value_behind(model):
    model.predict_one({"kind": "a", "size": 1.0})
    before = model.predict_one({"kind": "a"})
    with pytest.raises(DataError):
        model.learn_one({"kind": "a", "size": 6.0, "new": 1.0, "bad": []}, 1.0)
    assert model.predict_one({"kind": "a"}) == before
    assert "new" not in model.weights


def test_a_warning_that_is_an_error_reaches_the_caller():
    model = SMDRegressor(max_features=50)
    with warnings.catch_warnings(action="error"), pytest.raises(Warning, match="limit of 50"):
        [model.learn_one({"size": at % 7, f"word {at // 2}": 1.0}, 1.0) for at in range(120)]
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
