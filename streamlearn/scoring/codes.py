"""Keeps the rows whose target is a code for "missing" out of the scores."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.engine.state import PASSED_OVER_AS_CODE
from streamlearn.scoring.baselines import Floats


class CodedRows:
    """A code is known only when it recurs, so the latest row that may hold one is `held` back."""

    def __init__(self) -> None:
        self.rows = 0
        self.held: tuple[float, float] | None = None

    def sift(
        self, targets: Floats, predictions: Floats, statuses: NDArray[np.int64]
    ) -> tuple[Floats, Floats]:
        """The targets and predictions to score now, with NaN for the target of any other row."""
        if not statuses.any():
            return targets, predictions
        targets, predictions = targets.copy(), predictions.copy()
        for row in np.flatnonzero(statuses):
            target = float(targets[row])
            if statuses[row] == PASSED_OVER_AS_CODE:
                targets[row] = np.nan
                self.rows += 1
                if self.held is not None and self.held[0] == target:
                    self.rows, self.held = self.rows + 1, None
            else:
                released, self.held = self.held, (target, float(predictions[row]))
                targets[row], predictions[row] = released or (np.nan, np.nan)
        return targets, predictions

    def export(self) -> dict[str, Any]:
        return {"rows": self.rows, "held": self.held and list(self.held)}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.rows, self.held = state["rows"], state["held"] and tuple(state["held"])
