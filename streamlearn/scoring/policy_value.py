"""A doubly robust estimate of a policy's mean reward, from a log of another's choices."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.scoring.interval import DEFAULT_DELTA, RiskInterval

# The log must hold the policy's actions in this many rows, by their effective number.
LEAST_EFFECTIVE_ROWS = 100
# The importance weights average 1, unless the log never takes some of the policy's actions. They
# may fall short by this share, or by this many standard errors.
_SHORTFALL, _STANDARD_ERRORS = 0.02, 3.0
# In standard deviations of the terms, this grid suits up to 1e10 rows.
_LEVELS = 16


class PolicyValue:
    """Sums each row's term of the estimate, its reward and its importance weight."""

    def __init__(self) -> None:
        self.rows = 0
        self._sums, self._squares = np.zeros(3), np.zeros(3)
        # The sums are taken from the first reward, so that a large one costs no digits.
        self._origin = np.zeros(3)
        self._heaviest = 1.0

    def add(self, terms: Floats, rewards: Floats, weights: Floats) -> None:
        """Take some more rows."""
        if len(terms):
            self._origin[:2] = self._origin[0] if self.rows else rewards[0]
            shifted = np.column_stack([terms, rewards, weights]) - self._origin
            self._sums += shifted.sum(axis=0)
            self._squares += np.square(shifted).sum(axis=0)
            self._heaviest = max(self._heaviest, float(weights.max()))
            self.rows += len(terms)

    def summary(self) -> dict[str, Any]:
        """Give the keys of `policy_value`."""
        rows, means = self.rows, self._sums / self.rows
        estimate, logged, support = (means + self._origin).tolist()
        terms, rewards, weights = np.sqrt((self._squares / rows - means**2).clip(0)).tolist()
        effective = rows * support**2 / (support**2 + weights**2) if support else 0.0
        # One more row of the heaviest weight stands for those that the log happens to lack.
        spread = math.hypot(terms, self._heaviest * rewards / math.sqrt(rows))
        margin = spread * RiskInterval(1.0, _LEVELS)._margin(rows, DEFAULT_DELTA) / rows
        is_covered = 1 - support <= max(_SHORTFALL, _STANDARD_ERRORS * weights / math.sqrt(rows))
        if not is_covered:
            # For the other rows there is only the model's word.
            margin += (1 - support) * _STANDARD_ERRORS * rewards
        return {
            "estimate": estimate,
            "lower": estimate - margin,
            "upper": estimate + margin,
            "logged": logged,
            "effective_rows": effective,
            "support": min(support, 1.0),
            "is_covered": is_covered,
            "is_reliable": is_covered and effective >= LEAST_EFFECTIVE_ROWS,
        }
