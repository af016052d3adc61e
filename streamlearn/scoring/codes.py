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
        self.held: list[float] | None = None

    def sift(self, table: Floats, statuses: NDArray[np.int64]) -> None:
        """Each row starts with its target, which becomes NaN unless it is to be scored now."""
        for row in np.flatnonzero(statuses):
            if statuses[row] == PASSED_OVER_AS_CODE:
                self.rows += 1
                if self.held is not None and self.held[0] == table[row, 0]:
                    self.rows, self.held = self.rows + 1, None
                table[row] = np.nan
            else:
                released, self.held = self.held, table[row].tolist()
                table[row] = released or np.nan

    def export(self) -> dict[str, Any]:
        return {"rows": self.rows, "held": self.held}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.rows, self.held = state["rows"], state["held"]
