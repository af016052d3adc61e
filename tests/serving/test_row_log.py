"""What becomes of the log that a killed server leaves."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from streamlearn import DataError, DataWarning, load
from streamlearn.serving.live import UnavailableError, live_model
from support import cli, cli_json
from support.servers import orders, succeed, write_rows

MODEL, LOG = Path("m.sl"), Path("m.sl.wal")
ROWS = orders(140, y="amount")


def teach(live, rows):
    return live.learn(json.dumps(rows, indent=1).encode())


@pytest.fixture(autouse=True)
def _killed(in_tmp_path):
    """`m.sl` has 100 rows and its log 20. `whole.sl` has them all."""
    succeed("run", write_rows("a.jsonl", ROWS[:100]), "--drop", "order,at,note", "--save", MODEL)
    with live_model("m.sl") as live:
        teach(live, ROWS[100:110])
        teach(live, ROWS[110:120])
        assert LOG.stat().st_mode & 0o777 == 0o600
        left = MODEL.read_bytes(), LOG.read_bytes()
    assert not LOG.exists()
    MODEL.rename("whole.sl")
    MODEL.write_bytes(left[0])
    LOG.write_bytes(left[1])


def rows_served():
    with live_model("m.sl") as live:
        assert not LOG.exists()
        return live.model.rows


def test_the_next_server_learns_it():
    assert rows_served() == 120
    assert cli_json("inspect", MODEL) == cli_json("inspect", "whole.sl")


def test_a_line_that_was_cut_short_is_left_out():
    LOG.write_bytes(LOG.read_bytes()[:-1])
    assert rows_served() == 110
    LOG.write_bytes(b'{"streaml')
    assert rows_served() == 110


@pytest.mark.parametrize(("line", "offset", "rows"), [(0, 0, 100), (0, 30, 100), (2, 9, 110)])
def test_a_log_that_ends_in_zeros_after_a_power_cut(line, offset, rows):
    whole = LOG.read_bytes()
    kept = sum(map(len, whole.splitlines(keepends=True)[:line])) + offset
    LOG.write_bytes(whole[:kept].ljust(len(whole), b"\0"))
    assert rows_served() == rows


def test_whole_requests_after_a_gap_of_zeros_are_learnt(caplog):
    whole = LOG.read_bytes()
    LOG.write_bytes(whole[:300] + bytes(512) + whole[812:])
    assert rows_served() == 110
    assert "line 2, was lost in a power cut" in caplog.text


def test_a_log_that_outlives_its_checkpoint_is_not_learnt_twice():
    shutil.copy("whole.sl", MODEL)
    assert succeed("inspect", MODEL).stderr == ""
    assert rows_served() == 120


def test_a_resumed_run_learns_it_first():
    more = write_rows("b.jsonl", ROWS[120:])
    expected = cli_json("run", more, "--resume", "whole.sl")
    found = cli_json("run", more, "--resume", MODEL, "--save", MODEL)
    assert (found["weights"], LOG.exists()) == (expected["weights"], False)
    assert cli_json("inspect", MODEL)["rows"] == 140


def test_readers_warn_and_change_nothing():
    before = MODEL.read_bytes(), LOG.read_bytes()
    for command in (["inspect"], ["predict", "a.jsonl"], ["evaluate", "a.jsonl"], ["merge"]):
        assert "lacks the latest rows" in succeed(command[0], MODEL, *command[1:]).stderr
    with pytest.warns(DataWarning, match="lacks the latest rows"):
        load(MODEL)
    assert (MODEL.read_bytes(), LOG.read_bytes()) == before


@pytest.mark.parametrize("change", ["model", "log", "line"])
def test_a_log_that_does_not_fit_is_kept(change):
    if change == "model":
        succeed("run", "--rows", 50, "--save", MODEL)
        assert "does not follow" in cli("inspect", MODEL).stderr
    else:
        LOG.write_bytes(b"my notes" if change == "log" else LOG.read_bytes() + b"??\n")
    before = MODEL.read_bytes(), LOG.read_bytes()
    with pytest.raises(DataError, match="line 4" if change == "line" else "does not follow"):
        rows_served()
    assert (MODEL.read_bytes(), LOG.read_bytes()) == before


def test_a_full_disk_refuses_the_rows_and_loses_none(monkeypatch):
    def fill_up(descriptor, data, write=os.write):
        write(descriptor, data[:9])
        raise OSError(errno.ENOSPC, "No space left on device")

    with live_model("m.sl") as live:
        teach(live, ROWS[120])
        logged = LOG.read_bytes()
        with monkeypatch.context() as patch:
            patch.setattr(os, "write", fill_up)
            with pytest.raises(UnavailableError, match="No space"):
                teach(live, ROWS[121:130])
        assert (LOG.read_bytes(), live.model.rows) == (logged, 121)
        teach(live, ROWS[130])
    assert cli_json("inspect", MODEL)["rows"] == 122


def test_a_file_that_is_put_in_the_models_place_is_not_overwritten():
    with live_model("m.sl", every=5) as live:
        shutil.copy("a.jsonl", MODEL)
        teach(live, ROWS[120:125])
        with pytest.raises(UnavailableError, match="Another file"):
            teach(live, ROWS[125])
        assert MODEL.read_bytes() == Path("a.jsonl").read_bytes()
        MODEL.unlink()
        live.tend()
        assert (teach(live, ROWS[125]), live.model.rows) == ({"accepted": 1}, 126)
