"""From the user's rows to standardised ones, and from a solution back to the user's units."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamlearn import DataError, Problem
from streamlearn_plugins.solvers import rank
from streamlearn_plugins.solvers.arrays import Floats, Indices, chunks, weighted_quantile
from streamlearn_plugins.solvers.weighted_rows import Penalty, WeightedRows

_MOST_ROWS_SORTED = 2000
_ROWS_FOR_MEDIANS = 4000
_ROUNDING = 4 * float(np.finfo(float).eps)
# In typical deviations. Squares of this, times an interior point's weights, still fit a float.
_FARTHEST = 1e100


@dataclass(frozen=True, eq=False)
class ScaledDesign:
    """Standardised rows, and what converts their weights back to the data's own units.

    `count` is the number of rows that the weights stand for. Residuals are in units of `y_scale`,
    and those under `negligible` are rounding errors.
    """

    rows: WeightedRows
    count: float
    negligible: float
    y_centre: float
    y_scale: float
    intercept_lift: Floats

    def restore(self, w: Floats) -> tuple[Floats, float]:
        """Convert `w` to the weights and the intercept in the data's own units."""
        penalty = self.rows.penalty
        w = penalty.into_ball(w)
        return penalty.lift @ w, float(self.y_centre + self.intercept_lift @ w)


def standardise(problem: Problem, ridge: float, radius: float, tilt: float = 0.0) -> ScaledDesign:
    """Centre and scale by medians, and drop dependent columns. This is the data's only copy."""
    X, y = problem.X, problem.y
    used, weight, count = _rows_that_count(problem)
    first = int(problem.fit_intercept)
    probe = np.arange(min(len(weight), _ROWS_FOR_MEDIANS))
    if len(weight) > _ROWS_FOR_MEDIANS:
        probe = np.random.default_rng(problem.seed).integers(len(weight), size=_ROWS_FOR_MEDIANS)

    columns = np.empty((first + X.shape[1], len(weight)))
    columns[:first] = 1
    for part in chunks(len(weight), X.shape[1]):
        columns[first:, part] = X[part if used is None else used[part]].T
    y = y.copy() if used is None else y[used]
    y_centre, y_scale = _centre_and_scale(y, weight, probe, problem.fit_intercept)
    y_scale = y_scale or 1.0
    # Beyond the fit, only the side that a target lies on matters.
    y.clip(-_FARTHEST, _FARTHEST, out=y)

    centre, scale, span = (np.full(len(columns), fill) for fill in (0.0, 1.0, 1.0))
    for j in range(first, len(columns)):
        centre[j], scale[j] = _centre_and_scale(columns[j], weight, probe, problem.fit_intercept)
        span[j] = max(columns[j].max(), 0) - min(columns[j].min(), 0)
        if not span[j] < _FARTHEST:
            raise _too_far(problem, j - first)
    varying = np.flatnonzero(scale)
    columns, centre, scale = _keep(columns, varying), centre[varying], scale[varying]

    # Of equivalent weights, a penalty wants the shortest. Otherwise columns are measured by their
    # range, which no change of units affects and under which a category's weights sum to 0.
    cost = 1 / scale if ridge or radius < math.inf else span[varying]
    columns, lift, leverage, rarity = _reduce(columns, _ROUNDING * abs(centre) / scale, cost, first)
    lift *= (y_scale / scale)[:, None]
    weight_lift = np.zeros((X.shape[1], len(columns)))
    weight_lift[varying[first:] - first] = lift[first:]
    penalty = Penalty(weight_lift, ridge * float(weight.sum()) / y_scale, radius)
    if not np.isfinite(max(penalty.ridge, 1) * penalty.metric).all():
        raise DataError("In these units the penalty overflows floating point. Rescale the data.")
    return ScaledDesign(
        rows=WeightedRows(columns, y, weight, leverage, rarity, penalty, tilt),
        count=count,
        negligible=1e-9 + _ROUNDING * abs(y_centre) / y_scale,
        y_centre=y_centre,
        y_scale=y_scale,
        intercept_lift=lift[:first].sum(axis=0) - centre @ lift,
    )


def _too_far(problem: Problem, column: int) -> DataError:
    values, names = problem.X[:, column], problem.names
    subject = f"Feature {column + 1}" if names is None else f"The column {names[column]!r}"
    return DataError(
        f"{subject} holds {values[abs(values).argmax()]:g}, over {_FARTHEST:g} times its usual "
        "spread. Make that value missing, or drop its row."
    )


def _rows_that_count(problem: Problem) -> tuple[Indices | None, Floats, float]:
    """Merge repeated rows. Return those to use (None for all), their weights and their count."""
    used, weight = None, problem.sample_weight
    if weight is None:
        weight = np.ones(len(problem.y))
    elif not weight.all():
        used = np.flatnonzero(weight)
        weight = weight[used]
    # Weights that average under 1 cannot be counts, so only their ratios are taken.
    count = min(max(float(weight.sum()), len(weight)), 1e18)
    weight = weight / weight.max()
    if (order := _equal_rows_together(problem, used)) is not None:
        used = order if used is None else used[order]
        starts = _run_starts(problem, used)
        used, weight = used[starts], np.add.reduceat(weight[order], starts)
    return used, weight / weight.mean(), count


def _equal_rows_together(problem: Problem, used: Indices | None) -> Indices | None:
    """Order the rows so that equal ones are adjacent, or return None if few repeat."""
    X, y = problem.X, problem.y
    used = np.arange(len(y)) if used is None else used
    if len(used) <= _MOST_ROWS_SORTED:
        # Sorted and merged, a small problem gets the same fit however its rows are ordered or
        # repeated, even where the optimum is not unique or the search is random.
        return np.lexsort([*X[used].T[::-1], y[used]])
    mix = np.random.default_rng(0).random(X.shape[1])
    probe = used[:: len(used) // _MOST_ROWS_SORTED]
    if len(np.unique(X[probe] @ mix + y[probe])) > 0.75 * len(probe):
        return None
    return np.argsort((X @ mix + y)[used], kind="stable")


def _run_starts(problem: Problem, order: Indices) -> Indices:
    """Find the places in `order` where a row differs from the one before."""
    differs = np.append(True, np.diff(problem.y[order]) != 0)
    for part in chunks(len(order) - 1, problem.X.shape[1]):
        block = problem.X[order[part.start : part.stop + 1]]
        differs[1:][part] |= (block[1:] != block[:-1]).any(axis=1)
    return np.flatnonzero(differs)


def _centre_and_scale(
    values: Floats, weight: Floats, probe: Indices, centred: bool
) -> tuple[float, float]:
    """Standardise in place, by the median and the median non-zero deviation (0 if none)."""
    centre = 0.0
    if centred:
        centre = weighted_quantile(values[probe], weight[probe])
        values -= centre
    apart = probe[values[probe] != 0]
    if len(apart) < 10:
        apart = np.flatnonzero(values)
    if not len(apart):
        return centre, 0.0
    # The lower median, so that of two deviations a wild one is not taken as typical.
    scale = -weighted_quantile(-abs(values[apart]), weight[apart])
    values /= scale
    return centre, scale


def _reduce(
    columns: Floats, rounding: Floats, cost: Floats, first: int
) -> tuple[Floats, Floats, Floats, NDArray[np.float32]]:
    """Drop dependent columns. Return the rest, the map back to all, leverage and rarity."""
    lengths = np.maximum(rank.squared_lengths(columns), 1e-100)
    if not len(columns):
        return columns, np.zeros((0, 0)), lengths, lengths.astype(np.float32)
    root = rank.moment_root(columns, lengths)
    kept, coordinates = rank.independent(root, rounding, first)
    columns = _keep(columns, kept)
    leverage = rank.squared_leverage(columns, root[:, kept])
    lift = rank.shortest_lift(coordinates, kept, cost, first)
    rarity = np.divide(leverage, lengths, out=lengths).clip(max=1e30, out=lengths)
    np.sqrt(leverage.clip(min=1e-200, out=leverage), out=leverage)
    return columns, lift, leverage, rarity.astype(np.float32)


def _keep(columns: Floats, kept: Indices) -> Floats:
    """Select `columns[kept]` in place. `kept` must be ascending."""
    for place, source in enumerate(kept):
        if place != source:
            columns[place] = columns[source]
    return columns[: len(kept)]
