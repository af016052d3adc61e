"""Calls the benchmarks' functions in another Python, such as one that has an earlier release."""

from __future__ import annotations

import argparse
import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Call = Callable[..., Any]


def add_before_option(parser: argparse.ArgumentParser, required: bool) -> None:
    """Add `--before PYTHON`."""
    parser.add_argument(
        "--before",
        type=Path,
        required=required,
        metavar="PYTHON",
        help="an interpreter that has an earlier release, and the same pandas as this one",
    )


def call_here(function: Call, *arguments: object) -> Any:
    """Call a function in this process, with the same signature as a call to another."""
    return function(*arguments)


@contextlib.contextmanager
def interpreter(python: Path | str) -> Iterator[Call]:
    """Start a Python, and yield `call(function, *arguments)`, which runs a function there.

    The function must come from a module that can be imported, and not from the running script.
    """
    environment = dict(os.environ)
    if python != sys.executable:
        # An inherited path could put this checkout ahead of the release that is installed there.
        environment.pop("PYTHONPATH", None)
    with subprocess.Popen(
        [python, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
    ) as process:

        def call(function: Call, *arguments: object) -> Any:
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            try:
                return pickle.load(process.stdout)
            except EOFError:
                raise SystemExit(f"{python} stopped with an error.") from None

        yield call


def _answer_calls() -> None:
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    # A stray `print` would corrupt the replies.
    with contextlib.redirect_stdout(sys.stderr):
        while requests.peek():
            function, arguments = pickle.load(requests)
            pickle.dump(function(*arguments), replies)
            replies.flush()


if __name__ == "__main__":
    _answer_calls()
