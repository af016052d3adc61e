"""The screen with which `streamlearn compare` ends."""

from __future__ import annotations

from typing import TextIO

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from streamlearn.phrases import duration, number, printable
from streamlearn.session import Ranking
from streamlearn.summaries import compare
from streamlearn_cli.display.curve import BASELINE_MARK, Curve, draw_curves
from streamlearn_cli.display.screen import fact_table, print_screen

_COLOURS = ("bold cyan", "magenta", "green", "yellow", "blue")
_CURVE_WIDTH, _CURVE_HEIGHT = 60, 10


def print_compare(ranking: Ranking, file: TextIO) -> None:
    sections: list[RenderableType] = [fact_table(compare.facts(ranking)), _table(ranking)]
    baseline = ranking.baseline
    lines = [Curve(BASELINE_MARK, baseline.rows, baseline.baseline)]
    # The better a candidate, the later it is drawn, and so the less it is hidden.
    for rank, candidate in reversed(list(enumerate(ranking.finished[: len(_COLOURS)]))):
        curve = candidate.curve(ranking.metric)
        lines.append(Curve(str(rank + 1), curve.rows, curve.model, _COLOURS[rank]))
    if drawn := draw_curves(lines, _CURVE_WIDTH, _CURVE_HEIGHT):
        title = Text.assemble(
            (f"{printable(compare.metric_name(ranking))} so far", "bold"),
            (f"  by rank; {BASELINE_MARK} baseline", "dim"),
        )
        sections.append(Text("\n").join([title, *drawn]))
    print_screen(sections, compare.cautions(ranking), file)


def _table(ranking: Ranking) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(justify="right")
    table.add_column(overflow="fold")
    for _ in range(3):
        table.add_column(justify="right", no_wrap=True)
    metric = Text(printable(compare.metric_name(ranking)))
    table.add_row("", "candidate", metric, "of baseline", "time a row", style="bold")
    baseline = float(ranking.baseline.baseline[-1])
    for rank, candidate in enumerate(ranking.finished, 1):
        score = candidate.score(ranking.metric)
        name = Text(printable(compare.name(ranking, candidate)))
        share = number(score / baseline, 3) if baseline else ""
        table.add_row(str(rank), name, number(score), share, duration(candidate.seconds_per_row))
    table.add_row("", "baseline, with no features", number(baseline), style="dim")
    last = ranking.winner.scores.last_value()
    if ranking.winner.model.schema.series and ranking.metric in last:
        table.add_row("", "each series' last value", number(last[ranking.metric]), style="dim")
    return table
