"""`predict`: writes a saved model's answers, and learns nothing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamlearn.array_types import Integers
from streamlearn.contracts import Block
from streamlearn.errors import warn
from streamlearn.model import Model
from streamlearn.model.vetting.unfamiliar import Unfamiliar
from streamlearn.scoring import Answers
from streamlearn.session.applying import open_frozen, require_read_only
from streamlearn.session.path_checks import check_paths
from streamlearn.session.reading import Reading
from streamlearn.session.session import Progress, Session
from streamlearn.session.shuffling import Spool
from streamlearn.session.surveying import find_time_ahead


def predict_rows(
    path: str, reading: Reading, progress: Progress | None = None, reasons: int = 0
) -> None:
    """Write the answers to standard output as CSV, each with so many of its largest `reasons`."""
    from streamlearn.session.predictions import Predictions

    outputs = {"predictions on standard output": "-", "--rejects": reading.rejects}
    check_paths([path, *reading.paths], outputs)
    model = open_frozen(path)
    unfamiliar = Unfamiliar(model)
    reading = replace(reading, reads_target=model.derivation.needs_order, is_applied=True)
    with Session(reading, model=model, is_labelled=False, progress=progress) as session:
        require_read_only(session)
        output = Predictions(session, model, "-", reasons)
        forecaster = model.forecaster()
        for given, places in _rows_to_answer(session, model):
            block, answers = forecaster.answer(model.with_given_targets(given))
            unfamiliar.add(block)
            output.write(Answers(block, answers, np.empty(0)), places)
        if session.sorts_by:
            output.finish()
    # One row of units above a few others is no sign that the file was misread.
    if not session.ledger.skipped.total() == 1 < session.ledger.rows_read:
        session.ledger.check_usable(None)
    for caution in unfamiliar.cautions():
        warn(caution)


def _rows_to_answer(session: Session, model: Model) -> Iterator[tuple[Block, Integers | None]]:
    """Give the blocks. Under a lag, files come in time order, with their rows' places."""
    may_sort = model.derivation.needs_order and model.history.shuffle is not False
    found = (
        find_time_ahead(session, model, False) if may_sort and session.reading.has_files else None
    )
    if not (found and found.disorder):
        yield from ((block, None) for block in session)
        return
    session.sorts_by = found.column
    with Spool() as spool:
        for block in session:
            spool.add(block)
        yield from spool.by_time(found.column)
