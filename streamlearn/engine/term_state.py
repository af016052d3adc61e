"""What the second stage remembers: small tables over one or two columns, added to the linear model.

Compiled code fills the sums and steps the cells. All else changes only at checkpoints, in Python.
"""

from __future__ import annotations

from typing import Annotated, ClassVar

from streamlearn.compiler.layout import Column, Lanes, Names, Record
from streamlearn.engine.experts import LaneScores, Mixed
from streamlearn.engine.marks import Derived, Scratch

MOST_KNOTS = 24
TEST_BINS = 8
SKETCH_SIZE = 32
# A category's slot 0 is for a gap, and for any level that has no slot of its own.
LEVEL_SLOTS = 256
# The places for a column's values while it is tried as an id. A prime, as ids may be round.
VALUES_TRIED = 509
GREATEST_ID = 2.0**53
# An axis's `source` is a dense column, or one of these. The last is a column that has been cut.
LINEAR, CATEGORY, GONE = -1, -2, -3
# The terms are not used below this vote, and the vote stays within the second.
DISTRUST, GREATEST_VOTE = -6.0, 16.0


class Axis(Record):
    """A column that terms may use. A number has a slot for each knot, and a last one for a gap."""

    source: int
    slots: int
    bins: int  # in the tests
    sketched: int
    knots: Annotated[Column[float], MOST_KNOTS]  # ascending, and then infinite
    edges: Annotated[Column[float], TEST_BINS]  # likewise
    values: Annotated[Column[float], SKETCH_SIZE + 1]
    counts: Annotated[Column[float], SKETCH_SIZE + 1]


class Axes(Record):
    """All the axes. The current row is `share` of the way from slot `low` to the next."""

    count: int
    axis: Column[Axis]
    used_count: int
    used: Column[int]  # the numbers that some term has
    category_count: int
    category: Column[int]
    low: Scratch[Column[int]]
    share: Scratch[Column[float]]
    bin: Scratch[Column[int]]


class Levels(Record):
    count: int
    role: Column[int]  # of each sparse feature: axis * LEVEL_SLOTS + slot, or 0


class Grids(Record):
    """Terms or tests. A cell is `start + stride * first's + second's`; a shape has no stride."""

    count: int
    first: Column[int]
    second: Column[int]
    start: Column[int]
    stride: Column[int]


class Cells(Record):
    interleaved: ClassVar[tuple[Names, ...]] = (("primal", "settled"),)

    primal: Column[Lanes]
    settled: Column[Lanes]  # the sum of its iterates is `settled + mass * primal`
    squares: Column[float]


class Sums(Record):
    """The sums of the gradient, its square and its fourth power, in each cell of each test."""

    interleaved: ClassVar[tuple[Names, ...]] = (("plain", "squares", "fourths"),)

    plain: Column[float]
    squares: Column[float]
    fourths: Column[float]


class Touched(Record):
    """The cells of the current row."""

    count: int
    cell: Column[int]
    value: Column[float]
    direction: Column[float]


class IdCheck(Record):
    """Sums by value for a numeric axis that may hold ids. Values are kept only as `ranks`."""

    axis: int
    is_void: int  # whether a value was no whole number
    has_begun: int
    has_fallen: int
    last: float
    # Ranks and targets are counted from those of the first row.
    origin: float
    first_target: float
    ranks: Annotated[Column[float], VALUES_TRIED]
    rows: Annotated[Column[float], VALUES_TRIED]
    errors: Annotated[Column[float], VALUES_TRIED]
    error_squares: Annotated[Column[float], VALUES_TRIED]
    targets: Annotated[Column[float], VALUES_TRIED]
    target_squares: Annotated[Column[float], VALUES_TRIED]


class IdChecks(Record):
    count: Derived[int]
    check: Column[IdCheck]


class TermStage(Mixed):
    is_on: int
    next_checkpoint: int
    axes: Axes
    levels: Levels
    terms: Grids
    cells: Cells
    tests: Grids
    sums: Sums
    ids: IdChecks
    pull: Scratch[float]  # the current row's gradient, as the tests take it
    # A row is tested, or run while the terms are distrusted, if its phase is under these shares.
    phase: float
    tested_share: float
    run_share: float
    usual_pull: float  # the recent mean size of the gradient
    mean_gradient: float
    # How far the linear prediction of a typical row has moved while the time stage ran. Its axis
    # leaves this out, or a shape over it would take in the trend and the seasons.
    linear_drift: float
    # The running mean errors without the terms and with them, and the time stage's trust.
    linear_error: float
    full_error: float
    time_trust: Scratch[float]
    vote: float
    trust: float
    steps: Scratch[Lanes]
    touched: Scratch[Touched]
    scores: Scratch[LaneScores]
    has_run: Scratch[int]
