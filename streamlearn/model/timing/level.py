"""Solves the level's regressions, and lets it rest when the errors no longer persist."""

from __future__ import annotations

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine.level_state import (
    CONSTANT,
    FIRST_LATER,
    HORIZONS,
    INPUTS,
    LATE_ROW,
    LEAD,
    NEXT_ROW,
    RATES,
    SAME_TIME,
)
from streamlearn.engine.memory import Memory

# In standard errors.
_RESTING_SCORE = 2.0
# The prior standard deviation of a coefficient at the first two horizons, and at the later ones.
_SPREAD, _LATER_SPREAD = 0.4, 0.2
# At the first two horizons, the priors of the inputs that have not paid shrink in so many rounds.
_ROUNDS = 3
# A later horizon's prior is centred on this share of the one before it, and that of late rows
# on the second share of the next row's.
_CARRY, _LATE_CARRY = 0.8, 0.5
# An old copy has no lead and no key. Its slower structures are left out too: with them a horizon
# learns to undo the structure's early faults, and goes on doing so when those are gone.
_LATER_INPUTS = np.array([*range(len(RATES)), VECTOR_WIDTH, VECTOR_WIDTH + 1, CONSTANT])
_LATER_PAIRS = np.ix_(_LATER_INPUTS, _LATER_INPUTS)


def set_priors(level: Memory, lead_share: float) -> None:
    """Reset the level's regressions to their priors, ready for when it wakes."""
    horizons = level.parts["horizons"]["horizon"]
    horizons["gram"] = horizons["moments"] = horizons["coefficients"] = 0.0
    horizons["coefficients"][:LATE_ROW, LEAD] = lead_share


def solve_level(level: Memory, lead_share: float) -> None:
    """Solve each horizon's ridge regression."""
    horizons = level.parts["horizons"]["horizon"]
    grams, moments = horizons["gram"].reshape(-1, INPUTS, INPUTS), horizons["moments"]
    coefficients, fits = horizons["coefficients"], horizons["fit"]
    prior = _first_prior(grams[NEXT_ROW], moments[NEXT_ROW], lead_share)
    for at in (NEXT_ROW, SAME_TIME):
        prior = coefficients[at] = _ridge(grams[at], moments[at], prior, _SPREAD**-2, _ROUNDS)
    # Errors that overlap tell no more than one: those of a wait's rows, and below of a period's.
    if wait := level.parts["questions"]["wait"]:
        prior, ridge = _LATE_CARRY * coefficients[NEXT_ROW], (1 + wait) * _SPREAD**-2
        coefficients[LATE_ROW] = _ridge(grams[LATE_ROW], moments[LATE_ROW], prior, ridge, 1)
    if not level["step"]:  # With no times, no row lies further ahead than the next.
        return
    prior = coefficients[NEXT_ROW, _LATER_INPUTS]
    for at in range(FIRST_LATER, HORIZONS):
        ridge = horizons["period"][at] * _LATER_SPREAD**-2
        prior = _ridge(
            grams[at][_LATER_PAIRS], moments[at, _LATER_INPUTS], _CARRY * prior, ridge, 1
        )
        coefficients[at, _LATER_INPUTS] = prior
        if not fits["rows"][at]:
            fits["size"][at] = max(fits["size"][at - 1], level.parts["structure_fit"]["size"])
            horizons["usual_level"][at] = horizons["usual_level"][at - 1]


def forget(level: Memory, kept: float, unit: float) -> None:
    """Decay the level's sums. `kept` is the rows now over those at the next checkpoint.

    It fades further as the structure's error falls, since it then describes a worse structure.
    """
    error, earlier = level.parts["structure_fit"]["size"] * unit, level["checked_error"]
    level["checked_error"], fall = error, (error / earlier) ** 2 if earlier > error else 1.0
    horizons = level.parts["horizons"]["horizon"]
    for name in ("gram", "moments"):
        horizons[name] *= kept * kept
        horizons[name][FIRST_LATER:] *= fall
    for name in ("mass", "errors", "structures"):
        level[name][1:] *= fall


def shift_structure(level: Memory, change: float) -> None:
    """Restate the means after a solve has moved the structure by `change`."""
    level["errors"] -= change * level["mass"]
    level["structures"] += change * level["mass"]
    level["drift"] += change


def may_rest(level: Memory) -> bool:
    """Say whether no test finds that the errors persist."""
    sums, squares = level.parts["watch"]["sums"], level.parts["watch"]["squares"]
    return bool((sums <= _RESTING_SCORE * np.sqrt(squares)).all())


def forget_evidence(level: Memory, kept: float) -> None:
    """Decay the sums that test whether the errors persist."""
    watch = level.parts["watch"]
    watch["sums"] *= kept
    watch["squares"] *= kept * kept


def _first_prior(gram: Floats, moments: Floats, lead_share: float) -> Floats:
    """Give the next row's prior: the last target if errors persist, and otherwise the lead."""
    persistence = np.clip(moments[0] / gram[0, 0], 0, 1) ** 2 if gram[0, 0] > 0 else 0.0
    prior = np.zeros(INPUTS)
    prior[[0, VECTOR_WIDTH]], prior[LEAD] = persistence, lead_share * (1 - persistence)
    return prior


def _ridge(gram: Floats, moments: Floats, prior: Floats, ridge: float, rounds: int) -> Floats:
    """Solve a ridge regression around `prior`. Later rounds fit each ridge by MacKay's rule."""
    if not gram.any():
        return prior
    # Inputs may be copies of each other, to the last bit.
    least = ridge + 1e-12 * gram.trace()
    ridges, pulls = np.full(len(prior), least), moments - gram @ prior
    for _ in range(rounds):
        covariance = np.linalg.inv(gram + np.diag(ridges))
        change: Floats = covariance @ pulls
        known = 1 - ridges * covariance.diagonal()
        ridges = np.maximum(known / (change * change + 1e-12), least)
    return prior + change if np.isfinite(change).all() else prior
