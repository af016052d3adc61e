"""What the time stage remembers, and which columns it has taken from the linear model.

Compiled code adds contrasts between stretches of rows to a matrix for each time scale. Python
chooses the columns and solves for the weights, at checkpoints.
"""

from __future__ import annotations

from typing import Annotated

from streamlearn.compiler.layout import VECTOR_WIDTH, Column, Lanes, Record
from streamlearn.engine.marks import Scratch

DAY, YEAR_DAYS = 86_400.0, 365.2425
# A plain number that is given as the time is no date below this, which is in 1973.
LEAST_DATE = 1e8
# The places in a row of features. The first vector has the working target, the centred steady
# answer, and the stage's own columns, starting with the clock. The seasons follow.
TARGET, STEADY, CLOCK = range(3)
YEAR_WAVES, DAY_WAVES, WEEKDAY_WAVES = 8, 24, 4
WEEKDAYS = VECTOR_WIDTH
YEARLY = WEEKDAYS + VECTOR_WIDTH
DAILY = YEARLY + 2 * YEAR_WAVES
DAILY_BY_WEEKDAY = DAILY + 2 * DAY_WAVES
FEATURES = DAILY_BY_WEEKDAY + 7 * 2 * WEEKDAY_WAVES
# Block 0 gathers the rows of one tick, and block j > 0 holds 2^(j - 1) ticks.
BLOCKS = 32
# Matrix 0 has the contrasts within ticks, and each later one those of two or three sizes of block.
MATRICES = 8
# The most stretches in the history of a clock that is a plain number.
STRETCHES = 64
NO_COLUMN = -1
# How a column reaches the linear model and the terms: as it is; as one constant, if it is a time;
# or within the range learnt so far, if it is a plain number that is in order.
FREE, STILL, IN_RANGE = range(3)


class Ordered(Record):
    """The columns that may be sorted. One with a `hold` is clipped to `low` and `high`."""

    count: int
    held_count: Scratch[int]
    column: Column[int]
    first: Column[float]
    last: Column[float]
    rises: Column[float]
    falls: Column[float]
    leaps: Column[float]  # moves that were long beside the way from the first value
    hold: Column[int]
    low: Column[float]
    high: Column[float]


class PairSums(Record):
    """The sums from which the correlation of x and y follows."""

    x: float
    y: float
    xx: float
    xy: float
    yy: float


class ColumnClues(Record):
    """One numeric column's correlations with the error and with the previous target."""

    merit: float  # the best squared correlation for which it was chosen, or 0
    rows: int  # that had the column
    origin: float
    recent: float  # its running mean
    moves: PairSums  # of its value and the error, each less its running mean
    echoes: PairSums  # of its value and the previous target, each less its origin


class Clues(Record):
    """The evidence, from the latest rows, by which the time stage's columns are chosen."""

    rows: int
    target_origin: float
    last_target: float
    recent_error: float  # its running mean
    column: Column[ColumnClues]


class HeldRow(Record):
    numbers: Scratch[Column[float]]


class Typical(Record):
    """What the sparse features and the terms add to a typical row, in each lane."""

    sparse: Lanes
    terms: Lanes
    rows_to_go: int  # until they are summed afresh
    linear: float
    answer: float  # the steady answer of a typical row, as of the last row


class Numbers(Record):
    value: Column[float]


class History(Record):
    """Weighted sums of the clock and the baseline, over stretches of equally many rows."""

    count: int
    doublings: int  # of their length
    filled: int  # rows in the last
    mass: Annotated[Column[float], STRETCHES]
    clock: Annotated[Column[float], STRETCHES]
    baseline: Annotated[Column[float], STRETCHES]


class Gate(Record):
    """The regression of the steady answer's error on what the stage proposed to add to it."""

    products: float
    squares: float


class TimeStage(Record):
    next_checkpoint: int
    # For each place in the first vector: its dense column, and the value that counts as 0.
    sources: Annotated[Column[float], VECTOR_WIDTH]
    origins: Annotated[Column[float], VECTOR_WIDTH]
    has_time: int  # whether the clock is in seconds, and not just a number that is in order
    zone: float
    size: int  # features in use; 0 until the stage first runs
    is_running: int
    typical: Typical
    # What the rows have taught.
    rows: int
    was_wild: int
    tick_start: float
    tick_last: float
    tick_rows: int
    lowest: Annotated[Column[float], VECTOR_WIDTH]
    highest: Annotated[Column[float], VECTOR_WIDTH]
    masses: Annotated[Column[float], BLOCKS]
    means: Numbers  # a row of features for each block
    counts: Annotated[Column[float], MATRICES]
    matrices: Numbers  # each is a lower triangle, whose rows are padded to whole vectors
    history: History
    # The features' means over the latest quarter or so of the rows, which set the intercept.
    recent: Annotated[Column[float], FEATURES]
    recent_rows: float
    recent_mass: float
    whole: Gate
    shape: Gate  # for the proposal less its running mean, since the level can mend a baseline
    mean_proposal: float
    # The latest solution. Beyond its range, a column that `is_ordered` has its `far_weights`.
    is_solved: int
    solved_rows: int
    trust: float
    earned_trust: float  # by the gates alone
    intercept: float
    baseline: float  # the structure's intercept as of the last row, or NaN
    weights: Annotated[Column[float], FEATURES]
    is_ordered: Annotated[Column[float], VECTOR_WIDTH]
    far_weights: Annotated[Column[float], VECTOR_WIDTH]
    noises: Annotated[Column[float], MATRICES]
    priors: Annotated[Column[float], 2 * VECTOR_WIDTH]
    # The current row.
    features: Scratch[Annotated[Column[float], FEATURES]]
    contrast: Scratch[Annotated[Column[float], FEATURES]]
    seasons_at: Scratch[float]
    is_usable: Scratch[int]
    is_behind: Scratch[int]  # whether a clock that is a plain number has been past the row
    proposal: Scratch[float]
    extension: Scratch[float]  # what the slopes add beyond their ranges


def matrix_size(features: int) -> int:
    """Count the numbers in one matrix."""
    return features * (features + VECTOR_WIDTH) // 2
