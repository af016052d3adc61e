"""Solves the regression of each horizon of the series stage, and decides how far to trust it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats
from streamlearn.engine.memory import Memory
from streamlearn.engine.series_state import (
    CANDIDATES,
    LAST_TARGET,
    LONG_SEASON_LAG,
    QUICK_ERROR,
    SEASON_ERROR,
    SEASON_LAG,
    SEASON_TARGET,
)

# The records of `engine/series_state.py`, by field.
Forecasters = NDArray[np.void]

# What is expected of no rows: mostly the last target, and part of the series' own season.
_FIRST_PRIOR = np.zeros(CANDIDATES)
_FIRST_PRIOR[[LAST_TARGET, QUICK_ERROR, SEASON_ERROR]] = 0.6, 0.2, 0.3
# How far a coefficient is expected to lie from that, and from its value at the horizon before.
_FIRST_SPREAD, _SPREAD = 0.4, 0.06
# The priors are Student's t with these degrees of freedom, and are fitted in so many rounds.
_FREEDOM, _ROUNDS = 0.2, 3
# Series move together, so their rows count for less, by their number to this power.
_ALIKE = 0.25
# The stage is solved when its rows have grown by this factor. Row t counts as t to the power below.
_GROWTH, _RECENCY, _LEAST_KEPT = 1.1, 6, 0.3
# A horizon with fewer rows than this goes on from the ones before it.
_ROWS_TO_TELL = 8
# The share of a forecast that would have done best is multiplied by the first. The share that is
# expected counts as the second, in squared errors.
_BENEFIT_OF_DOUBT, _PRIOR_EVIDENCE = 1.25, 5.0
# A lone series has the rest of the model to fall back on. Without evidence its trust falls by the
# first from one horizon to the next, and no more is added than the second times what was tested.
_LONE_FADING, _LONE_REACH, _TESTED_KEPT = 0.5, 1.5, 0.75


def set_priors(stage: Memory) -> None:
    """Reset each horizon's regression to its prior."""
    forecasters = stage.parts["forecasters"]["forecaster"]
    forecasters["size"], forecasters["coefficients"] = 1.0, _FIRST_PRIOR
    forecasters["trust"], forecasters["limit"] = stage["is_panel"], np.inf


def solve_stage(stage: Memory, has_lags: bool) -> None:
    """Solve each horizon around the one before it, if the rows have grown enough."""
    if stage["rows"] <= _GROWTH * stage["solved_rows"]:
        return
    forecasters = stage.parts["forecasters"]["forecaster"]
    grams, prior = _grams_of(forecasters), _FIRST_PRIOR
    overlaps = _overlaps(forecasters, stage.parts["pool"]["count"])
    for at, (moments, overlap) in enumerate(zip(forecasters["moments"], overlaps, strict=True)):
        spread = _SPREAD if at else _FIRST_SPREAD
        prior = _ridge(grams[at] / overlap, moments / overlap, prior, spread)
        forecasters["coefficients"][at] = prior
    _extend_sizes(forecasters)
    _set_trust(forecasters, overlaps, bool(stage["is_panel"]), has_lags)
    kept = max((stage["solved_rows"] / stage["rows"]) ** _RECENCY, _LEAST_KEPT)
    for name in ("gram", "moments", "squares"):
        forecasters[name] *= kept
    for name in ("products", "squares"):
        forecasters["gate"][name] *= kept
    stage["solved_rows"] = stage["rows"]


def leave_out_shape(stage: Memory) -> None:
    """Forecast from each series' own past alone, as for rows that lack the model's features.

    The same normal equations are solved under the condition that the shape cancels out. That holds
    if the coefficients of the candidates that are past targets add up to 1. Nothing is to be learnt
    afterwards.
    """
    forecasters, lags = stage.parts["forecasters"]["forecaster"], np.zeros(CANDIDATES)
    grams, first_size = _grams_of(forecasters), forecasters["size"][0]
    lags[[LAST_TARGET, SEASON_LAG, SEASON_TARGET, LONG_SEASON_LAG]] = 1.0
    # A candidate that has never been there would count as the shape.
    lags *= (grams[0].diagonal() > 0) | (np.arange(CANDIDATES) == LAST_TARGET)
    prior = np.eye(CANDIDATES)[LAST_TARGET]
    others = np.eye(CANDIDATES) - np.outer(prior, lags)
    for at, overlap in enumerate(_overlaps(forecasters, stage.parts["pool"]["count"])):
        own, gram, loss = forecasters[at], grams[at], 1.0
        pulls, spread = others.T @ (own["moments"] - gram @ prior), _SPREAD if at else _FIRST_SPREAD
        # The errors are larger without the shape, and so the rows tell less.
        for _ in range(2):
            rows = overlap * loss
            change = _ridge(others.T @ gram @ others / rows, pulls / rows, 0 * prior, spread)
            found = prior + others @ change
            loss = max(_misfit(own, gram, found) / _misfit(own, gram, own["coefficients"]), 1.0)
        prior = own["coefficients"] = found
        own["size"] *= loss**0.5
    _extend_sizes(forecasters)
    forecasters["trust"], forecasters["limit"] = 1.0, np.inf
    stage["is_wanted"], stage["widening"] = 1, forecasters["size"][0] / first_size - 1


def _misfit(forecaster: np.void, gram: Floats, coefficients: Floats) -> float:
    fitted = coefficients @ (2 * forecaster["moments"] - gram @ coefficients)
    return max(float(forecaster["squares"] - fitted), 1e-300)


def _grams_of(forecasters: Forecasters) -> Floats:
    """Give the whole matrices, of which compiled code keeps only the lower halves."""
    lower = np.tril(forecasters["gram"].reshape(-1, CANDIDATES, CANDIDATES))
    return np.asarray(lower + np.tril(lower, -1).transpose(0, 2, 1))


def _overlaps(forecasters: Forecasters, series: float) -> Floats:
    """Give, for each horizon, how many correlated rows are worth one independent row."""
    rows, sizes = forecasters["rows"], forecasters["size"]
    shared = np.clip(1 - (sizes[0] / sizes) ** 2, 0.1, 1.0)
    in_time = shared * 2.0 ** np.arange(len(rows)) * rows / max(rows[0], 1.0)
    return np.asarray(np.maximum(in_time, 1.0) * max(series, 1.0) ** _ALIKE)


def _untested(forecasters: Forecasters) -> list[int]:
    return [at for at, rows in enumerate(forecasters["rows"]) if at and rows < _ROWS_TO_TELL]


def _extend_sizes(forecasters: Forecasters) -> None:
    """Extrapolate the error size to untested horizons, no faster than a random walk's."""
    sizes = forecasters["size"]
    for at in _untested(forecasters):
        growth = sizes[at - 1] / sizes[max(at - 2, 0)]
        sizes[at] = sizes[at - 1] * min(max(growth, 1.0), 2**0.5)


def _set_trust(forecasters: Forecasters, overlaps: Floats, is_panel: bool, has_lags: bool) -> None:
    """Trust each horizon as far as its forecasts were right, on rows that it had not learnt."""
    gates, expected = forecasters["gate"], float(is_panel)
    for at, weight in enumerate(_PRIOR_EVIDENCE * overlaps):
        best = _BENEFIT_OF_DOUBT * gates["products"][at] + weight * expected
        trust = min(max(best / (gates["squares"][at] + weight), 0.0), 1.0)
        forecasters["trust"][at] = trust
        # The next row's test was against the level, and so says nothing of the later ones. Those
        # are tested with a lag's true values, and so start with no trust if there is one.
        if is_panel:
            expected = trust
        elif at:
            expected = trust * _LONE_FADING
        else:
            expected = float(not has_lags)
    if not is_panel:
        forecasters["limit"] = _LONE_REACH * forecasters["tested"]
        for at in _untested(forecasters):
            forecasters["limit"][at] = forecasters["limit"][at - 1]
        forecasters["tested"] *= _TESTED_KEPT


def _ridge(gram: Floats, moments: Floats, prior: Floats, spread: float) -> Floats:
    """Solve a ridge regression around a heavy-tailed `prior`, so a useful input moves far."""
    if not gram.any():
        return prior
    # Candidates may be copies of each other, to the last bit.
    least = 1e-12 * gram.trace()
    ridges, pulls = np.full(CANDIDATES, spread**-2), moments - gram @ prior
    for _ in range(_ROUNDS):
        covariance = np.linalg.inv(gram + np.diag(ridges + least))
        change: Floats = covariance @ pulls
        known = 1 - ridges * covariance.diagonal()
        ridges = (known + _FREEDOM) / (change * change + _FREEDOM * spread**2)
    return prior + change if np.isfinite(change).all() else prior
