"""From a file to a model: real tables against Vowpal Wabbit, peak memory, and live latency.

Times are CPU time over all threads, for the whole of `streamlearn run`, in a process that has
already imported and compiled what it needs.
"""

from __future__ import annotations

import functools
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from data_sets import mixed_sets, parser
from made_up import numbers, write
from peers import run_vw
from reporting import print_setting, print_table
from timers import run_file
from timing import measured, race, use_one_core

COMMAND = [sys.executable, "-m", "streamlearn_cli", "run"]
ABS, PLAIN = "--loss=abs", "--derive=none"
ROUNDS = 3
LIVE_LINES = 100
DISTINCT_IDS = 1_500_000

Row = list[object]


def tables(folder: Path | None) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each real set comes as it is, and ten times over."""
    for data in mixed_sets(folder):
        table = pl.from_pandas(data.X.assign(target=data.y).convert_dtypes())
        yield data.name, table
        yield data.name, pl.concat([table] * 10)


def speed(scratch: Path, folder: Path | None) -> Iterator[Row]:
    names = "rows.csv", "quoted.csv", "rows.jsonl", "rows.parquet"
    for name, table in tables(folder):
        paths, rows = [write(table, scratch / name) for name in names], len(table)
        text = write(table, scratch / "rows.vw")
        theirs, default, *plain = race(
            functools.partial(run_vw, text, "--loss_function=quantile"),
            functools.partial(run_file, paths[0], rows, ABS),
            *(functools.partial(run_file, path, rows, ABS, PLAIN) for path in paths),
            rounds=ROUNDS,
        )
        ratios = [f"{theirs / mine:.2f}x" for mine in plain]
        yield [
            name,
            f"{rows:,}",
            f"{theirs / rows * 1e9:,.0f}",
            *ratios,
            f"{default / plain[0]:.2f}x",
        ]


def growth(scratch: Path, folder: Path | None) -> Iterator[Row]:
    """Whole processes. The time is less that of the same command on a few rows."""

    def tenfold(name: str, table: pl.DataFrame, suffix: str, *options: str) -> Row:
        sizes = 100, len(table) // 10, len(table)
        paths = [write(table.head(rows), scratch / f"{rows}.{suffix}") for rows in sizes]
        (start, _), *runs = (min(measured(*COMMAND, p, *options) for _ in range(2)) for p in paths)
        for path in paths:
            path.unlink()
        cells = (
            (f"{rows:,}", f"{(seconds - start) / rows * 1e9:,.0f}", f"{megabytes:.0f}")
            for rows, (seconds, megabytes) in zip(sizes[1:], runs, strict=True)
        )
        return [name, *itertools.chain(*cells)]

    table = pl.concat([numbers(300_000)] * 10)
    for name, suffix in ("CSV", "csv"), ("JSON Lines", "jsonl"), ("Parquet", "parquet"):
        yield tenfold(f"{name}, 20 numbers", table, suffix)
    ids = pl.format("user{}", pl.int_range(DISTINCT_IDS))
    table = table.head(DISTINCT_IDS).select("x0", id=ids, y="y")
    yield tenfold("CSV, distinct ids, `--save`", table, "csv", f"--save={scratch / 'ids.sl'}")


def latency(scratch: Path, folder: Path | None) -> Iterator[Row]:
    """From writing the end of a line, which comes in two pieces, to reading its prediction."""
    for name, suffix in ("CSV", "csv"), ("JSON Lines", "jsonl"):
        path = write(numbers(LIVE_LINES + 2), scratch / f"live.{suffix}")
        lines = path.read_bytes().splitlines(keepends=True)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*COMMAND, "-", "--predictions", "-"], bufsize=0, **pipes) as child:
            child.stdin.write(lines[0] + lines[1])
            for _ in range(2 if suffix == "csv" else 3):
                child.stdout.readline()
            waits = []
            for line in lines[2:]:
                child.stdin.write(line[:9])
                time.sleep(0.02)
                started = time.perf_counter()
                child.stdin.write(line[9:])
                float(child.stdout.readline())
                waits.append((time.perf_counter() - started) * 1e3)
            child.stdin.close()
            child.stdout.read()
        yield [name, f"{statistics.median(waits):.0f}", f"{max(waits):.0f}"]


if __name__ == "__main__":
    formats = ["CSV", "CSV with quotes", "JSON Lines", "Parquet"]
    headers = {
        speed: ["table", "rows", "VW, ns a row", *formats, "CSV: default over `none`"],
        growth: ["file", *["rows", "ns a row", "peak MB"] * 2],
        latency: ["live input", "median ms", "longest ms"],
    }
    given = parser(__doc__, headers).parse_args()
    print_setting()
    use_one_core()
    with tempfile.TemporaryDirectory() as scratch:
        for part, header in headers.items():
            if part.__name__ in given.only:
                print_table(header, part(Path(scratch), given.folder))
