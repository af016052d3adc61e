"""All that the compiled loops remember. The symbols are those of `docs/algorithm.md`."""

from __future__ import annotations

from typing import Annotated, ClassVar

from streamlearn.engine.layout import Column, Lanes, Names, Record

AUTO_LANES = 4
SEED_VALUES = 5
# The textbook loop treats its intercept as this sparse feature, which no name is ever given.
INTERCEPT_FEATURE = 0

# Why a loop stopped at a row, which it then left unlearnt.
DIVERGED = 1
LOSS_UNDEFINED = 2
# This one can come in the middle of a row, which the journal then takes back.
PLUGIN_FAILED = 3


class Weights(Record):
    """A table of features. A lane's weight is `weight_unit * factor * primal`."""

    scratch: ClassVar[Names] = ("reported",)

    count: int  # features in use
    order: Column[int]  # their positions, in the order that they came
    primal: Column[Lanes]  # u
    dual: Column[Lanes]  # theta, before `Normaliser.shrink`; unused by a map without a link
    term: Column[Lanes]
    term_total: Lanes
    # The weighted sum of a feature's iterates is `settled + pending * primal`.
    settled: Column[Lanes]
    pending: Lanes
    gradient_squares: Column[float]  # G_j
    missing: Column[int]  # learnt rows in which its value was missing
    reported: Column[float]


class Dense(Weights):
    """Numeric columns, which every row steps. Each field is a plane, read by whole vectors."""

    scratch: ClassVar[Names] = ("value", "direction")

    value: Column[float]  # z
    direction: Column[float]  # d


class Sparse(Weights):
    """Features that only the rows which hold them step."""

    interleaved: ClassVar[tuple[Names, ...]] = (
        ("primal", "settled", "gradient_squares", "seen"),
        ("dual", "term"),
    )

    seen: Column[int]  # learnt values; the textbook loop stops counting at 1


class Entries(Record):
    """The sparse values of the current row. As in `Dense`, zeros pad them to whole vectors."""

    count: int
    feature: Column[int]
    value: Column[float]  # z
    direction: Column[float]  # d
    size: Column[float]  # abs(x)
    primal: Column[Lanes]  # where the step takes it, until that is known to be in range


# Either part of the current row.
Row = Dense | Entries


class Upcoming(Record):
    """The next row's sparse features that have yet to be asked for."""

    features: Column[int]
    count: int
    instalment: int


class Normaliser(Record):
    """What a map that couples the coordinates shares among them."""

    reference: Lanes  # ref, before `shrink`
    shrink: Lanes  # the product of the projections that the features have yet to see
    least_total: Lanes  # since the last rebase
    greatest_total: Lanes
    values_stepped: int


class Model(Record):
    """What both loops keep."""

    scratch: ClassVar[Names] = (
        "fault",
        "entries",
        "upcoming",
        "reported_intercept",
        "refused_target",
        "refused_prediction",
    )

    fit_intercept: int
    average: int
    fault: int
    rows: int  # learnt
    factor: Lanes  # c
    weight_unit: float  # beta
    iterate_mass: float  # A
    normaliser: Normaliser
    dense: Dense
    sparse: Sparse
    entries: Entries
    upcoming: Upcoming
    reported_intercept: float
    refused_target: float
    refused_prediction: float


class WholeVector(Record):
    """All the features end to end, for a map that steps them together."""

    weights: Column[float]
    gradient: Column[float]
    started: Column[float]
    position: Column[int]  # of each sparse feature


class TextbookModel(Model):
    scratch: ClassVar[Names] = ("map_can_fail", "vector")

    step: float
    dual_bound: float  # no abs(theta) is greater
    map_can_fail: int
    vector: WholeVector


class Seed(Record):
    """The first centre and size of a column or of the target, which one wild value cannot set."""

    count: int
    first: Annotated[Column[float], SEED_VALUES]  # ascending
    centre: float
    deviations: int  # values that differ from the centre
    largest: float
    size: float  # the second largest deviation
    smallest: float
    wildest: float  # the value of the largest deviation


class ScaledDense(Dense):
    scratch: ClassVar[Names] = ("scaled",)

    centre: Column[float]  # mu
    scale: Column[float]  # s; 0 while it is seeding
    inverse_scale: Column[float]
    least_scale: Column[float]
    limit: Column[float]  # in scales
    seen: Column[float]  # n
    seed: Column[Seed]
    flag: Column[int]  # the sparse feature that says "is missing"
    scaled: Column[float]  # v, for the block's sums
    block_rows: int
    block_length: int
    block_sum: Column[float]
    block_squares: Column[float]
    block_gaps: Column[int]  # rows of this block that added nothing to the sums
    last_far_value: Column[float]
    sentinel: Column[float]  # a far-out value that recurs, and so means "missing"; or NaN
    far_run: Column[int]
    last_far_row: Column[int]
    usual_variance: Column[float]
    quiet_blocks: Column[int]


class ScaledSparse(Sparse):
    interleaved: ClassVar[tuple[Names, ...]] = (
        (
            *Sparse.interleaved[0],
            *("scale", "inverse_scale", "block_count", "block_sum", "block_least", "missing"),
        ),
        Sparse.interleaved[1],
    )

    scale: Column[float]  # s
    inverse_scale: Column[float]
    block_count: Column[int]
    block_sum: Column[float]
    block_least: Column[float]


class OddCell(Record):
    """A dense value of the current row that is missing, seeding or far out."""

    column: int
    raw: float


class FarValue(Record):
    """A value of the current row that was clipped, and by how much."""

    is_dense: int
    feature: int
    excess: float


class Errors(Record):
    """The scale of the errors, in which steps are measured."""

    seed: Seed
    seeded: int
    typical: float  # sigma
    large: float  # B
    gradient: float  # gamma
    mass: float  # N
    large_mass: float  # M


class Shocks(Record):
    """The signs that the target has changed for good."""

    run: float  # outliers running
    lowest: float  # of their residuals
    highest: float
    least: float  # in size
    episodes: float  # recent runs that were more than chance
    calm_rows: int  # since the last one
    last_far_target: float
    sentinel: float  # a far-out target that recurs, and so means "missing"; or NaN
    last_shift: float  # of the intercepts
    last_target: float
    quiet_run: int
    lively_share: float
    restarts: int


class Experts(Record):
    """One prediction for each lane, and its record in the mix."""

    scratch: ClassVar[Names] = ("prediction", "share")

    prediction: Lanes
    intercept: Lanes  # b
    regret: Lanes  # R
    regret_squares: Lanes  # V
    share: Lanes


class LaneScores(Record):
    prediction: Lanes
    value: Lanes
    gradient: Lanes


class AutoModel(Model):
    scratch: ClassVar[Names] = (
        "norm",
        "radius",
        "scores",
        "odd_count",
        "odd_cells",
        "far_count",
        "far_values",
    )

    binary: int
    norm: float
    radius: float
    steps: Lanes  # eta
    dense: ScaledDense
    sparse: ScaledSparse
    errors: Errors
    shocks: Shocks
    first_weights: Seed
    current: Experts
    averaged: Experts
    scores: LaneScores
    iterations: int  # t
    mean_weight: float
    intercept_squares: float  # G_0
    gradient_squares: float  # G
    offset: float
    vote: float  # for predicting without clipping
    seeded_columns: int
    values_since_unit: int
    odd_count: int
    odd_cells: Column[OddCell]
    far_count: int
    far_values: Column[FarValue]
