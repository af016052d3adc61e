"""Later input is held to what a model has learnt, with its own spellings of "no value"."""

import datetime as dt
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from streamlearn import SMDRegressor, evaluate, load
from streamlearn.adapters import as_pairs, learn_from
from streamlearn.schema import Dates
from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def write(name, *lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines))
    return name


def learn(cell, target, *options, command="run"):
    rows = (f"{cell(n)},{target(n)}" for n in range(600))
    return cli_json(command, write("a.csv", "x,y", *rows), "--save", "m.sl", *options)


def predict(*cells):
    return cli("predict", "m.sl", write("b.csv", "x", *cells))


def answers(result):
    return list(map(float, result.stdout.split()[1:]))


def day(n):
    return dt.date(2023, 1, 1) + dt.timedelta(n % 300)


@pytest.mark.parametrize(
    ("cell", "later", "cause"),
    [
        (lambda n: f"{n % 9} kg", ["5000 g"], "'x' holds numbers in 'g'.*numbers in 'kg'"),
        (lambda n: f"{n % 9}%", ["5"], "'x' holds plain numbers.*numbers in '%'"),
        (day, ["45000"], "'x' holds plain numbers.*dates"),
        (day, ["20230315"], "'x' holds plain numbers.*dates"),
        (day, ["2023-W11", "2023-W12"], "'x' holds text such as '2023-W11'.*dates"),
    ],
)
def test_another_unit_is_refused(cell, later, cause):
    learn(cell, lambda n: n % 9)
    result = predict(*later)
    assert (result.exit_code, result.stdout) == (1, "")
    assert pl.Series([" ".join(result.stderr.split())]).str.contains(cause).item()


def test_another_spelling_of_a_date_is_read():
    learn(day, lambda n: n % 300)
    expected = answers(predict("2023-03-15"))
    assert answers(predict("15.03.2023")) == answers(predict("15 Mar 2023")) == expected


@pytest.mark.parametrize("command", ["run", "fit"])
def test_case_and_padding_make_no_new_level(command):
    levels = ["New York", "a", "A", "01234"]
    learn(lambda n: levels[n % 4], lambda n: 10 * (n % 4), command=command)
    result = predict("NEW  YORK ", "a", "A", "1234")
    assert (answers(result), result.stderr) == (pytest.approx([0, 10, 20, 30], abs=1), "")
    model = load("m.sl")
    assert model.predict_one({"x": " new york"}) == answers(result)[0]
    assert model.predict_many(pd.DataFrame({"x": ["NEW YORK"]}))[0] == answers(result)[0]


def test_predict_counts_unseen_levels_and_far_values():
    learn(lambda n: "uv"[n % 2], lambda n: n % 2)
    assert "'x' has a value that the model has not met, such as 'w', in 2 of 3" in " ".join(
        predict("u", "w", "z").stderr.split()
    )
    learn(lambda n: 50 + n % 100, lambda n: n % 100)
    assert predict(40, 160).stderr == ""
    assert "such as 5000, in 1 of 2 rows" in " ".join(predict(60, 5000).stderr.split())


CODED = [{"t": "NA", "x": -200.0, "y": 1.0}, {"t": "?", "x": 2.5, "y": 2.0}]
CODED += [{"t": "EU", "x": 3.0, "y": -200.0}]


@pytest.mark.filterwarnings("ignore::streamlearn.DataWarning")
@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "arff", "pairs"])
def test_missing_replaces_the_usual_spellings(form):
    write("a.csv", "t;x;y", "NA;-200,0;1", "?;2,5;2", "EU;3;-200")
    write("a.jsonl", *map(json.dumps, CODED))
    pl.DataFrame(CODED).write_parquet("a.parquet")
    header = ["@relation r", "@attribute t string", "@attribute x real", "@attribute y real"]
    write("a.arff", *header, "@data", "NA,-200,1", "'?',2.5,2", "EU,3,-200")
    pairs = [({"t": row["t"], "x": row["x"]}, row["y"]) for row in CODED]
    data, source = ([], pairs) if form == "pairs" else ([f"a.{form}"], None)
    assert list(as_pairs(*data, source=source, missing=[-200, "?"])) == [
        ({"t": "NA", "x": None}, 1),
        ({"t": None, "x": 2.5}, 2),
    ]


@pytest.mark.filterwarnings("ignore::streamlearn.DataWarning")
def test_codes_in_sparse_text_and_in_labels():
    path = write("a.svm", "1 1:-9 2:4", "-9 1:3")
    assert list(as_pairs(path, missing=-9)) == [({1: None, 2: 4}, 1)]
    path = write("a.csv", "x,y", "1,u", "2,-9.0", "3,v")
    assert [y for _, y in as_pairs(path, task="binary", missing=-9)] == ["u", "v"]


def test_a_model_keeps_its_missing_for_files_dicts_and_frames():
    rows = (f"{['NA', 'EU', ''][n % 3]},{n % 7 or -200},{[30, 10, 0][n % 3]}" for n in range(900))
    cli_json("run", write("a.csv", "t,x,y", *rows), "--missing=-200", "--save", "m.sl")
    assert cli_json("run", "a.csv", "--resume", "m.sl")["rows"] == 900
    model = load("m.sl")
    expected = [model.predict_one({"t": t, "x": None}) for t in ("NA", "EU", None)]
    assert expected == pytest.approx([30, 10, 0], abs=1)
    frame = pd.DataFrame({"t": ["NA", "EU", ""], "x": -200})
    frame.to_csv("b.csv", index=False)
    assert answers(cli("predict", "m.sl", "b.csv")) == expected
    assert model.predict_many(frame).tolist() == expected
    assert model.predict_many(frame.astype({"t": "category"})).tolist() == expected
    assert [model.predict_one(x) for x in frame.to_dict("records")] == expected


@pytest.mark.filterwarnings("ignore::streamlearn.DataWarning")
def test_numeric_forces_a_column():
    path = write(
        "a.csv", "zip,x,y", *(f"0{n},{['low', 'high', 'odd', 4][n % 4]},1" for n in range(40))
    )
    found = [x for x, _ in as_pairs(path, numeric=["zip", "x"])]
    assert found[2:4] == [{"zip": 2, "x": None}, {"zip": 3, "x": 4}]
    result = cli("run", path, "--numeric", "zap")
    assert (result.exit_code, "Unknown column 'zap'" in result.stderr) == (2, True)


def test_long_texts_take_bounded_memory_and_stay_apart():
    model, start = SMDRegressor(), "word " * 2000
    for n in range(400):
        model.learn_one({"t": f"{start}{n % 20}x"}, 10.0 * (n % 20 == 3))
    assert max(map(len, model.weights)) < 100
    model = pickle.loads(pickle.dumps(model))
    assert np.argmax([model.predict_one({"t": f"{start}{n}x"}) for n in range(20)]) == 3


@pytest.mark.parametrize("door", ["csv", "jsonl", "parquet", "dicts", "frame"])
def test_every_door_records_dates_and_their_zone(door):
    frame = pd.DataFrame({"t": pd.date_range("2024-01-05", periods=3, tz="America/Lima"), "y": 1.0})
    frame.to_csv("a.csv", index=False)
    frame.astype({"t": str}).to_json("a.jsonl", orient="records", lines=True)
    frame.to_parquet("a.parquet")
    model = SMDRegressor()
    if door == "dicts":
        model.learn_one({"t": frame["t"][0].to_pydatetime()}, 1.0)
    elif door == "frame":
        model.learn_many(frame[["t"]], frame["y"])
    else:
        learn_from(model, f"a.{door}")
    model.save("m.sl")
    assert load("m.sl")._model.schema.kinds["t"] == Dates(offset=-5 * 3600)


def test_a_row_of_units_gets_no_answer():
    learn(lambda n: n % 9, lambda n: n % 9)
    result = predict("kg", 5)
    assert (result.exit_code, result.stdout.split()[1]) == (0, '""')
    assert float(result.stdout.split()[2]) == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize("loss", ["abs", "logistic"])
def test_a_coded_target_from_python_is_not_learnt(loss):
    learn(lambda n: n % 9, lambda n: n % 2, "--missing=-1", "--loss", loss)
    model = load("m.sl")
    model.learn_one({"x": 1.0}, -1)
    model.learn_one({"x": 1.0}, 0)
    model.learn_many(pd.DataFrame({"x": [1.0, 2.0]}), [-1, 1])
    assert model._model.rows == 602


def test_na_can_be_a_label():
    assert learn(int, lambda n: ["NA", "EU"][n % 2], "--missing=", "--loss=logistic")["rows"] == 600


def test_evaluate_counts_unfamiliar_cells_in_a_young_models_text():
    model = SMDRegressor()
    for row in range(20):
        model.learn_one({"size": str(row % 5), "town": "ab"[row % 2]}, row % 5)
    rows = [{"size": "2", "town": "a"}, {"size": "9000", "town": "new"}, {"town": "new"}]
    found = evaluate(model, source=[(x, 1.0) for x in rows])
    assert (found["unseen_levels"], found["out_of_range"]) == ({"town": 2}, {"size": 1})
