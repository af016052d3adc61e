"""The weights, terms and parts of time of a model in memory, as they are shown."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any

from streamlearn.model import Model, Term, Terms
from streamlearn.model.nonlinear.reading import purified
from streamlearn.model.timing.parts import describe_time
from streamlearn.summaries.time_phrases import other_terms


class Weights:
    def __init__(self, model: Model):
        self.model = model

    @functools.cached_property
    def terms(self) -> Terms:
        return self.model.learner.terms()

    @functools.cached_property
    def tables(self) -> list[Mapping[str, Any]]:
        """List the shapes and pairs that are in no season. With many labels, the first one's."""
        tables = [table.as_json() for table in purified(self.model.learner.tables())]
        return other_terms(tables, self.time)

    @functools.cached_property
    def times(self) -> dict[Any, dict[str, Any] | None]:
        """Give the `time` of `--json` for each of many labels, or else under None."""
        parts = self.model.head.parts() or {None: self.model.learner}
        return {label: describe_time(self.model, part) for label, part in parts.items()}

    @property
    def time(self) -> dict[str, Any] | None:
        """Give the trend, the seasons and the level. With many labels, the first one's."""
        return next(iter(self.times.values()))

    @property
    def intercept(self) -> float:
        """Give the intercept that goes with `largest_weights` and `time`."""
        return float(self.time["intercept"]) if self.time else self.model.learner.intercept

    def largest_weights(self, count: int) -> list[tuple[str, Term]]:
        """Name the largest that are not part of `times`. With many labels, the label is first."""
        parts = self.model.head.parts()
        folded = {y: time["columns"] if time else () for y, time in self.times.items()}
        if not parts:
            return [(str(term.key), term) for term in self.terms.largest(count, folded[None])]
        found = [
            (f"{y}: {t.key}", t)
            for y, part in parts.items()
            for t in part.terms().largest(count, folded[y])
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
