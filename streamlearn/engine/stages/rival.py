"""Starts, promotes and drops a rival. It holds only the sparse features that it has met.

It keeps those in numbered slots. A copy takes each from the home model when it first meets it, and
hands it back if it wins. So a rival costs no more than its own rows.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import copy_fields, copy_item
from streamlearn.compiler.layout import Column
from streamlearn.engine.auto_state import NO_RIVAL, RESCALED, AutoLoop, AutoModel
from streamlearn.engine.stages import plugin
from streamlearn.engine.stages.basics import NAN, out_of_line
from streamlearn.engine.stages.blend import is_blend, welcome_forecasters
from streamlearn.engine.stages.dense_scaler import DOUBT_RUN, begin_seeding
from streamlearn.engine.stages.normalise import admit, rebase
from streamlearn.engine.stages.rescale import change_unit, rescale


@out_of_line
def find_slots(loop: AutoLoop, count: int, features: Column[int], learning: bool) -> Column[int]:
    """Translate a row's features to the rival's slots. Only learning gives out new slots."""
    for position in range(count):
        slot = loop.slots.slot[features[position]]
        if slot == 0 and learning:
            slot = slot_of(loop, features[position])
        loop.row_slots[position] = slot
    return loop.row_slots


@out_of_line
def slot_of(loop: AutoLoop, feature: int) -> int:
    """Give the rival's slot for a feature, making one if it has none."""
    slots = loop.slots
    if slots.slot[feature] == 0:
        slots.count += 1
        slots.slot[feature], slots.feature[slots.count] = slots.count, feature
        if loop.trial.rival == RESCALED and loop.home.sparse.scale[feature] > 0.0:
            _borrow_feature(loop.home, feature, loop.rival, slots.count)
    return slots.slot[feature]


@out_of_line
def use_columns(model: AutoModel, count: int) -> None:
    """Take dense columns into use, up to `count`."""
    dense = model.dense
    if is_blend(model):
        welcome_forecasters(model, count)
    for column in range(dense.count, count):
        if not is_blend(model):
            begin_seeding(dense, column)
        dense.missing_code[column] = NAN
    dense.count = count
    model.seeded_columns = 0
    for column in range(count):
        dense.order[column] = column
        model.seeded_columns += dense.scale[column] > 0.0


@out_of_line
def share_columns(loop: AutoLoop) -> None:
    """Give the rival the columns of the home model."""
    dense = loop.home.dense
    use_columns(loop.rival, dense.count)
    for column in range(dense.count):
        loop.rival.dense.flag[column] = slot_of(loop, dense.flag[column])


@out_of_line
def start_rival(loop: AutoLoop, kind: int) -> None:
    """Start a blank model, or a copy whose doubted columns keep their weights and seed again."""
    home, rival, blank = loop.home, loop.rival, loop.blank
    loop.trial.rival = kind
    if kind == RESCALED:
        _copy_all_but_sparse(home, rival, home.dense.count, 1)
        rival.dense.count, rival.sparse.term_total = home.dense.count, blank.sparse.term_total
        for column in range(home.dense.count):
            # Columns that change together are not all doubted in the same row.
            if 0 < home.dense.doubted_at[column] > home.age - DOUBT_RUN:
                begin_seeding(rival.dense, column)
                copy_item(blank.tails, 0, rival.tails, 2 * column)
                copy_item(blank.tails, 0, rival.tails, 2 * column + 1)
    share_columns(loop)
    if plugin.has_normaliser():
        rebase(rival)


@out_of_line
def move_rival_home(loop: AutoLoop) -> None:
    """Make the rival the home model. A copy leaves the features that it never met as they are."""
    home, rival, sparse = loop.home, loop.rival, loop.home.sparse
    if loop.trial.rival != RESCALED:
        for position in range(sparse.count):
            copy_item(loop.blank.sparse, 0, sparse, sparse.order[position])
            sparse.order[position] = 0
        sparse.count = 0
    if plugin.has_unit():
        change_unit(home, rival.weight_unit)
    if plugin.has_normaliser():
        rebase(home)
        rebase(rival)
    _copy_all_but_sparse(rival, home, home.dense.count, 1)
    for position in range(rival.sparse.count):
        slot = rival.sparse.order[position]
        feature = loop.slots.feature[slot]
        if sparse.scale[feature] == 0.0:
            sparse.order[sparse.count] = feature
            sparse.count += 1
        copy_item(rival.sparse, slot, sparse, feature)
    if plugin.has_normaliser():
        rebase(home)


@out_of_line
def drop_rival(loop: AutoLoop) -> None:
    """Drop the rival, and leave its memory blank."""
    rival, slots = loop.rival, loop.slots
    for slot in range(1, slots.count + 1):
        copy_item(loop.blank.sparse, 0, rival.sparse, slot)
        slots.slot[slots.feature[slot]] = 0
        slots.feature[slot] = rival.sparse.order[slot - 1] = 0
    _copy_all_but_sparse(loop.blank, rival, rival.dense.count, 0)
    for column in range(rival.dense.count):
        rival.dense.order[column] = rival.dense.flag[column] = 0
    slots.count = rival.sparse.count = rival.dense.count = 0
    loop.trial.rival, loop.trial.is_running, loop.trial.lead = NO_RIVAL, 0, 0.0


@out_of_line
def _copy_all_but_sparse(source: AutoModel, target: AutoModel, columns: int, stride: int) -> None:
    """Copy a model but for its sparse table. A `stride` of 0 repeats the first column."""
    copy_fields(source, target)
    for column in range(columns):
        copy_item(source.dense, stride * column, target.dense, column)
    for tail in range(2 * columns):
        copy_item(source.tails, stride * tail, target.tails, tail)


def _borrow_feature(home: AutoModel, feature: int, rival: AutoModel, slot: int) -> None:
    """Copy a feature from the home model, converting it to the rival's unit and projection."""
    sparse = rival.sparse
    copy_item(home.sparse, feature, sparse, slot)
    if plugin.has_unit():
        rescale(rival, sparse, slot, home.weight_unit / rival.weight_unit, 1)
    if plugin.has_normaliser():
        sparse.settled[slot] += home.sparse.pending * sparse.primal[slot]
        sparse.dual[slot] *= home.normaliser.shrink / rival.normaliser.shrink
        sparse.primal[slot] = sparse.term[slot] = 0.0
    admit(rival, slot)
