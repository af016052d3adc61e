"""`--workers`, `--scheduler` and `learn_shards`: every row once, whoever reads it."""

import gzip
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

from streamlearn import (
    DataWarning,
    Request,
    SMDClassifier,
    SMDRegressor,
    UsageError,
    hookimpl,
    learn_shards,
    load,
)
from streamlearn.inputs import open_inputs
from streamlearn.registry import installed_registry
from streamlearn.session import Reading, Session
from streamlearn.sharding.planning import plan_shards
from streamlearn_plugins.sources.csv import csv
from support import cli, cli_json, linear_rows

ROWS = 12_000
# A source that reads CSV, and kills its worker in the middle of a shard, the first time.
FATAL = """
import os, signal
from dataclasses import replace
from streamlearn import hookimpl
from streamlearn_plugins.sources.csv import csv

def fatal():
    def blocks(stream):
        for block in stream.blocks:
            yield block
            if not os.path.exists(__file__ + ".done"):
                open(__file__ + ".done", "w").close()
                os.kill(os.getpid(), signal.SIGKILL)

    def open_file(request):
        stream = csv().open(request)
        return replace(stream, blocks=blocks(stream)) if request.part else stream

    return replace(csv(), open=open_file, suffixes=[".fatal"])

@hookimpl
def streamlearn_sources():
    return {"fatal": fatal}
"""


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = linear_rows(ROWS, 2)
    frame = pd.DataFrame({"n": range(ROWS), "a": X[:, 0], "b": X[:, 1], "y": y})
    frame.to_csv("d.csv", index=False)
    return frame


def in_threads(*data, model=None, **options):
    with ThreadPoolExecutor(1) as executor:
        return learn_shards(model or SMDRegressor(), data, executor=executor, **options)


def write(frame, name):
    notes = ["plain", 'two\n1,2,3,"x",4\nlines', '5" disk']
    if name == "spanning.csv":
        frame.assign(note=[notes[n % 3] for n in frame.n]).iloc[:, [0, 1, 2, 4, 3]].to_csv(
            name, index=False
        )
    elif name == "titled.csv":
        table = frame.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n\r\n")
        Path(name).write_bytes(b"\xef\xbb\xbfMy table\r\n" + table.encode())
    elif name == "d.jsonl":
        frame.to_json(name, orient="records", lines=True)
    elif name == "d.parquet":
        frame.to_parquet(name, row_group_size=1000)
    elif name == "d.vw":
        Path(name).write_text("".join(f"{r.y} | a:{r.a} b:{r.b}\n" for r in frame.itertuples()))


@pytest.mark.parametrize(
    "name", ["d.csv", "spanning.csv", "titled.csv", "d.jsonl", "d.parquet", "d.vw"]
)
def test_the_pieces_of_a_file_are_its_rows_with_their_lines(frame, name):
    def rows(request):
        [stream] = open_inputs(registry, [name], None, request)
        return [(line, y) for b in stream.blocks for line, y in zip(b.lines, b.target, strict=True)]

    write(frame, name)
    registry, shards = installed_registry(), plan_shards(Session(Reading(data=[name])), 3)
    pieces = [rows(Request(part=shard.part)) for shard in shards]
    assert [len(piece) for piece in pieces] == pytest.approx([ROWS / 3] * 3, rel=0.1)
    assert [row for piece in pieces for row in piece] == rows(Request())


def test_what_cannot_be_cut_is_read_whole(frame):
    Path("d.csv.gz").write_bytes(gzip.compress(Path("d.csv").read_bytes()))
    frame.to_csv("wide.csv", index=False, encoding="utf-16")
    frame.to_json("array.json", orient="records", double_precision=15, indent=1)
    expected = cli_json("run", "d.csv")["weights"]
    for name in ("d.csv.gz", "wide.csv", "array.json"):
        assert in_threads(name, workers=3).weights == pytest.approx(expected, rel=1e-4)


def test_columns_are_understood_once(frame):
    one = frame[:500].assign(code=["07", "x"] * 250)
    two = frame[500:1000].assign(code="07", a=[1.5, "?!", "?!", "?!"] * 125)
    one.to_csv("1.csv", index=False)
    two.iloc[:, ::-1].to_csv("2.csv", index=False)
    Path("3.csv").write_text("")
    with pytest.warns(DataWarning) as warned:
        weights = in_threads("?.csv", target="y", workers=2).weights
    assert weights.keys() == {"n", "a", "a=<missing>", "b", "code=07", "code=x"}
    assert any("2.csv, line 3: '?!'" in str(warning.message) for warning in warned)


def test_the_order_of_finishing_makes_no_difference(frame):
    class Backwards(ThreadPoolExecutor):
        delay = 0.6

        def submit(self, function, *arguments):
            self.delay = delay = self.delay / 2
            return super().submit(lambda: time.sleep(delay) or function(*arguments))

    with Backwards(3) as executor:
        model = learn_shards(SMDRegressor(), "d.csv", executor=executor, workers=3)
    assert model.weights == in_threads("d.csv", workers=3).weights


def test_many_files_are_grouped_and_labels_agree(frame):
    labelled = frame.assign(y=np.where(frame.y > 0, 2, 1)).drop(columns="n")
    for n in range(20):
        part = labelled[n::20].sort_values("y", ascending=bool(n % 2), kind="stable")
        part = part[:1] if n == 0 else part.sample(frac=1, random_state=0)
        part.to_csv(f"part{n}.csv", index=False)
    model = in_threads("part*.csv", model=SMDClassifier(), workers=2)
    assert np.mean(model.predict_many(labelled[["a", "b"]]).astype(int) == labelled.y) > 0.85
    with pytest.raises(UsageError, match="clone"):
        in_threads("part*.csv", model=model)


@pytest.mark.parametrize(
    "options",
    [
        ["d.csv", "--step", "theory"],
        ["d.csv", "--predictions", "p"],
        ["d.csv", "--rows", 5],
        ["-"],
        ["--source", "river"],
    ],
)
def test_what_needs_one_pass_is_refused(frame, options):
    assert cli("run", *options, "--workers", 2).exit_code == 2


def test_a_killed_process_costs_no_rows_and_the_model_knows_its_place(frame):
    Path("fatal.py").write_text(FATAL)
    lines = Path("d.csv").read_text().splitlines(keepends=True)
    Path("d.csv").write_text("".join([*lines[:9000], "broken\n", *lines[9000:-100]]))
    options = ["--plugin", "fatal.py", "--format", "fatal", "--save", "m.sl", "--rejects", "r"]
    result = cli("run", "d.csv", "--workers", 2, *options, "--report", "r.html", "--json")
    found = json.loads(result.stdout)
    assert (found["rows"], found["skipped"], found["shards"]) == (ROWS - 100, 1, 2)
    assert ("line 9001" in result.stderr, "not one sequential" in result.stderr) == (True, True)
    assert (os.path.exists("fatal.py.done"), Path("r").read_text()) == (True, "n,a,b,y\nbroken\n")
    with pytest.warns(DataWarning):
        assert load("m.sl").weights == in_threads("d.csv", workers=2).weights
    with open("d.csv", "a") as file:
        file.writelines(lines[-100:])
    assert cli_json("run", "d.csv", "--resume", "m.sl", "--format", "csv")["rows"] == ROWS


def test_a_dask_cluster_survives_a_kill_and_says_what_a_worker_lacks(frame, tmp_path):
    Path("fatal.py").write_text(FATAL)
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=tmp_path,
        ) as cluster,
        cluster.get_client() as client,
    ):
        command = ["run", "d.csv", "--scheduler", cluster.scheduler_address]
        found = cli_json(*command, "--plugin", "fatal.py", "--format", "fatal")
        assert (found["rows"], os.path.exists("fatal.py.done")) == (ROWS, True)
        assert found["weights"] == in_threads("d.csv", workers=2).weights

        class Vanishing:
            """The client sees the file, and by the time a worker looks, it is gone."""

            def submit(self, *arguments):
                Path("d.csv").unlink(missing_ok=True)
                return client.get_executor().submit(*arguments)

        class Local:
            @hookimpl
            def streamlearn_sources(self):
                return {"local": csv}

        with installed_registry().temporarily():
            installed_registry().add(Local, "only-here")
            refused = cli(*command, "--format", "local")
        assert (refused.exit_code, "lacks a plugin" in refused.stderr) == (1, True)
        with pytest.raises(ValueError, match=r"The worker on .* cannot read .*d\.csv"):
            learn_shards(SMDRegressor(), "d.csv", executor=Vanishing())
