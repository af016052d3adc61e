"""Finds the features that set each of a bandit's actions apart from the others."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.features import Level, Missing
from streamlearn.model.coefficients import Tail
from streamlearn.session import Outcome
from streamlearn.summaries.weights import is_shown_level

# So many of each action's largest weights are compared.
_WEIGHTS_COMPARED = 500


def favouring_features(outcome: Outcome, count: int) -> dict[str, Floats]:
    """Give the features that most set the actions apart, with each one's lead over their mean."""
    _, *actions = outcome.descriptions.values()
    effects = defaultdict[object, Floats](lambda: np.zeros(len(actions)))
    for at, (weights, *_) in enumerate(actions):
        for term in weights.at(weights.ranking(_WEIGHTS_COMPARED)):
            if not isinstance(term.name, Tail | Missing) and is_shown_level(term.key):
                is_level = isinstance(term.name, Level)
                effects[term.name][at] = term.weight * (1.0 if is_level else term.spread)
    columns = defaultdict[object, list[Floats]](list)
    for name, own in effects.items():
        if isinstance(name, Level):
            columns[name.column].append(own)
    # What all the levels of a column add is no effect of any one of them.
    for levels in (levels for levels in columns.values() if len(levels) > 1):
        mean = np.mean(levels, axis=0)
        for own in levels:
            own -= mean
    ahead = [(str(name), own - own.mean()) for name, own in effects.items()]
    return dict(sorted(ahead, key=lambda feature: -abs(feature[1]).max())[:count])
