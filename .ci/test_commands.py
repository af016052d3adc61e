"""The main commands, on whichever platform this runs on. `.ci/platforms` emulates two.

As a program, it learns some models into a folder. If `LINUX_MODELS` names such a folder, they must
give the same answers here.
"""

import contextlib
import csv
import datetime as dt
import gzip
import http.client
import io
import json
import os
import random
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from click.testing import CliRunner

from streamlearn_cli import main

COMMAND = [sys.executable, "-P", "-m", "streamlearn_cli"]
IS_WINDOWS = sys.platform == "win32"
TOWNS = ["東京", "Tromsø", "Αθήνα"]
MODELS = {
    "number": "売上.csv --target price --drop town",
    "interval": "売上.csv --target price --interval 0.8",
    "counts": "売上.csv --target rooms --loss poisson",
    "two": "売上.csv --target is_sold",
    "many": "売上.csv --target town",
}
PLUGIN = '''
import math
import signal
import numpy as np
from streamlearn import Loss, as_source, hookimpl

def tilted(quantile: float = 0.5):
    def value(y, p):
        return max(quantile * (y - p), (quantile - 1) * (y - p))
    return Loss(value=value, gradient=lambda y, p: -quantile if y > p else 1 - quantile)

def library(x: float = 0.7):
    """Its gradient calls the C library and numba's, and raises for a target of 13."""
    def gradient(y, p):
        if y == 13:
            raise ValueError("unlucky")
        return -(
            math.exp(x) + math.expm1(x) + math.log(x) + math.log1p(x) + math.log2(x) + x**x
            + math.sin(x) + math.cos(x) + math.tanh(x) + math.asinh(x) + math.atan2(x, y)
            + math.hypot(x, y) + math.erf(x) + math.gamma(x) + math.lgamma(x) + y % x
            + math.floor(x * 2**40) / 2**40 + x ** int(y) + np.full(3, x).sum()
        )
    return Loss(value=lambda y, p: 0.0, gradient=gradient)

def stopped(name: str):
    def rows():
        for number in range(10_000):
            if number == 3000:
                signal.raise_signal(getattr(signal, name))
            yield {"x": number % 7}, number % 5
    return as_source(rows)

@hookimpl
def streamlearn_losses():
    return {"tilted": tilted, "library": library}

@hookimpl
def streamlearn_sources():
    return {"stopped": stopped}
'''


def write_table(path, header, rows):
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])


def write_homes(path, count=600, is_sorted=False):
    draw, rows = random.Random(0), []
    for _ in range(count):
        town, size = draw.randrange(3), round(draw.uniform(20, 120), 1)
        price = round(2 * size + 50 * town + draw.uniform(-5, 5), 1)
        note = " ".join(draw.choices(["café", "naïve", "駅", "old", "big", "wet", "far"], k=12))
        rows.append([TOWNS[town], size, note, int(size // 25), int(price > 190), price])
    rows.sort(key=lambda row: row[-1] if is_sorted else 0)
    write_table(path, "town size note rooms is_sold price", rows)


def run(call):
    """Run a command in this process, since an emulated one is slow to start."""
    result = CliRunner().invoke(main, call.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def summary(call):
    return json.loads(run(f"{call} --json"))


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def learn_models():
    write_homes("売上.csv")
    for name, call in MODELS.items():
        run(f"run {call} --save {name}.sl")
        Path(f"{name}.csv").write_text(run(f"predict {name}.sl 売上.csv"), encoding="utf-8")


def assert_same_answers(found, expected):
    for row, wanted in zip(rows_of(found), rows_of(expected), strict=True):
        assert list(row) == list(wanted)
        for name, cell in row.items():
            assert cell == wanted[name] or float(cell) == pytest.approx(float(wanted[name]), 1e-9)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    (folder := tmp_path / "Zoë's files").mkdir()
    monkeypatch.chdir(folder)
    write_homes("売上.csv")
    Path("own.py").write_text(PLUGIN, encoding="utf-8")


@pytest.fixture
def model():
    run("run 売上.csv --save m.sl")
    return "m.sl"


def test_the_headline_command():
    found = summary("run --loss abs --mirror entropy")
    assert found["metrics"]["mae"] == pytest.approx(0.13, abs=0.01)


def test_a_plugin_reads_its_argument():
    theirs = summary("run 売上.csv --plugin own.py --loss tilted:0.9 --step 0.01")
    ours = summary("run 売上.csv --loss pinball:0.9 --step 0.01")
    assert theirs["weights"] == pytest.approx(ours["weights"])


def test_a_compiled_plugin_agrees_with_python():
    from streamlearn import SMDRegressor
    from streamlearn.engine import why_slow

    exec(PLUGIN, names := {"__name__": "own"})
    loss = names["library"](0.3)
    assert why_slow(loss) is None
    learner = SMDRegressor(loss=loss, mirror="euclidean", step=1.0, average=False)
    learner.learn_one({}, 2.0)
    assert learner.intercept == pytest.approx(-loss.gradient(2.0, 0.0), rel=1e-12)
    with pytest.raises(Exception, match="unlucky"):
        learner.learn_one({}, 13.0)


def test_a_new_plugin_passes_its_checks():
    run("plugins new own --kind loss")
    assert summary("plugins check own/src/streamlearn_own/__init__.py")["ok"]


def test_save_resume_evaluate_and_inspect():
    run("run 売上.csv --rows 300 --save m.sl --predictions p.csv")
    resumed = summary("run 売上.csv --resume m.sl --save m.sl --predictions p.csv")
    assert resumed["rows"] == len(rows_of(Path("p.csv").read_text("utf-8"))) == 600
    assert summary("evaluate m.sl 売上.csv")["metrics"]["mae"] < 10
    assert "東京" in run("inspect m.sl")
    assert sorted(os.listdir()) == ["m.sl", "own.py", "p.csv", "売上.csv"]


def test_pipes_carry_utf8(model):
    def through_pipes(call):
        content = Path("売上.csv").read_bytes()
        done = subprocess.run([*COMMAND, *call.split()], input=content, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    text = through_pipes(f"predict {model} - --keep town")
    assert {row["town"] for row in rows_of(text)} == set(TOWNS)
    assert "\r" not in text
    assert "東京" in through_pipes(f"inspect {model}")


def test_a_reader_may_close_the_pipe(model):
    write_homes("many.csv", 20_000)
    call = [*COMMAND, "predict", model, "many.csv", "--keep", "note"]
    with subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 0


@pytest.mark.parametrize("target", ["price", "town"])
def test_shuffled_rows_are_predicted_in_order(target):
    write_homes("sorted.csv", is_sorted=True)
    run(f"run sorted.csv --target {target} --shuffle --predictions p.csv --keep size --save m.sl")
    given, found = (rows_of(Path(name).read_text("utf-8")) for name in ("sorted.csv", "p.csv"))
    assert [row["size"] for row in found] == [row["size"] for row in given]
    assert sorted(os.listdir()) == ["m.sl", "own.py", "p.csv", "sorted.csv", "売上.csv"]


def test_other_formats():
    import polars as pl

    table = pl.read_csv("売上.csv")
    table.write_ndjson("a.jsonl")
    table.write_parquet("a.parquet")
    Path("a.parquet.gz").write_bytes(gzip.compress(Path("a.parquet").read_bytes()))
    lines = (f"{row[5]} |home {row[0]} size:{row[1]}\r\n" for row in table.iter_rows())
    Path("a.vw").write_bytes("".join(lines).encode())
    for pattern in ("a.jsonl", "a.parquet", "a.parquet.gz", "*.vw"):
        found = summary(f"run {pattern}")
        assert found["rows"] == 600
        assert any("東京" in name for name in found["weights"])


def test_a_report():
    run("run 売上.csv --report r.html")
    page = Path("r.html").read_text("utf-8")
    assert "東京" in page
    assert "<svg" in page


def test_backtest_and_forecast():
    # Windows's C library knows no time before 1970.
    days = [dt.date(1969, 9, 1) + dt.timedelta(days) for days in range(210)]
    rows = [[day, town, 20 + 5 * day.weekday()] for day in days for town in TOWNS]
    write_table("days.csv", "day town sales", rows)
    run("backtest days.csv --horizon 7 --save m.sl --report r.html")
    found = rows_of(run("forecast m.sl --horizon 7"))
    assert {row["town"] for row in found} == set(TOWNS)
    for row in found:
        expected = 20 + 5 * dt.date.fromisoformat(row["day"]).weekday()
        assert float(row["prediction"]) == pytest.approx(expected, abs=3)


def test_time_zones():
    import polars as pl

    first = dt.datetime(2024, 3, 20)
    times = pl.datetime_range(first, first + dt.timedelta(20), "1h", eager=True)
    times = times.dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Oslo")
    pl.DataFrame({"at": times, "y": times.dt.hour()}).write_parquet("a.parquet")
    run("run a.parquet --save m.sl --predictions p.csv --keep at --report r.html")
    assert len(rows_of(run("forecast m.sl --horizon 3"))) == 3
    assert summary("evaluate m.sl a.parquet")["metrics"]["mae"] < 4


def test_snapshots_and_restore():
    run("run 売上.csv --save m.sl --snapshots 2 --checkpoint-every 100")
    number = min(int(name.partition("-")[0]) for name in os.listdir("m.sl.versions"))
    run(f"restore m.sl {number}")
    assert summary("inspect m.sl")["rows"] == 100 * number


def test_a_save_waits_for_a_reader(model):
    from streamlearn import load

    learner = load(model)
    learner.learn_one({"size": 50.0}, 100.0)
    with open(model, "rb") as file:
        threading.Timer(2, file.close).start()
        learner.save(model)
    assert summary(f"inspect {model}")["rows"] == 601


def test_merge(model):
    write_homes("more.csv", 200, is_sorted=True)
    run("run more.csv --save other.sl")
    run(f"merge {model} other.sl --save both.sl")
    assert summary("inspect both.sl")["rows"] == 800


def test_an_exact_fit():
    found = summary("fit 売上.csv --drop note,rooms,is_sold")
    assert found["weights"]["size"] == pytest.approx(2, abs=0.05)


@pytest.mark.skipif("LINUX_MODELS" not in os.environ, reason="No models from Linux are given.")
@pytest.mark.parametrize("name", MODELS)
def test_a_model_from_linux_gives_the_same_answers(name, monkeypatch):
    monkeypatch.chdir(os.environ["LINUX_MODELS"])
    expected = Path(f"{name}.csv").read_text("utf-8")
    assert_same_answers(run(f"predict {name}.sl 売上.csv"), expected)
    # It knows the rows that it has learnt.
    assert summary(f"run 売上.csv --resume {name}.sl")["rows"] == 600


@pytest.mark.parametrize("name", ["SIGINT", "SIGBREAK" if IS_WINDOWS else "SIGTERM"])
def test_a_run_that_is_stopped_saves_its_model(name):
    call = f"run --plugin own.py --source stopped:{name} --save m.sl"
    result = CliRunner().invoke(main, call.split())
    assert "Interrupted after" in result.stderr
    assert 0 < summary("inspect m.sl")["rows"] <= 3000


def test_a_killed_server_loses_nothing(model):
    call = [*COMMAND, "serve", model, "--learn", "--port", "0"]
    with subprocess.Popen(call, stderr=subprocess.PIPE) as process, contextlib.ExitStack() as stack:
        stack.callback(process.kill)
        said = b""
        while not (port := re.search(rb"127.0.0.1:(\d+)", said)):
            said += (line := process.stderr.readline())
            assert line, said
        client = http.client.HTTPConnection("127.0.0.1", int(port[1]), timeout=300)
        stack.callback(client.close)

        def post(path, row):
            client.request("POST", path, json.dumps(row), {"Content-Type": "application/json"})
            return json.load(client.getresponse())

        row = {"town": "東京", "size": 50, "rooms": 2, "is_sold": 0}
        assert post("/predict", row)["prediction"] == pytest.approx(100, abs=25)
        assert post("/learn", row | {"price": 100}) == {"accepted": 1}
    assert summary(f"run 売上.csv --resume {model} --save {model}")["rows"] == 601
    assert not Path(f"{model}.wal").exists()


def test_worker_processes():
    assert summary("run 売上.csv --workers 2")["rows"] == 600


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    learn_models()
