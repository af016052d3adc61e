"""Feeds a session's rows to models: by time, shuffled or as they come, once or several times."""

from __future__ import annotations

import contextlib
import copy
import logging
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from streamlearn.array_types import Integers
from streamlearn.contracts import Block
from streamlearn.errors import DataError, DivergenceError, PluginError, UsageError
from streamlearn.model import Model, feeding
from streamlearn.model.series.key_search import KeySearch
from streamlearn.schema import Dates
from streamlearn.scoring import Answers, Residuals
from streamlearn.session.holdout import Holdout
from streamlearn.session.interrupts import holding_signals
from streamlearn.session.order import Order, Sorting
from streamlearn.session.outcome import Outcome
from streamlearn.session.sample import Sample
from streamlearn.session.session import Session, peeked
from streamlearn.session.shuffling import Spool
from streamlearn.session.surveying import OrderWatch, find_time_ahead
from streamlearn.session.suspects import Extremes
from streamlearn.session.time_finding import TimeOrder, key_in
from streamlearn.session.tracing import Tracer

_ROWS_AT_ONCE = 2**15
_log = logging.getLogger("streamlearn")


@dataclass(frozen=True)
class _Lesson:
    """Some rows to learn, with which a `share` of the run's scored rows is done, if that is known.

    `places` are the rows' own in the input, if they have been held in a spool.
    """

    block: Block
    share: float | None
    places: Integers | None = None
    is_scored: bool = True


class Teaching:
    """Feeds one session to some models. Set any of `hear` to `may_shuffle` before `run`."""

    def __init__(self, session: Session, models: Sequence[Model]):
        self._session, self._models = session, list(models)
        self.hear: Callable[[Model, Answers, Integers | None], None] = lambda *_: None
        # It may raise the error, or let the other models go on.
        self.drop_out: Callable[[Model, Exception], None] | None = None
        self.checkpoint: Callable[[], object] = lambda: None
        self.every: int | None = None
        self.holdout: Holdout | None = None
        self.residuals: Residuals | None = None
        self.sample: Sample | None = None
        self.tracer: Tracer | None = None
        # A shard is told whether to shuffle, and which columns to leave out.
        self.is_shard = False
        self.may_shuffle = True

        self.is_shuffled = self.needs_order = False
        self.sorting: Sorting | None = None
        self.time_order: TimeOrder | None = None
        self.order_caution = ""
        self.extremes = Extremes()
        self._known_columns: set[Hashable] = set()
        self._order = Order()
        # The models share one schema, and so one search for its key.
        self._search = models[0].search if models else KeySearch(session.schema, is_open=False)

    def run(self) -> None:
        """Feed every row, and at the end any that still wait out a delay."""
        session = self._session
        for model in self._models:
            model.rewind()
            if session.first.excess_risk or session.first.law:
                # What such a source knows of its rows is about linear models.
                model.stay_linear()
        if self.is_shard or not all(model.search.is_open for model in self._models):
            self._search.close()
        for model in self._models:
            model.search = self._search
        self.is_shuffled = self.wants_shuffle()
        history = session.history
        if self.is_shuffled or session.sorts_by or history.passes > 1 or history.unfinished:
            self._run_spooled()
        else:
            self._run_as_read()
        for model in self._models:
            with holding_signals():
                if answers := feeding.learn_what_waits(model):
                    self._listen(model, answers, None)

    def outcome(self, model: Model, seconds: float, **more: Any) -> Outcome:
        """Gather what was seen of one model's rows, with `more` fields of an `Outcome`."""
        return Outcome(
            model=model,
            stream=self._session.first,
            input_name=self._session.reading.name,
            examples=self._session.ledger.examples,
            seconds=seconds,
            residuals=self.residuals,
            sample=self.sample,
            trace=self.tracer.trace() if self.tracer else None,
            suspect=self.extremes.suspect(),
            time_order=self.time_order,
            order_caution=self.order_caution,
            **more,
        )

    def _run_as_read(self) -> None:
        session = self._session
        self._settle_key()
        watch = OrderWatch(session, self.time_order)
        session.stop_every = self.every
        for block in session:
            self._order.see(block)
            watch.see(block)
            share = session.share_read(len(block)) if self.holdout and session.is_sized else None
            self._teach(_Lesson(block, share))
            if self.every and session.position % self.every == 0:
                self.checkpoint()
            if not self._models:
                return
        self.sorting = None if session.schema.series else self._sorting_in(self._order)
        self.order_caution = watch.caution()

    def wants_shuffle(self) -> bool:
        """Decide whether to shuffle, as was asked or as the files are sorted; or to sort by time.

        The row numbers of sorted files would give the target away, so the schema leaves them out.
        """
        session, history = self._session, self._session.history
        reading, schema = session.reading, session.schema
        has_files = reading.has_files
        is_timed = bool(schema.time or schema.delay or schema.id or schema.series)
        looks_back = any(model.derivation.needs_order for model in self._models)
        is_timed |= looks_back
        self.needs_order = is_timed or not self.may_shuffle
        self._known_columns = {c for model in self._models for c in model.learner.space.columns}
        if reading.shuffle or (reading.passes or 1) > 1:
            flag = "--shuffle" if reading.shuffle else "--passes"
            if not has_files:
                raise UsageError(f"{flag} needs files, as a pipe or a source cannot be read again.")
            if is_timed or not self.may_shuffle:
                others = "--time, --series, --delay, --id or a lag" if is_timed else "--step theory"
                raise UsageError(
                    f"{flag} cannot go with {others}, which needs each row once, in order."
                )
        if stopped := history.unfinished:
            if column := stopped.get("time"):
                session.sorts_by = column
                self.time_order = TimeOrder(column, schema.series, stopped["disorder"])
            return bool(stopped["is_shuffled"])
        if not has_files or self.needs_order:
            history.passes = 1
        if has_files and self.may_shuffle and (self.needs_order or not history.shuffle):
            self._find_time()
        is_panel = self.time_order and self.time_order.key
        if not has_files or self.needs_order or session.sorts_by or is_panel:
            return False
        is_told = history.shuffle is False or self.is_shard
        is_frozen = any(model.is_frozen for model in self._models)
        sorting = None if is_told or is_frozen else self._sorting()
        if sorting and (sorting.counters or not history.shuffle):
            self.sorting = sorting
            schema.identifiers = list(dict.fromkeys([*schema.identifiers, *sorting.counters]))
        return bool(history.shuffle or self.sorting)

    def _find_time(self) -> None:
        """Find the files' time, and have them sorted by it if need be."""
        session, model = self._session, next(iter(self._models), None)
        reading, schema = session.reading, session.schema
        lacks_time = reading.needs_dates and not schema.time
        if (schema.id and not lacks_time) or reading.part is not None:
            return
        if session.history.passes > 1:
            self._search.close()
        seeks_key = self._search.is_wanted or (lacks_time and self._search.is_open)
        seeks_key &= not schema.id
        self.time_order = found = find_time_ahead(session, model, seeks_key)
        if lacks_time:
            # A model that has joined rows without a time cannot take one on.
            if found is None or (schema.id and model and not model.is_blank):
                schema.delay = schema.wait = schema.otherwise = None
                raise reading.lack_of_time()
            schema.time = found.column
        if found and found.disorder:
            if session.history.shuffle is False or schema.id:
                self.time_order = TimeOrder(found.column, [], None)
            else:
                session.sorts_by = found.column

    def _settle_key(self, head: Block | None = None) -> None:
        """Give the models the files' key, going by the `head` of the sorted rows if given."""
        if (found := self.time_order) and self._search.is_wanted:
            schema, key = self._session.schema, found.key
            if head is not None and not schema.series:
                key = key_in(head, schema, found.column) or key
            self._search.conclude(self._models, found.column, key, found.times)

    def _sorting(self) -> Sorting | None:
        """Find how the files are sorted. Most show in their first block that they are not."""
        session, order = self._session, Order()
        if (first := session.first_block()) is not None:
            order.see(first[: session.reading.rows])
        if not order.is_possible:
            return None
        order = Order()
        with contextlib.suppress(DataError), session.again() as blocks:
            for block in blocks:
                order.see(block)
                if not order.is_possible:
                    break
        return self._sorting_in(order)

    def _sorting_in(self, order: Order) -> Sorting | None:
        """Tell how rows are sorted. A time, or a feature of a resumed model, is no row number."""
        schema = self._session.schema
        quantities = {schema.time, *schema.columns_of(Dates), *self._known_columns}
        return order.sorting(self._session.first.target, quantities)

    def _run_spooled(self) -> None:
        """Learn from a spool. Until the last pass ends, a saved model keeps its old bookmarks."""
        session, history = self._session, self._session.history
        earlier = history.unfinished
        session.bookmarks = copy.deepcopy(history.bookmarks)
        if earlier:
            session.limit = earlier["position"]
        with Spool() as spool:
            for block in session:
                spool.add(block)
            state: dict[str, Any] = {
                "position": session.position,
                "is_shuffled": self.is_shuffled,
                "done": 0,
            }
            state |= {"seed": history.seed, "digest": session.bookmarks.digest()}
            if session.sorts_by and self.time_order:
                state |= {"time": session.sorts_by, "disorder": self.time_order.disorder}
            if earlier and {**earlier, "done": 0} != state:
                raise DataError(
                    "The model stopped in the middle of a sorted, shuffled or repeated pass. Give "
                    "it the same files and --seed, so that it can finish, or start a new model."
                )
            history.unfinished = state = {**state, "done": earlier["done"] if earlier else 0}
            for lesson in self._lessons(spool, int(state["done"])):
                self._teach(lesson)
                session.show_progress(state["done"] / (spool.rows * history.passes))
                if self.every and state["done"] % self.every == 0:
                    self.checkpoint()
                if not self._models:
                    return
        history.bookmarks, history.unfinished = session.bookmarks, None
        if earlier:
            _log.info("That finished the rows of the run that stopped. Any later ones are unread.")

    def _lessons(self, spool: Spool, done: int) -> Iterator[_Lesson]:
        history, every, at = self._session.history, self.every or _ROWS_AT_ONCE, 0
        start = done
        for number in range(history.passes):
            for block, places in self._pass_over(spool, history.seed * 1009 + number):
                first, at = at, at + len(block)
                while done < at:
                    size = min(at - done, every - done % every, _ROWS_AT_ONCE)
                    rows, done = slice(done - first, done - first + size), done + size
                    share = None if number else (done - start) / (spool.rows - start)
                    yield _Lesson(block[rows], share, places[rows], is_scored=not number)

    def _pass_over(self, spool: Spool, seed: int) -> Iterator[tuple[Block, Integers]]:
        if not (column := self._session.sorts_by):
            self._search.close()
            return spool.shuffled(seed) if self.is_shuffled else spool.in_order()
        first, parts = peeked(spool.by_time(column))
        # The files' head may have held only some of the series.
        self._settle_key(first[0] if first else None)
        return parts

    def _teach(self, lesson: _Lesson) -> None:
        """Feed a lesson to each model. A signal, or a thread that saves, waits until it is done."""
        session, used = self._session, 0

        def deliver(answers: Answers) -> None:
            nonlocal used
            used = max(used, rows.start + len(answers.block))
            if lesson.is_scored:
                self._listen(model, answers, None if lesson.places is None else lesson.places[rows])

        with holding_signals(), self._models[0].lock:
            try:
                for part in self._search.pieces(self._models, lesson.block):
                    for model in list(self._models):
                        try:
                            for rows in self._pieces(lesson, part):
                                feeding.take(model, lesson.block[rows], deliver, lesson.is_scored)
                        except (DivergenceError, PluginError) as error:
                            if not self.drop_out:
                                raise
                            self._models.remove(model)
                            self.drop_out(model, error)
            finally:
                if session.history.unfinished:
                    session.history.unfinished["done"] += used
                else:
                    session.record(lesson.block[:used])

    def _pieces(self, lesson: _Lesson, part: slice) -> Iterator[slice]:
        """Cut a part of a lesson where the holdout takes a copy."""
        if not (self.holdout and lesson.is_scored):
            yield part
            return
        share = lesson.share
        if share and part.stop < len(lesson.block):
            after = self.holdout.rows + len(lesson.block) - part.start
            share *= 1 - (len(lesson.block) - part.stop) / after
        for rows in self.holdout.pieces(lesson.block[part], share):
            yield slice(part.start + rows.start, part.start + rows.stop)

    def _listen(self, model: Model, answers: Answers, places: Integers | None) -> None:
        stream = self._session.stream
        if stream.answer and not self.drop_out and len(answers.block):
            stream.answer(answers.block, model.head.answers(answers.outputs, answers.blind))
        scored = answers.revealed or answers
        if self.holdout:
            self.holdout.hear(scored)
        if self.residuals:
            self.residuals.add(*answers.scored)
        if self.sample is not None:
            self.sample.add(scored)
        if self.tracer:
            self.tracer.add(scored)
        self.extremes.add(scored.block)
        self.hear(model, answers, places)
