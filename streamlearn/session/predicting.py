"""`predict`: writes a saved model's answers, and learns nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamlearn.array_types import Integers
from streamlearn.contracts import Block
from streamlearn.errors import DataError, UsageError, warn
from streamlearn.model import Model
from streamlearn.model.unfamiliar import Unfamiliar
from streamlearn.phrases import some_of
from streamlearn.registry import installed_registry
from streamlearn.scoring import Answers
from streamlearn.session.paths import check_paths
from streamlearn.session.reading import Reading
from streamlearn.session.session import Progress, Session
from streamlearn.session.shuffling import Spool
from streamlearn.session.surveying import survey
from streamlearn.store import ModelFile

_LIST_WIDTH = 60
_ROWS_EXAMINED = 100
_UNNAMED = re.compile(r"column\d+")


def predict_rows(
    path: str, reading: Reading, progress: Progress | None = None, reasons: int = 0
) -> None:
    """Write the answers to standard output as CSV, each with so many of its largest `reasons`."""
    from streamlearn.session.predictions import Predictions

    outputs = {"predictions on standard output": "-", "--rejects": reading.rejects}
    check_paths([path, *reading.paths], outputs)
    file = ModelFile(path)
    model = file.model(file.settings(installed_registry()))
    model.history.outputs.clear()
    model.history.unfinished = None
    model.freeze()
    unfamiliar = Unfamiliar(model)
    reading = replace(reading, reads_target=model.derivation.needs_order, is_applied=True)
    with Session(reading, model=model, is_labelled=False, progress=progress) as session:
        require_read_only(session)
        output, checked = Predictions(session, model, "-", reasons), None
        forecaster = model.forecaster()
        for given, places in _rows_to_answer(session, model):
            block, answers = forecaster.answer(model.with_given_targets(given))
            if checked is not session.stream:
                check_columns(given, model, block)
                checked = session.stream
            unfamiliar.add(block)
            output.write(Answers(block, answers, np.empty(0)), places)
        if session.sorts_by:
            output.finish()
    # One row of units above a few others is no sign that the file was misread.
    if not session.ledger.skipped.total() == 1 < session.ledger.rows_read:
        session.ledger.check_usable(None)
    for caution in unfamiliar.cautions():
        warn(caution)


def require_read_only(session: Session) -> None:
    """Refuse a source that writes answers back, where they would mix with a learner's."""
    if session.first.answer:
        raise UsageError(
            "Only `run` writes predictions back to a source. Leave that option out of --source."
        )


def _rows_to_answer(session: Session, model: Model) -> Iterator[tuple[Block, Integers | None]]:
    """Give the blocks. Under a lag, files come in time order, with their rows' places."""
    may_sort = model.derivation.needs_order and model.history.shuffle is not False
    found = survey(session, model, False) if may_sort and session.reading.has_files else None
    if not (found and found.disorder):
        yield from ((block, None) for block in session)
        return
    session.sorts_by = found.column
    with Spool() as spool:
        for block in session:
            spool.add(block)
        yield from spool.by_time(found.column)


def check_columns(block: Block, model: Model, derived: Block | None = None) -> None:
    """A table that lacks the model's columns would be answered silently, and badly."""
    space, target = model.learner.space, model.schema.target
    for name in model.learner.series.columns if model.learner.series else ():
        if name not in block.feature_names():
            raise DataError(
                f"{block.origin} lacks the column {name!r}, which says whose row each is. Add it."
            )
    block = space.reader.read_block(block)
    if block.is_sparse or len(block.sparse.values):
        keys = block[:_ROWS_EXAMINED].feature_names()
        known = {*space.columns, *space.texts}
        is_known = (key in known or space.vocabulary.number_feature(key) for key in keys)
        if keys and not any(is_known) and not space.is_hashing:
            warn(f"{block.origin} starts with none of the model's features, so it gets a constant.")
        return
    present = dict.fromkeys([*block.names, *block.categories])
    learnt = list(dict.fromkeys([*space.columns, *space.texts]))
    added = {*model.derivation.columns}
    if derived is not None:
        added.update(name for name in derived.feature_names() if name not in present)
    learnt = [name for name in learnt if name not in added and name not in space.reader.unused()]
    absent = [name for name in learnt if name not in present]
    listed = some_of([repr(name) for name in absent], _LIST_WIDTH)
    if absent and absent == learnt and not any(map(space.vocabulary.number_feature, present)):
        found = some_of([repr(name) for name in present], _LIST_WIDTH) or "none"
        raise DataError(
            f"{block.origin} has none of the model's columns ({listed}); it has {found}. Columns "
            "are matched by name: check the header, and --format."
        )
    if target and _UNNAMED.fullmatch(target) and any(_UNNAMED.fullmatch(str(n)) for n in absent):
        raise DataError(
            f"{block.origin} has no header and fewer columns than the model learnt from, so they "
            f"cannot be matched. Keep the target's column, {target}, even if it is empty."
        )
    if absent:
        warn(f"{block.origin} lacks {listed}, which will count as missing.")
