"""Runs blocks through a model: it answers each row, scores the answer and learns the target."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block, Categories
from streamlearn.engine.state import FIRST_LATE, PROMPT
from streamlearn.errors import DataError, DivergenceError, PluginError
from streamlearn.features.gaps import with_gaps
from streamlearn.features.tables import no_targets
from streamlearn.model.deriving import BlockTable
from streamlearn.model.heads.head import TargetError
from streamlearn.model.late.delaying import Delayed
from streamlearn.model.late.durations import require_time
from streamlearn.model.late.joining import Joined
from streamlearn.model.late.waiting import Events, stacked
from streamlearn.model.model import Model
from streamlearn.scoring import Answers, UnusableError


def learn(model: Model, block: Block) -> None:
    """Learn rows without scoring them."""
    block = with_gaps(block, model.schema.gaps)
    with model.lock:
        for row, (_, reason) in model.head.objections(block).items():
            raise DataError(f"Row {row} of the batch: {reason}. Nothing was learnt.")
        if len(block) > 1 and model.is_blank:
            require_time(block, model.schema)
        for rows in model.search.pieces([model], block):
            piece, table = model.derive_block(block[rows], is_learnt=True)
            targets = model.head.targets(piece)
            _run(model, model.head.weighted(piece, targets), targets, _room_for(model, piece))
            model.move_on(table)


def take(
    model: Model, block: Block, deliver: Callable[[Answers], None], is_scored: bool = True
) -> None:
    """Predict, score and learn a source's block. Rows before an error are still delivered.

    Rows that are not scored have been learnt before, and so are no new evidence.
    """
    with model.lock:
        model.set_flag("is_in_stream", not model.is_frozen)
        needs_time = model.is_blank or model.schema.delay
        if len(block) and needs_time and (model.schema.wait or not model.schema.id):
            require_time(block, model.schema)
        late = model.late if len(block) else None
        if isinstance(late, Joined):
            answers = _take_joined(model, late, late.match(block), block)
            model.books.ledger.record(block)
            deliver(answers)
            return
        if late is not None and (model.schema.delay or len(late)):
            block, table = model.derive_block(
                block, late.hidden(block), is_learnt=not model.is_frozen
            )
            answers = _take_late(model, late, late.events(block), block)
            model.books.ledger.record(block)
            model.move_on(table)
            deliver(answers)
            return
        given, (block, table) = block, model.derive_block(block, is_learnt=not model.is_frozen)
        try:
            block, targets = _with_targets(model, block, is_repeated=not is_scored)
        except TargetError as error:
            take(model, given[: error.row], deliver, is_scored)
            raise
        outputs, blind = _room_for(model, block), _rows_before_learning(model, targets)
        try:
            model.set_flag("is_repeating", not is_scored)
            _run(model, block, targets, outputs)
        finally:
            model.set_flag("is_repeating", False)
            done = int(np.flatnonzero(~np.isnan(outputs[:, 0])).max(initial=-1)) + 1
            block, outputs = block if done == len(block) else block[:done], outputs[:done]
            model.move_on(table and table.head(done))
            if is_scored:
                model.books.ledger.record(block)
                model.books.score(targets[:done], outputs, block.weight, model.series_of(block))
            deliver(Answers(block, outputs, targets[:done], blind=blind))


def pass_time(model: Model, now: float) -> Answers:
    """Move the clock of `--wait` on to `now`, and end the waits that are then over."""
    with model.lock:
        late = model.late
        assert isinstance(late, Joined)
        model.set_flag("is_in_stream", True)
        late.pass_time(now)
        labels = Categories(np.zeros(0, int), ())
        nothing = Block(target=labels if model.head.has_labels else np.zeros(0))
        return _take_joined(model, late, nothing, nothing)


def learn_what_waits(model: Model) -> Answers | None:
    """Learn the rows that still wait out a delay, as the input has ended. See `Model.rewind`."""
    with model.lock:
        if not (late := model.delayed):
            return None
        with model.rewindable(held=len(late)):
            events = late.events(None)
            return _take_late(model, late, events, events.block[:0])


def _take_joined(model: Model, late: Joined, asked: Block, block: Block) -> Answers:
    """Run the latest match. Plugins see only the `asked` rows, and the labels known by then."""
    with _in_flight():
        revealed = _revealed(model, late.events(asked)) if model.derivation.reveals else None
        asked, table = model.derive_block(asked, None, not model.is_frozen, revealed)
    answers = _take_late(model, late, late.events(asked), block)
    model.move_on(table)
    if revealed and table is None:
        model.derivation.reveal(revealed[0])
    return answers


def _revealed(model: Model, events: Events) -> tuple[BlockTable, Integers] | None:
    """Give the rows that some events teach, and how many rows are asked before each."""
    if not len(taught := np.delete(np.arange(len(events.block)), events.asked)):
        return None
    table = model.derivation.table_of(events.block.take(taught), model.learner.space.reader)
    return table, events.asked.searchsorted(taught)


def _take_late(model: Model, late: Delayed | Joined, events: Events, block: Block) -> Answers:
    """Run some events. Score each target against the answer and guesses that its row got."""
    tickets = events.tickets(FIRST_LATE + model.questions)
    model.questions += len(events.asked)
    with _in_flight():
        weighted, targets = _with_targets(model, events.block)
        events, outputs = replace(events, block=weighted), _room_for(model, events.block)
        asked_blind = int(events.asked.searchsorted(_rows_before_learning(model, targets)))
        _run(model, events.block, targets, outputs, tickets, events)
    scores, is_scored, weights = model.books.scores, np.isfinite(targets), events.block.weight
    guesses = scores.guess(targets, weights, model.series_of(events.block))
    weights = None if weights is None else weights[is_scored]
    asked = [outputs[events.asked], tickets[events.asked].astype(float)]
    notes = stacked([events.earlier, [*asked, *(guess[events.asked] for guess in guesses)]])
    origins = events.origins[np.delete(is_scored, events.asked)]
    given, _, *guessed = (note[origins] for note in notes)
    if model.is_frozen:
        # A row that was saved with the model has the answer of an earlier one.
        given = outputs[is_scored]
    scores.add(targets[is_scored], given, weights, guessed)
    late.keep(notes)
    answered, revealed = _room_for(model, block), np.zeros((len(targets), given.shape[1]))
    answered[events.rows], revealed[is_scored] = outputs[events.asked], given
    taught = Answers(events.block, revealed, targets)
    blind = int(events.rows[asked_blind - 1]) + 1 if asked_blind else 0
    return Answers(block, answered, no_targets(len(block)), taught, blind)


def _with_targets(model: Model, block: Block, is_repeated: bool = False) -> tuple[Block, Floats]:
    """Give the block with its final weights, and the loss's targets."""
    if not model.is_frozen:
        targets = model.head.targets(block, from_source=True)
        return model.head.weighted(block, targets, is_repeated), targets
    return block, model.head.known_targets(block)


def _rows_before_learning(model: Model, targets: Floats) -> int:
    """Count the rows that are answered before any label is learnt, if these come next."""
    if model.rows or not model.head.has_labels:
        return 0
    return int(np.append(np.isfinite(targets), True).argmax()) + 1


def _room_for(model: Model, block: Block) -> Floats:
    return np.full((len(block), model.head.width), np.nan)


def _run(
    model: Model,
    block: Block,
    targets: Floats,
    outputs: Floats,
    tickets: Integers | None = None,
    events: Events | None = None,
) -> None:
    started = time.perf_counter()
    if model.is_frozen:
        outputs[:] = model.predict_derived(block)
    else:
        tickets = np.full(len(block), PROMPT) if tickets is None else tickets
        model.head.learn_block(replace(block, target=targets), outputs, tickets, events)
    model.seconds_learning += time.perf_counter() - started


@contextlib.contextmanager
def _in_flight() -> Iterator[None]:
    """Keep a model from being saved after an error that leaves late rows half done."""
    try:
        yield
    except (DataError, DivergenceError, PluginError) as error:
        message = f"{error} Nothing more is saved, as some rows were in flight."
        raise UnusableError(message) from error
