"""The same rows give the same model, however they come."""

import csv
import datetime as dt
import itertools
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from river import stream

from streamlearn import BatchRegressor, SMDClassifier, SMDRegressor, load
from streamlearn.adapters import learn_from
from support import cli, cli_json, linear_rows

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def random_rows(random, count, has_labels):
    rows = []
    for number in range(count):
        size, town = round(random.lognormal(4, 0.5), 3), str(random.choice(["Ayr", "Bath", "Cork"]))
        y = round(size * (1 + (town == "Ayr")) + random.standard_t(3), 3)
        row = {
            "size": None if random.random() < 0.1 else size,
            "rooms": int(random.integers(1, 7)),
            "town": None if random.random() < 0.1 else town,
            "day": dt.date(2024, 1, 1) + dt.timedelta(number // 3),
            "y": ("dear" if y > 70 else "cheap") if has_labels else y,
        }
        rows.append(row)
    return rows


def features(row):
    return {name: value for name, value in row.items() if name != "y"}


def write_csv(rows, name):
    with open(name, "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return name


def write_jsonl(rows, name):
    with open(name, "w") as file:
        file.writelines(json.dumps(row, default=str) + "\n" for row in rows)
    return name


def write_parquet(rows, name):
    pl.DataFrame(rows, infer_schema_length=None).write_parquet(name)
    return name


def by_dicts(model, rows, name):
    for row in rows:
        model.learn_one(features(row), row["y"])


def by_dicts_of_text(model, rows, name):
    for (x, _), row in zip(stream.iter_csv(write_csv(rows, name), "y"), rows, strict=True):
        model.learn_one(x, row["y"])


def by_frame(make):
    return lambda model, rows, name: model.learn_many(
        make(list(map(features, rows))), [row["y"] for row in rows]
    )


def by_frame_of_text(model, rows, name):
    frame = pd.read_csv(write_csv(rows, name))
    model.learn_many(frame.drop(columns="y"), frame["y"])


def by_file(write, suffix):
    return lambda model, rows, name: learn_from(model, write(rows, name + suffix), target="y")


def by_command(model, rows, name):
    model.save("m.sl")
    cli_json("run", write_csv(rows, f"{name}.csv"), "--target=y", "--resume=m.sl", "--save=m.sl")
    return load("m.sl")


DOORS = [
    by_dicts,
    by_dicts_of_text,
    by_frame(pd.DataFrame),
    by_frame(lambda rows: pl.DataFrame(rows, infer_schema_length=None)),
    by_frame(pa.RecordBatch.from_pylist),
    by_frame_of_text,
    by_file(write_csv, ".csv"),
    by_file(write_jsonl, ".jsonl"),
    by_file(write_parquet, ".parquet"),
    by_command,
]


@pytest.mark.parametrize("seed", range(40))
def test_random_pieces_through_random_doors_give_one_model(seed):
    random, kind = np.random.default_rng(seed), [SMDRegressor, SMDClassifier][seed % 2]
    rows = random_rows(random, 300, kind is SMDClassifier)
    expected, model = kind(), kind()
    by_dicts(expected, rows, "")
    cuts = sorted({0, *random.integers(1, 45, 2), *random.integers(1, 300, 5), 300})
    for first, last in itertools.pairwise(cuts):
        door = DOORS[random.integers(len(DOORS))]
        model = door(model, rows[first:last], f"from{first}") or model
        if random.random() < 0.3:
            model = pickle.loads(pickle.dumps(model))
    assert (model.weights, model.intercept) == (expected.weights, expected.intercept)
    assert model.missing == expected.missing
    assert model.predict_one(features(rows[0])) == expected.predict_one(features(rows[0]))


def test_python_goes_on_as_the_command_would():
    rows = [{"y": row.pop("y"), **row} for row in random_rows(np.random.default_rng(0), 400, False)]
    names = write_csv(rows[:250], "a.csv"), write_csv(rows[250:], "b.csv")
    cli_json("run", "a.csv", "--target", "y", "--drop", "rooms", "--save", "m.sl")
    learn_from(model := load("m.sl"), *names)
    model.save("python.sl")
    cli_json("run", *names, "--resume", "m.sl", "--save", "shell.sl")
    found = cli_json("inspect", "python.sl")
    assert found == cli_json("inspect", "shell.sl")
    assert found["rows"] == 400
    assert "rooms" not in found["weights"]


def test_a_refused_call_leaves_the_roles_as_they_were():
    rows, model = random_rows(np.random.default_rng(0), 50, False), SMDRegressor()
    with pytest.raises(ValueError, match="Unknown column"):
        learn_from(model, write_csv(rows, "a.csv"), drop=["size", "sizes"])
    learn_from(model, "a.csv")
    assert "size" in model.weights


@pytest.mark.parametrize(("cells", "label"), [("01", 1), (["false", "true"], True), ("ab", "b")])
def test_labels_from_a_file_have_their_types_in_python(cells, label):
    write_csv([{"x": n % 2, "y": cells[n % 2]} for n in range(100)], "a.csv")
    cli_json("run", "a.csv", "--loss", "logistic", "--save", "m.sl")
    answer = load("m.sl").predict_one({"x": 1})
    assert (answer, type(answer)) == (label, type(label))
    assert load("m.sl").predict_proba_one({"x": 1})[label] > 0.9


def test_an_array_model_predicts_a_file_with_no_header():
    X, y = linear_rows(200, 3)
    (model := SMDRegressor()).learn_many(X, y)
    model.save("m.sl")
    np.savetxt("x.csv", X, delimiter=",")
    answers = list(map(float, cli("predict", "m.sl", "x.csv").stdout.split()[1:]))
    assert answers == model.predict_many(X).tolist()


def test_a_fit_gives_one_answer_until_it_learns():
    write_csv([{"x": x, "y": 3 * x} for x in np.linspace(0, 1, 50).tolist()], "a.csv")
    cli_json("fit", "a.csv", "--save", "m.sl")
    model = pickle.loads(pickle.dumps(load("m.sl")))
    assert model.predict_one({"x": 1000}) == pytest.approx(3000)
    assert model.predict_many(pd.DataFrame({"x": ["1000"]})).tolist() == pytest.approx([3000])
    model.learn_one({"x": 0.5}, 1.5)
    model.save("n.sl")
    assert "solver" not in cli_json("inspect", "n.sl")


def test_a_flag_that_is_absent_is_false():
    rows = [
        {"a": n % 5, **({"vip": True} if n % 3 == 0 else {}), "y": 50 * (n % 3 == 0)}
        for n in range(900)
    ]
    cli_json("run", write_jsonl(rows, "a.jsonl"), "--target", "y", "--save", "m.sl")
    asked = write_jsonl([{"a": 1, "vip": False}, {"a": 1}, {"a": 1, "vip": True}], "b.jsonl")
    answers = list(map(float, cli("predict", "m.sl", asked).stdout.split()[1:]))
    assert answers == pytest.approx([0, 0, 50], abs=1)


def test_counts_are_learnt_as_well_from_a_sparse_matrix():
    random = np.random.default_rng(0)
    y = random.integers(2, size=4000)
    X = random.poisson(0.06 + 0.06 * (y[:, None] == np.arange(300) % 2)).astype(float)
    scores = []
    for form in (np.asarray, scipy.sparse.csr_array):
        (model := SMDClassifier()).learn_many(form(X[:2000]), y[:2000])
        scores.append(np.mean(model.predict_many(form(X[2000:])) == y[2000:]))
    assert scores[1] == pytest.approx(scores[0], abs=0.015)


def test_a_batch_fit_reads_text_as_a_file_does():
    write_csv(random_rows(np.random.default_rng(0), 200, False), "a.csv")
    frame = pd.read_csv("a.csv", dtype=str)
    model = BatchRegressor().fit(frame.drop(columns="y"), frame["y"].astype(float))
    weights = dict(zip(model.coef_names_, model.coef_, strict=True))
    assert weights == pytest.approx(cli_json("fit", "a.csv")["weights"])
