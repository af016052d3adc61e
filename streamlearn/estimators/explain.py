"""The table that `debug_one` gives."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import Any

from streamlearn.features import Level, Missing
from streamlearn.model import Model, Tail
from streamlearn.model.named_loop import NamedLoop
from streamlearn.model.nonlinear.reading import LINEAR_NAME
from streamlearn.model.timing.row_parts import Line, RowParts

_ROUNDING = 1e-9


def explain(model: Model, x: Mapping[Any, Any], decimals: int) -> str:
    """Give one line for each feature, term and part of time that counts, largest first.

    They add up to the prediction, or under a log link to its logarithm. With many labels, it is the
    logit of the likeliest.
    """
    from river.utils import pretty

    learner: NamedLoop = model.learner
    if isinstance(answer := model.predict_row(x), list):
        learner, answer = model.learner.named_loops()[answer.index(max(answer))], max(answer)
    if learner.settings.loss.link == "log":
        answer = math.log(answer)
    lines = _lines(model, learner, x)
    if (exposure := x.get(model.settings.exposure) or 1.0) != 1:
        lines.append(Line.weighted(f"log of {model.settings.exposure}", 1.0, math.log(exposure)))
    lines.sort(key=lambda line: -abs(line.contribution))

    rest = answer - sum(line.contribution for line in lines)
    if abs(rest) > _ROUNDING * sum(abs(line.contribution) for line in lines):
        lines.append(Line.weighted("(clipped or hashed values)", 1.0, rest))
    columns = [
        [cell if isinstance(cell, str) else f"{cell:,.{decimals}f}" for cell in column]
        for column in zip(*lines, strict=True)
    ]
    return pretty.print_table(["Name", "Value", "Weight", "Contribution"], columns)


def _lines(model: Model, learner: NamedLoop, x: Mapping[Any, Any]) -> list[Line]:
    derived = model.derive_row(x, math.nan)[0]
    numbers, texts = learner.space.reader.split(derived, learning=False)
    linear = learner.predict_linear(derived)
    parts = RowParts(model, learner, x, numbers)
    row = {**numbers, **parts.held, **texts, LINEAR_NAME: linear}
    return [
        Line.weighted("Intercept", 1.0, parts.intercept),
        *_weight_lines(parts, learner, numbers, texts),
        *(Line.weighted(f"term: {table.name}", 1.0, table.at(row)) for table in parts.tables),
        *parts.lines,
    ]


def _weight_lines(
    parts: RowParts,
    learner: NamedLoop,
    numbers: Mapping[Hashable, float],
    texts: Mapping[Hashable, str],
) -> list[Line]:
    named = list(parts.terms)
    beyond = {
        tail: tail.value_at(value)
        for tail, *_ in named
        if isinstance(tail, Tail) and math.isfinite(value := numbers.get(tail.column, math.nan))
    }
    numbers = {**numbers, **{tail.column: tail.edge for tail, value in beyond.items() if value}}
    lines = []
    for term in named:
        name = term.name
        if (name.column if isinstance(name, Tail | Level) else name) in parts.columns:
            continue
        if isinstance(name, Tail):
            value = beyond.get(name, 0.0)
        elif isinstance(name, Level):
            value = float(texts.get(name.column) == name.text)
        elif isinstance(name, Missing):
            is_column = name.column in learner.space.columns
            value = float(is_column and not math.isfinite(numbers.get(name.column, math.nan)))
        else:
            value = numbers.get(name, math.nan)
        if math.isfinite(value) and (value or name in numbers):
            shown = parts.dates.get(name, value)
            lines.append(Line(str(term.key), shown, term.weight, value * term.weight))
        elif not math.isfinite(value) and term.centre:
            lines.append(Line.weighted(f"{name} (missing, so its mean)", term.centre, term.weight))
    return lines
