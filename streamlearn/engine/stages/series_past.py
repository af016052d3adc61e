"""Keeps a series' past in a ring of cells, and reads from it the candidates for a forecast.

A candidate is what some simple forecast would add to the *base*, which is the shared shape plus the
series' usual error. Any cell can be the origin, so a row can test the forecast of any horizon.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, minimum, wide
from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine import series_state as at
from streamlearn.engine.series_state import Cell, Rings, Series, SeriesStage
from streamlearn.engine.stages.basics import out_of_line

NO_CELL = -1
# If a season's step is absent, so many earlier ones are tried.
_SEASONS_TRIED = 4
# The means forget over about so many rows, or seasons.
_QUICK, _USUAL, _SLOW = 3.0, 10.0, 40.0
_FEW_SEASONS, _MANY_SEASONS = 4.0, 32.0
# A slope is followed for at most so many steps, and a season's change for so many seasons.
_LONGEST_SLOPE, _LONGEST_CHANGE = 32.0, 4.0


def find_cell(rings: Rings, number: int, step: int) -> int:
    """Find the cell of a series' step, if its ring has it."""
    place = _place_of(rings, number, step)
    return place if step > 0 and rings.cell[place].step == step else NO_CELL


@out_of_line
def read_candidates(stage: SeriesStage, number: int, origin: Cell, ahead: int) -> float:
    """Write the current row's candidates, as seen from an origin. Give their base."""
    rings, cadence, found = stage.rings, stage.cadence, stage.candidates
    base = stage.row.shape + origin.usual_error
    found[at.LAST_ERROR] = origin.error - origin.usual_error
    found[at.QUICK_ERROR] = origin.quick_error - origin.usual_error
    found[at.SLOW_ERROR] = origin.slow_error - origin.usual_error
    found[at.LASTING_ERROR] = origin.lasting_error - origin.usual_error
    found[at.LAST_TARGET] = origin.target - base
    found[at.SLOPE] = origin.slope * minimum(ahead, _LONGEST_SLOPE)
    found[at.NOISE] = origin.noise
    found[at.LAST_SEASON_ERROR] = origin.season_error
    wide(found)[VECTOR_WIDTH] = 0.0
    place = _season_before(rings, number, origin.step, ahead, cadence.short_season)
    if place != NO_CELL:
        season = rings.cell[place]
        seasons = (origin.step + ahead - season.step) / cadence.short_season
        found[at.SEASON_ERROR] = season.season_error
        found[at.SEASON_LAG] = season.target - base
        found[at.SEASON_TARGET] = season.season_target - base
        found[at.DEPARTURE] = origin.departure
        found[at.USUAL_DEPARTURE] = origin.usual_departure
        found[at.SEASON_CHANGE] = origin.change * minimum(seasons, _LONGEST_CHANGE)
    place = _season_before(rings, number, origin.step, ahead, cadence.long_season)
    if place != NO_CELL:
        season = rings.cell[place]
        found[at.LONG_SEASON_ERROR] = season.long_season_error
        found[at.LONG_SEASON_LAG] = season.target + origin.slow_target - season.slow_target - base
    return base


@out_of_line
def write_cell(
    stage: SeriesStage, number: int, series: Series, ahead: int, target: float, excess: float
) -> None:
    """Add the cell `ahead` of a series' latest. `excess` was clipped off an outlying target."""
    rings, error = stage.rings, target - stage.row.shape
    place = find_cell(rings, number, series.step)
    cell = rings.cell[_place_of(rings, number, series.step + ahead)]
    if place == NO_CELL:
        cell.slow_target = cell.season_target = target
        cell.quick_error = cell.usual_error = cell.slow_error = error
        cell.season_error = cell.long_season_error = cell.slope = 0.0
        cell.departure = cell.usual_departure = cell.change = 0.0
    else:
        last, rows = rings.cell[place], series.age
        plain = error - _follow_seasons(stage, number, last, cell, ahead, target, excess)
        cell.slope = (target - last.target) / ahead
        cell.slow_target = _moved(last.slow_target, target, rows, _SLOW)
        cell.quick_error = _moved(last.quick_error, plain, rows, _QUICK)
        cell.usual_error = _moved(last.usual_error, plain, rows, _USUAL)
        cell.slow_error = _moved(last.slow_error, plain, rows, _SLOW)
    cell.lasting_error = stage.row.baseline
    cell.step, cell.noise = series.step + ahead, series.noise
    cell.target, cell.error = target, error


def _place_of(rings: Rings, number: int, step: int) -> int:
    return number * rings.length + (step & rings.length - 1)


@out_of_line
def _season_before(rings: Rings, number: int, origin: int, ahead: int, season: int) -> int:
    """Find the latest cell up to `origin` that lies whole seasons before the row `ahead` of it."""
    step = origin + ahead - season
    if step > origin and season:
        step -= (step - origin + season - 1) // season * season
    for earlier in range(_SEASONS_TRIED if season else 0):
        place = find_cell(rings, number, step - earlier * season)
        if place != NO_CELL:
            return place
    return NO_CELL


def _follow_seasons(
    stage: SeriesStage,
    number: int,
    last: Cell,
    cell: Cell,
    ahead: int,
    target: float,
    excess: float,
) -> float:
    """Write a cell's seasonal means. Give the error that the series' own season had foretold."""
    rings, cadence = stage.rings, stage.cadence
    usual, earlier, foretold, long_foretold = target, target, 0.0, 0.0
    place = _season_before(rings, number, last.step, ahead, cadence.short_season)
    if place != NO_CELL:
        season = rings.cell[place]
        usual, earlier, foretold = season.season_target, season.target, season.season_error
    place = _season_before(rings, number, last.step, ahead, cadence.long_season)
    if place != NO_CELL:
        long_foretold = rings.cell[place].long_season_error
    seasons = (last.step + ahead) / maximum(cadence.short_season, 1.0) + 1.0
    surprise = target - stage.row.shape - last.usual_error if cadence.short_season else 0.0
    cell.season_target = _moved(usual, target, seasons, _FEW_SEASONS)
    cell.season_error = _moved(foretold, surprise, seasons + 1.0, _MANY_SEASONS)
    # What is an outlier in its week may come back each year.
    rest = surprise + excess - foretold
    cell.long_season_error = long_foretold + (rest - long_foretold) / _FEW_SEASONS
    cell.departure, cell.change = target - usual, target - earlier
    cell.usual_departure = last.usual_departure + (target - usual - last.usual_departure) / _QUICK
    return foretold


def _moved(mean: float, value: float, count: float, memory: float) -> float:
    """Add a value to a mean of `count` values, which remembers about `memory` of them."""
    return mean + (value - mean) / float(minimum(count, memory))
