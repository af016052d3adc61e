"""The page of `streamlearn fit --report`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.session.fitting import FitOutcome
from streamlearn.summaries import fit as summary
from streamlearn_cli.report.axes import Axis, Floats
from streamlearn_cli.report.chart import GREY, Chart, Series
from streamlearn_cli.report.leverage import leverage_chart
from streamlearn_cli.report.page import render_page
from streamlearn_cli.report.parts import Facts, Grid, Notice, Part, Section
from streamlearn_cli.report.sections import data_problems, effect_bars, tail_chart

_WEIGHTS_SHOWN = 60
_BARS_SHOWN = 12
_OUTLIERS_SHOWN = 500
_POINTS_DRAWN = 1500


def fit_page(found: FitOutcome) -> str:
    loader, data = found.loader, found.data
    sections = [
        Section("", list(map(Notice, summary.cautions(found)))),
        Section("The input and the fit", [Facts(summary.facts(found))]),
        Section("Errors on the fitted rows", _errors(found)),
        Section("Weights", _weights(found)),
        data_problems(loader.ledger, data.missing, len(data.y)),
        Section("Outliers", _outliers(found)),
    ]
    title = f"Predicting {found.stream.target}"
    return render_page(title, sections, f"A batch fit to {found.session.reading.name}")


def _side_by_side(header: Sequence[str], lines: Sequence[summary.Line], caption: str) -> Grid:
    return Grid(list(header), [[label, *values] for label, values in lines], caption=caption)


def _drawn(found: FitOutcome) -> dict[str, NDArray[np.integer[Any]]]:
    """Sample the used rows and the ignored ones for the scatter charts."""
    used = np.delete(np.arange(len(found.data.y)), found.ignored)
    groups = {"used": used, "ignored": found.ignored}
    return {name: found.sample(rows, _POINTS_DRAWN) for name, rows in groups.items()}


def _errors(found: FitOutcome) -> list[Part]:
    tails = {name: (found.residuals(fit), 0) for name, fit in summary.fits(found)}
    caption = (
        "Outliers count here, so LAD is made to win on MAE and least squares on RMSE. The median "
        "error shows how well the ordinary rows are fitted."
    )
    tail = tail_chart(tails, "Tails", "A robust fit leaves outliers far off, and other rows close.")
    header = ["", *(name for name, _ in summary.fits(found))]
    return [_scatter(found), tail, _side_by_side(header, summary.errors(found), caption)]


def _scatter(found: FitOutcome) -> Chart:
    drawn = _drawn(found)
    every = np.concatenate(list(drawn.values()))
    ordinary = drawn["used"] if len(drawn["used"]) else every
    x, y = found.predictions, found.data.y
    across, up = (_within_reach(values[every], values[ordinary]) for values in (x, y))
    parts = np.split(np.array([across, up]), [len(drawn["used"])], axis=1)
    series = [
        Series(name, *points, style="points", colour=colour)
        for colour, (name, points) in enumerate(zip(drawn, parts, strict=True))
        if points.size
    ]
    ends = [across.min(), across.max()]
    diagonal = np.clip(ends, up.min(), up.max())
    is_clipped = not np.array_equal([across, up], [x[every], y[every]])
    captions = []
    if len(every) < len(y):
        captions.append(f"At most {_POINTS_DRAWN:,} rows of each kind are drawn.")
    if is_clipped:
        captions.append("Points on the frame lie farther out.")
    return Chart(
        [Series("exact", diagonal, diagonal, style="dashed", colour=GREY), *series],
        x=_axis("predicted", across, x[every]),
        y=_axis(found.stream.target, up, y[every]),
        title="Targets against predictions",
        caption=" ".join(captions),
    )


def _axis(label: str, drawn: Floats, true: Floats) -> Axis:
    """Make an axis that ends where values were clipped, so that they sit on the frame."""
    low, high = float(drawn.min()), float(drawn.max())
    return Axis(
        label, low=low if true.min() < low else None, high=high if true.max() > high else None
    )


def _within_reach(values: Floats, ordinary: Floats) -> Floats:
    """Clip wild values, one of which would squeeze all the others into a dot."""
    low, high = float(ordinary.min()), float(ordinary.max())
    margin = (high - low) or np.inf
    return np.clip(values, low - margin, high + margin)


def _weights(found: FitOutcome) -> list[Part]:
    caption = "In the data's own units."
    if found.data.design.references:
        caption += " A category's weight is its difference from the reference one."
    if len(found.terms) > _WEIGHTS_SHOWN:
        caption += f" These have the largest effects of {len(found.terms):,}; --json has all."
    if found.fit.stderr is not None:
        caption += " A 95% interval is a weight ± 1.96 standard errors."
    table = _side_by_side(
        ["feature", *summary.weight_headings(found)],
        summary.weights(found, _WEIGHTS_SHOWN),
        caption,
    )
    terms = sorted(found.terms, key=lambda term: -abs(term.weight * term.spread))[:_BARS_SHOWN]
    terms = [t._replace(name=found.data.design.shown(t.name)) for t in terms if t.spread]
    return [effect_bars(terms, "prediction"), table] if terms else [table]


def _outliers(found: FitOutcome) -> list[Part]:
    parts: list[Part] = [text] if (text := summary.ignored_text(found)) else []
    if leverage := found.leverage(np.concatenate(list(_drawn(found).values()))):
        parts.append(leverage_chart(leverage))
    if outliers := found.outliers(found.ignored[:_OUTLIERS_SHOWN]):
        rows = [[str(place), target, guess, target - guess] for place, target, guess in outliers]
        caption = "The farthest come first."
        if len(found.ignored) > len(rows):
            caption = f"These are the farthest {len(rows):,}; --json lists all."
        parts.append(Grid(["where", "target", "predicted", "error"], rows, caption=caption))
    return parts
