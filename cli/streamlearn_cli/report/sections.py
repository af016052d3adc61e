"""Sections that the pages of `run` and `fit` share."""

from __future__ import annotations

import heapq
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from streamlearn.phrases import counted
from streamlearn.session import Coefficient, Ledger, Residuals
from streamlearn_cli.report.axes import Axis
from streamlearn_cli.report.chart import Chart, Series
from streamlearn_cli.report.parts import Bars, Grid, Notice, Part, Section

_COLUMNS_SHOWN = 30
# The smallest errors would stretch a log axis, and say nothing of the tail.
_TAIL_STARTS_AT = 0.25


def effect_bars(terms: Sequence[Coefficient], quantity: str) -> Bars:
    return Bars(
        [(str(term.key), term.weight * term.spread) for term in terms],
        title="Largest effects",
        caption=f"Weight times spread: how far a typical change in the feature moves "
        f"the {quantity}.",
    )


def tail_chart(tails: Mapping[str, tuple[Residuals, int]], title: str, caption: str) -> Chart:
    """Chart the share of rows beyond each size of error, as `Residuals.tail` gives it."""
    least = min(residuals.quantile(_TAIL_STARTS_AT) for residuals, _ in tails.values())
    series = []
    for name, (residuals, sign) in tails.items():
        sizes, rows = residuals.tail(sign)
        shown = sizes >= least
        # In steps: a slope from one rare error to the next would look like a tail.
        corners = np.repeat(sizes[shown], 2)[:-1], np.repeat(rows[shown], 2)[1:] / residuals.rows
        series.append(Series(name, *corners))
    x, y = Axis("size of the error", log=True), Axis("share of rows with one as large", log=True)
    return Chart(series, x=x, y=y, title=title, caption=caption)


def data_problems(ledger: Ledger, missing: Mapping[Hashable, int], rows: int) -> Section:
    """Report skipped rows, stray text, and the `missing` cells among the `rows` that were used."""
    parts: list[Part] = []
    if skipped := ledger.skipped.total():
        ragged = ledger.skipped[None]
        parts.append(
            f"Skipped: {counted(skipped, 'row')} of {ledger.rows_read:,}"
            + (f", of which {ragged:,} did not fit the format" if ragged else "")
            + ". To keep them all in a file, use --rejects."
        )
    parts += map(Notice, ledger.examples[:_COLUMNS_SHOWN])
    counts = {
        name: (missing.get(name, 0), ledger.stray[name], ledger.skipped[name])
        for name in (*missing, *ledger.stray, *ledger.skipped)
        if name is not None
    }
    worst = heapq.nlargest(_COLUMNS_SHOWN, counts.items(), lambda item: sum(item[1]))
    if worst:
        header = ["column", "missing", "% of rows", "stray text", "rows skipped"]
        lines = [
            [str(name), gaps, round(100 * gaps / max(rows, 1), 2), stray, lost]
            for name, (gaps, stray, lost) in worst
        ]
        caption = (
            "A row with a missing cell is still used. Stray text, which is text in a column of "
            "numbers, counts as missing."
        )
        if len(counts) > len(worst):
            caption += f" These are the worst of {len(counts):,} columns."
        parts.append(Grid(header, lines, caption=caption))
    clean = Notice("No row was skipped, and no cell was missing or unreadable.", "good")
    return Section("Data problems", parts or [clean])
