"""A model can be shared: no row can be read back from it. And a forged one is refused plainly."""

import copy
import os
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from streamlearn import BatchRegressor, SMDRegressor, load
from streamlearn.scoring.baselines import RunningQuantile
from streamlearn.store.container import read_tree, write_tree
from support import cli, cli_json
from support.ordered_rows import dated, persistent, taught

pytestmark = pytest.mark.usefixtures("in_tmp_path")
RELEASED = Path(__file__).parents[1] / "models"


@pytest.fixture
def staff():
    random = np.random.default_rng(0)
    years = random.uniform(0, 40, 2000).round(4)
    salary = (30_000 + 900 * years + random.normal(0, 4000, 2000)).round(2)
    frame = pd.DataFrame({"id": [f"emp-{n:05}" for n in range(2000)], "years": years, "y": salary})
    frame.to_csv("staff.csv", index=False)
    return frame


def unpacked(path):
    """All that a compressed file holds, as bytes that can be searched."""
    return pickle.dumps(read_tree(path))


def held(content, values):
    """Count the values that the bytes hold as decimal text, or as floats at any offset."""
    windows = np.ndarray(len(content) - 7, np.uint64, content, strides=1)
    bits = np.array(values, float).view(np.uint64)
    as_floats = np.isin(np.stack([bits, bits.byteswap()]), windows).any(axis=0)
    written = b" ".join(re.findall(rb"[-+.e\d]{3,}", content))
    return np.logical_or(as_floats, [repr(v).encode() in written for v in values]).sum()


@pytest.mark.parametrize(
    "command", [["run"], ["run", "--step=1e-3"], ["run", "--workers=2"], ["fit"]]
)
def test_no_row_is_in_a_file_or_a_pickle(staff, command):
    cli_json(*command, "staff.csv", "--save", "m.sl")
    for content in (unpacked("m.sl"), pickle.dumps(load("m.sl"))):
        assert b"years" in content
        assert b"emp-0" not in content
        assert os.getcwd().encode() not in content
        # The least and the greatest target, and a centre, are some row's value.
        assert held(content, staff["y"].tolist()) <= 5
        assert held(content, staff["years"].tolist()) <= 5


@pytest.mark.parametrize("is_dated", [False, True])
def test_no_row_of_a_series_is_in_a_file(is_dated):
    X, random = dated(700)
    y = persistent(random, len(X))
    readings = pd.DataFrame(random.normal(size=(len(X), 12))).add_prefix("reading ")
    X = readings.assign(t=X["t"]) if is_dated else readings
    model = taught(SMDRegressor(derive="none"), X[:600], y[:600])
    for at in range(600, 700):
        taught(model, X[at : at + 1], y[at : at + 1]).save("m.sl")
        assert held(unpacked("m.sl"), readings.iloc[at].tolist()) < 6
    assert model.time_parts, "the series must wake the level"


def emails(change=lambda at, email: email):
    random = np.random.default_rng(0)
    cells = [change(at, f"person{at}@example.org") for at in range(1000)]
    town = random.choice(["Oslo", "Bergen"], 1000)
    return pd.DataFrame({"who": cells, "town": town, "y": random.normal(size=1000)})


def note(at, email):
    name = "".join(chr(ord("a") + int(digit)) for digit in f"{at:03}")
    return f"please call person{name} soon"


@pytest.mark.parametrize(
    ("change", "suffix", "options"),
    [
        (lambda at, email: email, "csv", ["--passes=6"]),
        (lambda at, email: email if at % 7 else "unknown", "csv", []),
        (lambda at, email: f"person{at // 4}@example.org", "csv", ["--workers=2"]),
        (lambda at, email: [email, "mail"], "jsonl", []),
        (lambda at, email: [email], "parquet", ["--step=0.01"]),
        (lambda at, email: email, "csv", ["--derive=cross:who,town"]),
        (lambda at, email: email, "csv", ["--derive=cross:who,y2"]),
        (lambda at, email: email, "csv", ["--derive=lag:y,by=who", "--interval=0.8"]),
        (lambda at, email: email, "csv", ["--target=town", "--loss=logistic"]),
        (note, "csv", []),
        (lambda at, email: f"{email} 555-01{at}", "csv", ["--max-features=300"]),
    ],
)
def test_no_rare_name_is_in_a_file_a_report_or_a_summary(change, suffix, options):
    frame = pl.from_dicts(emails(change).assign(y2=np.arange(1000) % 9).to_dict("records"))
    write = {"csv": frame.write_csv, "jsonl": frame.write_ndjson, "parquet": frame.write_parquet}
    write[suffix](f"rows.{suffix}")
    result = cli("run", f"rows.{suffix}", "--target=y", "--save=m.sl", "--report=r.html", *options)
    assert result.exit_code == 0, result.output
    shown = result.output + Path("r.html").read_text() + cli("inspect", "m.sl").output
    for content in unpacked("m.sl"), pickle.dumps(load("m.sl")), shown.encode():
        assert b"Oslo" in content
        assert not re.findall(rb"person\w+", content)


def test_a_name_is_written_once_five_rows_have_held_it():
    levels = [f"level {at}" for at in range(40)] + ["four"] * 4 + ["five"] * 5
    model = SMDRegressor()
    model.learn_many(pd.DataFrame({"c": levels}), np.arange(49.0))
    model.save("m.sl")
    assert [key for key in load("m.sl").weights if "<id" not in key] == ["c=five"]
    assert "c=four" in model.weights


def test_the_order_of_the_saved_names_is_not_that_of_the_rows():
    words = [f"word{at:02}" for at in range(60)]
    saved = []
    for order in words, words[::-1]:
        model = SMDRegressor()
        model.learn_many([{word: 1.0} for word in ["first", *order * 5]], np.zeros(301))
        model.save("m.sl")
        saved.append(re.findall(rb"word\d\d", unpacked("m.sl")))
    assert saved[0] == saved[1]
    assert len(saved[0]) == 60


def test_hidden_identifiers_are_still_known(staff):
    weights = cli_json("run", "staff.csv", "--save", "m.sl")["weights"]
    model = load("m.sl")
    difference = model.predict_one({"id": "emp-01500"}) - model.predict_one({"id": "nobody"})
    assert difference == pytest.approx(weights["id=emp-01500"])
    assert difference


@pytest.mark.filterwarnings("ignore:The column 'id'")
def test_a_batch_pickle_holds_no_row(staff):
    model = BatchRegressor().fit(staff[["id", "years"]], staff["y"])
    content = pickle.dumps(model)
    assert held(content, [*staff["y"], *staff["years"]]) <= 2
    pickle.loads(content).save("m.sl")
    later = cli_json("run", "staff.csv", "--resume", "m.sl")
    assert later["metrics"]["mae"] == pytest.approx(4000 * 0.8, rel=0.05)


def test_saving_a_released_model_again_drops_its_rows():
    targets = pd.read_csv(RELEASED / "shops.csv")["sales"][:150].tolist()
    load(RELEASED / "v1-auto.sl").save("m.sl")
    assert held((RELEASED / "v1-auto.sl").read_bytes(), targets) == 150
    # The quantiles are rounded, which leaves targets with two decimals as they are.
    knots = read_tree("m.sl")["books"]["scores"]["baselines"]["median"]["knots"]
    others = sorted(set(targets).difference(knots))
    assert len(others) > 90
    assert held(unpacked("m.sl"), others) <= 5


@pytest.mark.parametrize("kind", ["normal", "lognormal", "offset", "trend", "zeros"])
def test_the_sketch_predicts_about_as_well_as_the_exact_median(kind):
    noise = np.random.default_rng(0).normal(size=5000)
    y = {
        "normal": noise,
        "lognormal": np.exp(3 * noise),
        "offset": 1.7e9 + 1e4 * noise,
        "trend": np.arange(5000) + noise,
        "zeros": np.maximum(noise - 1, 0),
    }[kind]
    exact = pd.Series(y).expanding().median().shift().to_numpy()
    sketched = RunningQuantile().learn(y, None)[:-1]
    assert abs(y - sketched)[20:].mean() == pytest.approx(abs(y - exact)[20:].mean(), rel=0.01)


def places(tree, path=()):
    items = (
        tree.items()
        if isinstance(tree, dict)
        else enumerate(tree[:2])
        if isinstance(tree, list)
        else ()
    )
    for key, value in items:
        yield (*path, key)
        yield from places(value, (*path, key))


@pytest.mark.parametrize(
    "options",
    [
        ["run", "--target=sales"],
        ["run", "--loss=logistic", "--drop=sales"],
        ["fit", "--target=sales"],
    ],
)
def test_a_field_of_the_wrong_shape_never_gives_a_traceback(options):
    data, random = RELEASED / "shops.csv", np.random.default_rng(0)
    cli_json(*options, data, "--rows", 150, "--save", "m.sl")
    tree = read_tree("m.sl")
    wrong = [None, "text", -3, 1.5, [], {}, [[1, "a"]], np.zeros(3), np.ones((2, 2), int), True]
    paths = list(places(tree))
    for at in random.choice(len(paths), 40):
        part = forged = copy.deepcopy(tree)
        for key in paths[at][:-1]:
            part = part[key]
        part[paths[at][-1]] = wrong[random.integers(len(wrong))]
        with open("bad.sl", "wb") as file:
            write_tree(file, forged)
        for command in (["inspect"], ["predict", "bad.sl"], ["run", data, "--resume"]):
            result = cli(*command, data if command[0] == "predict" else "bad.sl")
            assert result.exit_code == 0 or result.stderr.splitlines()[-1].startswith("Error: ")
