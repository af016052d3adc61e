"""`POST /restore`, and `restore` beside servers that run or were killed."""

import contextlib
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import streamlearn
from streamlearn.serving.live import LiveModel
from streamlearn.store import atomic
from support import cli, cli_json
from support.servers import eventually, orders, predicted, server, succeed, write_rows

ROW = orders(1, 500, y="amount")[0]
BAD = [row | {"y": 50 - row["y"]} for row in orders(100, 200, y="amount")]


@pytest.fixture(autouse=True)
def _model(in_tmp_path):
    data = write_rows("a.jsonl", orders(200, y="amount"))
    succeed("run", data, "--drop", "order,at,note", "--save", "m.sl")


def rows_by_version():
    return {found["version"]: found["rows"] for found in streamlearn.versions("m.sl")}


def test_a_server_goes_back_while_it_answers(monkeypatch):
    done, secret = threading.Event(), {"Authorization": "Bearer sesame"}

    def ask(client):
        seen = set()
        while not done.wait(0.002):
            seen.add((client("/predict", ROW, **secret)["prediction"], client.version))
        return seen

    with (
        server("m.sl", "--learn", STREAMLEARN_TOKEN="sesame") as process,
        server("m.sl") as reader,
        ThreadPoolExecutor() as pool,
    ):
        client = process.client()
        good = client("/predict", ROW, **secret)["prediction"]
        client("/learn", BAD, **secret)
        bad = client("/predict", ROW, **secret)["prediction"]
        for body, headers, status in [
            ({"version": 1}, {}, 401),
            ({"version": 1}, {**secret, "Content_Type": "text/plain"}, 415),
            ({"version": "../a.jsonl"}, secret, 400),
            ({"version": True}, secret, 400),
            ({"version": 1, "reread": "no"}, secret, 400),
            ([], secret, 400),
            ({"version": 7}, secret, 422),
        ]:
            assert process.client().send("/restore", body, **headers)[0] == status
        assert process.client().send("/versions")[0] == 401
        assert reader.client().send("/restore", {"version": 1})[0] == 403
        monkeypatch.setattr(atomic, "_LOCK_SECONDS", 0)
        assert 'POST /restore with the JSON body {"version": 1}' in cli("restore", "m.sl", 1).stderr

        asking = [pool.submit(ask, process.client()) for _ in range(2)]
        try:
            assert client("/restore", {"version": 1}, **secret) == {"version": 3, "restored": 1}
            assert (client("/predict", ROW, **secret), client.version) == (
                {"prediction": good},
                "3",
            )
            follower = reader.client()
            eventually(lambda: follower("/predict", ROW) and follower.version == "3")
        finally:
            done.set()
        assert set().union(*(each.result() for each in asking)) <= {(bad, "1"), (good, "3")}
        assert [follower("/predict", ROW)] == predicted("m.sl", [ROW])
        assert client("/versions", **secret) == cli_json("versions", "m.sl")
        client("/learn", ROW, **secret)
        process.kill()
        process.wait()
    succeed("restore", "m.sl", 2)
    assert rows_by_version() == {1: 200, 2: 300, 3: 200, 4: 201, 5: 300}


@pytest.mark.parametrize("snapshots", [0, 1])
def test_a_crash_at_any_step_of_a_restore_loses_no_row(snapshots, monkeypatch):
    """The folder is copied before and after each change to it, as `kill -9` would leave it."""
    os.mkdir("live")
    shutil.move("m.sl", "live")
    crashes = []

    def copy():
        crashes.append(Path(f"crash{len(crashes)}").absolute())
        shutil.copytree("live", crashes[-1])

    def watched(change):
        def changed(*paths, **options):
            copy()
            change(*paths, **options)
            copy()

        return changed

    with contextlib.closing(LiveModel("live/m.sl", None, None, snapshots)) as live:
        wanted = live.version
        live.learn(json.dumps(BAD).encode())
        with monkeypatch.context() as patch:
            for name in ("link", "replace", "unlink"):
                patch.setattr(os, name, watched(getattr(os, name)))
            live.restore(wanted)
    outcomes = set()
    for crash in crashes:
        monkeypatch.chdir(crash)
        outcomes.add((streamlearn.versions("m.sl")[-1]["rows"], os.path.exists("m.sl.wal")))
        streamlearn.restore("m.sl", wanted)
        assert set(rows_by_version().values()) == {200, 300}
        assert sorted(os.listdir()) == ["m.sl", "m.sl.versions"]
    assert outcomes == {(200, True), (300, True), (300, False), (200, False)}
