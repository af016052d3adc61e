"""The head for a log link: a target that is never negative, perhaps over an exposure."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.contracts.parts import RawTexts
from streamlearn.errors import DataError, UsageError
from streamlearn.model.heads.head import Head, NewLearner
from streamlearn.model.late.waiting import Events
from streamlearn.model.row_values import checked_target, checked_weight


class LogHead(Head):
    """A number's head that learns the rate per exposure, and weighs each row by its exposure."""

    def __init__(self, new_learner: NewLearner):
        super().__init__(new_learner)
        self._column = self.learner.settings.exposure
        self._takes_zero = bool(np.isfinite(self.learner.loss([0.0], [0.0])[0]))
        schema = self.learner.space.reader.schema
        if self._column is not None and self._column not in schema.identifiers:
            schema.identifiers.append(self._column)

    def row_learner(self) -> Callable[[Mapping[Any, Any], Any, Any], None]:
        def learn(x: Mapping[Any, Any], y: Any, weight: Any) -> None:
            x, exposure = self._split(x)
            if reason := self._objection(y := checked_target(y), exposure):
                raise DataError(f"The row cannot be learnt: {reason[1]}.")
            self.learner.learn_row(x, y / (exposure or 1.0), checked_weight(weight) * exposure)

        return learn

    def row_predictor(self) -> Callable[[Mapping[Any, Any]], Any]:
        def predict(x: Mapping[Any, Any]) -> float:
            x, exposure = self._split(x)
            return self.learner.predict_row(x) * (exposure if 0 <= exposure < math.inf else 1.0)

        return predict

    def objections(self, block: Block) -> dict[int, tuple[str | None, str]]:
        targets, exposures = self.targets(block), self._exposures(block)
        is_sure = (
            (targets >= 0 if self._takes_zero else targets > 0)
            & (exposures > 0)
            & (exposures < np.inf)
        )
        rows = np.flatnonzero(np.isfinite(targets) & ~is_sure).tolist()
        found = {row: self._objection(targets[row], exposures[row]) for row in rows}
        return {row: reason for row, reason in found.items() if reason}

    def learn_block(
        self, block: Block, out: Floats, tickets: Integers, events: Events | None = None
    ) -> None:
        if self._column is None:
            super().learn_block(block, out, tickets)
            return
        exposures, weights = self.exposures_of(block), 1.0 if block.weight is None else block.weight
        rates = self.targets(block) / np.where(exposures > 0, exposures, 1.0)
        try:
            super().learn_block(
                replace(block, target=rates, weight=weights * exposures), out, tickets
            )
        finally:
            out[:, 0] *= exposures

    def predict_block(self, block: Block, tickets: Integers) -> Floats:
        out = super().predict_block(block, tickets)
        out[:, 0] *= self.exposures_of(block)
        return out

    def _objection(self, target: float, exposure: float) -> tuple[str | None, str] | None:
        if target < 0 or (target == 0 and not self._takes_zero):
            kind = "from 0" if self._takes_zero else "above 0"
            return (
                self.learner.space.reader.schema.target,
                f"the target is {target:g}, and this loss needs numbers {kind}",
            )
        if not 0 <= exposure < math.inf or (target and not exposure):
            value = "missing" if math.isnan(exposure) else exposure
            return str(self._column), f"the exposure {self._column!r} is {value}"
        return None

    def _split(self, x: Mapping[Any, Any]) -> tuple[Mapping[Any, Any], float]:
        if self._column is None:
            return x, 1.0
        rest = dict(x)
        try:
            return rest, float(rest.pop(self._column, None))
        except (TypeError, ValueError):
            return rest, math.nan

    def _exposures(self, block: Block) -> Floats:
        if self._column is None:
            return np.ones(len(block))
        if isinstance(block.categories.get(self._column), RawTexts):
            return np.array([self._split(x)[1] for x in block.to_records()], float)
        if (found := block.numbers_of(self._column)) is None and not self.learner.rows:
            raise UsageError.unknown(
                "numeric column for the exposure", str(self._column), map(str, block.names)
            )
        return np.full(len(block), np.nan) if found is None else found

    def exposures_of(self, block: Block) -> Floats:
        """Give what multiplies each rate. A row with no exposure is answered with its rate."""
        exposures = self._exposures(block)
        return np.where((exposures >= 0) & (exposures < np.inf), exposures, 1.0)
