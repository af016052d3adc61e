"""The screen with which `streamlearn backtest` ends."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from streamlearn.phrases import number, printable
from streamlearn.session import Backtest
from streamlearn.summaries import METRIC_NAMES, backtest, worth_showing
from streamlearn_cli.display.screen import fact_table, number_table, print_screen

_STEPS_SHOWN, _SERIES_SHOWN = 14, 5
_NAME_WIDTH = 24


def print_backtest(found: Backtest, file: TextIO) -> None:
    baselines = backtest.baseline_names(found)
    sections: list[RenderableType] = [
        fact_table(backtest.facts(found)),
        _totals(backtest.totals(found), baselines),
    ]
    # The mean is seldom the one to beat, and a line has room for two.
    compared = dict(list(baselines.items())[-2:])
    if found.horizon > 1:
        steps = backtest.by_horizon(found, _STEPS_SHOWN)
        sections.append(_groups("Steps ahead", [*map(_steps, steps)], steps, compared))
    if len(worst := backtest.by_series(found, _SERIES_SHOWN)) > 1:
        names = [", ".join(group["series"].values()) for group in worst]
        sections.append(_groups("Worst series", names, worst, compared))
    print_screen(sections, backtest.cautions(found), file)


def _totals(scores: Mapping[str, Any], baselines: Mapping[str, str]) -> Table:
    table = number_table(1 + len(baselines), None)
    table.add_row("", "model", *baselines.values(), style="dim")
    for name in worth_showing({name: (own, own) for name, own in scores["metrics"].items()}):
        values = (scores[key].get(name, math.nan) for key in ("metrics", *baselines))
        table.add_row(Text(METRIC_NAMES[name], "bold"), *map(number, values))
    return table


def _groups(
    title: str, names: list[str], groups: Sequence[Mapping[str, Any]], compared: Mapping[str, str]
) -> Table:
    """Tabulate each group's MAE beside the `compared` baselines', then its other metrics."""
    more = [name for name in ("mase", "coverage", "width") if name in groups[0]["metrics"]]
    table = number_table(1 + len(compared) + len(more), _NAME_WIDTH)
    table.add_row(title, "MAE", *compared.values(), *map(METRIC_NAMES.get, more), style="bold")
    for name, group in zip(names, groups, strict=True):
        values = [group[key]["mae"] for key in ("metrics", *compared)]
        values += [group["metrics"][metric] for metric in more]
        table.add_row(Text(printable(name)), *map(number, values))
    return table


def _steps(group: Mapping[str, Any]) -> str:
    first, last = group["step"], group["last_step"]
    return f"{first:,}" if first == last else f"{first:,} to {last:,}"
