"""`alpha=cv`: chooses the cutoff `1/α` among multiples of the residuals' scale."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from streamlearn_plugins.solvers.arrays import weighted_quantile
from streamlearn_plugins.solvers.descent import MOST_ROUNDS, Minimum, continued, descend
from streamlearn_plugins.solvers.design import ScaledDesign
from streamlearn_plugins.solvers.starts import Search
from streamlearn_plugins.solvers.working_set import is_large

_FIRST_MULTIPLE = 8.0
_NARROWER = (4.0, 2.0)
_WIDER = (16.0, 32.0, 64.0, 256.0)
FOLDS = 5

Progress = Callable[[str], None]


def residual_scale(design: ScaledDesign, search: Search) -> float:
    """Return the least median residual among the starts, or 0 if one fits every row."""
    rows = design.rows
    # A fit passes through `d` rows, whose residuals say nothing of the noise.
    share = (design.count + rows.width) // 2 / design.count
    scales = []
    for w in search.starts:
        sizes = abs(rows.residuals(w))
        scale = weighted_quantile(sizes, rows.weight, share)
        if scale <= design.negligible:
            apart = sizes > design.negligible
            scale = weighted_quantile(sizes[apart], rows.weight[apart]) if apart.any() else 0.0
        scales.append(scale)
    return min(scales)


def by_cross_validation(
    search: Search, scale: float, random: np.random.Generator, progress: Progress
) -> tuple[float, Minimum]:
    """Choose α by held-out absolute error, capped against outliers. Return it and the fit."""
    rows = search.rows
    fold_of = random.permutation(len(rows)) % FOLDS
    scores = dict.fromkeys((_FIRST_MULTIPLE, *_WIDER, *_NARROWER), 0.0)
    for fold in range(FOLDS):
        progress(f"cross-validating, fold {fold + 1} of {FOLDS}")
        held_out = rows.take(np.flatnonzero(fold_of == fold))
        training = rows.rebalanced(1.0 * (fold_of != fold)).take(np.flatnonzero(fold_of != fold))
        for multiple, found in _path(Search(training, random), scale).items():
            errors = np.minimum(abs(held_out.residuals(found.w)), _FIRST_MULTIPLE * scale)
            scores[multiple] += float(held_out.weight @ errors)
    # Scores that differ by rounding go to the first multiple, then to the wider ones.
    best = next(m for m, score in scores.items() if score <= min(scores.values()) * (1 + 1e-9))
    progress("fitting all the rows")
    found = search.minimise(1 / (_FIRST_MULTIPLE * scale))
    for multiple in [m for m in _NARROWER if m >= best] + [m for m in _WIDER if m <= best]:
        found = continued(rows, 1 / (multiple * scale), found)
    return 1 / (best * scale), found


def _path(search: Search, scale: float) -> dict[float, Minimum]:
    """Fit roughly at each multiple of `scale`, starting each from its neighbour's fit."""
    rounds = 1 if is_large(search.rows) else MOST_ROUNDS
    fits = {_FIRST_MULTIPLE: search.minimise(1 / (_FIRST_MULTIPLE * scale), rough=True)}
    for way in (_NARROWER, _WIDER):
        last = fits[_FIRST_MULTIPLE]
        for multiple in way:
            alpha = 1 / (multiple * scale)
            last = fits[multiple] = descend(search.rows, alpha, last.w, rounds, warm=True)
    return fits
