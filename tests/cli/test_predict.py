"""`streamlearn predict` and `streamlearn inspect`."""

import csv
import datetime as dt
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamlearn import SMDRegressor, load
from support import cli, cli_json, linear_rows

NEW = [{"a": 0.5, "b": -1.0, "zip": "007"}, {"a": None, "b": 2.0, "zip": "123"}]


@pytest.fixture(autouse=True)
def _trained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = linear_rows(400, 2)
    rows = [f"{a},{b},{['007', 'N1'][n % 2]},{y[n] + n % 2}" for n, (a, b) in enumerate(X)]
    (tmp_path / "train.csv").write_text("\n".join(["a,b,zip,y", *rows, ""]))


def predicted(text, *options):
    result = cli("predict", "m.sl", "-", *options, input=text)
    assert result.exit_code == 0, result.stderr
    return list(csv.reader(io.StringIO(result.stdout, newline="")))


@pytest.mark.parametrize(
    "text",
    [
        "a,b,zip\n0.5,-1,007\n,2,123\n",
        "zip;other;b;y;a\n007;x;-1;oops;0,5\n123;y;2;;\n",
    ],
)
def test_columns_are_matched_by_name_with_or_without_the_target(text):
    cli_json("run", "train.csv", "--save", "m.sl")
    expected = [[repr(load("m.sl").predict_one(x))] for x in NEW]
    assert predicted(text) == [["prediction"], *expected]


def test_ids_are_carried_as_text_and_every_row_has_a_line():
    cli_json("run", "train.csv", "--save", "m.sl")
    ids = ["00123", "=cmd()", "-5", "a,b", "\x1b[31m", " @x"]
    text = "=id,a,b,zip\n" + "".join(f'"{name}",1,2,N1\n' for name in ids) * 4 + "ragged\n"
    table = predicted(text, "--keep", "=id")
    assert [row[0] for row in table[:6]] == ["'=id", "00123", "'=cmd()", "-5", "a,b", "\\x1b[31m"]
    assert (table[6][0].startswith("'"), len(table), table[-1][1]) == (True, 26, "")
    assert cli("predict", "m.sl", "-", "--strict", input=text).exit_code == 1
    assert cli("predict", "m.sl", "train.csv", "--keep", "zap").exit_code == 2


def test_a_classifier_answers_in_its_labels():
    cli_json("run", "train.csv", "--target", "zip", "--loss", "logistic", "--save", "m.sl")
    x, model = {"a": 0.0, "b": 0.0, "y": 9.0}, load("m.sl")
    header, (label, chance) = predicted("a,b,y\n0,0,9\n")
    assert (header, label) == (["prediction", "probability"], "N1")
    assert float(chance) == pytest.approx(model.predict_proba_one(x)["N1"])


def test_absent_columns_are_pointed_out():
    cli_json("run", "train.csv", "--save", "m.sl")
    assert "lacks 'b'" in cli("predict", "m.sl", "-", input="a,zip\n1,N1\n").stderr
    refused = cli("predict", "m.sl", "-", input="p,q\n1,2\n")
    assert (refused.exit_code, refused.stdout, "none of the model" in refused.stderr) == (
        1,
        "",
        True,
    )


def test_inspect_agrees_with_the_run():
    run, found = cli_json("run", "train.csv", "--save", "m.sl"), cli_json("inspect", "m.sl")
    for key in ("rows", "skipped", "metrics", "baseline", "weights", "intercept", "target"):
        assert found[key] == run[key]
    assert (found["loss"], found["inputs"]) == ("abs", [{"name": "train.csv", "rows": 400}])
    assert "and 2 more" in cli("inspect", "m.sl", "--top", 2).stdout


@pytest.mark.parametrize("rows", [30, 400])
def test_the_model_is_linear_just_within_its_ranges(rows):
    cli_json("run", "train.csv", "--save", "m.sl", "--rows", rows)
    found, model = cli_json("inspect", "m.sl"), load("m.sl")
    for end in found["ranges"]["a"]:
        at_end = model.predict_one({"a": end, "b": 0.0})
        assert at_end == pytest.approx(found["intercept"] + found["weights"]["a"] * end)
        assert model.predict_one({"a": 2 * end, "b": 0.0}) == pytest.approx(at_end)


def test_names_cannot_drive_the_terminal():
    model = SMDRegressor()
    model.learn_many(np.eye(9), np.arange(9.0))
    model.learn_one({"[bold]x\x1b[2J": "y"}, 1.0)
    model.save("m.sl")
    shown = cli("inspect", "m.sl", "--top", 0).stdout
    assert ("[bold]x\\x1b[2J=y" in shown, "\x1b" in shown) == (True, False)


def test_columns_are_read_as_the_model_learnt_them():
    rows = [f"{n}.{n % 7}50\t{n % 28 + 1:02}/03/2024\t{n % 4}\t{n},5" for n in range(1, 300)]
    options = ["-", "--categorical", "code", "--save", "m.sl"]
    cli("run", *options, input="\n".join(["n\tday\tcode\ty", *rows]))
    x = {"n": 2500.0, "day": dt.date(2024, 3, 4), "code": 2}
    expected = [repr(load("m.sl").predict_one(row)) for row in (x, {**x, "n": None})]
    assert load("m.sl").predict_many(pd.DataFrame([x]))[0] == float(expected[0])
    text = "n\tday\tcode\n" + "2.500\t04/03/2024\t2\nunknown\t04/03/2024\t2\n" * 4
    assert [row[0] for row in predicted(text)[1:3]] == expected


def test_input_that_cannot_be_matched_is_pointed_out():
    cli("run", "-", "--target", "column1", "--save", "m.sl", input="1,2,3\n4,5,6\n7,8,0\n")
    assert "cannot be matched" in cli("predict", "m.sl", "-", input="2,3\n5,6\n").stderr
    assert "none of the model" in cli("predict", "m.sl", "-", input="1 |f a:2 b:3\n").stderr


@pytest.mark.parametrize("order", ["--shuffle", "--no-shuffle"])
def test_awkward_ids_keep_their_rows_in_any_order_of_learning(order):
    ids = ["a-1", "two\nlines", "Tromsø, N", 'say "x"', "", "-7", "+cmd", "\ud800"]
    rows = [{"id": ids[n % 8], "x": n % 7, "y": n % 5} for n in range(80)]
    Path("a.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    cli_json("run", "a.jsonl", "--target=y", "--keep=id", "--predictions=p.csv", order)
    with open("p.csv", encoding="utf-8", newline="") as file:
        found = [row["id"] for row in csv.DictReader(file)]
    assert found[:7] == [*ids[:6], "'+cmd"]
    assert found == found[:8] * 10


@pytest.mark.parametrize("options", [[], ["--interval=0.8"], ["--target=zip", "--loss=logistic"]])
def test_reasons_are_the_largest_of_explain_one_and_stay_text(options):
    text = Path("train.csv").read_text().replace("a,b,", '"=a,1",b,', 1)
    cli("run", "-", "--save", "m.sl", *options, input=text)
    header, *lines = predicted('"=a,1",b,zip,y\n5,-1,007,2\nbad\n,2,123,3\n', "--explain=4")
    assert header[-8:-4] == ["reason_1", "effect_1", "reason_2", "effect_2"]
    assert set(lines[1]) == {""}
    *effects, _ = load("m.sl").explain_one({"=a,1": 5, "b": -1, "zip": "007", "y": 2}).items()
    assert lines[0][-8::2] == [*(name.replace("=", "'=") for name, _ in effects), ""]
    assert list(map(float, lines[0][-7:-2:2])) == pytest.approx([effect for _, effect in effects])


def test_a_source_is_predicted_and_evaluated():
    cli("run", "--source=iid", "--rows=2000", "--save=m.sl")
    options = "m.sl", "--source=iid", "--seed=5", "--rows=300"
    assert len(cli("predict", *options).stdout.splitlines()) == 301
    found = cli_json("evaluate", *options)
    assert found["metrics"]["mae"] < found["baseline"]["mae"]
    assert "Give the DATA to read, or a --source." in cli("predict", "m.sl").stderr
    assert "not both" in cli("evaluate", *options, "train.csv").stderr
