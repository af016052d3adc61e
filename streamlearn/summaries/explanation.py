"""The table that `debug_one` gives."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.engine import Rows
from streamlearn.features import Level, Missing
from streamlearn.model import Model, Tail
from streamlearn.model.effects.effects import effects_of
from streamlearn.model.effects.margin import Margin, Parts
from streamlearn.model.named_loop import NamedLoop
from streamlearn.model.nonlinear.reading import LINEAR_NAME, TermTable, purified
from streamlearn.model.series.reading import series_scales
from streamlearn.model.timing.clock import as_date, clock_of
from streamlearn.model.timing.parts import TimeParts
from streamlearn.model.timing.trend import trend_curve
from streamlearn.phrases import roughly
from streamlearn.schema import Dates
from streamlearn.summaries.weights import term_title

_ROUNDING = 1e-9


class Line(NamedTuple):
    """One part of an answer. A part that is no product has text for its value, and no weight."""

    name: str
    value: float | str
    weight: float | str
    contribution: float


def explain(model: Model, x: Mapping[Any, Any], decimals: int) -> str:
    """Give one line for each feature, term and part of time that counts, largest first.

    They add up to the prediction, or under a log link to its logarithm. With many labels, it is the
    logit of the likeliest.
    """
    from river.utils import pretty

    answers = np.atleast_1d(model.predict_row(x))
    at, has_log_link = int(answers.argmax()), model.settings.loss.link == "log"
    answer = math.log(answers[at]) if has_log_link else float(answers[at])
    named = model.learner.named_loops()[at]
    centre, scale, columns = 0.0, 1.0, np.ones(1)
    if model.learner.series:
        series = np.array([named.loop["series_number"]], int)
        (centre,), (scale,), columns = series_scales(named.loop, series)
    level = list(_level_lines(named))
    lines = _structure_lines(model, named, effects_of(model).margins[at], x, columns)
    if model.learner.series:
        lines = _in_own_units(lines, centre, scale, has_log_link)
    lines += level
    if (exposure := x.get(model.settings.exposure) or 1.0) != 1:
        lines.append(_added(f"log of {model.settings.exposure}", math.log(exposure)))
    lines.sort(key=lambda line: -abs(line.contribution))
    rest = _rest(answer, lines)
    if abs(rest) > _ROUNDING * sum(abs(line.contribution) for line in lines):
        lines.append(_added("(clipped by the link)" if has_log_link else "(raised to 0)", rest))
    cells = [
        [cell if isinstance(cell, str) else f"{cell:,.{decimals}f}" for cell in column]
        for column in zip(*lines, strict=True)
    ]
    return pretty.print_table(["Name", "Value", "Weight", "Contribution"], cells)


def _added(name: str, amount: float) -> Line:
    return Line(name, 1.0, amount, amount)


def _in_own_units(lines: list[Line], centre: float, scale: float, has_log_link: bool) -> list[Line]:
    """Turn what is added in a typical series of a panel into what is added in the row's own."""
    if has_log_link:
        return [*lines, _added("log of the series' scale", math.log(scale))]
    scaled = (
        Line(name, value, weight if isinstance(weight, str) else scale * weight, scale * added)
        for name, value, weight, added in lines
    )
    return [*scaled, _added("Usual value of the series", centre)]


def _level_lines(named: NamedLoop) -> Iterator[Line]:
    """Give the level of the row that the loop has just answered, if it has one."""
    loop = named.loop
    if not loop.is_auto:
        return
    level, clock = loop.parts["level"], clock_of(named)
    if level["is_unused"]:
        yield Line("Level (from the series' own past)", "", "", float(loop["added"]))
    elif level["is_awake"]:
        distance = float(level["distance"])
        where = f"{roughly(distance)} away" if clock and clock.is_date and distance >= 0 else ""
        where = "not the next row" if distance < 0 else where
        yield Line("Level (from recent errors)", where, "", float(loop["added"]))


def _structure_lines(
    model: Model, named: NamedLoop, margin: Margin, x: Mapping[Any, Any], scales: Floats
) -> list[Line]:
    """List all but the level. The trend, or else the intercept, takes what no other line does.

    The row's numbers are first divided by `scales`.
    """
    rows = named.encoder.row_of(model.derive_row(x))
    rows = replace(rows, numbers=rows.numbers / scales)
    parts, coefficients, clock = margin.parts(rows), named.coefficients(), clock_of(named)
    found = [*_column_lines(model, margin, rows, parts, coefficients.weights)]
    names = named.space.vocabulary.named(rows.features, reveals=True)
    for name, value, added in zip(names, rows.values.tolist(), parts.entries, strict=True):
        if value and math.isfinite(value):
            column = name.column if isinstance(name, Level) else name
            found.append((column, Line(str(name), value, added / value, added)))
    for table, added in zip(margin.tables, parts.tables[0], strict=True):
        found.append((table.name, _added(_title_of(table), added)))
    if not (clock and math.isfinite(time := float(rows.numbers[0, clock.column]))):
        lines = [line for name, line in found if not (clock and name == clock.name)]
        return [_added("Intercept", _rest(parts.total[0], lines)), *lines]

    is_staged = bool(margin.timing and margin.timing.applies(rows.numbers)[0])
    shown = TimeParts(model, named, clock, coefficients, purified(named.tables()), is_staged)
    folded = [*shown.columns, *(table.name for table in shown.tables)]
    lines = [line for name, line in found if name not in folded]
    zone = Dates.zone(x.get(clock.name))
    intercept, zone = named.intercept + shown.constant, clock.zone if math.isnan(zone) else zone
    if shown.seasons:
        for name, added in shown.seasons.at(time, zone).items():
            if abs(added) > _ROUNDING * abs(intercept):
                title = (
                    f"{name.capitalize()} season" if name else "Other seasons, too small to list"
                )
                lines.append(Line(title, "", "", added))
    rest, curve = _rest(parts.total[0], lines), trend_curve(named.loop, np.array([time]))[0]
    trend = curve if is_staged and math.isfinite(curve) else rest - intercept
    when = as_date(time, clock.zone) if clock.is_date else f"{time:,.15g}"
    return [
        _added("Intercept", rest - trend),
        *lines,
        Line(f"Trend along {clock.name}", when, "", trend),
    ]


def _title_of(table: TermTable) -> str:
    if not table.scales:
        return "Added to the intercept"
    if table.name == LINEAR_NAME:
        return "Bend in the output"
    kind = "Interaction" if len(table.scales) > 1 else "Nonlinear part of"
    return f"{kind} {term_title(table.name)}"


def _rest(total: float, lines: list[Line]) -> float:
    return total - sum(line.contribution for line in lines)


def _column_lines(
    model: Model, margin: Margin, rows: Rows, parts: Parts, weights: Floats
) -> Iterator[tuple[Hashable, Line]]:
    """Give the lines of each dense column, its gap and its tails, each under the column's name."""
    ramps, tails, numbers = margin.columns, margin.tails, rows.numbers[0]
    counted = numbers.clip(ramps.lows, ramps.highs)
    left = numbers - counted
    if margin.blends:
        weights = margin.awake_weights(rows.numbers)[0]
    if tails:
        for at in np.flatnonzero(parts.tails[0]).tolist():
            column, edge = tails.columns[at], tails.origins[at]
            tail = Tail(margin.names[column], bool(tails.highs[at] > edge), float(edge))
            value = np.clip(numbers[column], tails.lows[at], tails.highs[at]) - edge
            added = parts.tails[0, at]
            left[column] -= value
            yield tail.column, Line(str(tail), value, added / value, added)
    for at, name in enumerate(margin.names):
        weight, centre, kind = weights[at], ramps.origins[at], model.schema.kinds.get(name)
        added = parts.columns[0, at] + weight * centre
        if not math.isfinite(numbers[at]):
            if margin.blends:
                yield name, Line(str(name), "asleep", "", 0.0)
            elif centre:
                yield name, Line(f"{name} (missing, so its mean)", centre, weight, added)
            if parts.gaps[0, at]:
                yield name, _added(str(Missing(name)), parts.gaps[0, at])
        elif isinstance(kind, Dates) and kind.dated:
            yield name, Line(str(name), as_date(numbers[at], kind.offset), weight, added)
        elif at in margin.holds:
            # Its slope changes along its range.
            yield name, Line(str(name), numbers[at], "", added)
        else:
            is_clipped = abs(left[at]) > _ROUNDING * abs(numbers[at])
            title = f"{name} (clipped)" if is_clipped else str(name)
            yield name, Line(title, counted[at], weight, added)
