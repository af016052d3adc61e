"""What the series stage remembers: each series' own recent past, and how to forecast from it.

Compiled code keeps a ring of cells for each series, and adds to the normal equations of each
horizon. Python solves those at checkpoints, and sizes the rings.
"""

from __future__ import annotations

from typing import Annotated

from streamlearn.compiler.layout import VECTOR_WIDTH, Column, Record
from streamlearn.engine.marks import Scratch
from streamlearn.engine.time_state import Gate

# The candidates for a forecast, which `stages/series_past.py` defines.
(
    LAST_ERROR,
    QUICK_ERROR,
    SLOW_ERROR,
    LASTING_ERROR,
    LAST_TARGET,
    SLOPE,
    NOISE,
    LAST_SEASON_ERROR,
    SEASON_ERROR,
    SEASON_LAG,
    SEASON_TARGET,
    DEPARTURE,
    USUAL_DEPARTURE,
    SEASON_CHANGE,
    LONG_SEASON_ERROR,
    LONG_SEASON_LAG,
) = range(CANDIDATES := 2 * VECTOR_WIDTH)
# Forecaster j is for 2^j steps ahead.
FORECASTERS = 12
# The series of rows that are no panel. In a panel, it stands for any that was never learnt.
UNNAMED_SERIES = 0
# The kinds of day: each date, in the week and at its end; and each weekday of a month, two ways.
DATES, WEEKDAYS_OF_MONTHS = 12 * 31 * 2, 12 * 5 * 7
KINDS_OF_DAY = DATES + 2 * WEEKDAYS_OF_MONTHS
# In place of a number of steps: the stage makes no forecast for the row.
NO_FORECAST = -1


class Cadence(Record):
    """How the times of a series follow each other."""

    has_dates: int  # whether they were written as dates
    step: float  # the usual gap
    votes: float  # gaps that agreed with the step, less those that did not
    agreement: float  # the share of the latest gaps that were one step
    gaps: float
    # In steps, or 0.
    short_season: int
    long_season: int
    # For each weekday, the first and the last time of day that a row has had.
    opens: Annotated[Column[float], VECTOR_WIDTH]
    closes: Annotated[Column[float], VECTOR_WIDTH]


class Series(Record):
    """One series. In a panel, the rest of the model learns its `(target - centre) / scale`."""

    rows: float
    age: float  # rows since its level last moved
    time: float  # of its latest row
    step: int  # of its latest row, counted from 1
    # The rows that count for its scale. A run of zeros is one row, or rare sales would dwarf it.
    sized_rows: float
    was_zero: int
    last_row: int  # the number of its latest row, among all that the stage has learnt
    was_stray: int  # whether the last row's time was far from `time`
    centre: float
    scale: float
    size: float  # the mean size of its targets
    spread: float  # their mean distance from their recent mean
    log_size: float
    log_spread: float
    # Against a typical series, in logarithms: its scale; and its spread, less its size.
    ratio: float
    excess: float
    noise: float  # the mean size of its errors
    # Rows running that were on one side of their forecasts, and that were far, with their sign.
    run: float
    far_run: float


class Cell(Record):
    """A series as it stood after one step. An *error* is a target less the shared shape."""

    step: int
    noise: float
    target: float
    slow_target: float
    slope: float  # of the target, since the step before
    error: float
    # Means of the error less its season, with ever longer memories.
    quick_error: float
    usual_error: float
    slow_error: float
    lasting_error: float  # the row's `baseline`
    # Means over the steps that lie whole seasons apart. Those of the error are less `usual_error`.
    season_target: float
    season_error: float
    long_season_error: float
    # The target less the `season_target` before it; its mean; and less the target a season before.
    departure: float
    usual_departure: float
    change: float


class Forecaster(Record):
    """A regression of the target on the candidates, at one horizon."""

    rows: float
    size: float  # of its errors, in their series' noise
    offset: float  # under a skewed loss, what makes its answers cover
    # The regression of the plain answer's error on what the forecast would add to it.
    gate: Gate
    trust: float  # the share of that which is added
    tested: float  # about the most that it has been tested on
    limit: float  # the most that is added
    squares: float  # of the targets less the base, with the weights of the normal equations
    coefficients: Annotated[Column[float], CANDIDATES]
    moments: Annotated[Column[float], CANDIDATES]
    gram: Annotated[Column[float], CANDIDATES * CANDIDATES]


class Pool(Record):
    """Sums over the series, which say what a typical one is like."""

    count: float
    rows: float
    centre: float
    with_size: float  # series whose size is not 0
    log_size: float
    with_spread: float
    log_spread: float
    ratio_squares: float
    excess_squares: float


class KindOfDay(Record):
    """The shares by which the forecasts have missed on some days, weighted by precision."""

    count: float
    precision: float  # of their mean, were they ordinary days
    mean: float
    squares: float


class SpecialDays(Record):
    """The learnt effects of holidays and other days that differ from their neighbours."""

    count: float
    variance: float  # of an ordinary day's share
    gate: Gate  # the regression of a day's share on the effect that was expected
    # The day being learnt, with the sum of its rows' shares and their number.
    today: int
    shares: float
    rows: float
    # The day last asked for, if it `is_asked`, and its effect.
    is_asked: Scratch[int]
    asked: Scratch[int]
    effect: Scratch[float]
    kind: Column[KindOfDay]


class ColumnScale(Record):
    """Sums over a dense column's first rows, of the logarithms of their scales and their sizes."""

    is_scaled: int
    rows: float
    ratios: float
    sizes: float
    ratio_squares: float
    size_squares: float
    products: float


class SeriesColumns(Record):
    scaled_count: int
    column: Column[ColumnScale]
    value: Scratch[Column[float]]  # of the current row


class SeriesTable(Record):
    series: Column[Series]


class Rings(Record):
    length: int  # cells for each series; a power of two
    cell: Column[Cell]


class Forecasters(Record):
    forecaster: Column[Forecaster]


class SeriesRow(Record):
    """The current row, in the target's units."""

    centre: float
    scale: float
    # The scale, but at least 1 if the series has been constant, as its first move may be any size.
    error_scale: float
    time: float
    gap: float  # from its series' latest row
    ahead: int  # the gap in steps
    is_stray: int  # whether the gap is very long
    is_wild: int  # whether it is the first stray row running of a regular series
    shape: float  # what the rest of the model says, less all that follows the level
    baseline: float  # a series' centre, or how far a lone one's structure has drifted
    plain: float  # its answer without the stage
    forecast: float  # for an ordinary day
    special: float  # what its day adds
    least_noise: float
    reach: float  # errors up to this size recur, and so count in full
    least_unit: float  # of a lesson, which would otherwise shrink between such errors


class SeriesStage(Record):
    is_on: int
    is_panel: int
    is_wanted: int  # whether it answers
    is_resting: int  # whether it follows only the times, as for a lone series that is irregular
    is_robust: Scratch[int]  # whether the loss grows only as fast as the error
    widening: Scratch[float]  # how much wider than usual the next step's interval is for now
    rows: int
    solved_rows: int
    # Under a loss that follows the mean: the two largest recent lone errors, in shared units.
    largest_error: float
    reach: float
    lone_errors: float
    variance: float  # of the errors within that reach
    cadence: Cadence
    pool: Pool
    columns: SeriesColumns
    days: SpecialDays
    table: SeriesTable
    rings: Rings
    forecasters: Forecasters
    row: Scratch[SeriesRow]
    candidates: Scratch[Annotated[Column[float], CANDIDATES]]
