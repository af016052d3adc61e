"""`streamlearn serve` beside an empty route on the same server, and its memory over many rows.

    uv run python benchmarks/serve.py [--http h11|httptools] [--seconds S] [--rows N]

Memory is read from /proc, so that part needs Linux.
"""

from __future__ import annotations

import argparse
import contextlib
import datetime as dt
import itertools
import json
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from reporting import print_table

CLIENTS, ROUNDS, LIST = 8, 15, 100
START = dt.datetime(2024, 1, 1)
# For each model: its options, and whether its rows have a date and its target is a label.
MODELS = {
    "a number": ([], False, False),
    "two labels": (["--loss", "logistic"], False, True),
    "an interval": (["--interval", "0.8"], False, False),
    "with a date": ([], True, False),
}


def rows_of(count: int, has_date: bool, has_labels: bool) -> list[dict]:
    """Eight numbers, two categories and the target."""
    random = np.random.default_rng(0)
    X = random.normal(size=(count, 8)).round(4)
    targets = (X @ random.normal(size=8) + random.normal(size=count)).round(4).tolist()
    return [
        {
            **{f"x{at}": value for at, value in enumerate(x)},
            "town": f"town {random.integers(50)}",
            "kind": "abc"[number % 3],
            **({"at": str(START + dt.timedelta(hours=number))} if has_date else {}),
            "y": int(y > 0) if has_labels else y,
        }
        for number, (x, y) in enumerate(zip(X.tolist(), targets, strict=True))
    ]


def serve_with_an_empty_route(http: str, arguments: list[str]) -> None:
    """The command itself, with a first route that checks nothing, reads nothing and says `{}`."""
    from starlette.responses import Response
    from starlette.routing import Route

    from streamlearn.serving import running
    from streamlearn_cli import main

    async def empty(_):
        return Response(b"{}", media_type="application/json")

    def configured(app, own=running.configured):
        app.router.routes.insert(0, Route("/empty", empty, methods=["POST"]))
        config = own(app)
        config.http, config.loop = http, "asyncio" if http == "h11" else "auto"
        return config

    running.configured = configured
    main(arguments)


@contextlib.contextmanager
def server(http: str, rows: list[dict], options: list[str]) -> Iterator[tuple[int, list]]:
    """Its process id, and some connections to it."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        data, model = Path(folder, "rows.jsonl"), f"{folder}/model.sl"
        data.write_text("\n".join(map(json.dumps, rows)))
        run = [sys.executable, "-m", "streamlearn_cli", "run", data, *options, "--save", model]
        subprocess.run(run, check=True, capture_output=True)
        command = [sys.executable, __file__, http, "serve", model, "--learn", "--port", "0"]
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(process.terminate)
        port = int(process.stderr.readline().rpartition(":")[2])
        connect = socket.create_connection
        yield (
            process.pid,
            [stack.enter_context(connect(("127.0.0.1", port))) for _ in range(CLIENTS)],
        )


def requests_for(path: str, rows: list[dict], size: int) -> list[bytes]:
    lists = [rows[at : at + size] for at in range(0, len(rows), size)]
    bodies = [json.dumps(some if size > 1 else some[0]).encode() for some in lists]
    head = b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return [head % path.encode() + b"Content-Length: %d\r\n\r\n%s" % (len(b), b) for b in bodies]


def await_answer(connection: socket.socket) -> None:
    text = connection.recv(1 << 16)
    assert text.startswith(b"HTTP/1.1 200"), text
    size = text.index(b"\r\n\r\n") + 4 + int(re.search(rb"content-length: (\d+)", text)[1])
    while len(text) < size:
        text += connection.recv(1 << 16)


def rate(connections: list, requests: Iterator[bytes], seconds: float = 1e9) -> float:
    """Requests a second, with one always under way on each connection."""
    started, count = time.perf_counter(), len(connections)
    for connection in connections:
        connection.sendall(next(requests))
    for connection, request in zip(itertools.cycle(connections), requests):
        await_answer(connection)
        connection.sendall(request)
        count += 1
        if time.perf_counter() - started > seconds:
            break
    for connection in connections:
        await_answer(connection)
    return count / (time.perf_counter() - started)


def speeds(http: str, seconds: float) -> Iterator[list[str]]:
    for name, (options, *kind) in MODELS.items():
        rows = rows_of(5000, *kind)
        cases = [("/empty", 1), *itertools.product(("/predict", "/learn"), (1, LIST))]
        requests = {case: itertools.cycle(requests_for(case[0], rows, case[1])) for case in cases}
        with server(http, rows, options) as (_, connections):
            # The cases take turns, so that a busy moment slows them all alike.
            rounds = [
                {case: case[1] * rate(connections, requests[case], seconds) for case in cases}
                for _ in range(ROUNDS)
            ]
        empty = statistics.median(each[cases[0]] for each in rounds)
        ratios = [statistics.median(r[case] / r[cases[0]] for r in rounds) for case in cases[1:]]
        yield [name, f"{empty:,.0f}", *(f"{ratio:.2f}" for ratio in ratios)]


def memory(http: str, total: int) -> Iterator[list[str]]:
    rows = rows_of(20_000, False, False)
    both = zip(*(requests_for(path, rows, LIST) for path in ("/predict", "/learn")), strict=True)
    requests = itertools.cycle(itertools.chain.from_iterable(both))
    with server(http, rows[:5000], []) as (process, connections):
        for part in range(1, 6):
            rate(connections, itertools.islice(requests, 2 * total // 5 // LIST))
            status = Path(f"/proc/{process}/status").read_text()
            kilobytes = int(re.search(r"VmRSS:\s*(\d+)", status)[1])
            yield [f"{total * part // 5:,}", f"{kilobytes / 1024:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--http", default="h11", choices=["h11", "httptools"])
    parser.add_argument("--seconds", default=0.2, type=float, help="for each case in each round")
    parser.add_argument("--rows", default=1_000_000, type=int)
    given = parser.parse_args()
    routes = [f"{path}, {size}" for path in ("/predict", "/learn") for size in ("one", LIST)]
    print_table(["model", "empty route, a second", *routes], speeds(given.http, given.seconds))
    if given.rows:
        print_table(["rows predicted and learnt", "resident MB"], memory(given.http, given.rows))


if __name__ == "__main__":
    if sys.argv[2:3] == ["serve"]:
        serve_with_an_empty_route(sys.argv[1], sys.argv[2:])
    else:
        main()
