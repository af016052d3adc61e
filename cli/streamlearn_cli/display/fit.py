"""What `streamlearn fit` prints."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import TextIO

import numpy as np
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from streamlearn.phrases import how_many, number, printable
from streamlearn.session.fitting import FitOutcome, Outlier
from streamlearn.summaries import fit as summary
from streamlearn_cli.display.screen import fact_table, number_table, print_screen

_NAME_WIDTH = 36
_WEIGHTS_SHOWN = 40
_OUTLIERS_SHOWN = 10
_LINES_LISTED = 200


def print_fit(found: FitOutcome, file: TextIO) -> None:
    sections = [fact_table(summary.facts(found)), _fits(found), *_outliers(found)]
    print_screen(sections, summary.cautions(found), file)


def _fits(found: FitOutcome) -> Table:
    headings = [Text(printable(name)) for name in summary.weight_headings(found)]
    table = number_table(len(headings), _NAME_WIDTH, gap=3)
    # The errors of the fits have nothing under the weights' standard errors.
    gap = [""] * (len(headings) - len(summary.fits(found)))

    def add(lines: Sequence[summary.Line], gap: Sequence[str] = ()) -> None:
        for label, (first, *others) in lines:
            table.add_row(Text(printable(label)), number(first), *gap, *map(number, others))

    *weights, intercept = summary.weights(found, how_many(len(found.terms), _WEIGHTS_SHOWN))
    left_out = len(found.terms) - len(weights)
    table.add_row("Largest effects" if left_out else "Weights", *headings, style="bold")
    add(weights)
    if left_out:
        table.add_row(f"and {left_out:,} more; see --json", style="dim")
    add([intercept])
    table.add_row("")
    table.add_row("On the fitted rows", headings[0], *gap, *headings[1 + len(gap) :], style="bold")
    add(summary.errors(found), gap)
    return table


def _outliers(found: FitOutcome) -> Iterator[RenderableType]:
    count = len(found.ignored)
    if not count:
        if text := summary.ignored_text(found):
            yield Text(text)
        return
    table = number_table(2, None, gap=3)
    title = "Farthest" if count > _OUTLIERS_SHOWN else "Ignored"
    table.add_row(title, "target", "predicted", style="bold")
    for place, *values in found.outliers(found.ignored[:_OUTLIERS_SHOWN]):
        table.add_row(Text(printable(place)), *map(number, values))
    yield Group(Text(summary.ignored_text(found)), table)
    if count > _LINES_LISTED:
        yield Text(f"--json lists all {count:,}.", style="dim")
    elif count > _OUTLIERS_SHOWN:
        yield Text("\n".join(_all_places(found.outliers(np.sort(found.ignored)))))


def _all_places(outliers: Sequence[Outlier]) -> Iterator[str]:
    places = (outlier.place for outlier in outliers)
    for file, group in itertools.groupby(places, lambda place: place.line and place.file):
        numbers = ", ".join(str(place.line or place.row) for place in group)
        yield (
            f"Ignored lines of {printable(file)}: {numbers}" if file else f"Ignored rows: {numbers}"
        )
