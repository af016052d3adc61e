"""`forecast`: writes a saved model's answers for the rows that come next."""

from __future__ import annotations

import contextlib

from streamlearn.contracts import Block
from streamlearn.model import Model
from streamlearn.session.applying import open_frozen
from streamlearn.session.forecasts.future import Future
from streamlearn.session.forecasts.horizon import Horizon
from streamlearn.session.forecasts.spelling import distinct_names, key_cells
from streamlearn.session.outputs import Output
from streamlearn.session.path_checks import check_paths
from streamlearn.session.reading import Reading
from streamlearn.session.session import Session


def forecast_rows(path: str, horizon: object, reading: Reading) -> None:
    """Write the forecasts to standard output, as CSV. Any data of `reading` gives the features."""
    # It imports polars, which not every command needs.
    from streamlearn.session.csv_text import csv_frame, csv_header, csv_text

    ahead = Horizon.parse(horizon)
    check_paths(
        [path, *reading.paths], {"forecasts on standard output": "-", "--rejects": reading.rejects}
    )
    model = open_frozen(path)
    future = Future(model, ahead)
    given = [str(future.time.name), *future.key]
    header = csv_header([*given, *distinct_names(model.head.answer_names(), given)])
    with contextlib.ExitStack() as stack:
        output = Output(stack, "-")
        for rows in future.forecasts(_features(model, reading) if reading.data else None):
            columns = [future.time.written(rows.times), *key_cells(future.names, rows.series)]
            output.write(
                header + csv_text(csv_frame([*columns, *model.head.answers(rows.outputs).values()]))
            )
            header = ""


def _features(model: Model, reading: Reading) -> Block:
    with Session(reading, model=model, is_labelled=False) as session:
        # The future's features may be given by time alone, or by series alone.
        session.trained = None
        blocks = list(session)
    session.ledger.check_usable(None)
    return Block.concat(blocks)
