"""Each target for speed, as a ratio to a peer or an earlier release that is measured in one run.

Times are CPU time on one core, in a process that has started and compiled already. A ratio over 1
means that ours is better. Run it on a quiet machine.
"""

from __future__ import annotations

import argparse
import contextlib
import fnmatch
import functools
import os
import sys
import tempfile
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from river import linear_model

import made_up
import peers
import timers
from clicks import write_click_log
from interpreters import Call, add_before_option, interpreter
from reporting import print_setting, print_table
from streamlearn import SMDClassifier, SMDRegressor
from timing import use_one_core

LINEAR, LOGISTIC = "--derive=none", "--loss=logistic"
WITHIN_15_PERCENT = 1 / 1.15
MAPPINGS = {
    "dict": dict,
    "Counter": Counter,
    "OrderedDict": OrderedDict,
    "other": made_up.PlainMapping,
}
COLUMNS = {
    "numbers": lambda rows: made_up.numbers(rows, 10),
    "levels": made_up.mixed,
    "gaps": lambda rows: made_up.with_gaps(made_up.mixed(rows)),
    "dates": lambda rows: made_up.with_dates(made_up.numbers(rows, 1)),
    "text": lambda rows: made_up.with_text(made_up.numbers(rows, 1), 12),
    "new-levels": lambda rows: made_up.with_ids(made_up.numbers(rows, 1)),
}

Measure = Callable[[], float]


@dataclass(frozen=True)
class Race:
    """Two measures, of which less is better. Without `theirs`, the peer is the earlier release.

    With `rows`, they give seconds, which are shown as microseconds a row.
    """

    ours: Measure
    theirs: Measure | None = None
    peer: str = "earlier release"
    rows: int = 0
    unit: str = "µs a row"
    on_two_cores: bool = False
    is_steady: bool = False  # one round is enough


class Races:
    """Each method makes the input for one kind of race."""

    def __init__(self, scratch: Path, scale: float, clicks: Path | None):
        self.scratch, self.scale, self._ready_clicks = scratch, scale, clicks

    def rows(self, full_size: int) -> int:
        return max(round(full_size * self.scale), 100)

    @functools.cached_property
    def click_log(self) -> tuple[Path, int]:
        """The folder, and the number of rows."""
        if not self._ready_clicks:
            write_click_log(self.scratch, self.rows(1_000_000))
        folder = self._ready_clicks or self.scratch
        return folder, pl.scan_parquet(folder / "clicks.parquet").select(pl.len()).collect().item()

    def _on_clicks(
        self, ours: Callable[..., float], theirs: Callable[..., float], suffix: str, *options: str
    ) -> tuple[Measure, Measure]:
        folder, rows = self.click_log
        return (
            partial(ours, folder / f"clicks.{suffix}", rows, LOGISTIC, *options),
            partial(theirs, folder / "clicks.vw", *peers.CLICK_OPTIONS),
        )

    def clicks(self, suffix: str, *options: str) -> Race:
        pair = self._on_clicks(timers.time_run, peers.time_vw, suffix, *options)
        return Race(*pair, "VW", self.click_log[1])

    def clicks_in_wall_time(self) -> Race:
        pair = self._on_clicks(timers.wall_time_of_run, peers.wall_time_of_vw, "tsv", LINEAR)
        return Race(*pair, "VW", self.click_log[1], "wall µs a row", on_two_cores=True)

    def click_loss(self) -> Race:
        pair = self._on_clicks(timers.log_loss_of_run, peers.tuned_loss_of_vw, "tsv")
        return Race(*pair, "VW, tuned", unit="log loss", is_steady=True)

    def sparse_text(self, make: Callable[[int], tuple[pl.Series, np.ndarray]], suffix: str) -> Race:
        cells, labels = make(rows := self.rows(300_000))
        path = made_up.write_sparse(cells, labels, self.scratch / f"ours.{suffix}")
        text = made_up.write_sparse(cells, labels, self.scratch / "theirs.vw")
        theirs = partial(peers.time_vw, text, "--loss_function=logistic")
        return Race(partial(timers.time_run, path, rows, LOGISTIC), theirs, "VW", rows)

    def numbers(self, suffix: str) -> Race:
        table = made_up.numbers(rows := self.rows(1_000_000))
        path, text = (made_up.write(table, self.scratch / f"rows.{s}") for s in (suffix, "vw"))
        theirs = partial(peers.time_vw, text, "--loss_function=quantile")
        return Race(partial(timers.time_run, path, rows, LINEAR), theirs, "VW", rows)

    def table(self, add_column: Callable[[pl.DataFrame], pl.DataFrame], suffix: str) -> Race:
        table = add_column(made_up.mixed(rows := self.rows(200_000)))
        path = made_up.write(table, self.scratch / f"rows.{suffix}")
        return Race(partial(timers.time_run, path, rows), rows=rows)

    def mappings_of_columns(self, make: Callable[[int], pl.DataFrame], kind: type) -> Race:
        """river gets plain dicts, which suit it best, and without the keys of gaps."""
        table = make(self.rows(20_000))
        X, y = table.drop("y"), table["y"].to_list()
        ours = [kind(x) for x in X.to_dicts()]
        theirs = [{k: v for k, v in x.items() if v is not None} for x in ours]
        numbers = [name for name in X.columns if X[name].dtype.is_numeric()]
        levels = [name for name in X.columns if name not in numbers]
        pipeline = partial(peers.river_pipeline, numbers, levels, any(X.null_count().row(0)))
        return Race(
            partial(timers.time_rows, SMDRegressor, ours, y),
            partial(timers.time_rows, pipeline, theirs, y),
            "river's pipeline",
            len(y),
        )

    def mappings_of_words(self, kind: type) -> Race:
        words, labels = made_up.documents(self.rows(20_000))
        rows, y = [dict(Counter(row)) for row in words.to_list()], labels.tolist()
        return Race(
            partial(timers.time_rows, SMDClassifier, list(map(kind, rows)), y),
            partial(timers.time_rows, linear_model.LogisticRegression, rows, y),
            "river's model alone",
            len(y),
        )

    def array(self, columns: int) -> Race:
        table = made_up.numbers(rows := self.rows(10_000_000 // columns), columns)
        X, y = table.drop("y").to_numpy(order="c"), table["y"].to_numpy()
        return Race(partial(timers.time_batch, X, y), rows=rows)

    def warm_start(self) -> Race:
        path = made_up.write(made_up.mixed(1000), self.scratch / "rows.csv")
        return Race(partial(timers.time_process, "run", path), unit="seconds")

    def memory(self) -> Race:
        table = made_up.with_ids(made_up.numbers(self.rows(1_000_000), 1))
        path, model = made_up.write(table, self.scratch / "rows.csv"), self.scratch / "ids.sl"
        ours = partial(timers.megabytes_of_process, "run", path, f"--save={model}")
        return Race(ours, unit="peak MB")


# name: (the least ratio that meets the target, the method of `Races`, and its arguments)
TARGETS = {
    "clicks-linear-parquet": (2, Races.clicks, "parquet", LINEAR),
    "clicks-linear-vw": (2, Races.clicks, "vw", LINEAR),
    "clicks-linear-tsv": (1.5, Races.clicks, "tsv", LINEAR),
    "clicks-linear-tsv-wall": (2, Races.clicks_in_wall_time),
    "clicks-defaults-tsv": (1, Races.clicks, "tsv"),
    "clicks-defaults-parquet": (1, Races.clicks, "parquet"),
    # A log loss of 0.395 where Vowpal Wabbit, tuned, has 0.408.
    "clicks-defaults-loss": (1.033, Races.click_loss),
    "sparse-words": (1.5, Races.sparse_text, made_up.documents, "vw"),
    "sparse-indices-vw": (1.2, Races.sparse_text, made_up.indexed_values, "vw"),
    "sparse-indices-libsvm": (1.2, Races.sparse_text, made_up.indexed_values, "libsvm"),
    "numbers-csv": (2, Races.numbers, "csv"),
    "numbers-jsonl": (0.8, Races.numbers, "jsonl"),
    "text-csv": (10, Races.table, made_up.with_text, "csv"),
    "tags-jsonl": (10, Races.table, made_up.with_tags, "jsonl"),
    **{
        f"mapping-{columns}-{name}": (3, Races.mappings_of_columns, make, kind)
        for columns, make in COLUMNS.items()
        for name, kind in MAPPINGS.items()
    },
    **{f"words-{name}": (1.2, Races.mappings_of_words, kind) for name, kind in MAPPINGS.items()},
    **{f"array-{width}": (WITHIN_15_PERCENT, Races.array, width) for width in (20, 100)},
    "warm-start": (WITHIN_15_PERCENT, Races.warm_start),
    "memory-ids": (WITHIN_15_PERCENT, Races.memory),
}


def result(race: Race, target: float, releases: list[Call], rounds: int) -> list[str]:
    """Let the releases and the peer take turns, and compare the best of each."""
    turns = [partial(call, race.ours) for call in releases]
    if race.theirs:
        turns.append(partial(releases[0], race.theirs))
    found = [[turn() for turn in turns] for _ in range(1 if race.is_steady else rounds)]
    best = np.min(found, axis=0) * (1e6 / race.rows if race.rows else 1)
    cells = [race.unit, f"{best[0]:.4g}"]
    if len(best) == 1:
        return [*cells, "needs `--before`", "", "", f"{target:.3g}x", ""]
    ratio = f"{best[-1] / best[0]:.3g}x"
    if best[-1] / best[0] < target:
        ratio = f"**{ratio}** (miss)"
    earlier = f"{best[-1] / best[1]:.3g}x" if len(best) == 3 else ""
    return [*cells, race.peer, f"{best[-1]:.4g}", ratio, f"{target:.3g}x", earlier]


def table(names: list[str], races: Races, pythons: list[Path], rounds: int) -> Iterator[list[str]]:
    two_cores = set(sorted(os.sched_getaffinity(0))[-2:])
    with contextlib.ExitStack() as stack:

        @functools.cache
        def releases(on_two_cores: bool) -> list[Call]:
            # A process sizes its pools of threads by the cores that it starts with.
            os.sched_setaffinity(0, two_cores)
            if not on_two_cores:
                use_one_core()
            return [stack.enter_context(interpreter(python)) for python in pythons]

        for name in names:
            target, prepare, *arguments = TARGETS[name]
            race = prepare(races, *arguments)
            yield [name, *result(race, target, releases(race.on_two_cores), rounds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Names: {', '.join(TARGETS)}.")
    parser.add_argument(
        "--only", nargs="+", default=["*"], metavar="NAME", help="names or patterns, as 'clicks-*'"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="multiply the rows by this")
    parser.add_argument(
        "--rounds", type=int, default=3, help="keep the best of this many; the first may compile"
    )
    parser.add_argument(
        "--clicks",
        type=Path,
        metavar="FOLDER",
        help="a ready log, which is read whole: clicks.tsv, clicks.parquet and clicks.vw",
    )
    add_before_option(parser, required=False)
    given = parser.parse_args()
    if unknown := [pattern for pattern in given.only if not fnmatch.filter(TARGETS, pattern)]:
        parser.error(f"no name matches {unknown[0]!r}")
    names = [name for name in TARGETS if any(fnmatch.fnmatch(name, p) for p in given.only)]
    pythons = [sys.executable, *filter(None, [given.before])]
    print_setting()
    header = ["work", "unit", "ours", "peer", "its figure", "over ours", "target", "earlier"]
    with tempfile.TemporaryDirectory() as scratch:
        races = Races(Path(scratch), given.scale, given.clicks)
        print_table(header, table(names, races, pythons, given.rounds))


if __name__ == "__main__":
    main()
