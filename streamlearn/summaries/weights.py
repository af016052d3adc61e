"""Chooses what to show of a model's weights and terms."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from streamlearn.model import Coefficient
from streamlearn.model.effects.description import Description
from streamlearn.session import Outcome
from streamlearn.summaries.time_phrases import other_terms


def folded(described: Description) -> Description:
    """Give the intercept and the terms that go with the trend and the seasons."""
    if not (time := described.time):
        return described
    return described._replace(intercept=time["intercept"], terms=other_terms(described.terms, time))


def largest_weights(outcome: Outcome, count: int) -> list[tuple[str, Coefficient]]:
    """Name the largest that are in no trend or season. With many labels, the label is first."""
    found = [
        (str(term.key) if label is None else f"{label}: {term.key}", term)
        for label, (weights, *_, time) in outcome.descriptions.items()
        for term in weights.at(weights.ranking(count, time["columns"] if time else ()))
    ]
    return sorted(found, key=lambda named: -abs(named[1].weight * named[1].spread))[:count]


def by_label(parts: Mapping[Any, Mapping[str, Any]]) -> dict[str, Any]:
    """The same keys, with each value keyed by label."""
    return {
        key: {str(y): part[key] for y, part in parts.items()} for key in next(iter(parts.values()))
    }


def multiplier(weight: float) -> float:
    """Give what one more of a feature multiplies the answer by, under a log link."""
    return math.exp(weight) if weight < 700 else math.inf
