"""However rows arrive, they give the same model; and dictionaries need no declaration."""

import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from river import feature_extraction, preprocessing

from streamlearn import DataWarning, SMDRegressor
from streamlearn.features import Encoder
from support import MIRRORS, as_dicts, cli_json, linear_rows


def mixed_frame(rows=300):
    X, y = linear_rows(rows, 3)
    frame = pd.DataFrame(X, columns=["c", "a", "b"])
    frame.loc[::9, "a"] = np.nan
    frame["town"] = [None if row % 13 == 5 else f"t{row % (1 + row // 20)}" for row in range(rows)]
    frame["day"] = [f"d{row % 7}" for row in range(rows)]
    return frame, y, np.random.default_rng(0).choice([0, 0.5, 1, 2], rows)


def row_by_row(model, rows, y, weights=None):
    for row, x in enumerate(rows):
        model.learn_one(x, y[row], 1.0 if weights is None else weights[row])
    return model


def summary(model):
    return model.weights, model.intercept, model.missing


@pytest.mark.parametrize("step", ["auto", 0.02])
@pytest.mark.parametrize("mirror", MIRRORS)
@settings(max_examples=4)
@given(cuts=st.lists(st.integers(0, 300), max_size=12), limit=st.sampled_from([10**6, 12]))
@pytest.mark.filterwarnings("ignore:The limit of")
def test_batching_changes_nothing(mirror, step, cuts, limit):
    frame, y, weights = mixed_frame()
    expected, model = (SMDRegressor(mirror=mirror, step=step, max_features=limit) for _ in range(2))
    row_by_row(expected, frame.to_dict("records"), y, weights)
    edges = [0, *sorted(cuts), len(y)]
    for rows in map(slice, edges, edges[1:]):
        model.learn_many(frame[rows], y[rows], weights[rows])
    assert summary(model) == summary(expected)
    one_by_one = [model.predict_one(x) for x in frame.to_dict("records")]
    assert model.predict_many(frame).tolist() == one_by_one


def test_a_file_a_frame_and_shuffled_dictionaries_give_the_same_model(tmp_path):
    frame, y, weights = mixed_frame()
    frame.assign(w=weights, y=y).to_csv(tmp_path / "rows.csv", index=False)
    from_file = cli_json("run", tmp_path / "rows.csv", "--weight", "w")
    from_frame = SMDRegressor()
    from_frame.learn_many(pl.from_pandas(frame), y, weights)
    shuffled = [dict(random.Random(0).sample(list(x.items()), 5)) for x in frame.to_dict("records")]
    assert summary(from_frame) == summary(row_by_row(SMDRegressor(), shuffled, y, weights))
    assert summary(from_frame) == tuple(
        from_file[key] for key in ("weights", "intercept", "missing")
    )


def word_counts(rows=2000, words=60):
    random = np.random.default_rng(0)
    X = (random.random((rows, words)) < 0.15) * random.integers(1, 4, (rows, words))
    truth = random.normal(size=words)
    bags = [{word: count for word, count in x.items() if count} for x in as_dicts(X)]
    return X, bags, X @ truth + random.normal(0, 0.1, rows), truth


def test_an_absent_word_is_zero():
    X, bags, y, truth = word_counts()
    model = row_by_row(SMDRegressor(), bags, y)
    assert [model.weights[word] for word in range(60)] == pytest.approx(truth, abs=0.05)
    assert model.predict_one({}) == pytest.approx(model.intercept)
    assert model.predict_one(bags[0]) == model.predict_one(as_dicts(X)[0])
    assert model.missing == {}


@pytest.mark.parametrize("mirror", ["adaptive", "entropy", "pnorm", "entropy:radius=50"])
@pytest.mark.parametrize("batch", [7, 500])
@pytest.mark.parametrize("limit", [10**6, 40])
@pytest.mark.filterwarnings("ignore:The limit of")
def test_a_sparse_matrix_gives_the_model_of_its_dictionaries(mirror, batch, limit):
    X, bags, y, _ = word_counts(500)
    expected, model = (SMDRegressor(mirror=mirror, max_features=limit) for _ in range(2))
    row_by_row(expected, bags, y)
    for start in range(0, len(y), batch):
        model.learn_many(scipy.sparse.coo_array(X[start : start + batch]), y[start : start + batch])
    assert model.weights == expected.weights
    assert model.predict_many(scipy.sparse.csr_matrix(X)).tolist() == list(
        map(model.predict_one, bags)
    )


def test_weighted_words_do_not_become_columns_by_chance():
    random, model = np.random.default_rng(0), SMDRegressor()
    for row in range(1000):
        words = random.choice(500, 60, replace=False).tolist()
        model.learn_one(dict(zip(words, random.lognormal(-3, 0.4, 60), strict=True)), row % 2)
    assert model.missing == {}


def test_a_timestamp_in_a_sparse_matrix_is_centred():
    X, _, y, _ = word_counts()
    minutes = np.random.default_rng(1).uniform(0, 1000, len(y))
    X = np.column_stack([X, 1.7e9 + 60 * minutes])
    model = SMDRegressor()
    model.learn_many(scipy.sparse.csr_matrix(X), y + minutes / 100)
    assert model.weights[60] * 6000 == pytest.approx(1, abs=0.01)
    assert model.predict_many(scipy.sparse.csr_matrix(X)) == pytest.approx(model.predict_many(X))


@pytest.mark.parametrize("share_present", [1.0, 0.4])
@pytest.mark.parametrize("first_row", [0, 1, 777])
def test_a_raw_column_is_centred_whenever_it_appears(first_row, share_present):
    _, bags, y, _ = word_counts(5000)
    random = np.random.default_rng(1)
    for row in range(first_row, len(y)):
        if random.random() < share_present:
            offset = random.normal()
            bags[row]["time"], y[row] = 1.7e9 + 1000 * offset, y[row] + 2 * offset
    assert row_by_row(SMDRegressor(), bags, y).weights["time"] == pytest.approx(0.002, rel=0.02)


@pytest.mark.parametrize("step", ["auto", 0.01])
def test_a_column_that_joins_later_is_the_same_in_frames(step):
    frame, y, _ = mixed_frame()
    parts = [frame[:100].drop(columns="b"), frame[100:200], frame[200:].drop(columns="c")]
    model = SMDRegressor(step=step)
    for part in parts:
        model.learn_many(part, y[part.index])
    rows = [x for part in parts for x in part.to_dict("records")]
    assert summary(model) == summary(row_by_row(SMDRegressor(step=step), rows, y))


def test_keys_that_come_and_go_do_not_pile_up_as_columns():
    model, random = SMDRegressor(), np.random.default_rng(0)
    for row in range(8000):
        model.learn_one({f"sensor{row // 70}": random.normal(), f"day{row // 70}": 1}, 0.5)
    assert len(model._learner.space.columns) <= 40


def test_rivers_text_and_category_transformers():
    texts = pd.Series([f"{mood} {thing}" for mood in ("good", "bad") for thing in "xyz"] * 100)
    y = texts.str.startswith("good") * 10.0
    words = feature_extraction.BagOfWords() | SMDRegressor()
    levels = preprocessing.OneHotEncoder() | SMDRegressor()
    for text, target in zip(texts, y, strict=True):
        words.learn_one(text, target)
        levels.learn_one({"mood": text.split()[0]}, target)
    batched = SMDRegressor()
    batched.learn_many(feature_extraction.BagOfWords().transform_many(texts), y)
    for found in (
        words.predict_one("good y"),
        levels.predict_one({"mood": "good"}),
        batched.predict_one({"good": 1}),
    ):
        assert found == pytest.approx(10, abs=0.1)


def test_memory_stops_growing_at_the_limit():
    model, sizes = SMDRegressor(max_features=100), []
    with pytest.warns(DataWarning):  # noqa: PT031
        for batch in range(4):
            rows = [
                {f"word{batch}-{row // 2}": 1, f"key{batch}-{row}": "text"} for row in range(2000)
            ]
            model.learn_many(rows, np.arange(2000.0))
            sizes.append(model._raw_memory_usage)
    # The first batch's rival meets fewer features than later ones do.
    assert max(sizes[1:]) - min(sizes[1:]) < 20_000


@pytest.mark.parametrize("row_of_text", [0, 1, 4, 100])
@pytest.mark.filterwarnings("ignore:The numeric feature")
def test_stray_text_early_on_does_not_stop_a_column_being_centred(row_of_text):
    y = np.random.default_rng(0).normal(size=3000)
    rows = [{"pressure": "?" if row == row_of_text else 1013 + z} for row, z in enumerate(y)]
    assert row_by_row(SMDRegressor(), rows, y).weights["pressure"] == pytest.approx(1, abs=0.01)


@pytest.mark.filterwarnings("ignore:The numeric feature")
def test_a_text_column_becomes_numeric_only_if_numbers_take_over():
    stray = [{"c": 2.5 if row == 100 else "ab"[row % 2]} for row in range(400)]
    model = row_by_row(SMDRegressor(), stray, np.arange(400) % 2)
    assert [model.predict_one({"c": c}) for c in "ab"] == pytest.approx([0, 1], abs=0.05)
    y = np.random.default_rng(0).normal(size=3000)
    late = [{"c": "pending" if row < 50 else 1013 + z} for row, z in enumerate(y)]
    assert row_by_row(SMDRegressor(), late, y).weights["c"] == pytest.approx(1, abs=0.02)


def test_a_frame_of_a_text_columns_codes_is_read_whole(monkeypatch):
    codes = np.random.default_rng(0).integers(7, size=300)
    model = SMDRegressor().fit(pd.DataFrame({"shop": pd.Categorical(codes)}), codes % 3)
    model = pickle.loads(pickle.dumps(model))
    asked = pd.DataFrame({"shop": [0, 1, 2, 99, np.nan]})
    expected = [model.predict_one(x) for x in asked.to_dict("records")]
    monkeypatch.delattr(Encoder, "run_row")
    assert model.predict_many(asked).tolist() == expected
    assert expected[:3] == pytest.approx([0, 1, 2], abs=0.1)
    model.learn_many(pd.DataFrame({"shop": codes}), codes % 3)
    assert len(model.weights) == 7


def test_an_optional_year_is_centred():
    random = np.random.default_rng(0)
    years = random.integers(2020, 2022, 3000)
    rows = [{"year": year} if random.random() < 0.7 else {} for year in years]
    assert row_by_row(SMDRegressor(), rows, years).weights["year"] == pytest.approx(1, abs=0.01)


def test_a_matrix_of_any_width_takes_memory_only_for_its_values():
    columns = np.arange(600) % 3 * 2**34
    X = scipy.sparse.csr_array((np.ones(600), columns, np.arange(601)), (600, 2**36))
    model = SMDRegressor()
    model.learn_many(X, np.arange(600) % 3)
    assert model.predict_one({2**35: 1}) == pytest.approx(2, abs=0.05)


@pytest.mark.filterwarnings("ignore:The limit of")
def test_batching_a_matrix_changes_nothing_at_the_limit_under_a_fixed_step():
    X, _, y, _ = word_counts(100)
    whole, by_rows = (SMDRegressor(step=0.01, max_features=30) for _ in range(2))
    whole.learn_many(scipy.sparse.csr_array(X), y)
    for row in range(100):
        by_rows.learn_many(scipy.sparse.csr_array(X[[row]]), y[[row]])
    assert whole.weights == by_rows.weights


def test_gaps_are_counted_once_when_an_empty_column_turns_out_to_be_text():
    model = SMDRegressor()
    model.learn_many(pd.DataFrame({"note": [np.nan] * 40}), np.arange(40.0))
    model.learn_many(pd.DataFrame({"note": ["late", None, None]}), np.arange(3.0))
    assert model.missing == {"note": 42}
