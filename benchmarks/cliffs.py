"""CPU microseconds a row for each feature through each door, on a small and a large table.

Every table is the plain one with one thing added, so a cliff shows along a line. An earlier
release's figure is in brackets. A door that ends in a number gets that many rows in each call.
"""

from __future__ import annotations

import argparse
import contextlib
import fnmatch
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

import made_up
from doors import DOORS, IN_PYTHON, ROWS_BEFORE_SERVING, Work
from interpreters import Call, add_before_option, interpreter
from reporting import print_setting, print_table
from timing import use_one_core

# name: (what changes the plain table, an estimator's arguments, options that only commands have)
FEATURES = {
    "plain": (None, {}, ()),
    "gaps": (made_up.with_gaps, {}, ()),
    "dates": (made_up.with_dates, {}, ()),
    "new-levels": (made_up.with_ids, {}, ()),
    "text": (made_up.with_text, {}, ()),
    "tags": (made_up.with_tags, {}, ()),
    "20-labels": (lambda table: made_up.with_labels(table, 20), {}, ()),
    "interval": (None, {"interval": 0.8}, ()),
    "lag-by-group": (None, {"derive": "lag:y,by=shop,mean=3"}, ()),
    "cross": (None, {"derive": "cross:kind,town"}, ()),
    "delay-rows": (None, {}, ("--delay=100",)),
    "delay-time": (made_up.with_dates, {}, ("--time=time", "--delay=24h")),
    "id": (made_up.with_late_labels, {}, ("--id=id",)),
}
LEAST_ROWS = 2 * ROWS_BEFORE_SERVING


def work_for(feature: str, rows: int, scratch: Path) -> Work:
    change, arguments, options = FEATURES[feature]
    table, folder = made_up.mixed(rows), Path(tempfile.mkdtemp(dir=scratch))
    return Work(change(table) if change else table, folder, arguments, options)


def can_take(door: str, work: Work) -> bool:
    if "tags" in work.table:
        return door != "run-csv" and door not in IN_PYTHON
    return not (work.options and door in IN_PYTHON)


def lines(
    doors: list[str], works: list[Work], releases: list[Call], rounds: int
) -> Iterator[list[str]]:
    """Yield the best times of the releases, which take turns on each input."""

    def cell(door: str, work: Work) -> str:
        if not can_take(door, work):
            return ""
        seconds = [[call(DOORS[door], work) for call in releases] for _ in range(rounds)]
        now, *earlier = (f"{t:.1f}" if t < 100 else f"{t:.0f}" for t in np.min(seconds, 0) * 1e6)
        return f"{now} ({earlier[0]})" if earlier else now

    for door in doors:
        yield [door, *(cell(door, work) for work in works)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, names in ("--features", FEATURES), ("--doors", DOORS):
        words = f"names or patterns, of: {', '.join(names)}"
        parser.add_argument(option, nargs="+", default=["*"], metavar="NAME", help=words)
    parser.add_argument("--rows", nargs="+", type=int, default=[1000, 100_000], metavar="N")
    parser.add_argument(
        "--rounds", type=int, default=2, help="keep the best of this many; the first may compile"
    )
    add_before_option(parser, required=False)
    given = parser.parse_args()

    def chosen(names: Iterable[str], patterns: list[str]) -> list[str]:
        if unknown := [pattern for pattern in patterns if not fnmatch.filter(names, pattern)]:
            parser.error(f"no name matches {unknown[0]!r}")
        return [name for name in names if any(fnmatch.fnmatch(name, p) for p in patterns)]

    features, doors = chosen(FEATURES, given.features), chosen(DOORS, given.doors)
    if min(given.rows) < LEAST_ROWS:
        parser.error(f"--rows must be at least {LEAST_ROWS}")
    print_setting()
    use_one_core()
    with contextlib.ExitStack() as stack:
        pythons = [sys.executable, *filter(None, [given.before])]
        releases = [stack.enter_context(interpreter(python)) for python in pythons]
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for rows in given.rows:
            works = [work_for(feature, rows, scratch) for feature in features]
            print_table([f"{rows:,} rows", *features], lines(doors, works, releases, given.rounds))


if __name__ == "__main__":
    main()
