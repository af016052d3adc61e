"""A frame of any library, and a list of dictionaries, against the same rows one at a time."""

import datetime as dt
import enum
import pickle
import warnings
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamlearn import BatchRegressor, Block, DataError, DataWarning, SMDClassifier, SMDRegressor
from streamlearn.estimators.batches import block_of

ROWS = 600
START, OSLO = dt.datetime(2024, 3, 20), ZoneInfo("Europe/Oslo")
Colour = enum.Enum("Colour", {"RED": "red", "GREEN": "green", "BLUE": "blue"}, type=str)
Size = enum.Enum("Size", ["SMALL", "MEDIUM", "LARGE"])

CELLS = {
    "text": lambda n: ["Oslo", " Bergen", "NA", "Tromsø", "a town with a long name"][n % 5],
    "ids": lambda n: f"user{n}",
    "naive": lambda n: START + n * dt.timedelta(hours=1, microseconds=1),
    "summer time": lambda n: (
        (START + dt.timedelta(hours=n)).replace(tzinfo=dt.UTC).astimezone(OSLO)
    ),
    "days": lambda n: dt.date(1969, 6, 1) + dt.timedelta(days=n),
    "durations": lambda n: dt.timedelta(seconds=n - 300, microseconds=n * 977),
    "times of day": lambda n: dt.time(n % 24, n % 60, 0, n * 977),
    "booleans": lambda n: n % 3 == 0,
    "spelt dates": lambda n: f"{START + dt.timedelta(hours=n):%d/%m/%Y %H:%M}+0{n % 3}:00",
    "spelt numbers": lambda n: f"{n * 7.25:,}" if n % 50 else "?",
    "ISO dates": lambda n: f"{START + dt.timedelta(hours=n):%FT%T}" + ("+01:00" if n % 9 else "Z"),
    "nothing": lambda n: None,
}
LIBRARIES = {
    "polars": lambda rows: pl.DataFrame(rows, infer_schema_length=None),
    "pyarrow": lambda rows: pa.concat_tables([(t := pa.Table.from_pylist(rows))[:9], t[9:]]),
    "pandas": pd.DataFrame,
    "pandas objects": lambda rows: pd.DataFrame(rows, dtype=object),
    "pandas on Arrow": lambda rows: pa.Table.from_pylist(rows).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "dictionaries": list,
}
LEVELS = {
    "booleans": [True, False],
    "whole floats": [0.0, 2.0, 30.0],
    "integers": [0, 2, 30],
    "days": [dt.date(2024, 1, day) for day in (1, 2, 3)],
    "timestamps": list(pd.date_range("2024-01-01 12:00", periods=3)),
    "zoned": list(pd.date_range("2024-01-01", periods=3, tz=OSLO)),
    "intervals": list(pd.interval_range(0, 3)),
    "periods": list(pd.period_range("2024-01", periods=3, freq="M")),
    "text enum": list(Colour),
    "enum": list(Size),
}


def one_at_a_time(model, rows, y):
    for x, target in zip(rows, y, strict=True):
        model.learn_one(x, target)
    return model


@pytest.mark.parametrize("kind", CELLS)
def test_every_library_teaches_what_its_rows_do(kind):
    random = np.random.default_rng(0)
    rows = [
        {"x": random.normal(), "c": None if n % 11 == 7 else CELLS[kind](n)} for n in range(ROWS)
    ]
    y = [x["x"] + n % 5 + np.sin(n * np.pi / 12) for n, x in enumerate(rows)]
    expected = one_at_a_time(SMDRegressor(), rows, y)
    for library, make in LIBRARIES.items():
        X, model = make(rows), SMDRegressor()
        for part in (slice(0, 40), slice(40, 45), slice(45, None)):
            model.learn_many(X[part], y[part])
        assert model.weights == expected.weights, library
        assert model.missing == expected.missing, library
        np.testing.assert_array_equal(model.predict_many(X), expected.predict_many(rows), library)


def test_a_column_of_dates_has_each_rows_own_zone():
    times = [CELLS["summer time"](n) for n in range(ROWS)]
    for make in LIBRARIES.values():
        block = block_of(make([{"t": time} for time in times]))
        assert block.numbers[:, 0].tolist() == [time.timestamp() for time in times]
        assert block.zones["t"].tolist() == [time.utcoffset().total_seconds() for time in times]


@pytest.mark.parametrize("rows", [2, ROWS])
def test_a_categorical_column_is_a_category_in_every_library(rows):
    cells = [None if n % 7 == 6 else f"{n % 5}.5" for n in range(ROWS)]
    frame = pd.DataFrame({"c": pd.Categorical(cells)})
    ordered = pl.Enum(sorted(filter(None, set(cells))))
    frames = [
        frame,
        pa.table(frame),
        *(pl.DataFrame({"c": cells}).cast(t) for t in (pl.Categorical, ordered)),
    ]
    y = np.arange(rows) % 5
    models = [SMDRegressor().fit(X[:rows], y) for X in frames]
    assert "c=1.5" in models[0].weights
    assert all(model.weights == models[0].weights for model in models)


def loaded(model):
    """A model that is only loaded adds nothing for the latest errors, in either door."""
    return pickle.loads(pickle.dumps(model))


def categorical_rows(kind):
    levels, codes = LEVELS[kind], np.random.default_rng(0).integers(len(LEVELS[kind]), size=200)
    frame = pd.DataFrame({"c": pd.Categorical.from_codes(codes, pd.Index(levels))})
    return frame, [{"c": levels[code]} for code in codes], 10.0 * (codes % 2)


@pytest.mark.parametrize("kind", LEVELS)
def test_a_category_of_any_values_has_one_answer(kind):
    frame, rows, y = categorical_rows(kind)
    model, twin = SMDRegressor(derive="none"), SMDRegressor(derive="none")
    model.learn_many(frame, y)
    model = loaded(model)
    answers = [model.predict_one(x) for x in rows]
    assert answers == pytest.approx(y, abs=1)
    # Outside a categorical column, a batch's dates do not keep the zone that their levels spell.
    for X in [frame] if kind == "zoned" else [frame, rows, pd.DataFrame(rows)]:
        np.testing.assert_array_equal(model.predict_many(X), answers)

    twin.learn_many(frame[:100], y[:100])
    assert one_at_a_time(twin, rows[100:], y[100:]).weights == model.weights

    classifier = loaded(SMDClassifier(derive="none").fit(frame, y > 0))
    assert [classifier.predict_one(x) for x in rows] == classifier.predict_many(frame).tolist()


@pytest.mark.parametrize("kind", LEVELS)
def test_a_model_of_the_values_reads_a_categorical_column_of_them(kind):
    frame, rows, y = categorical_rows(kind)
    model = loaded(one_at_a_time(SMDRegressor(derive="none"), rows, y))
    np.testing.assert_array_equal(model.predict_many(frame), [model.predict_one(x) for x in rows])


def test_a_batch_fit_takes_the_same_frames():
    rows = [{"t": CELLS["days"](n * 37 % ROWS), "c": CELLS["text"](n)} for n in range(ROWS)]
    y = np.array([(x["t"] - dt.date(1970, 1, 1)).days + 50.0 * (x["c"] == "Oslo") for x in rows])
    for library in LIBRARIES.keys() - {"dictionaries"}:
        X = LIBRARIES[library](rows)
        assert BatchRegressor("lad").fit(X, y).predict(X) == pytest.approx(y, abs=1e-3), library


def test_stray_text_among_many_spelt_numbers_is_missing():
    model = SMDRegressor(derive="none")
    model.learn_many(pd.DataFrame({"c": [f"{n}.5" for n in range(ROWS)]}), range(ROWS))
    model = loaded(model)
    for stray in ("abc", "\ud800"):
        rows = [{"c": cell} for cell in [*map(str, range(ROWS)), stray, " inf", "NA"]]
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            assert model.predict_many(rows).tolist() == [model.predict_one(x) for x in rows]
    with pytest.warns(DataWarning, match="'abc'"):
        loaded(model).predict_many([*rows[:ROWS], {"c": "abc"}])


def test_a_repeated_column_is_named():
    with pytest.raises(DataError, match="'a' twice"):
        SMDRegressor().learn_many(pd.DataFrame([[1, 2]], columns=["a", "a"]), [1])


@pytest.mark.parametrize("last", [{"a": 1, "b": 2, "word": 3}, {"b": 2, "a": 1}, {"b": 2}])
def test_one_uneven_dictionary_makes_all_numbers_entries_in_their_own_order(last):
    rows = [{"a": 1, "b": 2}] * 40
    assert Block(target=np.zeros(40), records=rows).names == ["a", "b"]
    block = Block(target=np.zeros(41), records=[*rows, last])
    assert not block.names
    assert [list(x.items()) for x in block.to_records()] == [list(x.items()) for x in [*rows, last]]


def test_intervals_come_as_a_frame_like_the_question():
    X = pd.DataFrame({"x": np.arange(300) % 7}, index=np.arange(300) + 10)
    model = SMDRegressor(interval=0.8).fit(X, X["x"] + np.random.default_rng(0).normal(size=300))
    found, one = model.predict_many(X, with_interval=True), model.predict_one({"x": 0}, True)
    assert found.index.equals(X.index)
    expected = {"prediction": model.predict_one({"x": 0}), "lower": one.lower, "upper": one.upper}
    assert found.iloc[0].to_dict() == pytest.approx(expected)
    assert model.predict_many(pl.from_pandas(X), True).row(0, named=True) == pytest.approx(expected)
    assert model.predict_many([{"x": 0}], True).iloc[0].to_dict() == pytest.approx(expected)
    with pytest.raises(ValueError, match="no interval"):
        SMDRegressor().predict_many(X, with_interval=True)
