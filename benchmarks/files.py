"""From a file to a model: speed against Vowpal Wabbit, peak memory, and live latency.

Times are CPU time over all threads, for the whole of `streamlearn run`, in a process that has
already imported and compiled what it needs.
"""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import vowpalwabbit

from data_sets import mixed_sets, parser
from reporting import print_setting, print_table
from streamlearn_cli import main
from timing import measured, race, use_one_core

COMMAND = [sys.executable, "-m", "streamlearn_cli", "run"]
PLAIN = "--derive=none"
ROUNDS = 3
LIVE_LINES = 100
DISTINCT_IDS = 1_500_000

Row = list[object]


def numbers(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 20))
    y = X @ random.normal(size=20) + random.standard_t(3, rows)
    return pl.DataFrame(X.round(6), schema=[f"x{n}" for n in range(20)]).with_columns(y=y.round(6))


def many_levels(rows: int) -> pl.DataFrame:
    """Like a log of clicks: text columns of 5 to 300,000 levels, with Zipf's frequencies."""
    random, sizes = np.random.default_rng(0), [5, 30, 300, 3000, 30_000, 300_000] * 2
    codes = pl.DataFrame((np.array(sizes) ** random.random((rows, len(sizes)))).astype(int))
    texts = codes.select(pl.format("k{}", name).alias(name) for name in codes.columns)
    return texts.hstack(numbers(rows).select("x0", "x1", "x2", "y"))


def tables(folder: Path | None) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each real set comes as it is, and ten times over."""
    for rows in 100_000, 1_000_000:
        yield "20 numbers", numbers(rows)
    for data in mixed_sets(folder):
        table = pl.from_pandas(data.X.assign(target=data.y).convert_dtypes())
        yield data.name, table
        yield data.name, pl.concat([table] * 10)


def write(table: pl.DataFrame, path: Path) -> Path:
    """In a file that is called quoted, all text is quoted, as R writes it."""
    if path.suffix == ".csv":
        table.write_csv(path, quote_style="non_numeric" if path.stem == "quoted" else "necessary")
    elif path.suffix == ".vw":
        *features, target = table.columns
        cells = (
            pl.format(name + ":{}", name)
            if table[name].dtype.is_numeric()
            else pl.format(name + "={}", pl.col(name).str.replace_all("[ :|]", "_"))
            for name in features
        )
        line = pl.concat_str(target, pl.lit("|"), *cells, separator=" ", ignore_nulls=True)
        table.lazy().select(line).sink_csv(path, include_header=False, quote_style="never")
    else:
        (table.write_parquet if path.suffix == ".parquet" else table.write_ndjson)(path)
    return path


def ours(path: Path, rows: int, *options: str) -> None:
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(io.StringIO()):
        main(["run", str(path), "--json", "--loss=abs", *options], standalone_mode=False)
    assert json.loads(printed.getvalue())["rows"] == rows


def vw(path: Path) -> None:
    options = ["--quiet", "--loss_function=quantile", f"-d{path}"]
    vowpalwabbit.Workspace(arg_list=options).finish()


def speed(scratch: Path, folder: Path | None) -> Iterator[Row]:
    names = "rows.csv", "quoted.csv", "rows.jsonl", "rows.parquet"
    for name, table in [*tables(folder), ("many levels", many_levels(300_000))]:
        paths, rows = [write(table, scratch / name) for name in names], len(table)
        theirs, default, *plain = race(
            functools.partial(vw, write(table, scratch / "rows.vw")),
            functools.partial(ours, paths[0], rows),
            *(functools.partial(ours, path, rows, PLAIN) for path in paths),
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


def delay(scratch: Path, folder: Path | None) -> Iterator[Row]:
    """A row comes each second."""
    delays = ["--delay=1"], ["--delay=1000"], ["--time=time", "--delay=1h"]
    for name, table in tables(folder):
        if (rows := len(table)) >= 100_000 and rows < 1_000_000:
            path = write(table.with_row_index("time"), scratch / "timed.csv")
            runs = (functools.partial(ours, path, rows, *options) for options in ([], *delays))
            undelayed, *delayed = race(*runs, rounds=ROUNDS)
            yield [name, f"{rows:,}", *(f"{mine / undelayed:.2f}x" for mine in delayed)]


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
        delay: ["time over no delay", "rows", "1 row", "1,000 rows", "an hour"],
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
