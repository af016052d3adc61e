"""From a file to a model: speed against Vowpal Wabbit and river, peak memory, and live latency.

Times are CPU time over all threads, for the whole of `streamlearn run` with its defaults, in a
process that has already imported and compiled what it needs.

    python benchmarks/files.py [--rows 1000000]
"""

from __future__ import annotations

import argparse
import contextlib
import io
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
import vowpalwabbit
from river import linear_model, preprocessing, stream

from reporting import print_setting, print_table
from streamlearn_cli import main

FEATURES = [f"x{n}" for n in range(20)]
COMMAND = [sys.executable, "-m", "streamlearn_cli", "run"]
ROUNDS = 3
# The slow readers get a share of the rows, since their time per row does not depend on it.
JSON_SHARE, RIVER_SHARE = 10, 50
LIVE_LINES = 100
# A child inherits its parent's peak memory, so a small process stands between the two.
REPORT_PEAK = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def write_files(folder: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, len(FEATURES)))
    y = X @ random.normal(size=len(FEATURES)) + random.standard_t(3, rows)
    table = pl.DataFrame(X.round(6), schema=FEATURES).with_columns(y=y.round(6))
    table.write_csv(folder / "rows.csv")
    table.write_parquet(folder / "rows.parquet")
    table.head(rows // JSON_SHARE).write_ndjson(folder / "rows.jsonl")
    pairs = (pl.format(name + ":{}", name) for name in FEATURES)
    lines = table.lazy().select(pl.concat_str("y", pl.lit("|"), *pairs, separator=" "))
    lines.sink_csv(folder / "rows.vw", include_header=False)


def ours(path: Path, rows: int) -> None:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        main(["run", str(path), "--json"], standalone_mode=False)
    assert json.loads(printed.getvalue())["rows"] == rows


def vw(path: Path) -> None:
    vowpalwabbit.Workspace(arg_list=["--quiet", "--loss_function=quantile", f"-d{path}"]).finish()


def river(path: Path, rows: int) -> None:
    model = preprocessing.StandardScaler() | linear_model.LinearRegression()
    converters = dict.fromkeys([*FEATURES, "y"], float)
    for x, y in itertools.islice(stream.iter_csv(path, target="y", converters=converters), rows):
        model.predict_one(x)
        model.learn_one(x, y)


def speed(folder: Path, rows: int) -> Iterator[list[object]]:
    few, fewer = rows // JSON_SHARE, rows // RIVER_SHARE
    contenders: dict[str, tuple[Callable[[], None], int]] = {
        "CSV": (lambda: ours(folder / "rows.csv", rows), rows),
        "Parquet": (lambda: ours(folder / "rows.parquet", rows), rows),
        "JSON Lines": (lambda: ours(folder / "rows.jsonl", few), few),
        "vw": (lambda: vw(folder / "rows.vw"), rows),
        "river": (lambda: river(folder / "rows.csv", fewer), fewer),
    }
    # Taking turns exposes all to the same disturbances, and the best round leaves start-up out.
    best = dict.fromkeys(contenders, float("inf"))
    for _, (name, (work, count)) in itertools.product(range(ROUNDS), contenders.items()):
        started = time.process_time()
        work()
        best[name] = min(best[name], (time.process_time() - started) / count * 1e9)
    for name, target in ("CSV", "2x, 10x"), ("Parquet", ""), ("JSON Lines", ""):
        ratios = (
            f"{best[peer] / best[name]:.1f}x ({best[peer]:,.0f} ns)" for peer in ("vw", "river")
        )
        yield [name, f"{best[name]:,.0f}", *ratios, target]


def peak_megabytes(path: Path) -> int:
    command = [sys.executable, "-c", REPORT_PEAK, *COMMAND, str(path), "--json"]
    peak = int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return peak // (2**20 if sys.platform == "darwin" else 2**10)


def memory(folder: Path, rows: int) -> Iterator[list[object]]:
    formats = (
        ("CSV", "csv", rows),
        ("Parquet", "parquet", rows),
        ("JSON Lines", "jsonl", rows // JSON_SHARE),
    )
    for name, suffix, count in formats:
        once, tenfold = folder / f"rows.{suffix}", folder / f"tenfold.{suffix}"
        if suffix == "parquet":
            pl.concat([pl.scan_parquet(once)] * 10).sink_parquet(tenfold)
        else:
            content = once.read_bytes()
            body = memoryview(content)[content.index(b"\n") + 1 if suffix == "csv" else 0 :]
            with tenfold.open("wb") as file:
                file.writelines([content, *[body] * 9])
        yield [name, f"{count:,}", peak_megabytes(once), peak_megabytes(tenfold)]
        tenfold.unlink()


def latency(folder: Path) -> Iterator[list[object]]:
    """From writing the end of a line, which comes in two pieces, to reading its prediction."""
    for name, suffix in ("CSV", "csv"), ("JSON Lines", "jsonl"):
        with (folder / f"rows.{suffix}").open("rb") as file:
            lines = list(itertools.islice(file, LIVE_LINES + 2))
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
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    print_setting()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, rows)
        print_table(
            ["20 numbers a row", "ns a row", "against VW on its text", "against river", "target"],
            speed(folder, rows),
        )
        print_table(
            ["peak memory (target: under 500 MB)", "rows", "MB", "MB at ten times the rows"],
            memory(folder, rows),
        )
        print_table(["live input (target: 100 ms)", "median ms", "longest ms"], latency(folder))
