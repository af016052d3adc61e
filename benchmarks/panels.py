"""Backtests of public panels beside LightGBM and the seasonal naive forecast, and a large panel."""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import panel_sets
import streamlearn
from panel_peers import COVERAGE, score_peers
from reporting import geometric_mean, print_setting, print_table
from timing import measured

DAYS, FEW_SERIES, MANY_SERIES = 1000, 100, 10_000


class Result(NamedTuple):
    """One panel's figures. All but the coverages are ours over a peer's."""

    over_lightgbm: float
    over_seasonal: float
    first_coverage: float
    last_coverage: float
    interval_score: float
    cpu_time: float


def compare(panel: panel_sets.Panel) -> Result:
    """Backtest a panel with no option but the horizon, and then again with an interval."""
    options = {"horizon": panel.horizon, "origins": panel.origins}
    # The first call may compile.
    streamlearn.backtest(panel.rows.head(len(panel.rows) // 2), horizon=1, origins=1)
    started = time.process_time()
    plain = streamlearn.backtest(panel.rows, **options)
    seconds = time.process_time() - started
    bounded = streamlearn.backtest(panel.rows, interval=COVERAGE, **options)
    peers, steps = score_peers(panel), bounded["by_horizon"]
    if plain["rows"] != peers.rows:
        raise SystemExit(f"We forecast {plain['rows']:,} rows, and the peers {peers.rows:,}.")
    return Result(
        over_lightgbm=plain["metrics"]["mae"] / peers.mae,
        over_seasonal=plain["metrics"]["mae"] / peers.seasonal_mae,
        first_coverage=steps[0]["metrics"]["coverage"],
        last_coverage=steps[-1]["metrics"]["coverage"],
        interval_score=bounded["metrics"]["interval_score"] / peers.interval_score,
        cpu_time=seconds / peers.seconds,
    )


def print_panels(title: str, panels: dict[str, panel_sets.Panel]) -> list[Result]:
    results = {name: compare(panel) for name, panel in panels.items()}
    header = [title, "rows", "horizon", "MAE over LightGBM's", "over seasonal naive"]
    header += ["coverage, first step", "last step", "interval score", "CPU time"]
    rows = (
        [name, f"{len(panel.rows):,}", panel.horizon, *map(float, results[name])]
        for name, panel in panels.items()
    )
    print_table(header, rows)
    return list(results.values())


def write_panel(path: Path, series: int) -> None:
    """Write the daily sales of shops of many sizes, with one weekly shape, sorted by shop."""
    random = np.random.default_rng(0)
    days = np.datetime64("2020-01-01") + np.arange(DAYS)
    sizes, week = np.geomspace(1, 10_000, series), 1 + 0.3 * np.sin(np.arange(DAYS) * 2 * np.pi / 7)
    sales = (sizes[:, None] * week * random.lognormal(0, 0.05, (series, DAYS))).round(2)
    shops = pl.DataFrame({"shop": [f"shop {number}" for number in range(series)]})
    rows = shops.join(pl.DataFrame({"date": days}), how="cross", maintain_order="left_right")
    rows.with_columns(sales=sales.ravel()).write_csv(path)


def scaling() -> tuple[str, str]:
    """Time the command on few series and on many, less its time on two. Measure its memory."""
    used = {}
    with tempfile.TemporaryDirectory() as folder:
        for series in (2, 2, FEW_SERIES, MANY_SERIES):
            write_panel(path := Path(folder, "panel.csv"), series)
            command = ["-m", "streamlearn_cli", "backtest", path, "--horizon", "14d"]
            used[series] = measured(sys.executable, *command)
    few, many = (
        1e6 * (used[series][0] - used[2][0]) / ((series - 2) * DAYS)
        for series in (FEW_SERIES, MANY_SERIES)
    )
    return f"{many / few:.2f} ({many:.2f} and {few:.2f} µs)", f"{used[MANY_SERIES][1]:,.0f} MB"


def print_targets(groups: dict[str, list[Result]]) -> None:
    def row(label: str, target: str, *figures: tuple[str, object]) -> list[str]:
        cells = (
            "; ".join(f"{over([getattr(r, name) for r in results]):.3f}" for name, over in figures)
            for results in groups.values()
        )
        return [label, target, *cells]

    mean = geometric_mean
    rows = [
        row(
            "MAE over LightGBM's: geometric mean; worst",
            "0.95; 1.1",
            ("over_lightgbm", mean),
            ("over_lightgbm", max),
        ),
        row(
            "MAE over seasonal naive: the same",
            "0.8; 1",
            ("over_seasonal", mean),
            ("over_seasonal", max),
        ),
        row(
            "Mean coverage of 80% intervals: first step; last",
            "0.75 to 0.85",
            ("first_coverage", np.mean),
            ("last_coverage", np.mean),
        ),
        row("Interval score over LightGBM's", "1.0", ("interval_score", mean)),
        row("CPU time over LightGBM's", "0.2", ("cpu_time", mean)),
    ]
    print_table(["", "target", *groups], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["panels", "scaling"], help="Measure just one part.")
    only = parser.parse_args().only
    print_setting()
    if only != "scaling":
        collections = panel_sets.collections()
        print_targets({title: print_panels(title, panels) for title, panels in collections.items()})
        named = {name: panel for panels in collections.values() for name, panel in panels.items()}
        print_table(["panel", "source"], ([name, panel.credit] for name, panel in named.items()))
    if only != "panels":
        ratio, memory = scaling()
        rows = [[f"Time a row over that of {FEW_SERIES} series", "2", ratio]]
        rows.append(["Peak memory", "1 GB", memory])
        print_table([f"{MANY_SERIES:,} series of {DAYS:,} days", "target", "measured"], rows)


if __name__ == "__main__":
    main()
