"""What the tuning-free loop remembers. The symbols are those of `docs/algorithm.md`."""

from __future__ import annotations

from typing import Annotated, ClassVar

from streamlearn.compiler.layout import Column, Lanes, Names, Record
from streamlearn.engine.experts import LaneScores, Mixed
from streamlearn.engine.level_state import Level
from streamlearn.engine.state import Dense, Entries, Loop, Model, Sparse
from streamlearn.engine.term_state import TermStage
from streamlearn.engine.time_state import HeldRow, Ordered, TimeStage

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

# What the guest is: nobody, a blank rival, a copy with some columns seeded again, or a rival that
# has won and stands in for the home model.
NO_GUEST, FRESH, RESCALED, STANDING_IN = range(4)
TAKEOVERS_KEPT = 5
NO_DOUBT, REPEATED_DOUBT, NEW_DOUBT = range(3)


class Seed(Record):
    """The first centre and size of a column or of the target, which one wild value cannot set."""

    count: int
    first: Annotated[Column[float], SEED_VALUES]  # ascending
    centre: float
    deviations: int  # values that differ from the centre
    largest: float
    size: float  # the second largest deviation


class ScaledDense(Dense):
    scratch: ClassVar[Names] = ("scaled", "held_at")
    uncopied: ClassVar[Names] = ("flag",)

    centre: Column[float]  # mu
    scale: Column[float]  # s; 0 while it is seeding
    inverse_scale: Column[float]
    least_scale: Column[float]
    limit: Column[float]  # in scales
    seen: Column[float]  # n
    seed: Column[Seed]
    seed_lack: Column[float]  # per unit of the data, of the rows that left the seed's centre
    flag: Column[int]  # the sparse feature that says "is missing"
    missing_code: Column[float]  # a value that counts as missing, or NaN. Learning never sets one
    scaled: Column[float]  # v, for the block's sums
    block_rows: int
    block_length: int
    block_sum: Column[float]
    block_squares: Column[float]
    block_gaps: Column[int]  # rows of this block that added nothing to the sums
    last_far_value: Column[float]
    last_far_row: Column[int]
    far_run: Column[int]
    doubted_at: Column[int]  # the model's age when this scale last seemed to have changed
    held_at: Column[int]  # and at the latest row in which the column was held as being in order


class ScaledSparse(Sparse):
    """Sparse features, or the tails: the low one and then the high one of each column."""

    scratch: ClassVar[Names] = ("is_mapped",)
    interleaved: ClassVar[tuple[Names, ...]] = (
        (
            *Sparse.interleaved[0],
            *("scale", "born", "block_count", "block_sum", "block_least", "block_lack"),
        ),
        Sparse.interleaved[1],
    )

    is_mapped: int  # tails are not: like the intercept, they stay outside the mirror map
    scale: Column[float]  # s; 0 until it is learnt
    born: Column[float]  # A, when it was first learnt
    was_clipped: Column[int]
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
    seeded: int
    typical: float  # sigma
    large: float  # B
    gradient: float  # gamma
    mass: float  # N
    large_mass: float  # M
    usual_loss: float
    losses: float  # how many it has seen


class Outliers(Record):
    run: int  # outliers running, up to this row
    runs: int  # so far, that were longer than chance would make
    lone_mass: float  # of the lone ones that were clipped
    allowance: float  # K: how large a lone one may be, if they have proved to matter


class AutoModel(Model, Mixed):
    """Four lanes, their averages and the mixes, with the scalers that feed them."""

    scratch: ClassVar[Names] = (
        *("binary", "log_link", "norm", "radius", "steps", "l1", "l2", "curvature"),
        *("learnt_target", "learnt_importance", "averaged_gradient", "steady_gradient"),
        *("prediction", "steady_prediction", "extension", "scores", "doubt", "base"),
        *("odd_count", "odd_cells", "tail_entries", "has_sparse_gap"),
    )

    binary: int
    log_link: int
    norm: float
    radius: float
    steps: Lanes  # eta
    l1: float
    l2: float
    curvature: float  # of a loss of numbers, in step units
    penalty_offset: float  # what makes up for the mean of the features that a penalty drops
    reach: float
    dense: ScaledDense
    sparse: ScaledSparse
    tails: ScaledSparse
    errors: Errors
    outliers: Outliers
    age: int  # rows learnt
    gradient_squares: float  # G
    recent_error: float  # of the steady prediction; a rival is judged with it
    seeded_columns: int
    values_since_unit: int
    # The current row.
    learnt_target: float
    learnt_importance: float
    averaged_gradient: float
    steady_gradient: float
    prediction: float  # p, of the tracking mix
    steady_prediction: float
    doubt: int  # of a column's scale
    extension: float  # what the slopes add beyond the limits
    scores: LaneScores
    base: float  # as in `Loop`
    odd_count: int
    odd_cells: Column[OddCell]
    tail_entries: Entries
    has_sparse_gap: int


class Rarity(Record):
    """Counts rows for a class that came late, and has met only those since."""

    older_before: int  # rows of the older classes
    older_since: int
    own: int
    first_intercept: float  # which gave it the odds of one row
    logit: float  # what is added to the steady answer


class Trial(Record):
    guest: int
    is_running: int
    lead: float
    alarm: float
    takeovers: int
    # The latest first: how many rows had been learnt, and what the guest was.
    takeover_rows: Annotated[Column[float], TAKEOVERS_KEPT]
    takeover_guests: Annotated[Column[float], TAKEOVERS_KEPT]


class Slots(Record):
    """The guest numbers the sparse features that it meets from 1, and pays for those alone."""

    count: int
    slot: Column[int]  # of each feature; 0 if it has none
    feature: Column[int]  # in each slot


class AutoLoop(Loop):
    """The `home` model answers, unless the `guest` has won a trial. `blank` never learns."""

    scratch: ClassVar[Names] = (
        *("blank", "row_slots", "held", "is_repeating"),
        *("linear", "steady", "lead", "typical", "level_part"),
    )

    home: AutoModel
    guest: AutoModel
    blank: AutoModel
    slots: Slots
    row_slots: Column[int]
    trial: Trial
    lowest_target: float
    highest_target: float
    rarity: Rarity
    first_weights: Seed
    mean_weight: float
    heaviest: float  # the greatest importance of late
    terms: TermStage
    ordered: Ordered
    held: HeldRow
    time: TimeStage
    level: Level
    is_repeating: int  # whether the rows have been learnt before, and so are no new evidence
    # The current row.
    linear: float  # the steady linear prediction
    steady: float  # the same with the terms
    lead: float  # what the current iterates would add
    typical: float  # the steady answer of a typical row
    level_part: float
