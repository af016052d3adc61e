"""Holds a whole input, so that its times and its key are known before any row is learnt."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from streamlearn.contracts import Block
from streamlearn.errors import UsageError
from streamlearn.features.times import date_columns
from streamlearn.model import Model
from streamlearn.model.series.key_search import require_key
from streamlearn.session.forecasts.survey import Survey, survey
from streamlearn.session.session import Session, peeked
from streamlearn.session.shuffling import Spool
from streamlearn.session.time_finding import TimeOrder, find_time, key_in

_ROWS_AT_ONCE = 2**15


class HeldInput(NamedTuple):
    """The `blocks` of an input in time order, and what a look at all of them showed."""

    blocks: Iterator[Block]
    order: TimeOrder
    survey: Survey


def hold(session: Session, model: Model) -> HeldInput:
    """Read a session's rows in bounded memory, even from a pipe. Give a new model their key."""
    spool, schema = session.enter_context(Spool()), session.schema
    for block in session:
        spool.add(block)
    session.ledger.check_usable(session.first.target)
    head, _ = next(spool.in_order())
    require_key(head, schema)
    # The baselines go by series even if the model does not, as under a numeric step.
    seeks_key = model.settings.series != ()
    order = _time_order(head, model, seeks_key)
    if session.reading.needs_dates:
        schema.time = order.column
    if schema.delay and not schema.time:
        raise UsageError(
            f"In a backtest, --delay is a time such as 7d, or with --time {order.column} a number "
            "in that column's units. It cannot count rows."
        )
    first, blocks = peeked(block for block, _ in spool.by_time(order.column))
    if first is not None and seeks_key and not schema.series and len(head) < spool.rows:
        # The input's head may have held only some of the series.
        order = order._replace(key=key_in(first, schema, order.column) or order.key)
    model.search.conclude([model], order.column, order.key, order.times)
    found = survey((block for block, _ in spool.in_order()), schema, order.column, order.key)
    pieces = (b[at : at + _ROWS_AT_ONCE] for b in blocks for at in range(0, len(b), _ROWS_AT_ONCE))
    return HeldInput(pieces, order, found)


def _time_order(head: Block, model: Model, seeks_key: bool) -> TimeOrder:
    """Find the time as `run` does. Failing that, take the first column of dates."""
    schema = model.schema
    names = head.feature_names()
    if schema.time and schema.time not in names:
        raise UsageError.unknown("column for --time", schema.time, map(str, names))
    for known in [schema.time] if schema.time else [None, *date_columns(head, schema)]:
        if order := find_time(head, schema, seeks_key, known):
            return order
    if schema.time:
        raise UsageError(
            f"The column {schema.time!r} holds neither dates nor numbers, so it cannot be --time."
        )
    raise UsageError(
        "A backtest needs the rows' times, and no column of dates was found. Name the column with "
        "--time: it may hold numbers, such as years."
    )
