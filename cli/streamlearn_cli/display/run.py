"""The one screen with which a run ends."""

from __future__ import annotations

from dataclasses import astuple
from typing import TextIO

from rich.table import Table
from rich.text import Text

from streamlearn.phrases import number, printable
from streamlearn.session import Outcome
from streamlearn_cli.display.curve import BASELINE_MARK, MODEL_MARK, Line, draw_curves
from streamlearn_cli.display.screen import METRIC_NAMES, fact_table, metric_table, print_screen

_NAME_WIDTH = 22
_WEIGHTS_SHOWN = 6
_CURVE_WIDTH = 30


def print_run(outcome: Outcome, file: TextIO) -> None:
    facts = fact_table({**outcome.facts(), **outcome.remarks()})
    print_screen([facts, _metrics(outcome), _curve_and_weights(outcome)], outcome.cautions(), file)


def _metrics(outcome: Outcome) -> Table:
    scores = outcome.model.books.scores
    table = metric_table(scores.metrics(), scores.baselines)
    if outcome.excess_risk is not None:
        note = "final model's expected loss, less the best's"
        table.add_row("excess risk", number(outcome.excess_risk, 3), "", note)
    return table


def _curve_and_weights(outcome: Outcome) -> Table:
    scores = outcome.model.books.scores
    lines = []
    if scores.rows:
        rows, model, baseline = zip(*map(astuple, scores.curve), strict=True)
        curves = [Line(BASELINE_MARK, rows, baseline), Line(MODEL_MARK, rows, model, "bold cyan")]
        lines = draw_curves(curves, _CURVE_WIDTH, _WEIGHTS_SHOWN)
    title = Text.assemble(
        (f"Mean {METRIC_NAMES[scores.headline]}", "bold"),
        (f"  {MODEL_MARK} model  {BASELINE_MARK} baseline", "dim"),
    )
    weights = Table.grid(padding=(0, 2))
    weights.add_column(no_wrap=True, max_width=_NAME_WIDTH)
    weights.add_column(justify="right", no_wrap=True)
    weights.add_row("Largest effects", "weight", style="bold")
    for term in outcome.terms.largest(_WEIGHTS_SHOWN):
        weights.add_row(Text(printable(term.key)), number(term.weight))
    weights.add_row("(intercept)", number(outcome.model.learner.intercept))

    table = Table.grid(padding=(0, 3))
    table.add_row(*([Text("\n").join([title, *lines])] if lines else []), weights)
    return table
