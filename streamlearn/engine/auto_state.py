"""What the tuning-free loop remembers. The symbols are those of `docs/algorithm.md`."""

from __future__ import annotations

from typing import Annotated, ClassVar

from streamlearn.compiler.layout import Column, Lanes, Names, Record
from streamlearn.engine.experts import LaneScores, Mixed
from streamlearn.engine.level_state import Level
from streamlearn.engine.marks import (
    Averaged,
    Derived,
    Greatest,
    Least,
    Private,
    Restarted,
    Scratch,
    Summed,
    Uncopied,
)
from streamlearn.engine.policy_state import Policy
from streamlearn.engine.series_state import SeriesStage
from streamlearn.engine.state import AnyLoop, Dense, Entries, Model, Sparse
from streamlearn.engine.term_state import TermStage
from streamlearn.engine.time_state import Clues, HeldRow, Ordered, TimeStage

SEED_VALUES = 5

# In scales. Beyond the first, the rest of a column's value goes to a tail. The second limits a
# sparse value. Until such a value has been learnt, predictions follow the slope out to the third.
TAIL_START = 7.0
SPARSE_LIMIT = 10.0
REACH = 100.0
# A column's slope is trusted that far only after this many values.
MATURE_COLUMN = 99.0
# In scales: the other value of a column that is mostly one value must stay short of the tails.
FLAG_REACH = TAIL_START - 1.0

# The kinds of rival: none, a blank model, a copy with some columns seeded again, or a blank model
# that has won and stands in for the home model.
NO_RIVAL, FRESH, RESCALED, STANDING_IN = range(4)
TAKEOVERS_KEPT = 5
NO_DOUBT, REPEATED_DOUBT, NEW_DOUBT = range(3)


class Seed(Record):
    """The first centre and size of a column or of the target, which one wild value cannot set."""

    count: int
    first: Private[Annotated[Column[float], SEED_VALUES]]  # ascending
    centre: float
    deviations: int  # values that differ from the centre
    largest: float
    size: float  # the second largest deviation


class ScaledDense(Dense):
    centre: Column[float]  # mu
    scale: Column[float]  # s; 0 while it is seeding
    inverse_scale: Derived[Column[float]]
    least_scale: Column[float]
    limit: Column[float]  # in scales
    seen: Column[float]  # n
    seed: Column[Seed]
    seed_lack: Column[float]  # per unit of the data, of the rows that left the seed's centre
    flag: Restarted[Uncopied[Column[int]]]  # the sparse feature that says "is missing"
    missing_code: Column[float]  # a value that counts as missing, or NaN. Learning never sets one
    scaled: Scratch[Column[float]]  # v, for the block's sums
    block_rows: Restarted[int]
    block_length: int
    block_sum: Restarted[Column[float]]
    block_squares: Restarted[Column[float]]
    block_gaps: Restarted[Column[int]]  # rows of this block that added nothing to the sums
    last_far_value: Column[float]
    last_far_row: Column[int]
    far_run: Restarted[Column[int]]
    # The model's age when this scale last seemed to change, and when the column was last held.
    doubted_at: Restarted[Column[int]]
    held_at: Scratch[Column[int]]


class ScaledSparse(Sparse):
    """Sparse features, or the tails: the low one and then the high one of each column."""

    interleaved: ClassVar[tuple[Names, ...]] = (
        (
            *Sparse.interleaved[0],
            *("scale", "born", "block_count", "block_sum", "block_least", "block_lack"),
        ),
        Sparse.interleaved[1],
    )

    is_mapped: Scratch[int]  # tails are not: like the intercept, they stay outside the mirror map
    scale: Column[float]  # s; 0 until it is learnt
    born: Column[float]  # A, when it was first learnt
    was_clipped: Greatest[Column[int]]
    block_count: Column[int]
    block_sum: Column[float]
    block_least: Column[float]
    block_lack: Column[float]


class OddCell(Record):
    """A dense value of the current row that is missing, seeding or far out."""

    column: int
    raw: float


class Errors(Record):
    """The scale of the errors, in which steps are measured."""

    seed: Seed
    seed_mean: float
    seeded: Greatest[int]
    typical: Averaged[float]  # sigma
    large: Averaged[float]  # B
    gradient: Averaged[float]  # gamma
    mass: Averaged[float]  # N
    large_mass: Averaged[float]  # M
    usual_loss: Averaged[float]
    losses: Averaged[float]  # how many it has seen


class Outliers(Record):
    run: int  # outliers running, up to this row
    runs: int  # so far, that were longer than chance would make
    lone_mass: float  # of the lone ones that were clipped
    allowance: float  # K: how large a lone one may be, if they have proved to matter


class AutoModel(Model, Mixed):
    """Four lanes, their averages and the mixes, with the scalers that feed them."""

    binary: Scratch[int]
    log_link: Scratch[int]
    norm: Scratch[float]
    radius: Scratch[float]
    steps: Scratch[Lanes]  # eta
    l1: Scratch[float]
    l2: Scratch[float]
    curvature: Scratch[float]  # of a loss of numbers, in step units
    penalty_offset: float  # what makes up for the mean of the features that a penalty drops
    reach: float
    dense: ScaledDense
    sparse: ScaledSparse
    tails: ScaledSparse
    errors: Errors
    outliers: Outliers
    age: Summed[int]  # rows learnt
    gradient_squares: Summed[float]  # G
    recent_error: float  # of the steady prediction; a rival is judged with it
    seeded_columns: Derived[int]
    values_since_unit: int
    # The current row.
    learnt_target: Scratch[float]
    learnt_importance: Scratch[float]
    averaged_gradient: Scratch[float]
    steady_gradient: Scratch[float]
    prediction: Scratch[float]  # p, of the tracking mix
    steady_prediction: Scratch[float]
    blend: Scratch[float]  # of the forecasts, by the tracking mix
    doubt: Scratch[int]  # of a column's scale
    extension: Scratch[float]  # what the answer has that learning leaves out
    scores: Scratch[LaneScores]
    base: Scratch[float]  # as in `AnyLoop`
    odd_count: Scratch[int]
    odd_cells: Scratch[Column[OddCell]]
    tail_entries: Scratch[Entries]
    has_sparse_gap: Scratch[int]


class Rarity(Record):
    """Row counts for a class that came late, and has met only the rows since."""

    older_before: int  # rows of the older classes
    older_since: int
    own: int
    first_intercept: float  # which gave it the odds of one row
    logit: float  # what is added to the steady answer


class Trial(Record):
    """The test of a rival, and the record of past takeovers."""

    rival: int  # its kind
    is_running: int
    lead: float
    alarm: float
    takeovers: int
    # The latest first: how many rows had been learnt, and the kind of rival.
    takeover_rows: Annotated[Column[float], TAKEOVERS_KEPT]
    takeover_rivals: Annotated[Column[float], TAKEOVERS_KEPT]


class Slots(Record):
    """The rival numbers the sparse features that it meets from 1, and pays for those alone."""

    count: Derived[int]
    slot: Derived[Column[int]]  # of each feature; 0 if it has none
    feature: Derived[Column[int]]  # in each slot


class LabelRuns(Record):
    """The current and longest runs of one label. Index 1 of a column is the positive label."""

    is_positive: int
    length: float
    ended: Annotated[Column[float], 2]
    longest: Annotated[Column[float], 2]


class AutoLoop(AnyLoop):
    """The `home` model answers, unless the `rival` has won a trial. `blank` never learns."""

    home: AutoModel
    rival: Restarted[AutoModel]
    blank: Scratch[AutoModel]
    slots: Restarted[Slots]
    row_slots: Scratch[Column[int]]
    trial: Restarted[Trial]
    lowest_target: Least[float]
    highest_target: Greatest[float]
    has_negatives: Greatest[int]  # whether a target may have been negative
    rarity: Restarted[Rarity]
    runs: Restarted[LabelRuns]
    first_weights: Seed
    mean_weight: Averaged[float]
    heaviest: float  # the greatest importance of late
    terms: Restarted[TermStage]
    ordered: Restarted[Ordered]
    held: Scratch[HeldRow]
    clues: Restarted[Clues]
    time: Restarted[TimeStage]
    level: Restarted[Level]
    series: Restarted[SeriesStage]
    policy: Scratch[Policy]  # a bandit's learner saves what lasts of it
    # The current row.
    is_next: Scratch[int]  # whether it is the stream's next, should it have no time
    linear: Scratch[float]  # the steady linear prediction
    steady: Scratch[float]  # the same with the terms
    lead: Scratch[float]  # what the current iterates would add
    typical: Scratch[float]  # the steady answer of a typical row
    level_part: Scratch[float]
    added: Scratch[float]  # to the structure, by the level or the series stage
