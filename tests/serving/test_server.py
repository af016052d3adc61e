"""`streamlearn serve` as a real process, on a loopback port that it chose itself."""

import contextlib
import http.client
import itertools
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from streamlearn.store import atomic
from support import cli, cli_json
from support.servers import eventually, orders, predicted, server, succeed, write_rows

ROW = orders(1, 500, y="amount")[0]


@pytest.fixture(autouse=True)
def _model(in_tmp_path):
    data = write_rows("a.jsonl", orders(200, y="amount"))
    succeed("run", data, "--drop", "order,at,note", "--save", "m.sl")


def test_a_read_only_server_takes_up_a_new_file_between_requests():
    [old], done = predicted("m.sl", [ROW]), threading.Event()

    def ask(client):
        answers = [client("/predict", ROW)]
        while not done.wait(0.002):
            answers.append(client("/predict", ROW))
        return [answer for answer, _ in itertools.groupby([*answers, client("/predict", ROW)])]

    with server("m.sl") as process, ThreadPoolExecutor() as pool:
        client = process.client()
        assert client("/model") == cli_json("inspect", "m.sl")
        assert client.send("/learn", ROW) == (
            403,
            {"error": "This server is read-only. Start it with --learn."},
        )
        asking = [pool.submit(ask, process.client()) for _ in range(3)]
        try:
            Path("m.sl").write_bytes(Path("m.sl").read_bytes()[:-5])
            eventually(lambda: "reload_failures_total 0" not in client("/metrics"))
            succeed("run", "a.jsonl", "--rows", 90, "--drop", "order,at,note", "--save", "m.sl")
            eventually(lambda: client("/model")["rows"] == 90)
        finally:
            done.set()
        assert [each.result() for each in asking] == [[old, *predicted("m.sl", [ROW])]] * 3


def test_acknowledged_rows_survive_kill_9_and_are_learnt_once(monkeypatch):
    def teach(client, name, acknowledged):
        """Each request has a town of its own, by which the model shows that it learnt it."""
        for number in itertools.count():
            try:
                client("/learn", [ROW | {"town": f"{name} {number}"}] * 5)
            except (OSError, http.client.HTTPException):
                return
            acknowledged.append(f"town={name} {number}")

    acknowledged = []
    for life, more in enumerate((["--checkpoint-every", 30], [])):
        with ThreadPoolExecutor() as pool, server("m.sl", "--learn", *more) as process:
            goal = len(acknowledged) + 150
            teaching = [
                pool.submit(teach, process.client(), f"client {life}{n}", acknowledged)
                for n in range(4)
            ]
            eventually(lambda: len(acknowledged) >= goal)  # noqa: B023
            process.kill()
            assert [each.result() for each in teaching] == [None] * 4

    with server("m.sl", "--learn") as process:
        assert "that a server left" in process.said
        model = process.client()("/model")
        learnt = {key for key in model["weights"] if key.startswith("town=client")}
        assert learnt >= set(acknowledged)
        assert model["rows"] == 200 + 5 * len(learnt)

        monkeypatch.setattr(atomic, "_LOCK_SECONDS", 0)
        assert "a server is teaching it" in cli("run", "a.jsonl", "--save", "m.sl").stderr
        process.client()("/learn", ROW)
        process.send_signal(signal.SIGTERM)
        assert (process.wait(60), process.stderr.read()) == (0, "")
    assert cli_json("inspect", "m.sl")["rows"] == model["rows"] + 1
    assert sorted(os.listdir()) == ["a.jsonl", "m.sl", "m.sl.versions"]


def test_bad_requests_name_their_cause_and_change_nothing():
    with server("m.sl", "--learn", "--max-body", 200_000) as process:
        before = process.client()("/model")
        for path, rows, headers, status, cause in [
            ("/learn", b'{"size": 1,', {}, 400, "not JSON"),
            ("/learn", b'{"town": "\xff"}', {}, 400, "UTF-8"),
            ("/learn", b"[" * 100_000, {}, 400, "nested too deeply"),
            ("/learn", b"3", {}, 400, "JSON object"),
            ("/learn", [ROW, [1]], {}, 400, "Row 2 is not"),
            ("/learn", [ROW, ROW | {"size": "wide"}], {}, 422, "Row 2: 'wide' in column 'size'"),
            ("/learn", {"y": 1}, {}, 422, "the model's columns"),
            ("/predict", {"rows": [ROW]}, {}, 422, "the model's columns"),
            ("/predict", {}, {}, 422, "the model's columns"),
            ("/learn", ROW, {"Content_Type": "text/plain"}, 415, "application/json"),
            ("/learn", ROW, {"Content_Type": None}, 415, "application/json"),
            ("/learn", ROW, {"Host": "page.example"}, 403, "Host"),
            ("/model", None, {"Host": "localhost.example:80"}, 403, "Host"),
            # No body follows this length, so the answer comes before any is read.
            ("/learn", b"", {"Content_Length": "200001"}, 413, "200,000 bytes"),
            ("/learn", iter([b" " * 150_000] * 2), {}, 413, "200,000 bytes"),
            ("/learn", None, {}, 405, "POST /predict"),
            ("/nothing", None, {}, 404, "POST /predict"),
        ]:
            found, answer = process.client().send(path, rows, **headers)
            assert (found, cause in answer["error"]) == (status, True), answer
        leaver = process.client()
        leaver.connection.request("POST", "/learn", b"{", {"Content-Length": "9"})
        leaver.connection.close()

        client = process.client()
        assert client("/model", Host=f"localhost:{process.port}") == before
        assert (client("/predict", []), client("/learn", [])) == ([], {"accepted": 0})
        assert not os.path.exists("m.sl.wal")
        client("/learn", [ROW, ROW], Content_Type="Application/JSON; charset=utf-8")
        lines = [line for line in client("/metrics").splitlines() if line[0] != "#"]
        assert all(re.fullmatch(r"streamlearn_\w+(\{[^}]+\})? [-+.e\d]+", line) for line in lines)
        assert {
            'streamlearn_requests_total{route="/learn",status="413"} 2.0',
            "streamlearn_rows_accepted_total 2.0",
            "streamlearn_model_rows 202.0",
        } < set(lines)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (0, "")


def test_a_token_guards_all_but_health():
    Path("token").write_text("sesame\n")
    with server("m.sl", "--token-file", "token", STREAMLEARN_TOKEN="other") as process:
        client = process.client()
        for path, rows in (("/predict", ROW), ("/model", None), ("/metrics", None)):
            for wrong in (None, "Bearer other", "Bearer ", "Basic sesame"):
                assert client.send(path, rows, Authorization=wrong)[0] == 401
            assert client(path, rows, Authorization="Bearer sesame", Host="proxy.example")
        assert client("/health") == {"status": "ok"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--host", ""], "needs a token"),
        (["--token-file", os.devnull], "must hold a token"),
        (["--checkpoint-every", 5], "needs --learn"),
        (["--snapshots", 0], "needs --learn"),
        ([], "No such file"),
    ],
)
def test_wrong_calls(arguments, cause):
    # With no such model, nothing would listen even if the check failed.
    result = cli("serve", "absent.sl", *arguments, env={"STREAMLEARN_TOKEN": None})
    assert (result.exit_code > 0, cause in result.stderr) == (True, True)


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("serve", "m.sl", "--port", taken.getsockname()[1])
    assert (result.exit_code, "See --host and --port" in result.stderr) == (1, True)


@pytest.mark.skipif(not shutil.which("curl"), reason="The examples use curl.")
def test_the_examples_in_the_docs(monkeypatch):
    """They run as written, but for the port."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "localhost")
    page = (Path(__file__).parents[2] / "docs/serve.md").read_text()
    examples = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", page, re.MULTILINE)
    assert len(examples) > 5
    port = None
    with contextlib.ExitStack() as stack:
        for command, shown in examples:
            if command.startswith("streamlearn serve"):
                arguments = command.removesuffix("--port 8000 &").split()[2:]
                process = stack.enter_context(server(*arguments))
                port, found = process.port, process.said
            else:
                assert port or "curl" not in command
                command = command.replace(":8000", f":{port}")
                found = subprocess.check_output(command, shell=True, text=True)
            shown = shown.replace(":8000", f":{port}").strip()
            assert re.fullmatch(re.escape(shown).replace(r"\.\.\.", r"[\d.]+"), found.strip())


def test_reasons_are_asked_for_in_the_query():
    with server("m.sl") as process:
        client = process.client()
        answer = client("/predict?explain=2", ROW)
        assert len(answer.pop("reasons")) == 2
        assert answer == client("/predict?other=1", ROW) == client("/predict", ROW)
        for count in "", "-1", "two", "1001":
            assert client.send(f"/predict?explain={count}", ROW)[0] == 400


def test_a_body_may_start_with_a_byte_order_mark():
    text = "\ufeff" + json.dumps(ROW | {"town": "東京"}, ensure_ascii=False)
    with server("m.sl", "--learn") as process:
        ask = process.client()
        for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
            assert ask("/predict", text.encode(encoding)) == ask("/predict", text[1:].encode())
            assert ask("/learn", text.encode(encoding)) == {"accepted": 1}
        assert ask.send("/predict", b"\xff\xfe{")[0] == 400
