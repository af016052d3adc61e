"""What the level remembers: where the stream has just been, and how long that tends to last.

Compiled code keeps the running means, and adds to each horizon's normal equations. Python solves
them at checkpoints.
"""

from __future__ import annotations

from typing import Annotated

from streamlearn.compiler.layout import VECTOR_WIDTH, Column, Record
from streamlearn.engine.marks import Scratch

# The running means forget at these rates. Each list of them is padded to one vector.
RATES = (1.0, 1 / 4, 1 / 16, 1 / 64, 1 / 256, 1 / 1024)
# The inputs are two vectors. The first has the mean errors, the current iterates' lead and the
# key's last error. The second has the mean structures less the row's own, a constant, and the same
# for the key.
INPUTS = 2 * VECTOR_WIDTH
LEAD, KEY_ERROR, CONSTANT, KEY_STRUCTURE = 6, 7, 14, 15
# The horizons: a row at the latest time learnt; the stream's next row; the same while targets come
# late; and then one for each period. The periods count distinct times, and are primes, so as to
# fall in step with no season.
SAME_TIME, NEXT_ROW, LATE_ROW, FIRST_LATER = range(4)
PERIODS = (2, 7, 29, 113, 449, 1789, 7159)
HORIZONS = FIRST_LATER + len(PERIODS)
# The level learns from so many first rows even at rest, so as to be ready if it wakes.
YOUTH = 128
# A prime, so that every kth ticket still reaches every place.
OPEN_QUESTIONS = 2039
# Sparse features take turns in so many places.
KEYS = 1024


class Fit(Record):
    """Running means of a predictor's errors, in step units."""

    rows: float
    size: float  # of the error
    curvature: float  # h
    squares: float  # of the gradient


class Horizon(Record):
    """A regression of the structure's error on the level's inputs, at one distance."""

    period: int
    fit: Fit
    usual_level: float  # the mean size of its answers, in the units of steps
    coefficients: Annotated[Column[float], INPUTS]
    moments: Annotated[Column[float], INPUTS]
    gram: Annotated[Column[float], INPUTS * INPUTS]
    # Two copies of the running means, which are replaced in turn, and the drift at each.
    copies: Annotated[Column[float], 2 * INPUTS]
    drifts: Annotated[Column[float], 2]


class Question(Record):
    """A row that has been answered, and whose target is yet to come."""

    ticket: int
    structure: float
    inputs: Annotated[Column[float], INPUTS]


class Horizons(Record):
    horizon: Column[Horizon]


class Questions(Record):
    count: int  # places; 0 unless targets come late
    latest: int  # ticket
    wait: float  # about the most tickets that pass before a target comes
    question: Column[Question]


class Key(Record):
    """A sparse feature, and the last row that held it."""

    feature: int
    rows: float
    returns: float  # rows that followed one without it
    last_row: int
    structure: float
    error: float


class Keys(Record):
    count: int  # places; 0 until the level has woken
    key: Column[Key]


class Watch(Record):
    """Sums that test whether past gradients predict the next, so that errors persist."""

    means: Annotated[Column[float], VECTOR_WIDTH]
    sums: Annotated[Column[float], VECTOR_WIDTH]
    squares: Annotated[Column[float], VECTOR_WIDTH]


class Lesson(Record):
    """The target and the importance with which the level learns the current row."""

    target: float
    importance: float


class Level(Record):
    rates: Scratch[Annotated[Column[float], VECTOR_WIDTH]]
    skew: Scratch[float]  # of the loss; a quantile lies less far that way if errors are smaller
    offset: float  # under a skewed loss, what makes the answers to the next rows cover
    offset_pull: float
    is_awake: int
    is_unused: int  # in a panel it adds nothing, but still wakes the time stage
    watch: Watch
    # Decaying sums of the rows' weights, and of the weighted errors and structures.
    mass: Annotated[Column[float], VECTOR_WIDTH]
    errors: Annotated[Column[float], VECTOR_WIDTH]
    structures: Annotated[Column[float], VECTOR_WIDTH]
    keys: Keys
    far_run: int  # rows running that were far from their answers
    excess: float  # of the last error, over what the means took of it
    drift: float  # how far learning has moved the structure's mean, in all
    structure_fit: Fit
    checked_error: float  # the structure's typical error at the last checkpoint
    horizons: Horizons
    questions: Questions
    # The clock.
    latest: float  # the time of the last row learnt
    times: int  # distinct ones, since it woke
    step: float  # the mean gap between them
    near: float  # the distance within which most rows are answered
    is_out_of_order: int  # whether rows are learnt as their targets come, and so test no horizon
    # The current row.
    inputs: Scratch[Annotated[Column[float], INPUTS]]
    old_inputs: Scratch[Annotated[Column[float], INPUTS]]
    lesson: Scratch[Lesson]
    is_answered_late: Scratch[int]
    distance: Scratch[float]
