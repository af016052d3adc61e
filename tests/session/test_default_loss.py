"""With no --loss, the target decides."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from streamlearn.inputs import byte_stream
from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def written(targets, name="a.csv"):
    rows = [(at * 7 % 10, targets[at % len(targets)]) for at in range(max(300, len(targets)))]
    lines = [json.dumps({"x": x, "y": y}) for x, y in rows]
    lines = {"a.csv": ["x,y", *(f'{x},"{y}"' for x, y in rows)], "a.jsonl": lines}[name]
    Path(name).write_text("\n".join(lines) + "\n")
    return name


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize(
    ("targets", "loss"),
    [
        ([0, 1, 0], "logistic"),
        ([0.0, 1.0, ""], "logistic"),
        ([-1, 1], "logistic"),
        ([True, False], "logistic"),
        (["no", "yes"], "logistic"),
        (["1. low", "2. high", "2. high"], "logistic"),
        ([0, 1, 2], "abs"),
        ([0], "abs"),
        ([0, 0.5, 1], "abs"),
        (["$1", "$0", "$7.50"], "abs"),
        ([*range(40), "oops"], "abs"),
    ],
)
def test_the_target_decides(name, targets, loss):
    assert cli_json("run", written(targets, name))["loss"] == loss


def test_the_summary_says_so_and_a_named_loss_stands():
    assert "as the target holds only 0 and 1" in cli("run", written([0, 1, 0])).stdout
    assert cli_json("run", "a.csv", "--loss", "abs", "--save", "m.sl")["loss"] == "abs"
    assert cli_json("run", "a.csv", "--resume", "m.sl")["loss"] == "abs"
    assert "logistic" in cli("compare", "a.csv", "--step=auto", "--step=0.1", "--json").stdout
    assert cli_json("run", written([1, 2, 3]), "--positive", 2)["loss"] == "logistic"


def test_a_late_amount_shows_that_a_file_holds_numbers(monkeypatch):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 9000)
    assert cli_json("run", written([0, 1, 0] * 3000 + [17]))["loss"] == "abs"


def test_a_pipe_loses_no_row_and_no_error():
    content = gzip.compress(Path(written(["no", "yes", "no"])).read_bytes())
    command = [sys.executable, "-m", "streamlearn_cli", "run", "-", "--json"]
    found = json.loads(subprocess.run(command, input=content, capture_output=True).stdout)
    assert (found["rows"], found["weights"]) == (300, cli_json("run", "a.csv")["weights"])
    assert b"truncated" in subprocess.run(command, input=content[:-9], capture_output=True).stderr


SOURCES = """
import itertools
from streamlearn import as_source, hookimpl

def cycle(targets: str):
    values = [int(y) if y.lstrip("-").isdigit() else y for y in targets.split()]
    return as_source([({"x": n % 7}, y) for n, y in enumerate(values * 100)])

count = itertools.count()

def live():
    return as_source(lambda: (({"x": n}, n % 2) for n in itertools.islice(count, 300)))

@hookimpl
def streamlearn_sources():
    return {"cycle": cycle, "live": live}
"""


@pytest.fixture
def sources(tmp_path):
    (tmp_path / "sources.py").write_text(SOURCES)
    return "--plugin", tmp_path / "sources.py", "--source"


@pytest.mark.parametrize(
    ("targets", "loss"),
    [("0 1", "logistic"), ("-1 1", "logistic"), ("yes no", "logistic"), ("0 2", "abs")],
)
def test_a_source_is_judged_as_a_file_is(sources, tmp_path, targets, loss):
    call = "run", *sources, f"cycle:{targets}", "--save", tmp_path / "m.sl"
    found, named = cli_json(*call), cli_json(*call, "--loss", loss)
    assert (found["loss"], found["rows"], found["weights"]) == (loss, 200, named["weights"])


def test_compare_judges_a_source_too(sources):
    result = cli("compare", *sources, "cycle:0 1", "--step", "auto", "--step", "0.1")
    assert (result.exit_code, "--loss logistic" in result.stdout) == (0, True)


def test_a_source_that_cannot_be_read_twice_must_be_given_its_loss(sources):
    result = cli("run", *sources, "live")
    assert (result.exit_code, "Give --loss logistic" in result.stderr) == (2, True)
