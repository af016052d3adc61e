"""CPU time a row with the defaults, with and without a time, over that of an earlier release."""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import workloads
from interpreters import Call, add_before_option, interpreter
from reporting import against_limit, print_setting, print_table
from timing import use_one_core

# name: (the generator, the most that its time may be, over the earlier release's)
KINDS = {
    "independent rows": (workloads.independent, 1.15),
    "independent, with an hourly time": (workloads.hourly, 1.15),
    "clicks, one row a second": (workloads.clicks, 1.15),
    "a true series": (workloads.series, 3.0),
}
SMALL, LARGE = 10_000, 300_000
# name: (the timer, the size of its large input if that has a time, which some forms read slowly)
FORMS = {
    "CSV": (workloads.time_csv, LARGE),
    "array": (workloads.time_array, LARGE),
    "frame": (workloads.time_frame, 30_000),
    "dictionaries": (workloads.time_dictionaries, 30_000),
}


def inputs(
    rows: pd.DataFrame, scratch: Path
) -> Iterator[tuple[str, int, Callable[..., float], object]]:
    """Yield each form's name, number of rows, timer and input, at two sizes."""
    for form, (timer, large_with_time) in FORMS.items():
        # The large file is first because it compiles the reader, which small files then use too.
        for count in (large_with_time if "time" in rows else LARGE, SMALL):
            if form == "CSV":
                path = scratch / "rows.csv"
                rows[:count].to_csv(path, index=False)
                yield form, count, timer, path
            else:
                yield form, count, timer, rows[:count]


def table(releases: list[Call], rounds: int, scratch: Path) -> Iterator[list[object]]:
    """Yield the best times of the two releases, which take turns on each input."""
    for kind, (make, limit) in KINDS.items():
        for form, count, timer, data in inputs(make(LARGE), scratch):
            seconds = [[call(timer, data) for call in releases] for _ in range(rounds)]
            now, then = np.min(seconds, axis=0) * 1e9 / count
            numbers = [f"{number:,.0f}" for number in (count, now, then)]
            yield [kind, form, *numbers, against_limit(now / then, limit), f"{limit:g}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_before_option(parser, required=True)
    parser.add_argument(
        "--rounds", type=int, default=3, help="keep the best of this many; the first may compile"
    )
    given = parser.parse_args()
    print_setting()
    use_one_core()
    header = ["data", "form", "rows", "ns a row", "earlier release", "over the earlier", "limit"]
    # Ours has a process of its own too, so that both are timed alike.
    with (
        interpreter(sys.executable) as now,
        interpreter(given.before) as before,
        tempfile.TemporaryDirectory() as scratch,
    ):
        print_table(header, table([now, before], given.rounds, Path(scratch)))


if __name__ == "__main__":
    main()
