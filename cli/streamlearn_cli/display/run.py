"""The one screen with which a run ends."""

from __future__ import annotations

from typing import TextIO

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from streamlearn.phrases import number, printable
from streamlearn.session import Outcome
from streamlearn.summaries import METRIC_NAMES, folded, largest_weights, run
from streamlearn_cli.display.curve import BASELINE_MARK, MODEL_MARK, Curve, draw_curves
from streamlearn_cli.display.screen import (
    fact_table,
    metric_table,
    print_screen,
    weight_cells,
    weight_headings,
)

_NAME_WIDTH = 22
_WEIGHTS_SHOWN = 6
_CURVE_WIDTH = 30


def print_run(outcome: Outcome, file: TextIO) -> None:
    facts = fact_table({**run.facts(outcome), **run.remarks(outcome)})
    sections: list[RenderableType] = []
    if lead := run.lead(outcome):
        sections.append(Text(printable(lead), "bold"))
    sections += [facts, _metrics(outcome)] if outcome.scores.rows else [facts]
    if spans := run.spans(outcome):
        sections.append(fact_table(spans))
    print_screen([*sections, _curve_and_weights(outcome)], run.cautions(outcome), file)


def _metrics(outcome: Outcome) -> Table:
    scores = outcome.scores
    heading = (
        "scored by the saved model" if outcome.is_evaluation else "scored before it was learnt"
    )
    last_value = scores.last_value() if scores.last_value_wins() else None
    table = metric_table(scores.metrics(), scores.baselines, heading, last_value)
    if outcome.excess_risk is not None:
        blanks = ["", ""] if last_value else [""]
        note = "final model's expected loss, less the best's"
        table.add_row("excess risk", number(outcome.excess_risk, 3), *blanks, note)
    return table


def _curve_and_weights(outcome: Outcome) -> Table:
    scores = outcome.model.books.scores
    lines = []
    if scores.rows:
        counts, model, baseline = zip(*scores.curve, strict=True)
        curves = [
            Curve(BASELINE_MARK, counts, baseline),
            Curve(MODEL_MARK, counts, model, "bold cyan"),
        ]
        lines = draw_curves(curves, _CURVE_WIDTH, _WEIGHTS_SHOWN)
    title = Text.assemble(
        (f"Mean {METRIC_NAMES[scores.headline]}", "bold"),
        (f"  {MODEL_MARK} model  {BASELINE_MARK} baseline", "dim"),
    )
    weights = Table.grid(padding=(0, 2))
    weights.add_column(no_wrap=True, max_width=_NAME_WIDTH)
    weights.add_column(justify="right", no_wrap=True)
    link = outcome.model.settings.loss.link
    rows = [(name, term.weight) for name, term in largest_weights(outcome, _WEIGHTS_SHOWN)]
    if not outcome.model.head.parts():
        rows.append(("(intercept)", folded(outcome.description).intercept))
    weights.add_row("Largest effects", *weight_headings(link), style="bold")
    for name, weight in rows:
        weights.add_row(Text(printable(name)), *weight_cells(weight, link))
    table = Table.grid(padding=(0, 3))
    table.add_row(*([Text("\n").join([title, *lines])] if lines else []), weights)
    return table
