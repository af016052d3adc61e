"""The head for a batch fit, whose coefficients are applied as they are and clip nothing."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.engine import Rows
from streamlearn.features import FeatureSpace, Level, Missing
from streamlearn.features.loops.state import COMMON_ROWS
from streamlearn.features.vocabulary import disguised
from streamlearn.model.coefficients import Coefficient
from streamlearn.model.effects.margin import Margin
from streamlearn.model.effects.timing import Ramps
from streamlearn.model.heads.head import Head
from streamlearn.model.learner import Learner


class FitHead(Head):
    """Answers with a batch `fit`, until the learner that starts from it has learnt another row."""

    def __init__(self, learner: Learner, fit: Mapping[str, Any]):
        super().__init__(lambda: learner)
        self._fit, self._rows = fit, learner.rows
        self.margin = _margin_of(fit, learner.space)

    @property
    def fit(self) -> Mapping[str, Any] | None:
        return self._fit if self.learner.rows == self._rows else None

    def row_predictor(self) -> Callable[[Mapping[Any, Any]], float]:
        def predict(x: Mapping[Any, Any]) -> float:
            if not self.fit:
                return self.learner.predict_row(x)
            with self.learner.lock:
                return self._answer(self.learner.encoder.row_of(x))

        return predict

    def predict_block(self, block: Block, tickets: Integers) -> Floats:
        if self.fit:
            return self.margin.parts(self.learner.encode(block)).total[:, None]
        return super().predict_block(block, tickets)

    @np.errstate(over="ignore", invalid="ignore")
    def _answer(self, row: Rows) -> float:
        """Answer one row. Without a gap, which makes the sum NaN, it needs only two products."""
        margin = self.margin
        total = margin.constant + float(row.numbers[0].dot(margin.columns.weights))
        total += float(margin.weights[row.features].dot(row.values))
        return total if math.isfinite(total) else float(margin.parts(row).total[0])


def shown_name(name: Hashable, crowded: Mapping[Hashable, int]) -> Hashable:
    """Disguise a fit's name if it is rare. `crowded` has the rows of each name among many."""
    return disguised(name) if crowded.get(name, COMMON_ROWS) < COMMON_ROWS else name


def saved_terms(
    terms: Sequence[Coefficient], crowded: Mapping[Hashable, int]
) -> list[dict[str, Any]]:
    """Give a fit's terms as plain containers. The disguised come last, by their hashes."""
    shown = [term._replace(name=shown_name(term.name, crowded)) for term in terms]
    pairs = list(zip(terms, shown, strict=True))
    hidden = sorted((b for a, b in pairs if a.name != b.name), key=lambda term: str(term.name))
    return list(map(_saved_term, [*(b for a, b in pairs if a.name == b.name), *hidden]))


def _saved_term(term: Coefficient) -> dict[str, Any]:
    name = term.name
    keys = name._asdict() if isinstance(name, Level | Missing) else {"number": name}
    return {**keys, "weight": term.weight, "centre": term.centre, "spread": term.spread}


def fit_terms(fit: Mapping[str, Any]) -> list[Coefficient]:
    """Read the coefficients of a saved fit."""
    return [Coefficient(_name(t), t["weight"], t["centre"], t["spread"]) for t in fit["terms"]]


def _name(saved: Mapping[str, Any]) -> Any:
    if "number" in saved:
        return saved["number"]
    return Level(saved["column"], saved["text"]) if "text" in saved else Missing(saved["column"])


def _margin_of(fit: Mapping[str, Any], space: FeatureSpace) -> Margin:
    """Number a fit's terms as its learner does. A gap counts as its term's centre, with a flag."""
    columns, weights = space.columns, np.zeros(space.vocabulary.size)
    slopes, gaps = np.zeros((2, len(columns)))
    for name, weight, centre, _ in fit_terms(fit):
        if name in columns:
            slopes[columns[name]] = weight
            gaps[columns[name]] += weight * centre
        elif isinstance(name, Missing) and name.column in columns:
            gaps[columns[name.column]] += weight
        else:
            weights[space.vocabulary.feature_for(name)] += weight
    ends = np.full(len(columns), np.inf)
    return Margin(
        constant=fit["intercept"],
        names=list(columns),
        columns=Ramps(np.arange(len(columns)), slopes, np.zeros(len(columns)), -ends, ends),
        gaps=gaps,
        weights=weights,
        limits=np.full(len(weights), np.inf),
    )
