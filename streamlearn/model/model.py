"""A model: all that a file or a pickle holds."""

from __future__ import annotations

import contextlib
import time
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block, Categories
from streamlearn.engine.memory import copied
from streamlearn.engine.state import ASIDE, FIRST_LATE, PROMPT
from streamlearn.errors import DataError, DivergenceError, PluginError, UsageError
from streamlearn.features.gaps import with_gaps
from streamlearn.features.series_keys import series_keys
from streamlearn.features.tables import no_targets
from streamlearn.inputs import History
from streamlearn.model.bandit.head import BanditHead
from streamlearn.model.bandit.learner import ActionLearner
from streamlearn.model.deriving import BlockTable, Derivation
from streamlearn.model.forecasting import Forecaster, lacks_target
from streamlearn.model.heads.fit_head import FitHead
from streamlearn.model.heads.head import Head, Merge, NewLearner, TargetError
from streamlearn.model.heads.interval_head import IntervalHead, LogIntervalHead
from streamlearn.model.heads.label_head import LabelHead
from streamlearn.model.heads.log_head import LogHead
from streamlearn.model.late.delaying import Delayed, require_time
from streamlearn.model.late.joining import Joined
from streamlearn.model.late.waiting import Events, stacked
from streamlearn.model.learner import Learner
from streamlearn.model.locks import new_lock
from streamlearn.model.series.key_search import KeySearch
from streamlearn.model.settings import AUTO, Settings
from streamlearn.schema import Schema
from streamlearn.scoring import Answers, Books, UnusableError


class Model:
    """Whoever holds its `lock` sees it whole, as of some row."""

    def __init__(self, settings: Settings, schema: Schema | None = None):
        self.settings, self.schema, self.lock = settings, schema or Schema(), new_lock()
        self.history = History()
        self.schema.time = settings.time or self.schema.time
        if settings.series:
            self.schema.series = list(settings.series)
            self.schema.categorical = list(dict.fromkeys(self.schema._coded))
        self.search = KeySearch(self.schema, settings.seeks_key)
        # The state of a `theory.Plan`, if a theorem chose the step.
        self.guarantee: dict[str, Any] | None = None
        self.seconds_learning, self.is_frozen = 0.0, False
        self._late: Delayed | Joined | None = None
        # The model as it was before `learn_what_waits`, and the `rows` that it had after.
        self._rewind: dict[str, Any] | None = None
        self._is_live = self._has_file = False
        self._start()

    @property
    def learner(self) -> Learner:
        return self.head.learner

    @property
    def rows(self) -> int:
        """How many rows it has learnt. One that came in several passes counts once."""
        return self.head.learner.loop.distinct_rows

    def set_head(self, head: Head) -> None:
        self.head = head
        self._learn_row, self._predict_row = head.row_learner(), head.row_predictor()
        self.learn_row, self.predict_row = self._learn_row, self._predict_row
        # A weak reference, so that the model's memory is freed as soon as it is dropped.
        model = weakref.proxy(self)
        if self.derivation.is_awake:
            self.learn_row = lambda x, y, weight: model._derive_and_learn(x, y, weight)
            self.predict_row = lambda x: model._derive_and_predict(x)
        if self.search.is_open:
            learn = self.learn_row
            self.learn_row = lambda x, y, weight: model._search_and_learn(learn, x, y, weight)

    def stay_linear(self) -> None:
        """Before any row: derive nothing but what was asked for by name."""
        if AUTO in self.settings.derive and self.is_blank:
            self.settings = self.settings.plain()
            self._start()

    def name_choices(self, *roles: Any) -> None:
        """Before a bandit reads rows, do as `Schema._name_choices`, unless that takes a feature."""
        space, named = self.learner.space, replace(self.schema)
        named._name_choices(*roles)
        for name in named._choice_columns:
            if space.is_text(name) or space.is_numeric(name):
                raise UsageError(
                    f"{name!r} is a feature of the bandit, so it cannot also tell of its actions. "
                    "Name other columns with --action and --propensity."
                )
        self.schema._name_choices(*roles)
        space.on_change()

    def hold_fit(self, fit: Mapping[str, Any]) -> None:
        """Answer with the coefficients of a batch fit, until another row is learnt."""
        self.search.close()
        self.set_head(FitHead(self.learner, fit))

    def missing(self) -> dict[Hashable, int]:
        """For each of the input's own columns that has had gaps, the learnt rows with one."""
        derived = {*self.derivation.columns, *self.derivation.replaced}
        return {name: n for name, n in self.learner.space.missing().items() if name not in derived}

    def series_of(self, block: Block) -> Integers | None:
        """Give the key of each row's series, if the rows are a panel."""
        return series_keys(block, self.schema.series) if self.schema.series else None

    def note_kinds(self) -> None:
        """Bring the schema up to date with the columns that were learnt."""
        self.schema._note(*self.learner.space.kinds())

    @property
    def late(self) -> Delayed | Joined | None:
        """The rows that wait for their targets, if targets come late."""
        if self._late is None and (self.schema.id or self.schema.delay is not None):
            self._late = Joined(self.schema) if self.schema.id else Delayed(self.schema)
        return self._late

    @property
    def is_blank(self) -> bool:
        return not (self.rows or self._late)

    def held(self) -> dict[str, int]:
        """How many rows wait, in a file too, and under `--id` what became of those that did not."""
        counts = {} if self._late is None else self._late.counts()
        return counts | ({"held": self._rewind["held"]} if self._rewind else {})

    def freeze(self) -> None:
        """From now on `take` only predicts and scores. Only rows that wait by their id are kept."""
        self.is_frozen, self._rewind = True, None
        if isinstance(self._late, Joined):
            self._late.start_evaluation()
        else:
            self._late = None
        self.search.close()

    def keep_answer_names(self) -> None:
        """Note that it has a file, whose users may rely on the keys of its answers and scores."""
        self._has_file = True
        self.head.keep_answer_names()

    def go_live(self) -> None:
        """From now on, answer every row that has no time as the stream's next."""
        self._is_live = True
        self._set_flag("is_in_stream", True)

    def predict(self, block: Block) -> Floats:
        """The head's outputs. Later rows' lags take any targets, and otherwise the forecasts."""
        with self.lock:
            if self.derivation.needs_order and lacks_target(block)[:-1].any():
                return self.forecaster().answer(block, is_last=True)[1]
            return self.predict_derived(self._derive(block)[0])

    def forecaster(self) -> Forecaster:
        """Make what answers several blocks in turn, as `predict` would answer them together."""
        return Forecaster(self.derivation, self.head, self.predict_derived)

    def answer_row(self, x: Mapping[Any, Any]) -> dict[str, Any]:
        """What `Head.answers` gives for a block, for one dictionary."""
        x = self.derive_row(x)
        with self.lock:
            answers = self.head.answer_row(x, self._predict_row(x))
            return dict(zip(self.head.answer_names(), answers, strict=False))

    def derive_and_move_on(self, block: Block) -> Block:
        """For rows that are only predicted, and that the next block follows."""
        block = self.with_given_targets(block)
        block, table = self._derive(block)
        self._derived(table)
        return block

    def with_given_targets(self, block: Block) -> Block:
        """Rows to predict may have the target as one more column, from which a lag takes it."""
        if not (self.derivation.needs_order and (name := self.schema.target)):
            return block
        target = block.categories.get(name) or block.numbers_of(name)
        return block if target is None else replace(block, target=target)

    def predict_derived(self, block: Block) -> Floats:
        tickets = np.full(len(block), PROMPT if self._is_live else ASIDE)
        return self.head.predict_block(replace(block, target=no_targets(len(block))), tickets)

    def learn(self, block: Block) -> None:
        """Learn rows without scoring them."""
        block = with_gaps(block, self.schema.gaps)
        with self.lock:
            for row, (_, reason) in self.head.objections(block).items():
                raise DataError(f"Row {row} of the batch: {reason}. Nothing was learnt.")
            if len(block) > 1 and self.is_blank:
                require_time(block, self.schema)
            for rows in self.search.pieces([self], block):
                piece, table = self._derive(block[rows], is_learnt=True)
                targets = self.head.targets(piece)
                self._run(self.head.weighted(piece, targets), targets, self._room_for(piece))
                self._derived(table)

    def take(
        self, block: Block, deliver: Callable[[Answers], None], is_scored: bool = True
    ) -> None:
        """Predict, score and learn a source's block. Rows before an error are still delivered.

        Rows that are not scored have been learnt before, and so are no new evidence.
        """
        with self.lock:
            self._set_flag("is_in_stream", not self.is_frozen)
            needs_time = self.is_blank or self.schema.delay
            if len(block) and needs_time and (self.schema.wait or not self.schema.id):
                require_time(block, self.schema)
            late = self.late if len(block) else None
            if isinstance(late, Joined):
                answers = self._take_joined(late, late.match(block), block)
                self.books.ledger.record(block)
                deliver(answers)
                return
            if late is not None and (self.schema.delay or len(late)):
                block, table = self._derive(block, late.hidden(block), is_learnt=not self.is_frozen)
                answers = self._take_late(late, late.events(block), block)
                self.books.ledger.record(block)
                self._derived(table)
                deliver(answers)
                return
            given, (block, table) = block, self._derive(block, is_learnt=not self.is_frozen)
            try:
                block, targets = self._with_targets(block, is_repeated=not is_scored)
            except TargetError as error:
                self.take(given[: error.row], deliver, is_scored)
                raise
            outputs, blind = self._room_for(block), self._rows_before_learning(targets)
            try:
                self._set_flag("is_repeating", not is_scored)
                self._run(block, targets, outputs)
            finally:
                self._set_flag("is_repeating", False)
                done = int(np.flatnonzero(~np.isnan(outputs[:, 0])).max(initial=-1)) + 1
                block, outputs = block if done == len(block) else block[:done], outputs[:done]
                self._derived(table and table.head(done))
                if is_scored:
                    self.books.ledger.record(block)
                    self.books.score(targets[:done], outputs, block.weight, self.series_of(block))
                deliver(Answers(block, outputs, targets[:done], blind=blind))

    def pass_time(self, now: float) -> Answers:
        """Move the clock of `--wait` on to `now`, and end the waits that are then over."""
        with self.lock:
            late = self.late
            assert isinstance(late, Joined)
            self._set_flag("is_in_stream", True)
            late.pass_time(now)
            labels = Categories(np.zeros(0, int), ())
            nothing = Block(target=labels if self.head.has_labels else np.zeros(0))
            return self._take_joined(late, nothing, nothing)

    def learn_what_waits(self) -> Answers | None:
        """At the end of the input, all targets become known. `rewind` takes that back."""
        with self.lock:
            if not (isinstance(late := self._late, Delayed) and len(late)):
                return None
            before = self._learnt(is_stored=True)
            before["learner"], held, events = (
                copied(before["learner"]),
                len(late),
                late.events(None),
            )
            answers = self._take_late(late, events, events.block[:0])
            self._rewind = {"rows": self.rows, "held": held, "model": before}
            return answers

    def rewind(self) -> None:
        """Later rows must not be predicted from targets that would not have been known yet."""
        with self.lock:
            rewind, self._rewind = self._rewind, None
            if rewind and rewind["rows"] == self.rows:
                self._start_learning()
                self._restore_learnt(rewind["model"])
                if self._has_file:
                    self.head.keep_answer_names()

    def merge(self, models: Sequence[Model], merge: Merge) -> None:
        """Become what `models` are together. Each row keeps the score that its own model got."""
        self.search.close()
        for model in models:
            model.note_kinds()
            self.schema._absorb(model.schema)
            self.history.absorb(model.history)
            self.books.absorb(model.books)
            self.derivation.absorb(model.derivation)
        self.head.merge([model.head for model in models], merge)
        merged = self.head.state()
        # Its learners are to share this model's schema and lock.
        self.settings = replace(self.settings, positive=self.head.positive)
        self.set_head(type(self.head)(self._learner_maker()))
        self.head.restore(merged)
        if parts := [model.late for model in models if isinstance(model.late, Joined)]:
            self._late = Joined(self.schema)
            self._late.merge(parts, self._notes_on)

    def summary(self) -> dict[str, Any]:
        """The counts and the metrics, under the keys of `--json`."""
        if fit := self.head.fit:
            return dict(fit["summary"])
        return {"rows": self.rows, **self.books.summary(), **self.held()}

    def export(self, is_stored: bool = True) -> dict[str, Any]:
        """Give a copy of the `state`."""
        with self.lock:
            state = self.state(is_stored)
            return state | {"learner": copied(state["learner"])}

    def state(self, is_stored: bool = True) -> dict[str, Any]:
        """Give all but the settings, as plain containers that are good only under the lock.

        If it `is_stored`, it gives away no row but those that wait for their targets.
        """
        with self.lock:
            self.note_kinds()
            return {
                "schema": self.schema._export(),
                **self._learnt(is_stored),
                "derived": {
                    **self.derivation.export(),
                    "is_plain": AUTO not in self.settings.derive,
                },
                **({} if is_stored else {"is_in_stream": self.learner.is_in_stream}),
                "search": self.search.export(is_stored),
                "history": self.history.export(),
                "guarantee": self.guarantee,
                "fit": self.head.fit,
                "rewind": self._rewind
                if self._rewind and self._rewind["rows"] == self.rows
                else None,
            }

    def restore(self, tree: Mapping[str, Any]) -> None:
        """Take on what `export` gave. This model must be new."""
        if tree["derived"]["is_plain"]:
            self.stay_linear()
        self.schema._restore(tree["schema"])
        self.derivation.restore(tree["derived"])
        self.search.restore(tree["search"])
        self.set_head(self.head)
        if rewind := tree["rewind"]:
            # It is restored only to check it.
            self._restore_learnt(rewind["model"])
            self._start_learning()
        self._restore_learnt(tree)
        self.history, self.guarantee = History.restored(tree["history"]), tree["guarantee"]
        self._rewind = rewind
        self._set_flag("is_in_stream", tree.get("is_in_stream", False))
        if tree["fit"] is not None:
            self.hold_fit(tree["fit"])

    def _start(self) -> None:
        titles = [repr(spec) if isinstance(spec, str) else "given" for spec in self.settings.derive]
        self.derivation = Derivation(self.settings.derivers, titles)
        self._start_learning()

    def _start_learning(self) -> None:
        self.set_head(_head_for(self.settings)(self._learner_maker()))
        self.books = Books(self.head.new_scores)
        self._late = None
        # How many rows have been answered before their targets came.
        self._questions = 0

    def _learnt(self, is_stored: bool) -> dict[str, Any]:
        state = self.head.state(is_stored)
        return {
            "learner": state,
            "books": self.books.export(),
            "questions": self._questions,
            "late": None if self._late is None else self._late.export(),
        }

    def _restore_learnt(self, tree: Mapping[str, Any]) -> None:
        self.head.restore(tree["learner"])
        self._questions = tree["questions"]
        if tree["books"] is not None:
            self.books.restore(tree["books"])
        if tree["late"] is not None and self.late is not None:
            self.late.restore(tree["late"])

    def _derive(
        self,
        block: Block,
        hidden: Any = None,
        is_learnt: bool = False,
        revealed: tuple[BlockTable, Integers] | None = None,
    ) -> tuple[Block, BlockTable | None]:
        was_awake = self.derivation.is_awake
        if is_learnt and len(block):
            self.derivation.wake_for_block(block, self.learner.space.reader)
        if not (len(block) and self.derivation.is_awake):
            return block, None
        if not was_awake:
            self.set_head(self.head)
        return self.derivation.apply(block, self.learner.space.reader, hidden, is_learnt, revealed)

    def _derived(self, table: BlockTable | None) -> None:
        if table:
            known = len(replaced := self.derivation.replaced)
            self.derivation.update(table, is_learnt=not self.is_frozen)
            # The first cells of a column of free text were learnt as levels.
            for learner in self.head.learners() if len(replaced) > known else ():
                learner.space.vocabulary.hide_rare(replaced)
            if not self.derivation.is_awake:
                self.set_head(self.head)

    def derived_names(self, block: Block) -> list[Hashable]:
        """List the features that a block has once the plugins have added theirs."""
        with self.lock:
            return self._derive(self.with_given_targets(block))[0].feature_names()

    def derive_row(self, x: Any) -> Any:
        """Give a mapping with its derived cells."""
        if not self.derivation.is_awake:
            return x
        return self.derivation.apply_to_row(x, self.learner.space.reader)[0]

    def _derive_and_learn(self, x: Mapping[Any, Any], y: Any, weight: Any) -> None:
        with self.lock:
            row, table = self.derivation.apply_to_row(x, self.learner.space.reader, is_learnt=True)
            self._learn_row(row, y, weight)
            # A bandit's `y` is an action and its reward.
            table.y = y[1] if self.settings.is_bandit else y
            table.has_label = self.head.has_labels
            self._derived(table)

    def _show_new_columns(self, x: Mapping[Any, Any]) -> None:
        """Show a mapping that was just learnt to the plugins that rest, if it has a new column."""
        derivation, reader = self.derivation, self.learner.space.reader
        if not derivation.is_awake and (names := derivation.wake_for_row(x, reader)):
            table = derivation.apply_to_row(x, reader, True, names)[1]
            self.set_head(self.head)
            self._derived(table)

    def _search_and_learn(
        self, learn: Callable[..., None], x: Mapping[Any, Any], y: Any, weight: Any
    ) -> None:
        with self.lock:
            if self.search.is_open:
                self.search.before_row(self, x)
            rows = self.learner.rows
            learn(x, y, weight)
            if self.learner.rows > rows:
                self.search.after_row(self, x)
            if not self.search.is_open:
                self.set_head(self.head)

    def _derive_and_predict(self, x: Mapping[Any, Any]) -> Any:
        with self.lock:
            return self._predict_row(self.derive_row(x))

    def _with_targets(self, block: Block, is_repeated: bool = False) -> tuple[Block, Floats]:
        if not self.is_frozen:
            targets = self.head.targets(block, from_source=True)
            return self.head.weighted(block, targets, is_repeated), targets
        return block, self.head.known_targets(block)

    def _rows_before_learning(self, targets: Floats) -> int:
        """Count the rows that are answered before any label is learnt, if these come next."""
        if self.rows or not self.head.has_labels:
            return 0
        return int(np.append(np.isfinite(targets), True).argmax()) + 1

    def _set_flag(self, name: str, value: bool) -> None:
        for learner in self.head.learners():
            learner.set_flag(name, value)

    def _room_for(self, block: Block) -> Floats:
        return np.full((len(block), self.head.width), np.nan)

    def _run(
        self,
        block: Block,
        targets: Floats,
        outputs: Floats,
        tickets: Integers | None = None,
        events: Events | None = None,
    ) -> None:
        started = time.perf_counter()
        if self.is_frozen:
            outputs[:] = self.predict_derived(block)
        else:
            tickets = np.full(len(block), PROMPT) if tickets is None else tickets
            self.head.learn_block(replace(block, target=targets), outputs, tickets, events)
        self.seconds_learning += time.perf_counter() - started

    def _take_joined(self, late: Joined, asked: Block, block: Block) -> Answers:
        """Run the latest match. Plugins see only the `asked` rows, and the labels known by then."""
        with _in_flight():
            revealed = self._revealed(late.events(asked)) if self.derivation.reveals else None
            asked, table = self._derive(asked, None, not self.is_frozen, revealed)
        answers = self._take_late(late, late.events(asked), block)
        self._derived(table)
        if revealed and table is None:
            self.derivation.reveal(revealed[0])
        return answers

    def _revealed(self, events: Events) -> tuple[BlockTable, Integers] | None:
        """Give the rows that some events teach, and how many rows are asked before each."""
        if not len(taught := np.delete(np.arange(len(events.block)), events.asked)):
            return None
        table = self.derivation.table_of(events.block.take(taught), self.learner.space.reader)
        return table, events.asked.searchsorted(taught)

    def _notes_on(self, block: Block) -> list[Floats]:
        """Answer held rows again, as a merged model numbers its labels in its own way."""
        guesses = self.books.scores.guess(no_targets(len(block)), None, self.series_of(block))
        return [self.predict_derived(block), np.zeros(len(block)), *guesses]

    def _take_late(self, late: Delayed | Joined, events: Events, block: Block) -> Answers:
        """Each target is scored against the answer, and the guesses, that its row got."""
        tickets = events.tickets(FIRST_LATE + self._questions)
        self._questions += len(events.asked)
        with _in_flight():
            weighted, targets = self._with_targets(events.block)
            events, outputs = replace(events, block=weighted), self._room_for(events.block)
            asked_blind = int(events.asked.searchsorted(self._rows_before_learning(targets)))
            self._run(events.block, targets, outputs, tickets, events)
        scores, is_scored, weights = self.books.scores, np.isfinite(targets), events.block.weight
        guesses = scores.guess(targets, weights, self.series_of(events.block))
        weights = None if weights is None else weights[is_scored]
        asked = [outputs[events.asked], tickets[events.asked].astype(float)]
        notes = stacked([events.earlier, [*asked, *(guess[events.asked] for guess in guesses)]])
        origins = events.origins[np.delete(is_scored, events.asked)]
        given, _, *guessed = (note[origins] for note in notes)
        if self.is_frozen:
            # A row that was saved with the model has the answer of an earlier one.
            given = outputs[is_scored]
        scores.add(targets[is_scored], given, weights, guessed)
        late.keep(notes)
        answered, revealed = self._room_for(block), np.zeros((len(targets), given.shape[1]))
        answered[events.rows], revealed[is_scored] = outputs[events.asked], given
        taught = Answers(events.block, revealed, targets)
        blind = int(events.rows[asked_blind - 1]) + 1 if asked_blind else 0
        return Answers(block, answered, no_targets(len(block)), taught, blind)

    def _learner_maker(self) -> NewLearner:
        # With no reference back to the model, its memory is freed as soon as it is dropped.
        settings, schema, lock, lags = self.settings, self.schema, self.lock, self.derivation.lags
        kind = ActionLearner if settings.is_bandit else Learner
        # A learner may outlive its model.
        show = weakref.WeakMethod(self._show_new_columns)

        def on_careful_row(x: Mapping[Any, Any]) -> None:
            if method := show():
                method(x)

        def make(own: Settings = settings) -> Learner:
            learner = kind(own, schema, lock, lags, is_side=own is not settings)
            learner.encoder.on_careful_row = on_careful_row
            return learner

        return make

    def export_frozen(self) -> dict[str, Any]:
        """Export the model as `predict` would load it now, without the rows that wait."""
        with self.lock:
            late, self._late = self._late, None
            try:
                return self.export(is_stored=False) | {"rewind": None}
            finally:
                self._late = late


@contextlib.contextmanager
def _in_flight() -> Iterator[None]:
    """Keep a model from being saved after an error that leaves late rows half done."""
    try:
        yield
    except (DataError, DivergenceError, PluginError) as error:
        message = f"{error} Nothing more is saved, as some rows were in flight."
        raise UnusableError(message) from error


def _head_for(settings: Settings) -> type[Head]:
    if settings.is_bandit:
        return BanditHead
    if settings.loss.task == "binary":
        return LabelHead
    if settings.loss.link == "log":
        return LogIntervalHead if settings.interval else LogHead
    return IntervalHead if settings.interval else Head
