"""Rows of many kinds, and `streamlearn serve` as a real process on a port of its own choosing."""

import contextlib
import csv
import datetime as dt
import http.client
import io
import json
import os
import re
import subprocess
import time
from pathlib import Path

import numpy as np

from support import COMMAND, cli


def orders(count, first=0, **targets):
    """`targets` gives the name of the one to keep, as in `y="kind"`."""
    random, rows = np.random.default_rng(first), []
    for number in range(first, first + count):
        size, town = random.normal(), str(random.choice(["Oslo", "Bergen", "Tromsø"]))
        signal = 2 * size + (town == "Oslo") + 0.3 * random.normal()
        choices = {
            "amount": signal,
            "sold": int(signal > 0),
            "kind": ["low", "middle", "high"][int(np.digitize(signal, [-1, 1]))],
            "claims": int(random.poisson(np.exp(signal / 3))),
        }
        row = {
            "order": f"o{number}",
            "at": (dt.datetime(2024, 1, 1) + dt.timedelta(hours=number)).isoformat(),
            "size": size,
            "floor": int(random.integers(9)),
            "years": round(random.uniform(0.5, 2), 2),
            "town": town,
            "is_new": bool(random.integers(2)),
            "note": " ".join(random.choice(["red", "old", "big", "wet", "far", "odd"], 11)),
        }
        if number % 7 == 3:
            row[str(random.choice(["size", "town", "floor"]))] = None
        if number % 11 == 5:
            del row[str(random.choice(["size", "town", "is_new"]))]
        rows.append(row | {name: choices[kind] for name, kind in targets.items()})
    return rows


def write_rows(path, rows):
    Path(path).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def succeed(*arguments):
    result = cli(*arguments)
    assert result.exit_code == 0, result.stderr
    return result


def predicted(model, rows):
    """What `streamlearn predict` writes, with numbers as numbers."""

    def typed(cell):
        with contextlib.suppress(ValueError):
            return float(cell)
        return cell

    text = succeed("predict", model, write_rows("asked.jsonl", rows)).stdout
    return [{k: typed(v) for k, v in row.items()} for row in csv.DictReader(io.StringIO(text))]


def eventually(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Client:
    def __init__(self, port):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)

    def send(self, path, rows=None, **headers):
        """The status and the answer. `rows` may be bytes, or an iterator of them."""
        body = json.dumps(rows).encode() if isinstance(rows, dict | list) else rows
        headers = {"Content_Type": "application/json", **headers}
        headers = {name.replace("_", "-"): value for name, value in headers.items() if value}
        self.connection.request("GET" if rows is None else "POST", path, body, headers)
        response = self.connection.getresponse()
        self.version = response.getheader("Streamlearn-Version")
        is_json = response.getheader("Content-Type") == "application/json"
        return response.status, (json.loads if is_json else bytes.decode)(response.read())

    def __call__(self, path, rows=None, **headers):
        status, answer = self.send(path, rows, **headers)
        assert status == 200, answer
        return answer


@contextlib.contextmanager
def server(*arguments, **variables):
    """The process, with its `port`, and a `client()` for each connection wanted."""
    command = [*COMMAND, "serve", *map(str, arguments), "--port", "0"]
    environment = {**os.environ, "STREAMLEARN_TOKEN": "", **variables}
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process,
        contextlib.ExitStack() as stack,
    ):
        stack.callback(process.kill)
        process.said = ""
        while not (found := re.search(r"at http://127.0.0.1:(\d+)\n", process.said)):
            line = process.stderr.readline()
            assert line, process.said
            process.said += line

        def client():
            stack.callback((new := Client(process.port)).connection.close)
            return new

        process.port, process.client = int(found[1]), client
        yield process
