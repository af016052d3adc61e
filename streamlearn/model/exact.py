"""The coefficients of a batch fit, which are applied as they are and clip nothing."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from streamlearn.contracts import Block
from streamlearn.contracts.parts import RawTexts
from streamlearn.features import Level, Missing
from streamlearn.features.reading import RowReader
from streamlearn.model.head import Head
from streamlearn.model.learner import Floats, Integers, Learner
from streamlearn.model.terms import Term


class FitHead(Head):
    """Answers with a batch `fit`, until the learner that starts from it has learnt another row."""

    def __init__(self, learner: Learner, fit: Mapping[str, Any]):
        super().__init__(lambda: learner)
        self._fit, self._rows = fit, learner.rows
        self._fixed = FixedModel(fit_terms(fit), fit["intercept"], learner.space.reader)

    @property
    def fit(self) -> Mapping[str, Any] | None:
        return self._fit if self.learner.rows == self._rows else None

    def row_predictor(self) -> Callable[[Mapping[Any, Any]], float]:
        return lambda x: (self._fixed if self.fit else self.learner).predict_row(x)

    def predict_block(self, block: Block, tickets: Integers) -> Floats:
        if self.fit:
            return self._fixed.run_block(block)[:, None]
        return super().predict_block(block, tickets)


def saved_term(term: Term) -> dict[str, Any]:
    name = term.name
    keys = name._asdict() if isinstance(name, Level | Missing) else {"number": name}
    return {**keys, "weight": term.weight, "centre": term.centre, "spread": term.spread}


def fit_terms(fit: Mapping[str, Any]) -> list[Term]:
    return [Term(_name(t), t["weight"], t["centre"], t["spread"]) for t in fit["terms"]]


def _name(saved: Mapping[str, Any]) -> Any:
    if "number" in saved:
        return saved["number"]
    return Level(saved["column"], saved["text"]) if "text" in saved else Missing(saved["column"])


class FixedModel:
    """Unknown names add nothing. A gap counts as its term's centre, and turns its flag on."""

    def __init__(self, terms: Sequence[Term], intercept: float, reader: RowReader):
        self._intercept, self._reader = intercept, reader
        self._weights: dict[Hashable, float] = {}
        self._levels: dict[tuple[Hashable, str], float] = {}
        self._gaps: dict[Hashable, float] = {}
        for name, weight, centre, _ in terms:
            if isinstance(name, Level):
                self._levels[name] = weight
            elif isinstance(name, Missing):
                self._gaps[name.column] = self._gaps.get(name.column, 0.0) + weight
            else:
                self._weights[name] = weight
                self._gaps[name] = self._gaps.get(name, 0.0) + weight * centre

    def run_block(self, block: Block) -> Floats:
        block = self._reader.read_block(block)
        with np.errstate(over="ignore", invalid="ignore"):
            if block.is_sparse:
                return self._intercept + self._sparse(block)
            is_raw = any(isinstance(column, RawTexts) for column in block.categories.values())
            if len(block.sparse.values) or is_raw:
                return np.fromiter(map(self.predict_row, block.to_records()), float)
            return self._intercept + self._table(block)

    def _table(self, block: Block) -> Floats:
        present = set(block.names)
        totals = np.full(len(block), sum(g for key, g in self._gaps.items() if key not in present))
        totals = totals.astype(float)
        for at, name in enumerate(block.names):
            if name in self._gaps:
                values = block.numbers[:, at]
                terms = self._weights.get(name, 0.0) * values
                totals += np.where(np.isfinite(values), terms, self._gaps[name])
        for name, column in block.categories.items():
            weights = [self._levels.get((name, level), 0.0) for level in column.levels]
            totals += np.array([*weights, 0.0]).take(column.codes)
        return totals

    def _sparse(self, block: Block) -> Floats:
        used, which = np.unique(block.sparse.columns, return_inverse=True)
        keys = (
            [block.sparse.names[at] for at in used.tolist()]
            if block.sparse.names
            else used.tolist()
        )
        weights = np.array([self._weight_of(key) for key in keys]).take(which)
        gaps = np.array([self._gaps.get(key, 0.0) for key in keys]).take(which)
        values = block.sparse.values
        rows = np.repeat(np.arange(len(block)), np.diff(block.sparse.starts))
        terms = np.where(np.isfinite(values), weights * values, gaps)
        return np.bincount(rows, terms, len(block)).astype(float)

    def _weight_of(self, key: Hashable) -> float:
        return self._levels.get(key, 0.0) if isinstance(key, Level) else self._weights.get(key, 0.0)

    def predict_row(self, x: Mapping[Any, Any]) -> float:
        numbers, texts = self._reader.split(x, learning=False)
        known = {key: value for key, value in numbers.items() if math.isfinite(value)}
        total = sum(self._weights.get(key, 0.0) * value for key, value in known.items())
        total += sum(gap for key, gap in self._gaps.items() if key not in known)
        total += sum(self._levels.get(level, 0.0) for level in texts.items())
        return self._intercept + total
