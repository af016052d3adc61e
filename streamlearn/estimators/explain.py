"""The table that `debug_one` gives."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from streamlearn.features import Level, Missing
from streamlearn.model import Model, Tail
from streamlearn.model.nonlinear.reading import LINEAR_NAME, purified

_ROUNDING = 1e-9


def explain(model: Model, x: Mapping[Any, Any], decimals: int) -> str:
    """One line for each feature that counts, largest first.

    They add up to the prediction, or under a log link to its logarithm. With many labels, it is the
    logit of the likeliest.
    """
    from river.utils import pretty

    learner, answer = model.learner, model.predict_row(x)
    if isinstance(answer, list):
        learner, answer = learner.views()[answer.index(max(answer))], max(answer)
    exposure = x.get(model.settings.exposure) or 1.0
    x = model.derive_row(x, math.nan)[0]
    numbers, texts = learner.space.reader.split(x, learning=False)
    lines = [("Intercept", 1.0, learner.intercept)]
    terms = list(learner.terms())
    beyond = {
        tail: tail.value_at(value)
        for tail, *_ in terms
        if isinstance(tail, Tail) and math.isfinite(value := numbers.get(tail.column, math.nan))
    }
    numbers = numbers | {tail.column: tail.edge for tail, value in beyond.items() if value}
    for term in terms:
        name = term.name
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
            lines.append((str(term.key), value, term.weight))
        elif not math.isfinite(value) and term.centre:
            lines.append((f"{name} (missing, so its mean)", term.centre, term.weight))
    row = {**numbers, **texts, LINEAR_NAME: learner.predict_linear(x)}
    lines += [(f"term: {table.name}", 1.0, table.at(row)) for table in purified(learner.tables())]
    lines += [(f"log of {model.settings.exposure}", 1.0, math.log(exposure))] * (exposure != 1)
    lines.sort(key=lambda line: -abs(line[1] * line[2]))

    contributions = [value * weight for _, value, weight in lines]
    rest = (math.log(answer) if learner.settings.loss.link == "log" else answer) - sum(
        contributions
    )
    if abs(rest) > _ROUNDING * sum(map(abs, contributions)):
        lines.append(("(clipped or hashed values)", 1.0, rest))
        contributions.append(rest)
    names, values, weights = zip(*lines, strict=True)
    columns = [
        [f"{n:,.{decimals}f}" for n in column] for column in (values, weights, contributions)
    ]
    return pretty.print_table(["Name", "Value", "Weight", "Contribution"], [list(names), *columns])
