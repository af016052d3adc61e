"""Rows are learnt once, and no file is destroyed, whatever happens around a run."""

import copy
import os
import pickle
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from streamlearn import DataError, SMDRegressor, UsageError, load
from streamlearn.store import atomic, locked
from support import COMMAND, cli, cli_json, same_weights
from support.logs import HEADER, lines, read, write

pytestmark = pytest.mark.usefixtures("in_tmp_path")
AGAIN = ["--resume", "m.sl", "--save", "m.sl"]


@pytest.mark.parametrize("command", ["run", "fit"])
def test_saving_again_in_python_forgets_no_input(command):
    rows = cli_json(command, write("a.csv", lines(300)), "--save", "m.sl")["rows"]
    load("m.sl").save("m.sl")
    assert cli_json("run", "a.csv", *AGAIN)["rows"] == rows
    assert cli("run", "a.csv", *AGAIN, "--report", "r.html").exit_code == 0


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_linked_file_is_read_once(link):
    link(write("a.csv", lines(300)), "latest.csv")
    assert cli_json("run", "a.csv", "latest.csv")["rows"] == cli_json("run", "a.csv")["rows"]


def test_a_log_that_was_finished_and_rotated_gives_only_the_rest():
    rows, outputs = lines(600), ["--predictions", "p", "--rejects", "r"]
    cli_json("run", write("log.csv", [*rows[:200], rows[200][:9]]), *AGAIN, *outputs)
    write("log.1.csv", rows[:400])
    found = cli_json("run", "log.1.csv", write("log.csv", rows[400:]), *AGAIN, *outputs)
    later = cli_json("run", write("log.csv", lines(100, seed=1)), *AGAIN, *outputs)
    assert found["weights"] == cli_json("run", write("all.csv", rows))["weights"]
    assert later["rows"] == found["rows"] + 99
    assert len(read("p").splitlines()) == 701
    assert read("r").count("broken") == 7
    assert read("r").count(HEADER) == 1


def test_a_file_whose_new_rows_cannot_be_found_is_refused():
    rows = lines(3000)
    cli_json("run", write("log.csv", rows[:2000]), "--save", "m.sl")
    rows[1990:2000] = []
    before, result = Path("m.sl").read_bytes(), cli("run", write("log.csv", rows), *AGAIN)
    assert (result.exit_code, Path("m.sl").read_bytes()) == (1, before)
    assert "in a file of their own" in result.stderr


def test_two_runs_at_once_lose_no_row():
    cli_json("run", write("0.csv", lines(50)), "--save", "m.sl")
    names = [write(f"{seed}.csv", lines(50, seed)) for seed in (1, 2)]
    runs = [
        subprocess.Popen([*COMMAND, "run", name, *AGAIN], stdout=subprocess.PIPE) for name in names
    ]
    succeeded = sum(run.communicate() and run.returncode == 0 for run in runs)
    assert succeeded >= 1
    assert cli_json("inspect", "m.sl")["rows"] == 50 * (1 + succeeded)
    assert sorted(os.listdir()) == ["0.csv", "1.csv", "2.csv", "m.sl"]


def test_a_run_is_refused_while_another_holds_the_model(monkeypatch):
    monkeypatch.setattr(atomic, "_LOCK_SECONDS", 0.05)
    results, name = [], write("a.csv", lines(50))
    with locked("m.sl"):
        other = threading.Thread(target=lambda: results.append(cli("run", name, *AGAIN)))
        other.start()
        other.join()
    assert "Another run is saving to m.sl" in results[0].stderr


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_copies_made_while_a_thread_learns_are_whole():
    def row(number):
        return {"a": number % 17, "town": f"t{number % 29}", f"w{number // 50}": 1.0}, number % 5

    def learn():
        for number in range(10**6):
            if is_done.is_set():
                break
            model.learn_one(*row(number))

    def save(number):
        for _ in range(5):
            model.save("m.sl")
            copies.extend([load("m.sl"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)])

    model, copies, is_done = SMDRegressor(), [], threading.Event()
    model.learn_one(*row(-1))
    threads = [
        threading.Thread(target=learn),
        *(threading.Thread(target=save, args=[n]) for n in range(3)),
    ]
    for thread in threads:
        thread.start()
    if not (child := os.fork()):
        signal.alarm(20)
        model.learn_one(*row(0))
        os._exit(0)
    for thread in threads[1:]:
        thread.join()
    is_done.set()
    threads[0].join()
    assert (len(copies), os.waitpid(child, 0)[1]) == (45, 0)
    reference = SMDRegressor()
    for found in sorted(copies, key=lambda found: found._model.rows):
        for number in range(reference._model.rows, found._model.rows):
            reference.learn_one(*row(number - 1))
        assert same_weights(found.weights, reference.weights)


def test_a_closing_terminal_saves_the_model():
    arguments = [*COMMAND, "run", "-", "--save", "m.sl", "--predictions", "p"]
    with subprocess.Popen(
        arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as run:
        run.stdin.writelines([HEADER, *lines(50)])
        run.stdin.flush()
        while run.poll() is None and not (os.path.exists("p") and len(read("p").split()) == 51):
            time.sleep(0.05)
        run.send_signal(signal.SIGHUP)
        assert run.wait(60) == 1
    assert cli_json("inspect", "m.sl")["rows"] == 50


@pytest.mark.parametrize("option", ["--save", "--report"])
@pytest.mark.parametrize("command", ["run", "fit", "compare"])
def test_an_output_replaces_only_its_own_kind(command, option):
    text = read(write("jan.csv", lines(50)))
    assert cli(command, option, "jan.csv", write("feb.csv", lines(50, 1))).exit_code == 2
    with pytest.raises(UsageError, match="not a model"):
        SMDRegressor().save("jan.csv")
    assert read("jan.csv") == text


def test_predictions_are_not_appended_to_their_input():
    cli_json("run", write("b.csv", lines(50)), "--save", "m.sl")
    text = read("b.csv")
    with open("b.csv", "a") as output:
        result = subprocess.run([*COMMAND, "predict", "m.sl", "b.csv"], stdout=output, timeout=120)
    assert (result.returncode, read("b.csv")) == (2, text)


@pytest.mark.parametrize("more", [[], ["--strict"]])
def test_misread_rows_never_replace_a_good_model(more):
    cli_json("run", write("a.csv", lines(300)), "--save", "m.sl")
    shutil.copy("m.sl", "good.sl")
    rows = [row if number % 2 == 0 else "1,2\n" for number, row in enumerate(lines(400, 1))]
    result = cli("run", write("b.csv", rows), "--save", "m.sl", "--checkpoint-every", 50, *more)
    assert (result.exit_code, Path("m.sl").read_bytes()) == (1, Path("good.sl").read_bytes())


def test_ctrl_c_ends_a_wait_for_the_model_and_leaves_it_free():
    model, is_held, is_over = SMDRegressor(derive="none"), threading.Event(), threading.Event()
    model.learn_one({"a": 1.0}, 1.0)

    def hold():
        with model._model.lock:
            is_held.set()
            is_over.wait(10)

    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(hold)
            is_held.wait()
            signal.setitimer(signal.ITIMER_REAL, 0.5)
            with pytest.raises(KeyboardInterrupt):
                model.learn_one({"a": 2.0}, 2.0)
        finally:
            is_over.set()
            signal.signal(signal.SIGALRM, usual)
        with pytest.raises(DataError):
            model.learn_one({"a": 2.0}, None)
        assert pool.submit(model._model.lock.acquire, timeout=10).result()
        pool.submit(model._model.lock.release).result()
    assert model._learner.rows == 1
