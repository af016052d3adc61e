"""Gives each series a centre and a scale, so that all can share one shape, and tracks its noise."""

from __future__ import annotations

from streamlearn.compiler.elementary import exp, log
from streamlearn.compiler.intrinsics import maximum, minimum
from streamlearn.engine.series_state import Pool, Series, SeriesStage
from streamlearn.engine.stages.basics import HUGE, INFINITY, TINY, clip

# In rows: the memory of the size and the spread, of the centre, and of the noise.
_MEMORY, _CENTRE_MEMORY, _NOISE_MEMORY = 128.0, 512.0, 64.0
# A series' spread counts as much as its size once it has this many rows.
_ROWS_FOR_SPREAD = 8.0
# In logarithms. Series that differ by less are given nearly the same scale.
_ALIKE = 0.2
# In a series' noise: its means take a lone target as if it were no further from its forecast.
_FAR, _ROWS_TO_TELL_FAR = 6.0, 4.0
# Until it has an error, a series' noise is this share of its target.
_FIRST_NOISE = 0.1


def read_scale(stage: SeriesStage, series: Series, log_link: int) -> None:
    """Set the current row's centre and scale. A new series is taken to be a typical one."""
    row, pool = stage.row, stage.pool
    row.centre, row.scale = series.centre, series.scale
    if not series.rows:
        row.centre, row.scale = pool.centre / maximum(pool.count, 1.0), 1.0
    if log_link:
        row.centre = 0.0


def shared_target(stage: SeriesStage, series: Series, target: float, log_link: int) -> float:
    """Give a target in the units that all series share. A series' first says nothing there."""
    pool = stage.pool
    if series.rows or target != target:
        shared = (target - stage.row.centre) / stage.row.scale
        return float(clip(shared, HUGE)) if shared == shared else shared
    if log_link:
        return exp(pool.log_size / pool.with_size) if target > 0.0 and pool.with_size else target
    return 0.0


def noise_of(pool: Pool, series: Series) -> float:
    """Give the size of a series' errors. Those of a new one are as large as a typical target."""
    if not series.rows:
        return abs(pool.centre) / pool.count if pool.centre else 1.0
    return series.noise


def follow_noise(series: Series, is_first: bool, target: float, forecast: float) -> float:
    """Give a target as the means take it. A run of far ones is let in ever faster."""
    if is_first:
        series.noise = _FIRST_NOISE * abs(target)
        return target
    error, limit = target - forecast, INFINITY
    side = 1.0 if error > 0.0 else -1.0
    run = maximum(series.far_run * side, 0.0) + 1.0
    if series.rows >= _ROWS_TO_TELL_FAR and series.noise > 0.0:
        limit = _FAR * series.noise * run * run
    series.far_run = side * run if abs(error) > _FAR * series.noise else 0.0
    memory = minimum(series.rows, minimum(2.0 + 0.5 * series.rows, _NOISE_MEMORY))
    series.noise += (minimum(abs(error), limit) - series.noise) / memory
    return target if abs(error) <= limit else forecast + clip(error, limit)


def follow_scale(
    pool: Pool, series: Series, target: float, deviation: float, off_centre: float, log_link: int
) -> None:
    """Take in a row that `series.rows` already counts.

    `deviation` is from the series' recent mean, and `off_centre` from its centre and the shape.
    """
    _add_to_pool(pool, series, -1.0)
    series.size += (abs(target) - series.size) / minimum(series.rows, _MEMORY)
    if series.rows == 1.0:
        pool.count += 1.0
        series.centre = target
    else:
        series.spread += (abs(deviation) - series.spread) / minimum(series.rows - 1.0, _MEMORY)
        change = target - series.centre if log_link else off_centre
        series.centre += change / minimum(series.rows, _CENTRE_MEMORY)
    series.log_size, series.log_spread = log(series.size + TINY), log(series.spread + TINY)
    _add_to_pool(pool, series, 1.0)
    series.scale = _scale_of(pool, series, log_link)


def _add_to_pool(pool: Pool, series: Series, sign: float) -> None:
    pool.centre += sign * series.centre
    if series.size > 0.0:
        pool.with_size += sign
        pool.log_size += sign * series.log_size
    if series.spread > 0.0:
        pool.with_spread += sign
        pool.log_spread += sign * series.log_spread


def _scale_of(pool: Pool, series: Series, log_link: int) -> float:
    """Compare a series with a typical one: by its size at first, and then by its spread."""
    ratio = series.log_size - pool.log_size / pool.with_size if series.size > 0.0 else 0.0
    age = series.rows * series.rows / (_ROWS_FOR_SPREAD * _ROWS_FOR_SPREAD)
    if not series.spread > 0.0:
        # One that has never moved takes ever less of the shape.
        ratio -= 0.0 if log_link and series.size > 0.0 else log(1.0 + age)
    elif not log_link:
        by_spread = series.log_spread - pool.log_spread / pool.with_spread
        ratio += (by_spread - ratio) * age / (1.0 + age)
    return exp(ratio * ratio * ratio / (ratio * ratio + _ALIKE * _ALIKE)) + TINY
