"""What every compiled loop remembers. The symbols are those of `docs/algorithm.md`."""

from __future__ import annotations

from typing import ClassVar

from streamlearn.compiler.layout import Column, Lanes, Names, Record
from streamlearn.engine.marks import Derived, Greatest, Restarted, Scratch, Summed, Uncopied

AUTO_LANES = 4
# The textbook loop treats its intercept as this sparse feature, which no name is ever given.
INTERCEPT_FEATURE = 0

# Why a loop stopped at a row, which it then left unlearnt.
DIVERGED = 1
LOSS_UNDEFINED = 2
# This one can come in the middle of a row, which the journal then takes back.
PLUGIN_FAILED = 3

# A row's ticket says which level it gets if it has no time. A `PROMPT` row is the stream's next,
# unless the model has only been loaded. One that is asked `ASIDE` is not. From `FIRST_LATE` on, a
# ticket numbers a row whose target will come later, under the negative of that number.
PROMPT, ASIDE, FIRST_LATE = range(3)
# A packed row starts with its columns, its entries, its target, its weight, its ticket and the
# number of its series.
HEADER = 6


class Weights(Record):
    """A table of features. A lane's weight is `weight_unit * factor * primal`."""

    count: Derived[Uncopied[int]]  # features in use
    order: Derived[Uncopied[Column[int]]]  # their positions, in the order that they came
    primal: Column[Lanes]  # u
    dual: Column[Lanes]  # theta, before `Normaliser.shrink`; unused by a map without a link
    term: Greatest[Column[Lanes]]
    term_total: Lanes
    # The weighted sum of a feature's iterates is `settled + pending * primal`.
    settled: Column[Lanes]
    pending: Restarted[Lanes]
    gradient_squares: Summed[Column[float]]  # G_j
    missing: Summed[Uncopied[Column[int]]]  # learnt rows in which its value was missing


class Dense(Weights):
    """Numeric columns, which every row steps. Each field is a plane, read by whole vectors."""

    value: Scratch[Column[float]]  # z
    direction: Scratch[Column[float]]  # d


class Sparse(Weights):
    """Features that only the rows which hold them step."""

    interleaved: ClassVar[tuple[Names, ...]] = (
        ("primal", "settled", "gradient_squares", "seen"),
        ("dual", "term"),
    )

    seen: Column[int]  # learnt values; the textbook loop counts 1 more, once it is in use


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
    """The next row's numbers, and its sparse features that are yet to be prefetched."""

    numbers: Column[float]
    features: Column[int]
    count: int
    instalment: int


class Normaliser(Record):
    """The shared state of a map that couples the coordinates, as on the simplex."""

    reference: Lanes  # ref, before `shrink`
    shrink: Restarted[Lanes]  # the product of the projections that the features have yet to see
    least_total: Lanes  # since the last rebase
    greatest_total: Lanes
    values_stepped: int


class Model(Record):
    """A linear model under a mirror map."""

    fit_intercept: Derived[int]
    average: Derived[int]
    blends: Scratch[int]  # whether its columns are forecasters, which may sleep
    usual_blend: float  # of the latest rows. It stands in when all of them sleep
    factor: Lanes  # c
    weight_unit: float  # beta
    iterate_mass: Summed[float]  # A
    normaliser: Normaliser
    dense: Dense
    sparse: Sparse
    entries: Scratch[Entries]
    upcoming: Scratch[Upcoming]


class Classes(Record):
    """The loops of all the classes, listed in the first. Empty if there is only one loop."""

    count: int
    loop: Column[int]  # the addresses
    answer: Column[float]  # to the latest row
    logit: Column[float]
    structure: Column[float]
    base: Column[float]
    structure_base: Column[float]
    answer_base: Column[float]


class AnyLoop(Record):
    """The fields that all loops have: the row counts, and the latest row's results."""

    rows: Summed[int]  # learnt
    repeats: Summed[int]  # those of them that had been learnt before
    is_repeating: Scratch[int]  # whether the rows now are such, and so are no new evidence
    log_link: Scratch[int]
    logit: Scratch[float]  # the prediction of the current linear model
    structure: Scratch[float]  # the prediction without the level
    # While it learns as one of many classes: the others' handicap by their logits, their structures
    # and their answers; and whether the row's class was established before this one came.
    base: Scratch[float]
    structure_base: Scratch[float]
    answer_base: Scratch[float]
    is_older_class: Scratch[int]
    is_new_class: Scratch[int]
    ticket: Scratch[int]
    series_number: Scratch[int]
    width: Scratch[float]  # the size of the row's likely error, beside that of other rows
    is_in_stream: Scratch[int]  # whether it has learnt since it was made or loaded
    fault: Scratch[int]
    refused_target: Scratch[float]
    refused_prediction: Scratch[float]
    classes: Scratch[Classes]


class WholeVector(Record):
    """All the features end to end, for a map that steps them together."""

    weights: Column[float]
    gradient: Column[float]
    started: Column[float]
    position: Column[int]  # of each sparse feature


class TextbookDense(Dense):
    mean_value: Restarted[Column[float]]  # it only says what a typical row is


class TextbookModel(AnyLoop, Model):
    dense: TextbookDense
    step: Derived[float]
    dual_bound: Greatest[float]  # no abs(theta) is greater
    map_can_fail: Scratch[int]
    vector: Scratch[WholeVector]
