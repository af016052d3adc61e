"""The parts from which commands build what they show."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from streamlearn.phrases import number, printable

METRIC_NAMES = {
    "mae": "MAE",
    "rmse": "RMSE",
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "loss": "loss",
    "mistakes": "error rate",
}


def print_screen(
    sections: Iterable[RenderableType], cautions: Iterable[str] = (), file: TextIO | None = None
) -> None:
    """Sections with a blank line between them, and no space at the end of a line."""
    console = Console(file=file, highlight=False, markup=False, emoji=False)
    parts = [Padding(section, (0, 0, 1, 0), expand=False) for section in sections]
    warnings = [Text(printable(caution), style="yellow") for caution in cautions]
    lines = console.render_lines(Group(*parts, *warnings), pad=False)
    texts = [Text.assemble(*((piece.text, piece.style or "") for piece in line)) for line in lines]
    for text in texts if warnings else texts[:-1]:
        text.rstrip()
        console.print(text, soft_wrap=True)


def fact_table(facts: Mapping[str, str]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True, min_width=10)
    table.add_column(overflow="fold")
    for label, fact in facts.items():
        if fact:
            table.add_row(label, Text(printable(fact)))
    return table


def metric_table(metrics: Mapping[str, tuple[float, float]], remarks: Mapping[str, str]) -> Table:
    """Progressive metrics: the model's, the baseline's, and what that baseline is."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", min_width=10)
    table.add_column(justify="right")
    table.add_column(justify="right")
    table.add_column(style="dim")
    table.add_row("", "model", "baseline", "each row scored before it was learnt", style="dim")
    for name, (model, baseline) in metrics.items():
        table.add_row(
            METRIC_NAMES.get(name, name), number(model), number(baseline), remarks.get(name, "")
        )
    return table
