"""Limits what large errors teach. A run of them loses importance, and a lone one is clipped."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, minimum, sqrt
from streamlearn.engine.auto_state import AutoModel

# In large errors: an outlier lies beyond the first; a lone one is clipped at the second, times t^¼.
OUTLIER = 5.0
_LONE_LIMIT = 3.0
# Chance makes runs of outliers this long.
_CHANCE_RUN = 3.0
# What keeps happening is no damage. It takes this many runs, or lone outliers, and one more for
# every so many rows.
_RECURRING_RUNS, _RECURRING_LONE, _ROWS_PER_ACCIDENT = 10.0, 8.0, 20_000.0
# Lone outliers matter once they add up to this many times all the ordinary large errors.
_MATERIAL = 10.0
# Their allowance grows by at most this factor at a time, so that one wild row cannot set it.
_ALLOWANCE_GROWTH = 4.0


def is_in_long_run(model: AutoModel) -> bool:
    return model.outliers.run > _CHANCE_RUN


def limit_outlier(model: AutoModel, error: float, importance: float) -> tuple[float, float]:
    """Count an outlier. Return the error to learn from, and the row's importance."""
    outliers, large, t = model.outliers, model.errors.large, float(model.iterations)
    accidents = t / _ROWS_PER_ACCIDENT
    outliers.run += 1
    if outliers.run > 1:
        outliers.runs += outliers.run == _CHANCE_RUN + 1
        tolerated = _CHANCE_RUN + maximum(outliers.runs - _RECURRING_RUNS - accidents, 0.0)
        # The squares have a finite sum: however long the run, it counts as a few rows.
        share = minimum(tolerated / outliers.run, 1.0)
        return OUTLIER * large, importance * share * share

    limit = maximum(_LONE_LIMIT * large * sqrt(sqrt(t)), outliers.allowance)
    if error > limit:
        outliers.lone_mass += minimum(importance, 1.0)
        is_recurring = outliers.lone_mass > _RECURRING_LONE + accidents
        if is_recurring and error * outliers.lone_mass > _MATERIAL * t * large:
            outliers.allowance = minimum(error, _ALLOWANCE_GROWTH * limit)
    return minimum(error, limit), importance


def greatest_counted_error(model: AutoModel) -> float:
    """Give the most that the current row's error may add to the error scale."""
    allowance = model.outliers.allowance if model.outliers.run == 1 else 0.0
    return float(maximum(OUTLIER * model.errors.large, allowance))
