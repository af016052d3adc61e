"""Learns a click log that reports only its clicks, late, beside the same rows with prompt labels.

Ten adverts are shown a second. The saved models are scored on the last tenth, which neither saw.
"""

from __future__ import annotations

import argparse
import io
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from clicks import click_log
from command_line import invoke
from reporting import against_limit, print_table
from timers import COMMAND
from timing import measured

PER_SECOND, HOUR = 10, 3600
ROLES = ("--target=click", "--time=t", "--drop=t")
WAITING = ("--id=id", "--wait=1h", "--otherwise=0")
MOST_LOSS, MOST_BIAS, MOST_TIME = 1.01, 0.05, 2.0


def only_clicks(shown: pl.DataFrame, lateness: np.ndarray) -> pl.DataFrame:
    """Log each advert without its outcome, and each click so much later, until the last advert."""
    clicks = shown.select("id", pl.col("t") + lateness, "click").filter(pl.col("click") == 1)
    log = pl.concat([shown.drop("click"), clicks], how="diagonal")
    return log.filter(pl.col("t") <= shown["t"][-1]).sort("t", maintain_order=True)


def results(table: pl.DataFrame, folder: Path) -> Iterator[list[object]]:
    numbers = pl.int_range(len(table))
    table = table.with_columns(id=pl.format("e{}", numbers), t=numbers // PER_SECOND)
    shown, later = table[: len(table) * 9 // 10], table[len(table) * 9 // 10 :]
    later.write_parquet(folder / "later.parquet")
    clicks = later["click"].to_numpy()

    def trial(log: pl.DataFrame, *options: str) -> tuple[float, float, float, float]:
        log.write_csv(data := folder / "log.tsv", separator="\t")
        command = [*COMMAND, "run", data, *ROLES, *options, "--save", folder / "m.sl"]
        measured(*command, "--rows=2000")
        seconds, megabytes = measured(*command)
        answers = invoke("predict", folder / "m.sl", folder / "later.parquet")
        chances = pl.read_csv(io.StringIO(answers))["probability"].to_numpy()
        loss = -np.log(np.abs(1 - clicks - chances)).mean()
        return loss, chances.mean() / clicks.mean(), seconds, megabytes

    best, rate, plain, megabytes = trial(shown.drop("id"))
    yield ["prompt labels", f"{best:.4f}", "", f"{rate - 1:+.1%}", plain, "", round(megabytes)]
    sooner = np.random.default_rng(0).integers(0, HOUR, len(shown))
    logs = {"clicks an hour late": np.full(len(shown), HOUR), "clicks within the hour": sooner}
    for name, lateness in logs.items():
        loss, rate, seconds, megabytes = trial(only_clicks(shown, lateness), *WAITING)
        bias = f"{rate - 1:+.1%}" if abs(rate - 1) <= MOST_BIAS else f"**{rate - 1:+.1%}** (miss)"
        ratios = against_limit(loss / best, MOST_LOSS), against_limit(seconds / plain, MOST_TIME)
        yield [name, f"{loss:.4f}", ratios[0], bias, seconds, ratios[1], round(megabytes)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--table", type=Path, help="A Parquet file with `click`, to use instead.")
    given = parser.parse_args()
    rows = (
        pl.read_parquet(given.table, n_rows=given.rows) if given.table else click_log(given.rows)[0]
    )
    header = ["log", "log loss", "ratio", "mean answer", "CPU seconds", "ratio", "peak MB"]
    with tempfile.TemporaryDirectory() as temporary:
        print_table(header, results(rows, Path(temporary)))
