"""The parts from which commands build what they show."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from streamlearn.phrases import number, printable
from streamlearn.summaries import METRIC_NAMES, multiplier, worth_showing

_OF_HASHES = "<id ...> stands for a rare value, which the model keeps only as a hash, for privacy."


def print_screen(
    sections: Iterable[RenderableType], cautions: Iterable[str] = (), file: TextIO | None = None
) -> None:
    """Print sections with a blank line between them, then the cautions."""
    console = Console(file=file, highlight=False, markup=False, emoji=False)
    parts = [Padding(section, (0, 0, 1, 0), expand=False) for section in sections]
    warnings = [Text(printable(caution), style="yellow") for caution in cautions]
    lines = console.render_lines(Group(*parts, *warnings), pad=False)
    if any(
        "=<id" in piece.text or piece.text.startswith("<id ") for line in lines for piece in line
    ):
        warnings.append(Text(_OF_HASHES, "dim"))
        lines += console.render_lines(warnings[-1], pad=False)
    texts = [Text.assemble(*((piece.text, piece.style or "") for piece in line)) for line in lines]
    for text in texts if warnings else texts[:-1]:
        text.rstrip()
        console.print(text, soft_wrap=True)


def number_table(columns: int, name_width: int | None, gap: int = 2) -> Table:
    """Start a table with a column of names, and so many `columns` of numbers."""
    table = Table.grid(padding=(0, gap))
    table.add_column(max_width=name_width, overflow="fold")
    for _ in range(columns):
        table.add_column(justify="right", no_wrap=True)
    return table


def weight_headings(link: str) -> list[str]:
    return ["weight", "times"] if link == "log" else ["weight"]


def weight_cells(weight: float, link: str) -> list[str]:
    """Write a weight, and under a log link also what it multiplies the answer by."""
    return [number(weight), number(multiplier(weight))] if link == "log" else [number(weight)]


def fact_table(facts: Mapping[str, str]) -> Table:
    """Tabulate labelled lines of text, leaving out the empty ones."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True, min_width=10)
    table.add_column(overflow="fold")
    for label, fact in facts.items():
        if fact:
            table.add_row(label, Text(printable(fact)))
    return table


def metric_table(
    metrics: Mapping[str, tuple[float, float]],
    remarks: Mapping[str, str],
    heading: str = "scored before it was learnt",
    last_value: Mapping[str, float] | None = None,
) -> Table:
    """Tabulate the model's metrics beside the baselines', with a remark on each."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", min_width=10)
    for _ in range(3 if last_value else 2):
        table.add_column(justify="right")
    table.add_column(style="dim")
    more = ["last value"] if last_value else []
    table.add_row("", "model", "baseline", *more, f"each row {heading}", style="dim")
    for name, pair in worth_showing(metrics).items():
        values = [*pair, last_value.get(name, math.nan)] if last_value else pair
        table.add_row(METRIC_NAMES[name], *map(number, values), remarks.get(name, ""))
    return table
