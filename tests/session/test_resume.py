"""`--save`, `--resume` and `--checkpoint-every`: no row is lost, and none is learnt twice."""

import gzip
import os
import signal
import subprocess
import time

import pytest

from streamlearn import SMDClassifier, SMDRegressor, load
from streamlearn.inputs import byte_stream
from streamlearn.store import ModelFile
from support import COMMAND, cli, cli_json
from support.logs import HEADER, lines, read, write


def result(*arguments):
    found = cli_json("run", *arguments)
    of_this_run = ("seconds", "this_run", "final", "final_rows", "final_baseline", "drift")
    return {k: v for k, v in found.items() if k not in of_this_run}


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 70_000)


@pytest.mark.parametrize("first", [1, 9, 51, 1024, 17_000])
def test_a_grown_file_gives_what_one_pass_would(first):
    rows = lines(18_000 if first > 2000 else 2000)
    expected = result(write("all.csv", rows), "--predictions", "p0", "--rejects", "r0")
    outputs = ["--save", "m.sl", "--predictions", "p", "--rejects", "r"]
    result(write("log.csv", rows[:first]), *outputs)
    assert result(write("log.csv", rows), "--resume", "m.sl", *outputs) == expected
    assert (read("p"), read("r")) == (read("p0"), read("r0"))
    again = cli("run", "log.csv", "--resume", "m.sl", *outputs)
    assert (again.exit_code, "no new rows" in again.stderr, read("p")) == (0, True, read("p0"))


def test_an_input_is_known_by_its_rows():
    rows = lines(3000)
    expected = result(write("all.csv", rows))
    result(write("old.csv", rows[:2000]), "--save", "m.sl")
    with gzip.open("moved.csv.gz", "wt") as file:
        file.write(read("all.csv"))
    assert result("moved.csv.gz", "--resume", "m.sl")["weights"] == expected["weights"]
    piped = cli("run", "-", "--resume", "m.sl", "--save", "n.sl", input=read("all.csv"))
    assert (piped.exit_code, load("n.sl").weights) == (0, expected["weights"])


def test_another_input_starts_at_its_top_and_finished_files_are_passed_over():
    names = [write(f"{day}.csv", lines(300, seed=day)) for day in range(3)]
    expected = result(*names)
    result(names[0], "--save", "m.sl", "--predictions", "p")
    result(names[1], "--resume", "m.sl", "--save", "m.sl", "--predictions", "p")
    assert len(read("p").split()) == 601
    assert result("?.csv", "--resume", "m.sl")["metrics"] == expected["metrics"]


@pytest.mark.parametrize("changed", [0, 700, 2900])
def test_after_a_cell_is_corrected_only_the_new_rows_are_learnt(changed):
    rows = lines(4000)
    result(write("log.csv", rows[:3001]), "--save", "m.sl")
    expected = result(write("log.csv", rows), "--resume", "m.sl")
    rows[changed] = "1,2,t0,3\n"
    resumed = cli("run", write("log.csv", rows), "--resume", "m.sl", "--save", "n.sl")
    assert "earlier rows were changed" in resumed.stderr
    assert cli_json("inspect", "n.sl")["weights"] == expected["weights"]
    assert "no new rows" in cli("run", "log.csv", "--resume", "n.sl").stderr
    piped = cli("run", "-", "--resume", "m.sl", input=read("log.csv"))
    assert "after the 3,001 rows already read" in piped.stderr


def test_a_line_that_was_caught_half_written_is_read_again():
    rows, outputs = lines(200), ["--save", "m.sl", "--predictions", "p"]
    expected = result(write("all.csv", rows), "--predictions", "p0")
    result(write("log.csv", [*rows[:100], rows[100][:9]]), *outputs)
    assert (
        result(write("log.csv", rows), "--resume", "m.sl", *outputs)["weights"]
        == expected["weights"]
    )
    assert read("p") == read("p0")


@pytest.mark.parametrize("source", ["iid", "markov:features=3"])
def test_a_generator_carries_on(source):
    options = ["--source", source, "--loss", "logistic", "--seed", 4]
    result(*options, "--rows", 300, "--save", "m.sl")
    assert result("--source", source, "--resume", "m.sl", "--rows", 700) == result(
        *options, "--rows", 700
    )
    assert result("--source", source, "--resume", "m.sl", "--rows", 100)["rows"] == 300


def test_the_file_knows_its_settings_and_its_columns():
    options = ["--loss", "huber:0.7", "--mirror", "euclidean", "--step", "0.01", "--no-average"]
    options += ["--target", "a", "--drop", "b"]
    one, two = write("1.csv", lines(100)), write("2.csv", lines(100, seed=1))
    result(one, *options, "--save", "m.sl")
    expected = result(one, two, *options)["weights"]
    assert result(two, "--resume", "m.sl")["weights"] == expected
    assert result(two, "--resume", "m.sl", *options, "--loss", "huber:.70")["weights"] == expected
    for conflict in (["--loss", "abs"], ["--step", "auto"], ["--no-intercept"], []):
        refused = cli("run", *[two] * bool(conflict), "--resume", "m.sl", *conflict)
        assert (refused.exit_code, "go on" in refused.stderr) == (2, True)


def test_columns_come_and_go_by_name():
    with open("1.csv", "w") as one, open("2.csv", "w") as two:
        one.write("a,code,y\n" + "".join(f"{n},{'07' if n % 2 else 'x'},{n}\n" for n in range(50)))
        two.write("y,code,b\n" + "".join(f"{n},07,{-n}\n" for n in range(50)))
    result("1.csv", "--save", "m.sl")
    weights = result("2.csv", "--resume", "m.sl")["weights"]
    assert {"a", "b", "code=07"} <= set(weights)
    assert "code" not in weights
    assert weights == result("1.csv", "2.csv")["weights"]


def test_python_and_the_command_line_share_the_file():
    result(write("1.csv", lines(100)), "--save", "m.sl")
    model = load("m.sl")
    model.learn_one({"a": 1.0, "b": 2.0, "town": "t1"}, 3.0)
    model.save("m.sl")
    assert result(write("2.csv", lines(40, seed=1)), "--resume", "m.sl")["rows"] == 99 + 1 + 40


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--save", "nowhere/m.sl"], 1, "nowhere/m.sl: No such file"),
        (["--save", "."], 1, "Is a directory"),
        (["--save", "1.csv"], 2, "would overwrite the input"),
        (["--save", "m.sl", "--predictions", "./m.sl"], 2, "would overwrite the output"),
        (["--resume", "m.sl", "--predictions", "m.sl"], 2, "would overwrite the model"),
        (["--resume", "m.sl"], 1, "m.sl: No such file"),
        (["--source", "iid:file=1.csv", "--rejects", "1.csv"], 2, "would overwrite the input"),
        (["--checkpoint-every", "5"], 2, "needs --save"),
    ],
)
def test_paths_are_checked_before_training(options, status, message):
    data = [write("1.csv", lines(60))] * ("--source" not in options)
    refused = cli("run", *data, *options)
    assert (refused.exit_code, message in refused.stderr) == (status, True)
    assert ("skipped" in refused.stderr, os.listdir()) == (False, ["1.csv"])


def test_a_failed_run_keeps_its_rows_but_replaces_no_other_model():
    rows = lines(100)
    assert cli("run", write("1.csv", rows), "--strict", "--save", "m.sl").exit_code == 1
    assert cli("run", "1.csv", "--strict", "--save", "m.sl", "--loss", "squared").exit_code == 1
    rows[50] = rows[0]
    assert result(write("1.csv", rows), "--resume", "m.sl") == result("1.csv")


def test_a_diverged_run_saves_its_last_finite_model():
    options = ["--loss", "squared", "--mirror", "euclidean", "--step", 99, "--save", "m.sl"]
    assert "diverged" in cli("run", write("1.csv", lines(500)), *options).stderr
    assert all(abs(weight) < 1e200 for weight in load("m.sl").weights.values())


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT], ids=str)
def test_a_killed_run_is_finished_by_the_same_command(ending):
    rows = lines(2000)
    expected = result(write("all.csv", rows), "--predictions", "p0")
    options = ["-", "--save", "m.sl", "--predictions", "p", "--checkpoint-every", "500"]
    command = [*COMMAND, "run", *options, "--resume", "m.sl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as child:
        child.stdin.write("".join([HEADER, *rows[:1234]]).encode())
        child.stdin.flush()
        wait_for(lambda: os.path.exists("p") and read("p").count("\n") == 1235)
        child.send_signal(ending)
        assert child.wait(timeout=60) == (-9 if ending == signal.SIGKILL else 1)
    [bookmark] = ModelFile("m.sl").tree["history"]["bookmarks"]
    assert bookmark["rows"] == (1000 if ending == signal.SIGKILL else 1234)
    assert cli("run", *options, "--resume", "m.sl", input=read("all.csv")).exit_code == 0
    assert (load("m.sl").weights, read("p")) == (expected["weights"], read("p0"))


def test_a_feature_cannot_become_the_target():
    model = SMDRegressor()
    model.learn_one({"a": 1.0, "y": 2.0}, 3.0)
    model.save("m.sl")
    refused = cli("run", write("1.csv", lines(40)), "--resume", "m.sl")
    assert (refused.exit_code, "--target" in refused.stderr) == (2, True)


def test_the_start_of_a_file_does_not_pass_for_the_file():
    rows = lines(40)
    result(write("all.csv", rows), "--save", "m.sl")
    result(write("start.csv", rows[:10]), "--resume", "m.sl", "--save", "m.sl")
    assert result("all.csv", "--resume", "m.sl")["rows"] == 50


def test_an_empty_first_file_does_not_restart_the_predictions():
    options = [
        write("0.csv", []),
        write("1.csv", lines(40)),
        "--save",
        "m.sl",
        "--predictions",
        "p",
    ]
    result(*options, "--rows", 10)
    result(*options, "--resume", "m.sl")
    assert len(read("p").split()) == 41


def test_labels_and_formats_may_change_their_spelling():
    model = SMDClassifier()
    model.learn_one({"a": 1.0}, 1)
    model.save("m.sl")
    with open("1.csv", "w") as file, open("2.vw", "w") as other:
        file.write("a,y\n1,True\n2,False\n")
        other.write("1 | a:3\n")
    found = result("1.csv", "--resume", "m.sl", "--save", "m.sl", "--positive", "False")
    assert (found["rows"], found["positive"]) == (3, "False")
    assert result("2.vw", "--resume", "m.sl")["rows"] == 4


def test_a_guarantee_is_resumed_only_on_its_own_terms():
    options = ["--source", "iid:features=3", "--mirror", "euclidean:radius=0.8", "--rows", 200]
    expected = result(*options, "--step", "theory", "--save", "m.sl")
    assert result(*options, "--resume", "m.sl") == expected
    for change in (["--delta", 0.01], ["--source", "markov:features=3"]):
        assert cli("run", *options, "--resume", "m.sl", *change).exit_code == 2
