"""Chooses what to show of a model's weights and terms."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

from streamlearn.features import Missing
from streamlearn.features.names import is_disguise
from streamlearn.model import Coefficient
from streamlearn.model.coefficients import Tail
from streamlearn.model.effects.description import Description
from streamlearn.model.nonlinear.reading import LINEAR_NAME
from streamlearn.model.timing.clock import as_date
from streamlearn.phrases import number
from streamlearn.session import Outcome, date_zones
from streamlearn.summaries.time_phrases import other_terms


def folded(described: Description) -> Description:
    """Give the intercept and the terms that go with the trend and the seasons."""
    if not (time := described.time):
        return described
    return described._replace(intercept=time["intercept"], terms=other_terms(described.terms, time))


def largest_weights(
    outcome: Outcome, count: int, but: Collection[Hashable] = ()
) -> list[tuple[str, Coefficient]]:
    """Name the largest weights outside any trend or season, `but` for some columns'.

    With many labels, the label is first.
    """
    zones = date_zones(outcome.model)
    found = [
        (_name(term, zones) if label is None else f"{label}: {_name(term, zones)}", term)
        for label, (weights, *_, time) in outcome.descriptions.items()
        for term in weights.at(weights.ranking(count, [*but, *(time["columns"] if time else ())]))
        if not (isinstance(term.name, Tail | Missing) and term.name.column in but)
    ]
    return sorted(found, key=lambda named: -abs(named[1].weight * named[1].spread))[:count]


def pairs_among(terms: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """Pick the terms that are over two columns, neither of which is the linear prediction."""
    return [t for t in terms if len(t["columns"]) == 2 and LINEAR_NAME not in t["columns"]]


def term_title(name: str) -> str:
    """Name a term for people, who do not know `<linear>`."""
    if name == LINEAR_NAME:
        return "(a bend in the output)"
    return name.replace(LINEAR_NAME, "(linear prediction)")


def is_shown_level(point: Any) -> bool:
    """Say whether a term's point has a name, which a rare level lacks."""
    return not is_disguise(point)


def value_of_column(value: float, zone: float | None) -> str:
    """Write a column's value for people: as a date in its `zone`, if it has one."""
    if zone is not None and isinstance(date := as_date(value, zone), str):
        return date[:16].replace("T", " ").removesuffix(" 00:00")
    # Such a number may be a year, which takes no comma.
    return f"{value:.0f}" if 1000 <= value < 3000 else number(value, 3)


def _name(term: Coefficient, zones: Mapping[Any, float]) -> str:
    """Give a feature's key, but with a tail's edge readable even if it is a date or in millions."""
    if not (isinstance(tail := term.name, Tail) and abs(tail.edge) >= 1e6):
        return str(term.key)
    return f"{str(tail).rpartition(' ')[0]} {value_of_column(tail.edge, zones.get(tail.column))}"


def by_label(parts: Mapping[Any, Mapping[str, Any]]) -> dict[str, Any]:
    """Turn each label's dictionary into one dictionary, whose values are keyed by label."""
    return {
        key: {str(y): part[key] for y, part in parts.items()} for key in next(iter(parts.values()))
    }


def multiplier(weight: float) -> float:
    """Give what one more of a feature multiplies the answer by, under a log link."""
    return math.exp(weight) if weight < 700 else math.inf
