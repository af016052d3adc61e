"""Models that releases wrote know every kind of name again, and find their place in their input.

See `models/README.md`. The rule of learning has changed since, so only what a model answers before
it learns again must be exact.
"""

import json
import lzma
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from recorded.cases import features
from recorded.forms import answer_of, write
from recorded.stored import (
    FOLDER,
    MODELS,
    ROWS,
    SOURCES,
    STOP,
    answers,
    command,
    go_on,
    resume_source,
)
from streamlearn import load

pytestmark = [
    pytest.mark.usefixtures("in_tmp_path"),
    pytest.mark.filterwarnings("ignore::streamlearn.DataWarning"),
]


def each_model(is_wanted=lambda case: True, formats=(1, 2)):
    pairs = [(v, name) for name, case in MODELS.items() if is_wanted(case) for v in case.formats]
    return pytest.mark.parametrize(("version", "name"), [p for p in pairs if p[0] in formats])


def unpack(version, name, suffix="sl"):
    """Write the model as `m.sl` or `m.pickle`, and give what its release found."""
    packed = FOLDER / f"v{version}-{name}.{suffix}.xz"
    Path(f"m.{suffix}").write_bytes(lzma.decompress(packed.read_bytes()))
    return json.loads((FOLDER / f"v{version}-{name}.json").read_text())


def assert_exact(found, expected):
    assert_allclose(found, expected, rtol=1e-9, atol=1e-9, equal_nan=False)


def distance(first, second):
    return np.abs(np.subtract(first, second)).mean()


def rows_after_resuming(data, *options, **stdin):
    return json.loads(command("run", data, "--resume", "m.sl", "--json", *options, **stdin))["rows"]


@each_model()
def test_it_answers_as_it_did_even_when_saved_again(version, name):
    expected, case = unpack(version, name)["saved"], MODELS[name]
    assert_exact(answers(case, "m.sl"), expected)
    load("m.sl").save("again.sl")
    assert_exact(answers(case, "again.sl"), expected)


@each_model(lambda case: case.door == "csv" and not case.has_lags)
def test_a_model_of_a_file_answers_dictionaries_and_frames(version, name):
    expected, case = unpack(version, name)["saved"], MODELS[name]
    model = load("m.sl")
    assert_exact([answer_of(model, x) for x in case.asked], expected)
    if not case.label:
        for frame in (pd.DataFrame, pl.DataFrame):
            assert_exact(model.predict_many(frame(case.asked)), np.array(expected)[:, 0])


@each_model(lambda case: not case.is_file)
def test_a_pickle_answers_as_it_did(version, name):
    expected = unpack(version, name, "pickle")["saved"]
    pickle.loads(Path("m.pickle").read_bytes()).save("m.sl")
    assert_exact(answers(MODELS[name], "m.sl"), expected)


@each_model()
def test_it_goes_on_learning_from_what_it_knew(version, name):
    found, case = unpack(version, name), MODELS[name]
    progress = distance(found["saved"], found["at the end"])
    assert distance(go_on(case, "m.sl"), found["at the end"]) < 0.5 * progress


@each_model(lambda case: case.door in ("csv", "libsvm", "dicts") and not case.has_lags)
def test_a_name_that_is_learnt_again_keeps_its_weight(version, name):
    """These rows weigh almost nothing, so the answers move only if a name starts afresh."""
    expected, case = unpack(version, name)["saved"], MODELS[name]
    model = load("m.sl")
    for row in 2 * case.rows[5:STOP:40]:
        model.learn_one(features(row), row["y"], w=1e-6)
    model.save("next.sl")
    found = answers(case, "next.sl")
    # An interval's bounds follow the share of rows that they missed, whatever those weigh.
    assert_allclose(np.array(found)[:, 0], np.array(expected)[:, 0], atol=5e-3)


@each_model(lambda case: case.is_file)
def test_it_finds_its_place_in_its_file(version, name):
    unpack(version, name)
    case = MODELS[name]
    assert rows_after_resuming(write(case.rows, f"moved.{case.door}")) == ROWS
    piped = Path(f"moved.{case.door}").read_bytes()
    assert rows_after_resuming("-", "--format", case.door, input=piped) == ROWS


@each_model(lambda case: case.is_file, formats=(2,))
def test_it_finds_its_place_when_the_first_rows_are_gone(version, name):
    unpack(version, name)
    case = MODELS[name]
    assert rows_after_resuming(write(case.rows[5:], f"rows.{case.door}")) == ROWS


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("name", "suffix"),
    [("tags-jsonl", "parquet"), ("tags-parquet", "jsonl"), ("dates-csv", "parquet")],
)
def test_it_finds_its_place_in_another_format(version, name, suffix):
    unpack(version, name)
    assert rows_after_resuming(write(MODELS[name].rows, f"converted.{suffix}")) == ROWS


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", SOURCES)
def test_it_finds_its_place_in_a_source(version, name):
    expected, resumed = unpack(version, f"source-{name}"), resume_source(SOURCES[name], "m.sl")
    assert resumed["rows"] == expected["rows"] == ROWS
    assert resumed["mae"] == pytest.approx(expected["mae"], rel=0.1)
