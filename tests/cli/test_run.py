"""`streamlearn run` on files, pipes and terminals."""

import csv
import gzip
import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamlearn import SMDClassifier, SMDRegressor
from support import COMMAND, cli, cli_json, linear_rows


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def homes():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"area": random.integers(30, 200, 1500), "town": list("abc") * 500})
    frame["price"] = 3000 * frame.area + 50_000 * (frame.town == "b") + random.normal(0, 900, 1500)
    frame.loc[[100, 200], "area"] = np.nan
    frame.to_csv("homes.csv", index=False)
    return frame


def with_lines(changes):
    lines = Path("homes.csv").read_text().splitlines()
    for number, text in changes.items():
        lines[number - 1] = text
    Path("homes.csv").write_text("\n".join(lines) + "\n")


def read_rows(path):
    with open(path, newline="") as file:
        return list(csv.reader(file))


def test_json_and_predictions_match_python_and_numpy(homes):
    result = cli_json("run", "homes.csv", "--predictions", "out.csv")
    model, expected = SMDRegressor(), []
    for x, y in zip(homes[["area", "town"]].to_dict("records"), homes.price, strict=True):
        expected.append(model.predict_one(x))
        model.learn_one(x, y)

    assert read_rows("out.csv") == [["prediction"], *([repr(value)] for value in expected)]
    errors, so_far = homes.price - expected, homes.price.shift().expanding()
    assert result["metrics"].pop("loss") == result["metrics"]["mae"]
    assert result["baseline"].pop("loss") <= result["baseline"]["mae"]
    assert result == {
        **result,
        "rows": 1500,
        "skipped": 0,
        "missing": {"area": 2},
        "target": "price",
        "numeric": ["area"],
        "categorical": ["town"],
        "metrics": pytest.approx({"mae": errors.abs().mean(), "rmse": (errors**2).mean() ** 0.5}),
        "baseline": {
            "mae": pytest.approx((homes.price - so_far.median().fillna(0)).abs().mean(), rel=1e-3),
            "rmse": pytest.approx(((homes.price - so_far.mean().fillna(0)) ** 2).mean() ** 0.5),
        },
        "weights": model.weights,
        "intercept": model.intercept,
    }
    dropping = cli_json("run", "homes.csv", "--drop", "town")
    assert dropping["notes"] == ["format csv", "separator ','", "dropped town"]
    assert result["weights"]["area"] == pytest.approx(3000, rel=0.01)


def test_the_summary_fits_one_screen_and_says_what_matters(homes):
    result = cli("run", "homes.csv")
    lines = result.stdout.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    words = " ".join(result.stdout.split())
    for fact in (
        "Target price",
        "Numbers area",
        "Categories town (3)",
        "1,500 learnt",
        "Missing area 2",
        "running median",
        "* model . baseline",
        "town=b",
    ):
        assert fact in words
    assert "worse" not in words
    assert "rows/s" not in result.stderr


def test_every_model_option_reaches_the_model(homes):
    options = ["--no-intercept", "--no-average", "--step", "0.5", "--mirror", "euclidean:9"]
    result = cli_json(
        "run", "homes.csv", *options, "--loss", "huber:2", "--rows", 700, "--drop", "town"
    )
    model = SMDRegressor("huber:2", "euclidean:9", 0.5, fit_intercept=False, average=False)
    model.learn_many(homes[["area"]][:700], homes.price[:700])
    assert (result["rows"], result["weights"], result["intercept"]) == (700, model.weights, 0)


def test_parts_gzip_and_standard_input_are_one_stream(homes):
    homes[:700].to_csv("first.csv.gz", index=False)
    homes[700:][["price", "town", "area"]].to_csv("second.csv", index=False)
    expected = cli_json("run", "homes.csv")["weights"]
    assert cli_json("run", "first.csv.gz", "second.csv")["weights"] == expected
    content = gzip.compress(Path("homes.csv").read_bytes())
    arguments = [*COMMAND, "run", "-", "--json", "--predictions", "-"]
    piped = subprocess.run(arguments, input=content, capture_output=True, check=True)
    assert json.loads(piped.stderr)["weights"] == expected
    assert len(piped.stdout.splitlines()) == 1501


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_a_binary_run_answers_in_the_files_labels(loss):
    X, y = linear_rows(500, loss=loss)
    labels = np.where(y > 0, "bad", "good")
    pd.DataFrame(X).add_prefix("x").assign(risk=labels).to_csv("loans.csv", index=False)
    result = cli_json(
        "run", "loans.csv", "--loss", loss, "--positive", "bad", "--predictions", "p.csv"
    )
    model = SMDClassifier(loss, positive="bad")
    model.learn_many(X, labels)
    assert list(result["weights"].values()) == list(model.weights.values())
    written = pd.read_csv("p.csv")
    assert result["metrics"]["accuracy"] == pytest.approx((written.prediction == labels).mean())
    if loss == "hinge":
        assert (list(written), result["metrics"]["log_loss"]) == (["prediction"], None)
    else:
        chances = np.where(labels == "bad", written.probability, 1 - written.probability)
        assert result["metrics"]["log_loss"] == pytest.approx(-np.log(chances).mean())


def test_each_kind_of_bad_row_costs_only_itself(homes):
    bad = {11: "1,a", 21: "50,a,lots", 31: "50,a,inf"}
    with_lines({**bad, 41: "50,a,", 51: "fifty,a,150000"})
    result = cli("run", "homes.csv", "--json", "--predictions", "out.csv", "--rejects", "bad.csv")
    summary = json.loads(result.stdout)
    assert (summary["rows"], summary["skipped"], summary["missing"]) == (1496, 3, {"area": 3})
    for line in (11, 21, 31):
        assert f"homes.csv, line {line}: " in result.stderr
    assert "line 51: 'fifty' in column 'area'" in result.stderr
    assert Path("bad.csv").read_text().splitlines() == ["area,town,price", *bad.values()]
    predictions = pd.read_csv("out.csv").prediction
    assert (len(predictions), list(predictions.index[predictions.isna()] + 2)) == (
        1500,
        [11, 21, 31],
    )


@pytest.mark.parametrize("text", ["1,a", "fifty,a,150000"])
def test_strict_stops_at_the_first_fault(homes, text):
    with_lines({51: text})
    result = cli("run", "homes.csv", "--strict", "--predictions", "out.csv")
    assert (result.exit_code, "homes.csv, line 51" in result.stderr) == (1, True)
    assert len(read_rows("out.csv")) == 50


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("a,y\n" + "1,2\n" * 80 + "1,x\n" * 20, ["--loss", "abs"], "bad target"),
        ("a,y\n" + "1,2\n" * 80 + "1,2,3\n" * 20, [], "separator"),
        ("a,y\n1,\n2,\n", ["--target", "y"], "No row has a value for the target"),
        ("a,y\n1,no\n2,yes\n", ["--loss", "abs"], "--loss logistic"),
        ("a,y\n" + "".join(f"1,n{n}\n" for n in range(1200)), [], "line .*over 1,000 labels"),
        ("a,w,y\n1,0,2\n", ["--weight", "w"], "every sample weight is 0"),
        (
            "a,y\n" + "900,2\n" * 99,
            ["--loss=squared", "--mirror=euclidean", "--step=9"],
            "diverged",
        ),
        ("", [], "empty"),
    ],
)
def test_unusable_input_exits_1_with_the_likely_cause(content, options, cause):
    Path("data.csv").write_text(content)
    result = cli("run", "data.csv", *options)
    assert result.exit_code == 1
    assert re.search(cause, result.stderr), result.stderr


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--target", "prise"], 2, "Did you mean 'price'"),
        (["--drop", "area\ntwn"], 2, "Did you mean 'town'"),
        (["--loss", "absolut"], 2, "Did you mean 'absolute'"),
        (["--step", "fast"], 2, "positive number"),
        (["--positive", "b", "--loss", "abs"], 2, "binary loss"),
        (["--source", "iid"], 2, "not both"),
        (["--format", "iid"], 2, "reads no files"),
        (["--predictions", "./homes.csv"], 2, "would overwrite the input"),
        (["--predictions", "x.csv", "--rejects", "x.csv"], 2, "would overwrite the output"),
        (["--predictions", "nowhere/out.csv"], 1, "nowhere/out.csv: No such file"),
        (["other.csv"], 1, "other.csv: no such file"),
    ],
)
def test_a_wrong_call_is_one_clear_line(homes, options, status, message):
    before = Path("homes.csv").read_bytes()
    result = cli("run", "homes.csv", *options)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr.splitlines()[-1]
    assert Path("homes.csv").read_bytes() == before


def test_the_rows_before_one_label_too_many_keep_their_predictions(monkeypatch):
    monkeypatch.setattr("streamlearn.model.heads.labels.MOST_LABELS", 2)
    Path("data.csv").write_text("a,y\n" + "1,no\n2,yes\n" * 150 + "3,maybe\n")
    assert cli("run", "data.csv", "--loss", "logistic", "--predictions", "out.csv").exit_code == 1
    assert len(read_rows("out.csv")) == 301


def test_the_summary_says_what_to_act_on():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(300, 30))).add_prefix("x")
    frame.loc[10::10, "x29"] = -9999
    frame.insert(0, "id", [f"row-{row}x" for row in range(300)])
    frame.to_csv("noise.csv", index=False)
    for text in (cli("run", "noise.csv").stdout, cli("run", "noise.csv", "--json").stderr):
        words = " ".join(text.split())
        assert "worse than the running median" in words
        assert "--drop id" in words
        assert "In 'x29', -9999 recurs" in words


def test_users_text_stays_text():
    rows = [
        ["[bold]a[/x]\x1b[2J", "y"],
        *([row % 9, "=1+1" if row % 9 > 4 else "@b"] for row in range(60)),
    ]
    with open("odd.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    result = cli("run", "odd.csv", "--loss", "hinge", "--predictions", "out.csv")
    assert r"[bold]a[/x]\x1b[2J" in result.stdout
    assert {row[0] for row in read_rows("out.csv")[2:]} == {"'=1+1", "'@b"}


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_a_summary():
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, "run", "--rows", "1000000000", "--json", "--predictions", "out.csv"],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm", "COLUMNS": "100"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        os.close(terminal)
        shown = b""
        while b"rows/s  loss 0." not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        summary = json.loads(process.communicate(timeout=60)[0])
    finally:
        process.kill()
        os.close(screen)
    assert process.returncode == 1
    assert 0 < summary["rows"] == len(read_rows("out.csv")) - 1


def test_a_closed_pipe_ends_quietly():
    arguments = [*COMMAND, "run", "--rows", "10000000", "--predictions", "-"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"prediction\n"
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 0


@pytest.mark.parametrize("name", ["kept.sl", "kept.html", "kept.sql"])
def test_no_output_replaces_a_model_or_its_log(homes, name):
    cli_json("run", "homes.csv", "--save", "m.sl")
    Path(name).write_bytes(model := Path("m.sl").read_bytes())
    commands = [("run", "homes.csv", option) for option in ("--predictions", "--rejects")]
    commands += [("evaluate", "m.sl", "homes.csv", "--report")]
    commands += [("export", "m.sl", "--to", "sql", "--output")]
    for command in commands:
        assert "would overwrite a model" in cli(*command, name).stderr
        assert "would overwrite the log" in cli(*command, f"{name}.wal").stderr
        assert [cli(*command, "output").exit_code for _ in range(2)] == [0, 0]
        Path("output").unlink(missing_ok=True)
    assert Path(name).read_bytes() == model


def test_a_fixed_zone_in_parquet_leaves_polars_as_it_was():
    times = pd.date_range("2024-01-01", periods=30, freq="h", tz="+05:30")
    pd.DataFrame({"at": times, "y": range(30)}).to_parquet("zone.parquet")
    before = dict(os.environ)
    assert cli_json("run", "zone.parquet")["rows"] == 30
    assert cli("run", "zone.parquet", "--target", "z").exit_code == 2
    assert dict(os.environ) == before


def test_a_file_that_is_read_twice_warns_once():
    Path("two.csv").write_text(
        "x,y\n" + "".join(f"{n},{n / 7}\n" for n in range(20)) + "\nk,m\n5,6\n"
    )
    assert cli("run", "two.csv").stderr.count("second table") == 1
