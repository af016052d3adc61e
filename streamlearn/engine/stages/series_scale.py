"""Gives each series a centre and a scale, so that all can share one shape, and tracks its noise."""

from __future__ import annotations

from streamlearn.compiler.elementary import exp, log
from streamlearn.compiler.intrinsics import maximum, minimum, sqrt
from streamlearn.engine.series_state import Pool, Series, SeriesRow, SeriesStage
from streamlearn.engine.stages.basics import HUGE, INFINITY, TINY, clip

# In rows: the memory of the size and the spread, of the centre, and of the noise.
_MEMORY, _CENTRE_MEMORY, _NOISE_MEMORY = 128.0, 512.0, 64.0
# The logarithm of a spread has about this variance by chance, over its rows.
_SPREAD_VARIANCE = 3.0
# In logarithms. Series that all differ by less have the same scale.
_ALIKE = 0.2
# A series that has not moved in so many rows takes half of the shared shape.
_STILL_ROWS = 8.0
# The typical series is settled once there are so many rows for each.
_ROWS_TO_SETTLE = 3.0
# In a series' noise: its means take a lone target as if it were no further from its forecast.
_FAR, _ROWS_TO_TELL_FAR = 6.0, 4.0
# A series' first errors are those of its start. Later ones are remembered for about so many rows.
_ROWS_TO_TELL_LONE, _REACH_MEMORY, _BEYOND_REACH = 16.0, 4096.0, 1.5
# In standard deviations of the errors.
_LEAST_UNIT = 0.7
# After so many rows on one side of their forecasts, a series' past counts as only so many rows.
_MOVED_RUN, _MOVED_AGE = 12.0, 4.0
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
    row.error_scale = row.scale if _has_moved(series, log_link) else maximum(row.scale, 1.0)


def shared_target(stage: SeriesStage, series: Series, target: float, log_link: int) -> float:
    """Convert a target to the units that all series share. A series' first is a typical one."""
    pool = stage.pool
    if series.rows or target != target:
        shared = (target - stage.row.centre) / stage.row.error_scale
        return float(clip(shared, HUGE)) if shared == shared else shared
    if log_link:
        return exp(pool.log_size / pool.with_size) if target > 0.0 and pool.with_size else target
    return 0.0


def noise_of(pool: Pool, series: Series) -> float:
    """Give the size of a series' errors. Those of a new one are as large as a typical target."""
    if not series.rows:
        return abs(pool.centre) / pool.count if pool.count else 0.0
    return series.noise


def follow_reach(stage: SeriesStage, series: Series, error: float) -> None:
    """Track the size of errors that recur, such as rare claims, which a mean must count."""
    if not (stage.is_robust or series.far_run or series.rows < _ROWS_TO_TELL_LONE):
        size, kept = abs(error) / stage.row.error_scale, 1.0 - 1.0 / _REACH_MEMORY
        stage.reach = maximum(kept * stage.reach, minimum(size, stage.largest_error))
        stage.largest_error = maximum(kept * stage.largest_error, size)
        stage.lone_errors = minimum(stage.lone_errors + 1.0, _REACH_MEMORY)
        size = minimum(size, stage.reach)
        stage.variance += (size * size - stage.variance) / stage.lone_errors
    stage.row.least_unit = _LEAST_UNIT * sqrt(stage.variance) * stage.row.error_scale
    stage.row.reach = _BEYOND_REACH * stage.reach * stage.row.error_scale


def follow_noise(row: SeriesRow, series: Series, is_first: bool, target: float) -> float:
    """Update a series' noise, and give its target clipped. A run of outliers is clipped less."""
    if is_first:
        series.noise = _FIRST_NOISE * abs(target)
        return target
    error, limit = target - row.forecast, INFINITY
    side = 1.0 if error > 0.0 else -1.0
    run = maximum(series.far_run * side, 0.0) + 1.0
    if series.rows >= _ROWS_TO_TELL_FAR and series.noise > 0.0:
        limit = maximum(_FAR * series.noise * run * run, row.reach)
    # Most rows lie a little below a mean that rare large ones make up.
    is_off = abs(error) > row.least_unit
    series.run = side * (maximum(series.run * side, 0.0) + 1.0) if is_off else 0.0
    if abs(series.run) >= _MOVED_RUN:
        series.run, series.age = 0.0, minimum(series.age, _MOVED_AGE)
    series.far_run = side * run if abs(error) > _FAR * series.noise else 0.0
    memory = minimum(series.rows, minimum(2.0 + 0.5 * series.rows, _NOISE_MEMORY))
    series.noise += (minimum(abs(error), limit) - series.noise) / memory
    return target if abs(error) <= limit else row.forecast + clip(error, limit)


def follow_scale(
    pool: Pool, series: Series, target: float, deviation: float, off_centre: float, log_link: int
) -> None:
    """Update a series' centre and scale with a row that `series.rows` already counts.

    `deviation` is from the series' recent mean, and `off_centre` from its centre and the shape.
    """
    had_size, had_spread = series.size > 0.0, series.spread > 0.0
    _add_to_pool(pool, series, -1.0)
    is_sized, series.was_zero = target != 0.0 or not series.was_zero, target == 0.0
    series.sized_rows += is_sized
    series.size += is_sized * (abs(target) - series.size) / minimum(series.sized_rows, _MEMORY)
    if series.rows == 1.0:
        pool.count += 1.0
        series.centre = target
    else:
        if is_sized:
            memory = minimum(series.sized_rows - 1.0, _MEMORY)
            series.spread += (abs(deviation) - series.spread) / memory
        change = target - series.centre if log_link else off_centre
        series.centre += change / minimum(series.age, _CENTRE_MEMORY)
    series.log_size, series.log_spread = log(series.size + TINY), log(series.spread + TINY)
    pool.rows += 1.0
    if pool.rows > _ROWS_TO_SETTLE * pool.count and series.rows < _ROWS_TO_SETTLE:
        # A series that comes late must not move the typical one, and with it all the scales.
        if series.size > 0.0 and pool.with_size and not had_size:
            pool.log_size += pool.log_size / pool.with_size - series.log_size
        if series.spread > 0.0 and pool.with_spread and not had_spread:
            pool.log_spread += pool.log_spread / pool.with_spread - series.log_spread
    _add_to_pool(pool, series, 1.0)
    _set_scale(pool, series, log_link)


def _add_to_pool(pool: Pool, series: Series, sign: float) -> None:
    pool.centre += sign * series.centre
    if series.size > 0.0:
        pool.with_size += sign
        pool.log_size += sign * series.log_size
    if series.spread > 0.0:
        pool.with_spread += sign
        pool.log_spread += sign * series.log_spread


def _set_scale(pool: Pool, series: Series, log_link: int) -> None:
    """Set a series' scale, relative to that of a typical series.

    Its size is known far sooner than its spread, and so counts unless the two plainly disagree.
    """
    ratio, excess = 0.0, 0.0
    if series.size > 0.0:
        ratio = series.log_size - pool.log_size / pool.with_size
    if series.spread > 0.0 and not log_link:
        excess = series.log_spread - pool.log_spread / pool.with_spread - ratio
        pool.excess_squares += excess * excess - series.excess * series.excess
        usual = pool.excess_squares / pool.with_spread
        ratio += _shrunk(excess, usual, _SPREAD_VARIANCE / (series.sized_rows - 1.0))
    pool.ratio_squares += ratio * ratio - series.ratio * series.ratio
    series.ratio, series.excess = ratio, excess
    series.scale = exp(_shrunk(ratio, pool.ratio_squares / pool.count, _ALIKE * _ALIKE)) + TINY
    if not _has_moved(series, log_link):
        still = series.rows - 1.0
        series.scale /= 1.0 + still * still / (_STILL_ROWS * _STILL_ROWS)


def _has_moved(series: Series, log_link: int) -> bool:
    return (series.size if log_link else series.spread) > 0.0


def _shrunk(value: float, usual_square: float, chance: float) -> float:
    """Shrink a value towards 0, unless it or `usual_square` exceeds the `chance` variance."""
    share = chance / maximum(maximum(value * value, usual_square), chance)
    return float(value * (1.0 - share * share))
