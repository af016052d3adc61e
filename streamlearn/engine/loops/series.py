"""One row through the series stage, which forecasts a series from its own past.

The rest of the model gives the shape that all series share. Each row also tests the forecasts that
earlier steps of its series would have made, so the stage learns what to trust at each horizon.
"""

from __future__ import annotations

from streamlearn.compiler.elementary import log
from streamlearn.compiler.intrinsics import maximum, minimum
from streamlearn.compiler.layout import Column
from streamlearn.engine.auto_state import AutoLoop
from streamlearn.engine.series_state import NO_FORECAST, Series, SeriesStage
from streamlearn.engine.stages.basics import INFINITY, NAN, SCATTER, clip, out_of_line
from streamlearn.engine.stages.cadence import follow_gap, follow_opening, is_daily, is_regular
from streamlearn.engine.stages.forecasters import forecast, teach_forecaster
from streamlearn.engine.stages.link import answer_at
from streamlearn.engine.stages.series_columns import watch_scales
from streamlearn.engine.stages.series_past import NO_CELL, find_cell, read_candidates, write_cell
from streamlearn.engine.stages.series_scale import (
    follow_noise,
    follow_reach,
    follow_scale,
    noise_of,
    read_scale,
    shared_target,
)
from streamlearn.engine.stages.special_days import effect_on, learn_day
from streamlearn.engine.stages.time_stage import FARTHEST

_MOST_STEPS = 1e12
# A time is stray if it lies this many steps back, or further ahead than this and all its past.
_STRAY_STEPS = 64
_LEAST_IMPORTANCE, _GREATEST_IMPORTANCE = 0.01, 10.0
# Under a log link, an answer is at least this share of the shared shape.
_LEAST_SHARE = 0.01
# Beside the shared shape's noise. A series that has never moved may yet do so.
_LEAST_NOISE = 1e-3
# A series' first forecasts are too poor to tell a special day by.
_ROWS_TO_JUDGE_DAYS = 14.0
# Columns are judged early, since the rest of the model starts afresh when one changes its scale.
_ROWS_TO_JUDGE_COLUMNS, _MOST_ROWS_FOR_COLUMNS = 32.0, 2**18
# While the rows are few, each tests several later horizons.
_FEW_ROWS, _LESSONS_WHILE_FEW = 4096, 4


@out_of_line
def begin_row(loop: AutoLoop, time: float, target: float) -> float:
    """Read a row's time and scale. Give its target in the units that all series share."""
    stage, row = loop.series, loop.series.row
    series = stage.table.series[loop.series_number]
    _read_time(stage, series, time)
    row.centre, row.scale, row.error_scale = 0.0, 1.0, 1.0
    if stage.is_panel:
        read_scale(stage, series, loop.log_link)
        target = shared_target(stage, series, target, loop.log_link)
    row.baseline = row.centre if loop.log_link or stage.is_panel else loop.level.drift
    row.least_noise = _LEAST_NOISE * row.scale * loop.home.errors.typical
    return target


@out_of_line
def answer_row(loop: AutoLoop, answer: float) -> float:
    """Forecast a row that the rest of the model has given an `answer`."""
    stage, row = loop.series, loop.series.row
    series = stage.table.series[loop.series_number]
    structure = row.centre + row.scale * answer_at(loop.structure, loop.log_link)
    row.shape = structure - row.baseline
    if row.gap != row.gap and loop.is_next and stage.is_panel:
        row.ahead = 1
    row.forecast = row.plain = structure if stage.is_panel else answer_at(answer, loop.log_link)

    size = _forecast_from_past(loop, series)
    if stage.is_panel:
        noise = maximum(noise_of(stage.pool, series), row.least_noise)
        loop.width = noise * (size if size > 0.0 else 1.0)
    elif size > 0.0 and stage.is_wanted:
        loop.width = (1.0 + stage.widening) * size / stage.forecasters.forecaster[0].size
    else:
        return answer
    answer = row.forecast + row.special
    if loop.log_link:
        answer, structure = log(maximum(answer, _LEAST_SHARE * structure)), log(structure)
    loop.added = answer - structure
    return answer


@out_of_line
def learn_row(loop: AutoLoop, numbers: Column[float], target: float, importance: float) -> None:
    """Learn the row that has just been answered."""
    stage, row, number = loop.series, loop.series.row, loop.series_number
    series = stage.table.series[number]
    if not (importance > _LEAST_IMPORTANCE and _follow_time(stage, series, loop.time.zone)):
        return
    # Rows at irregular times are one step each.
    ahead = row.ahead if row.ahead > 0 and is_regular(stage.cadence) else 1
    place, ordinary = find_cell(stage.rings, number, series.step), target - row.special
    if not (series.rows or stage.is_panel):
        # The first answer is no shape.
        row.shape = target
    follow_reach(stage, series, ordinary - row.forecast)
    kept, deviation = follow_noise(row, series, place == NO_CELL, ordinary), 0.0
    if place != NO_CELL:
        _teach(loop, series.step + ahead, ahead, ordinary, importance)
        deviation = kept - stage.rings.cell[place].slow_target
        if is_daily(stage.cadence) and series.rows > _ROWS_TO_JUDGE_DAYS and row.time == row.time:
            size = maximum(abs(row.forecast) + series.noise, 0.5 * row.reach)
            learn_day(stage.days, row.time + loop.time.zone, target - row.forecast, size)
    stage.rows += 1
    series.rows, series.age, series.last_row = series.rows + 1.0, series.age + 1.0, stage.rows
    if not stage.is_resting:
        write_cell(stage, number, series, ahead, kept, ordinary - kept)
    series.step += ahead
    if stage.is_panel:
        off_centre = kept - row.centre - row.scale * loop.structure
        follow_scale(stage.pool, series, kept, deviation, off_centre, loop.log_link)
        if series.rows <= _ROWS_TO_JUDGE_COLUMNS and stage.rows < _MOST_ROWS_FOR_COLUMNS:
            watch_scales(stage.columns, numbers, loop.home.dense.count, series.scale)


def _read_time(stage: SeriesStage, series: Series, time: float) -> None:
    """Count the steps from a series' latest row to the current one, which may lie before it."""
    row, step = stage.row, stage.cadence.step
    row.time = time if abs(time) < FARTHEST else NAN
    row.gap = gap = row.time - series.time
    row.ahead, row.is_stray = NO_FORECAST, 0
    if gap == gap:
        steps = clip(gap / step, _MOST_STEPS) if step > 0.0 else minimum(gap, 0.0) * _MOST_STEPS
        row.ahead = int(maximum(steps + 0.5, 1.0) if gap > 0.0 else clip(steps, _MOST_STEPS))
        row.ahead -= gap < 0.0
        is_far = row.ahead < -_STRAY_STEPS or row.ahead > _STRAY_STEPS + series.step
        row.is_stray = is_far and series.rows > 0.0
    row.is_wild = row.is_stray and not series.was_stray and is_regular(stage.cadence)


def _forecast_from_past(loop: AutoLoop, series: Series) -> float:
    """Set the row's forecast. Give its error's size in the series' noise, or 0 if there is none."""
    stage, row, number = loop.series, loop.series.row, loop.series_number
    place, row.special = find_cell(stage.rings, number, series.step), 0.0
    if row.ahead < 0 or place == NO_CELL:
        return 0.0
    origin = stage.rings.cell[place]
    base = read_candidates(stage, number, origin, row.ahead)
    added, size = forecast(stage, row.ahead, row.plain - base, series.noise)
    if not abs(base + added) < INFINITY:
        return 0.0
    row.forecast = base + added
    if is_daily(stage.cadence) and row.time == row.time:
        row.special = effect_on(stage.days, row.time + loop.time.zone) * abs(row.forecast)
    return size


def _follow_time(stage: SeriesStage, series: Series, zone: float) -> bool:
    """Advance a series to the row's time. Return False if that is no later, or is stray."""
    row, time = stage.row, stage.row.time
    if series.rows:
        series.was_stray = row.is_stray and not series.was_stray
        if series.was_stray:
            return False
        if row.gap == row.gap:
            follow_gap(stage.cadence, row.gap, time)
        if row.ahead < 1 and not row.is_stray:
            return False
    if time == time:
        follow_opening(stage.cadence, time + zone)
    if time == time or not series.rows:
        series.time = time
    return True


def _teach(loop: AutoLoop, step: int, ahead: int, target: float, importance: float) -> None:
    """Test the forecast from the series' latest cell, and from some earlier ones.

    Those are drawn by the row's number, evenly by the logarithm of their distance.
    """
    stage, number, doublings = loop.series, loop.series_number, 1
    while 4 << doublings < minimum(3 * step, stage.rings.length + 1):
        doublings += 1
    weight = minimum(importance, _GREATEST_IMPORTANCE)
    for lesson in range(1 + (_LESSONS_WHILE_FEW if stage.rows < _FEW_ROWS else 1)):
        if lesson:
            draw = (stage.rows * _LESSONS_WHILE_FEW + lesson) * SCATTER >> 12
            least = 3 << draw % doublings
            ahead = (least + (draw >> 8) % least + 1) // 2
        place = find_cell(stage.rings, number, step - ahead)
        # A first cell knows nothing of its series' noise.
        if place != NO_CELL and step - ahead > 1:
            origin = stage.rings.cell[place]
            base = read_candidates(stage, number, origin, ahead)
            # What the rest of the model would have said from an earlier origin is not known.
            plain = stage.row.shape + origin.lasting_error if lesson else stage.row.plain
            teach_forecaster(
                stage, ahead, target - base, plain - base, origin.noise, loop.level.skew, weight
            )
