"""Solves the time stage by generalised least squares, with a noise for each time scale.

A trend or a long season shows only in the contrasts of long blocks. So it is judged against the
noise at that scale, which on a wandering series is far larger than that between neighbours.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine.memory import Memory
from streamlearn.engine.ordered_columns import is_among
from streamlearn.engine.time_state import (
    CLOCK,
    DAILY,
    DAILY_BY_WEEKDAY,
    DAY,
    DAY_WAVES,
    MATRICES,
    NO_COLUMN,
    STEADY,
    TARGET,
    WEEKDAY_WAVES,
    WEEKDAYS,
    YEAR_WAVES,
    YEARLY,
)
from streamlearn.model.timing.threads import one_thread

# Each own column is a group of features, and these follow. A group learns its prior's variance.
_WEEK, _YEAR, _DAY, _DAY_BY_WEEKDAY = range(VECTOR_WIDTH, VECTOR_WIDTH + 4)
# As shares of the target's variance.
FIRST_PRIOR, _LEAST_PRIOR, _GREATEST_PRIOR = 0.1, 1e-8, 1e3
# The prior variance of the steady answer's factor, and the same if that must stay at 1.
_STEADY_VARIANCE, _PINNED_VARIANCE = 0.25, 1e-30
# A scale's noise is shrunk towards the growth of those below it, as if by so many contrasts.
_PRIOR_CONTRASTS, _GREATEST_GROWTH = 4.0, 16.0
# Beyond its range a slope goes on at half its size if it is this many standard errors from 0, and
# the second over the rows, since a short series says little of its slow noise.
_SURE_SLOPE, _YOUNG_DOUBT = 4.5, 300.0
_HALF_YEAR = 182 * DAY
_FORGETTING = 0.5
# Fewer could not tell the noise between ticks.
_LEAST_TICKS = 12
# The first solve also finds the noises, in so many rounds.
_FIRST_ROUNDS = 3


class _Evidence(NamedTuple):
    """The sums over the features that have varied, starting with the target."""

    features: Integers
    matrices: Floats  # (scales, features, features)
    counts: Floats


def solve_stage(stage: Memory, ordered: list[int], link_noise: float, is_bound: bool) -> None:
    """Set the weights from the rows so far, and then forget a little.

    The `ordered` columns are those whose slopes must earn their way beyond the range. If the model
    `is_bound` by a radius or a penalty, the steady answer is not scaled, as that would undo it.
    Under a link, no scale is quieter than `link_noise`, which is otherwise 0.
    """
    if stage["counts"][1:].sum() < _LEAST_TICKS or not stage["masses"].any():
        return
    with np.errstate(all="ignore"), one_thread():
        evidence = _gather(stage)
        try:
            solution = _solve(stage, evidence, link_noise, is_bound)
        except np.linalg.LinAlgError:
            solution = None
    stage["is_solved"] = solution is not None
    if solution is not None:
        _adopt(stage, evidence, *solution, ordered)
    kept = (max(stage["solved_rows"], 1) / stage["rows"]) ** _FORGETTING
    stage.parts["matrices"]["value"] *= kept
    stage["counts"] *= kept
    stage["masses"] *= kept
    stage["solved_rows"] = stage["rows"]


def pooled_means(stage: Memory) -> tuple[Floats, float]:
    """Give the features' means over all the rows, and the rows' mass."""
    masses, blocks = stage["masses"], stage.parts["means"]["value"].reshape(-1, stage["size"])
    return masses @ blocks / masses.sum(), float(masses.sum())


def add_contrast(stage: Memory, contrast: Floats, mass: float) -> None:
    """Add a contrast to the matrix of the longest scale that has any."""
    scale = int(np.flatnonzero(stage["counts"]).max(initial=1))
    stored = stage.parts["matrices"]["value"].reshape(MATRICES, -1)
    lower = np.tril_indices(stage["size"])
    places = _packed_places(stage["size"])[lower]
    stored[scale, places] += mass * np.outer(contrast, contrast)[lower]
    stage["counts"][scale] += 1


def slow_part(stage: Memory) -> float:
    """Give the stage's answer at the latest tick, with the quick seasons at their recent means."""
    size = stage["size"]
    latest, row = stage.parts["means"]["value"][:size], stage["recent"][:size].copy()
    row[YEARLY:DAILY], row[STEADY] = latest[YEARLY:DAILY], 0.0
    row[CLOCK:VECTOR_WIDTH] = latest[CLOCK:VECTOR_WIDTH]
    return float(stage["intercept"] + stage["weights"][:size] @ row)


def trust_of(stage: Memory) -> float:
    """Give the share of the stage's regression that counts in an answer."""
    return float(stage["trust"]) if stage["is_running"] and stage["is_solved"] else 0.0


def latest_baseline(stage: Memory) -> float:
    """Give the answer of a typical row at the latest value of the clock, without the level."""
    trust, typical = trust_of(stage), float(stage.parts["typical"]["answer"])
    return typical + trust * (slow_part(stage) - typical) if trust else typical


def _gather(stage: Memory) -> _Evidence:
    """Unpack the matrices, and add the contrasts between the blocks that are still open."""
    size, masses = stage["size"], stage["masses"]
    blocks, packed = stage.parts["means"]["value"].reshape(-1, size), _packed_places(size)
    stored = stage.parts["matrices"]["value"].reshape(MATRICES, -1)
    first, *others = np.flatnonzero(masses).tolist()
    means, mass, below, open_contrasts = blocks[first].copy(), masses[first], first, []
    for block in others:
        gap, share = blocks[block] - means, masses[block] / (masses[block] + mass)
        scale = min(max((block + below + 1) // 4, 1), MATRICES - 1)
        open_contrasts.append((scale, gap * math.sqrt(mass * share)))
        means, mass, below = means + share * gap, mass + masses[block], block
    varies = stored[:, packed.diagonal()].any(axis=0)
    varies[CLOCK:VECTOR_WIDTH] &= stage["sources"][CLOCK:] != NO_COLUMN
    varies[TARGET] = varies[STEADY] = True
    features, counts = np.flatnonzero(varies), stage["counts"].copy()
    last = max([*np.flatnonzero(counts).tolist(), *(scale for scale, _ in open_contrasts), 1])
    matrices = stored[: last + 1].take(packed[np.ix_(features, features)], axis=1)
    for scale, contrast in open_contrasts:
        matrices[scale] += np.outer(contrast[features], contrast[features])
        counts[scale] += 1
    return _Evidence(features, matrices, counts[: last + 1])


def _solve(
    stage: Memory, evidence: _Evidence, link_noise: float, is_bound: bool
) -> tuple[Floats, Floats] | None:
    """Give the weights and their variances. Take a step for the noises and the priors too."""
    features, matrices, counts = evidence.features[1:], evidence.matrices, evidence.counts
    spreads = np.einsum("jii->i", matrices) / max(counts.sum(), 1.0)
    unit = 1.0 if link_noise else spreads[TARGET]
    if not 0 < unit < math.inf:
        return None
    all_groups, all_shares = _groups_and_shares()
    groups, shares = all_groups[features], all_shares[features]
    is_own = features < VECTOR_WIDTH
    shares = np.where(is_own, 1 / spreads[1:], shares) * unit
    span = stage["highest"][CLOCK] - stage["lowest"][CLOCK]
    # A season counts only once it has begun to repeat.
    repeats = np.where(groups == _YEAR, np.clip(span / _HALF_YEAR - 1.5, 1e-6, 1) ** 2, 1.0)
    centres = 1.0 * (features == STEADY)
    noises = stage["noises"][: len(counts)]
    noises[:] = np.maximum.accumulate(noises if noises[0] else np.full(len(noises), unit))
    for _ in range(1 if stage["solved_rows"] else _FIRST_ROUNDS):
        priors = stage["priors"][groups] * shares * repeats
        priors[0] = _PINNED_VARIANCE if is_bound else _STEADY_VARIANCE
        # Contrasts between neighbours are quiet, but also the most misled by a wrong model.
        precisions = 1 / np.maximum(noises, link_noise)
        precisions[1] = precisions[min(2, len(noises) - 1)]
        joint = np.tensordot(precisions, matrices, 1)
        roots = np.sqrt(priors)
        scaled = joint[1:, 1:] * roots * roots[:, None]
        scaled[np.diag_indices_from(scaled)] += 1 + 1e-11 * scaled.diagonal()
        covariance = np.linalg.inv(scaled) * roots * roots[:, None]
        weights = centres + covariance @ (joint[1:, 0] - joint[1:, 1:] @ centres)
        if not np.isfinite(weights).all():
            return None
        _update_priors(stage["priors"], groups, weights**2 / shares, covariance.diagonal() / priors)
        residual = np.append(1.0, -weights)
        used = matrices[:, 1:, 1:].reshape(len(noises), -1) @ covariance.ravel() * precisions
        _update_noises(noises, matrices @ residual @ residual, np.maximum(counts - used, 0), unit)
    return weights, covariance.diagonal()


def _update_priors(priors: Floats, groups: Integers, squares: Floats, unknown: Floats) -> None:
    """Update the priors by MacKay's rule. `unknown` is posterior over prior variance."""
    known = np.bincount(groups, np.maximum(1 - unknown, 0), len(priors))
    found = (np.bincount(groups, squares, len(priors)) + priors) / (known + 1)
    priors[:] = found.clip(_LEAST_PRIOR, _GREATEST_PRIOR)
    # A season that the steady answer holds must stay free to take over from it.
    priors[_WEEK:] = np.maximum(priors[_WEEK:], FIRST_PRIOR)


def _update_noises(noises: Floats, squares: Floats, free: Floats, unit: float) -> None:
    """Estimate each scale's noise. One with few contrasts continues the growth of those below."""
    below, growth = 1e-12 * unit, 1.0
    for scale in range(len(noises)):
        is_first = not free[:scale].any()
        expected = noises[scale] if is_first else below * growth
        found = (squares[scale] + _PRIOR_CONTRASTS * expected) / (free[scale] + _PRIOR_CONTRASTS)
        if not free[: scale + 1].any():
            noises[scale] = noises[min(scale + 1, len(noises) - 1)] / 2
            continue
        noises[scale] = max(found, below)
        if scale > 1:
            growth = math.sqrt(growth * min(noises[scale] / below, _GREATEST_GROWTH))
        below = noises[scale]


def _adopt(
    stage: Memory, evidence: _Evidence, found: Floats, variances: Floats, ordered: list[int]
) -> None:
    size, features = stage["size"], evidence.features[1:]
    weights, doubts = np.zeros((2, size))
    weights[features], doubts[features] = found, variances
    stage["weights"][:size], recent = weights, stage["recent"][:size]
    stage["intercept"] = stage["origins"][TARGET] + recent[TARGET] - weights @ recent
    own, is_ordered = weights[:VECTOR_WIDTH], is_among(stage["sources"], ordered)
    sure = _SURE_SLOPE + _YOUNG_DOUBT / stage["rows"]
    support = 1 / (1 + (sure**2 * doubts[:VECTOR_WIDTH] / (own**2 + 1e-300)) ** 4)
    stage["far_weights"] = own * support
    stage["is_ordered"] = is_ordered


@functools.cache
def _packed_places(size: int) -> Integers:
    """Give the place of each cell of a symmetric matrix in its padded lower triangle."""
    rows = np.arange(size)
    widths = (rows | VECTOR_WIDTH - 1) + 1
    starts = np.cumsum(widths) - widths
    places: Integers = starts[np.maximum.outer(rows, rows)] + np.minimum.outer(rows, rows)
    return places


@functools.cache
def _groups_and_shares() -> tuple[Integers, Floats]:
    """Give each feature's group, and its share of the group's prior. Short waves get less."""

    def harmonics(count: int) -> Floats:
        return np.repeat(1.0 / np.arange(1, count + 1), 2)

    starts = [WEEKDAYS, YEARLY, DAILY, DAILY_BY_WEEKDAY]
    shares = [
        np.ones(YEARLY),
        harmonics(YEAR_WAVES) ** 2,
        harmonics(DAY_WAVES) ** 2,
        np.tile(harmonics(WEEKDAY_WAVES), 7),
    ]
    features = np.arange(sum(map(len, shares)))
    groups = np.minimum(features, VECTOR_WIDTH - 1) + np.searchsorted(starts, features, "right")
    return groups, np.concatenate(shares)
