"""Where a model is linear."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamlearn.learner.linear import Floats
from streamlearn.learner.terms import Terms

# As the engine has them, in scales: how far out a value counts when learning, and when predicting.
LEARNING_LIMIT, PREDICTING_LIMIT = 10.0, 100.0


def linear_ranges(state: Mapping[str, Any], terms: Terms) -> Floats:
    """For each term, the least and the greatest value that a prediction does not clip."""
    if "vote" not in state["model"]:
        return np.tile([-np.inf, np.inf], (len(terms), 1))
    columns, sparse = state["columns"], state["sparse"]
    full = PREDICTING_LIMIT if state["model"]["vote"] >= 0 else LEARNING_LIMIT
    limits = np.where(columns["limit"] == LEARNING_LIMIT, full, columns["limit"])
    scale_of = np.zeros(terms.names.size)
    scale_of[sparse["id"]] = sparse["scale"]
    reach = np.concatenate([limits * columns["scale"], full * scale_of[terms.ids]])
    return np.column_stack([terms.centres - reach, terms.centres + reach])
