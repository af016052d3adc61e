"""The one screen with which a run ends."""

from __future__ import annotations

import heapq
from typing import TextIO

from rich.console import Console, Group
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from streamlearn_cli.display.curve import BASELINE_MARK, MODEL_MARK, draw_curve
from streamlearn_cli.display.text import counted, number, printable, some_of
from streamlearn_cli.outcome import Outcome

_LIST_WIDTH = 48
_NAME_WIDTH = 22
_WEIGHTS_SHOWN = 6
_CURVE_WIDTH = 30
_METRIC_NAMES = {
    "mae": "MAE",
    "rmse": "RMSE",
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "loss": "loss",
    "mistakes": "error rate",
}


def print_summary(outcome: Outcome, file: TextIO) -> None:
    console = Console(file=file, highlight=False, markup=False, emoji=False)
    sections = [_facts(outcome), _metrics(outcome), _curve_and_weights(outcome)]
    parts = [Padding(section, (0, 0, 1, 0), expand=False) for section in sections]
    cautions = [Text(printable(caution), style="yellow") for caution in outcome.cautions()]
    lines = console.render_lines(Group(*parts, *cautions), pad=False)
    texts = [Text.assemble(*((piece.text, piece.style or "") for piece in line)) for line in lines]
    for text in texts if cautions else texts[:-1]:
        text.rstrip()
        console.print(text, soft_wrap=True)


def _facts(outcome: Outcome) -> Table:
    run, space = outcome.run, outcome.run.learner.space
    numeric = [printable(name) for name in (*space.columns, *space.names.numeric)]
    numeric.sort(key=_natural)
    text = [f"{printable(name)} ({len(levels):,})" for name, levels in space.names.levels.items()]
    target = outcome.stream.target
    if run.binary:
        negative, positive = run.binary.labels.pair
        target += f" (positive {positive!r}, negative {negative!r})".replace("None", "unseen")
    gaps = sorted(space.missing().items(), key=lambda gap: -gap[1])
    missing = [f"{printable(name)} {count:,}" for name, count in gaps]

    facts = {
        "Input": "; ".join([outcome.input_name, *outcome.stream.notes]),
        "Target": target,
        "Numbers": some_of(numeric, _LIST_WIDTH),
        "Categories": some_of(text, _LIST_WIDTH),
        "Model": outcome.model_name,
        "Rows": f"{run.learner.rows:,} learnt in {outcome.seconds:.2f} s; {_unlearnt(outcome)}",
        "Missing": some_of(missing, _LIST_WIDTH) or "none",
    }
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, fact in facts.items():
        if fact:
            table.add_row(label, Text(printable(fact)))
    return table


def _natural(name: str) -> tuple[str, int, str]:
    """x2 comes before x10."""
    return name.rstrip("0123456789"), len(name), name


def _unlearnt(outcome: Outcome) -> str:
    run = outcome.run
    parts = [f"{run.skipped.total():,} skipped"]
    if run.unlabelled:
        parts.append(f"{run.unlabelled:,} without a target")
    if weightless := run.scores.rows - run.learner.rows:
        parts.append(f"{weightless:,} with weight 0")
    if run.stray:
        parts.append(f"{counted(run.stray.total(), 'cell')} of stray text")
    return "; ".join(parts)


def _metrics(outcome: Outcome) -> Table:
    scores = outcome.run.scores
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", min_width=10)
    table.add_column(justify="right")
    table.add_column(justify="right")
    table.add_column(style="dim")
    table.add_row("", "model", "baseline", "each row scored before it was learnt", style="dim")
    for name, (model, baseline) in scores.metrics().items():
        cells = number(model), number(baseline), scores.baselines[name]
        table.add_row(_METRIC_NAMES[name], *cells)
    if outcome.excess_risk is not None:
        note = "final model's expected loss, less the best's"
        table.add_row("excess risk", number(outcome.excess_risk, 3), "", note)
    return table


def _curve_and_weights(outcome: Outcome) -> Table:
    scores = outcome.run.scores
    lines = draw_curve(scores.curve, _CURVE_WIDTH, _WEIGHTS_SHOWN)
    title = Text.assemble(
        (f"Mean {_METRIC_NAMES[scores.headline]}", "bold"),
        (f"  {MODEL_MARK} model  {BASELINE_MARK} baseline", "dim"),
    )
    weights = Table.grid(padding=(0, 2))
    weights.add_column(no_wrap=True, max_width=_NAME_WIDTH)
    weights.add_column(justify="right", no_wrap=True)
    weights.add_row("Largest effects", "weight", style="bold")
    # A weight's size depends on its feature's units; times the feature's spread, it does not.
    for term in heapq.nlargest(_WEIGHTS_SHOWN, outcome.terms, lambda t: abs(t.weight * t.spread)):
        weights.add_row(Text(printable(term.key)), number(term.weight))
    weights.add_row("(intercept)", number(outcome.run.learner.intercept))

    table = Table.grid(padding=(0, 3))
    table.add_row(*([Text("\n").join([title, *lines])] if lines else []), weights)
    return table
