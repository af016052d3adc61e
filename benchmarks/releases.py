"""CPU time against an earlier release, for linear models that use nothing that it lacks."""

from __future__ import annotations

import argparse
import datetime as dt
import functools
import inspect
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from reporting import print_setting, print_table
from timing import cpu_time, race

ROUNDS = 2
HEADLINE = ["run", "--loss=abs", "--mirror=entropy", "--rows=1000"]


def time_in_python() -> dict[str, float]:
    """With whichever streamlearn comes first on the path."""
    from streamlearn import SMDClassifier, SMDRegressor

    plain = {"derive": "none"} if "derive" in inspect.signature(SMDRegressor).parameters else {}
    random = np.random.default_rng(0)
    X = random.normal(size=(500_000, 20))
    y = X[:, 0] + random.standard_t(3, len(X))

    def by_rows(rows: list[dict[Any, Any]]) -> None:
        model = SMDRegressor(**plain)
        for x, target in zip(rows, y[: len(rows)].tolist(), strict=True):
            model.predict_one(x)
            model.learn_one(x, target)

    start, numbers = dt.datetime(2024, 1, 1), X[:10_000, 0].tolist()
    dictionaries = {
        "20 numbers": [dict(enumerate(x)) for x in X[:30_000].tolist()],
        "a new level in every row": [{"x": x, "id": f"row {x}"} for x in numbers],
        "a `datetime`": [{"x": x, "time": start + dt.timedelta(x)} for x in numbers],
    }
    cases = {
        "array of 20 columns": lambda: SMDRegressor(**plain).learn_many(X, y),
        "the same, two labels": lambda: SMDClassifier(**plain).learn_many(X, y > 0),
        "the same, fixed step": lambda: SMDRegressor(step=0.01, **plain).learn_many(X, y),
        **{f"dictionaries: {k}": functools.partial(by_rows, v) for k, v in dictionaries.items()},
    }
    return dict(zip(cases, race(*cases.values(), rounds=3), strict=True))


def times(checkout: Path, cache: Path, table: Path) -> dict[str, float]:
    folders = [checkout, checkout / "plugins", checkout / "cli", Path(__file__).parent]
    paths = {"PYTHONPATH": os.pathsep.join(map(str, folders)), "STREAMLEARN_CACHE_DIR": str(cache)}
    # As in an installed package, Python's own compiling is done only once.
    paths |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(cache.parent / "bytecode")}

    def python(*arguments: object) -> bytes:
        command = [sys.executable, "-P", *map(str, arguments)]
        return subprocess.check_output(command, env=os.environ | paths, stderr=subprocess.DEVNULL)

    run = functools.partial(python, "-m", "streamlearn_cli")
    first = cpu_time(lambda: run(*HEADLINE))
    plain = ["--derive=none"] * (b"--derive" in run("run", "--help"))
    whole = race(lambda: run(*HEADLINE), lambda: run("run", table, *plain), rounds=3)
    code = "import json, releases; print(json.dumps(releases.time_in_python()))"
    return json.loads(python("-c", code)) | {
        "whole process: a CSV file of 30,000 rows": whole[1],
        "whole process: the headline command": whole[0],
        "the same, on the first run ever": first,
    }


def compare(earlier: Path, scratch: Path) -> Iterator[list[object]]:
    table = scratch / "rows.csv"
    np.savetxt(table, np.random.default_rng(0).normal(size=(30_000, 10)), "%.6f", ",")
    checkouts = Path(__file__).parents[1], earlier.resolve()
    rounds = [
        [times(checkout, scratch / f"{turn}-{at}", table) for at, checkout in enumerate(checkouts)]
        for turn in range(ROUNDS)
    ]
    for name in rounds[0][0]:
        now, then = np.min([[found[name] for found in pair] for pair in rounds], axis=0).tolist()
        yield [name, now, then, f"{now / then:.2f}x"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a folder that holds the earlier release")
    checkout = parser.parse_args().checkout
    print_setting()
    with tempfile.TemporaryDirectory() as scratch:
        header = ["work", "CPU seconds", "earlier release", "time over the earlier"]
        print_table(header, compare(checkout, Path(scratch)))
