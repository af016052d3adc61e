"""`alpha=auto`: an S-estimate picks the basin and the scale, and the descent stays there.

The global minimum would be the wrong one. It can pay to fit a cluster of bad leverage points,
and to ignore a few sound rows instead.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from streamlearn_plugins.solvers.arrays import Floats, gram, inverse_of, weighted_quantile
from streamlearn_plugins.solvers.descent import MOST_ROUNDS, Minimum, continued, descend
from streamlearn_plugins.solvers.design import ScaledDesign
from streamlearn_plugins.solvers.interior import solve_in_full
from streamlearn_plugins.solvers.s_estimate import m_scale, s_estimate
from streamlearn_plugins.solvers.starts import Search
from streamlearn_plugins.solvers.weighted_rows import WeightedRows
from streamlearn_plugins.solvers.working_set import is_large, solve_from

# In scales. The bisquare's usual cutoff, at which it is 95% efficient.
_NARROWEST = 4.685
_USUAL_ERROR = 3.0
# A row is remote if its leverage on its own prediction is above the first figure. If that
# prediction's variance, in squared scales, is above the second, no target looks like an outlier.
_REMOTE, _MOST_DOUBT = 0.1, 1000.0
# The widest cutoff, as a multiple of the narrowest, is rows / (this * (columns + 3)).
_ROWS_TO_WIDEN = 10
_SHELL = math.sqrt(2)
# How many scales a wider cutoff may move the fit: freely, and for each share of rows let in.
_FREE_MOVE, _MOVE_PER_SHARE = 1 / 3, 4.0
_MOSTLY_TIED = 0.9


def fit_in_basin(
    design: ScaledDesign, search: Search, progress: Callable[[str], None]
) -> tuple[float, Minimum] | None:
    """Choose α and fit. Return both, or None if every row can be fitted exactly."""
    rows = design.rows
    w, scale = _start(design, search)
    if not scale:
        if exact := around_exact_rows(design, w):
            return exact
        sizes = abs(rows.residuals(w))
        if not (is_apart := sizes > design.negligible).any():
            return None
        scale = m_scale(sizes[is_apart], rows.weight[is_apart], 0.5, 0.0)

    cutoff = _NARROWEST * scale
    narrow = descend(rows, 1 / cutoff, w, 1 if is_large(rows) else MOST_ROUNDS)
    narrow = _with_remote_rows(design, narrow, scale)
    # A narrow cutoff is biased under skewed noise, and that shows once the rows are many.
    most = design.count / (_ROWS_TO_WIDEN * (rows.width + 3))
    wider = _end_of_tail(rows, narrow.w, cutoff, most * cutoff)
    while wider > cutoff:
        progress("widening the cutoff")
        wide = continued(rows, 1 / wider, narrow)
        # Many rows may move the fit far. If a few do, they have captured it.
        allowed = _FREE_MOVE + _MOVE_PER_SHARE * _share_between(rows, narrow.w, cutoff, wider)
        if (
            weighted_quantile(abs((wide.w - narrow.w) @ rows.columns), rows.weight)
            <= allowed * scale
        ):
            return 1 / wider, wide
        wider = min(wider / _SHELL, math.sqrt(wider * cutoff))
    return 1 / cutoff, narrow if narrow.converged else continued(rows, 1 / cutoff, narrow)


def around_exact_rows(design: ScaledDesign, w: Floats) -> tuple[float, Minimum] | None:
    """If `w` fits most rows exactly, return an α that ignores the others, and the fit."""
    rows, sizes = design.rows, abs(design.rows.residuals(w))
    is_exact = sizes <= design.negligible
    share = rows.weight @ is_exact / rows.weight.sum()
    if is_exact.all() or share < 1 - _breakdown(rows, rows.width) - 1e-9:
        return None
    # Ratings and counts tie by their nature, which makes no outliers of the other rows.
    if share < _MOSTLY_TIED and len(np.unique(rows.y[is_exact])) <= max(rows.width, 1):
        return None
    alpha = 2 / float(sizes[~is_exact].min())
    return alpha, descend(rows, alpha, w)


def _breakdown(rows: WeightedRows, fitted: int) -> float:
    """Return the share of outliers to tolerate: half, not counting `fitted` exact rows."""
    return max(len(rows) - fitted, 0.5) / len(rows) / 2


def _start(design: ScaledDesign, search: Search) -> tuple[Floats, float]:
    """Compute the S-estimate, and the scale of all the rows' residuals from it."""
    rows, subsample, floor = design.rows, search.subsample, design.negligible
    w, fitted = search.starts[0], rows.width
    share = _breakdown(rows, fitted)
    if 0 < rows.width < len(rows):
        w = s_estimate(search, share, floor)
        if rows.penalty.is_active:
            r = subsample.residuals(w)
            is_kept = abs(r) <= _NARROWEST * m_scale(r, subsample.weight, share, floor) + floor
            w = solve_in_full(
                subsample.rebalanced(is_kept.astype(float)), rows.penalty.into_ball(w)
            ).w
    r = rows.residuals(w)
    if rows.penalty.is_active:
        fitted = min(fitted, int(np.count_nonzero(abs(r) <= floor)))
    return w, m_scale(r, rows.weight, _breakdown(rows, fitted), floor)


def _with_remote_rows(design: ScaledDesign, found: Minimum, scale: float) -> Minimum:
    """Take back the remote rows that are far off only because the fit is unsure out there."""
    rows, alpha = design.rows, 1 / (_NARROWEST * scale)
    sizes = abs(rows.residuals(found.w))
    is_kept = alpha * sizes < 1
    far = np.flatnonzero(~is_kept & (rows.leverage**2 > _REMOTE * design.count))
    if not len(far):
        return found
    columns = rows.columns[:, far]
    moments = gram(rows.columns, rows.weight * is_kept) * (design.count / len(rows))
    solve = inverse_of(moments)[0]
    # In squared scales, as for least absolute deviations under Gaussian noise.
    doubt = math.pi / 2 * np.array([column @ solve(column) for column in columns.T])
    is_sound = sizes[far] < _USUAL_ERROR * scale * np.sqrt(1 + doubt)
    is_sound &= doubt < _MOST_DOUBT
    if not is_sound.any():
        return found
    is_kept[far[is_sound]] = True
    again = descend(
        rows, alpha, solve_from(rows.weighted(is_kept.astype(float)), found.w).w, warm=True
    )
    return again if again.objective < found.objective else found


def _share_between(rows: WeightedRows, w: Floats, low: float, high: float) -> float:
    sizes = abs(rows.residuals(w))
    return float(rows.weight @ ((sizes >= low) & (sizes < high)) / rows.weight.sum())


def _end_of_tail(rows: WeightedRows, w: Floats, cutoff: float, widest: float) -> float:
    """Find the size at which residuals stop growing rarer. Those beyond it are outliers."""
    if widest <= cutoff:
        return cutoff
    shells = math.ceil(math.log(widest / cutoff, _SHELL))
    edges = cutoff * _SHELL ** np.arange(-1.0, shells + 1)
    sizes = abs(rows.residuals(w))
    is_far = sizes >= edges[0]
    counts = np.histogram(sizes[is_far], edges, weights=rows.weight[is_far])[0]
    least = np.minimum.accumulate(counts)
    rises = np.flatnonzero(counts > 2 * (least + np.sqrt(least)) + 1e-6)
    if not len(rises):
        return widest
    # The thinnest shell before the rise may already hold the first of the outliers.
    return float(edges[np.flatnonzero(counts[: rises[0]] <= least[rises[0]] + 1e-6)[-1]])
