"""A model: all that a file or a pickle holds."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.engine.memory import copied
from streamlearn.engine.state import ASIDE, PROMPT
from streamlearn.errors import UsageError
from streamlearn.features.series_keys import series_keys
from streamlearn.features.tables import no_targets
from streamlearn.inputs import History
from streamlearn.model.bandit.head import BanditHead
from streamlearn.model.bandit.learner import ActionLearner
from streamlearn.model.deriving import BlockTable, Derivation
from streamlearn.model.forecasting import Forecaster, lacks_target
from streamlearn.model.heads.fit_head import FitHead
from streamlearn.model.heads.head import Head, Merge, NewLearner
from streamlearn.model.heads.interval_head import IntervalHead, LogIntervalHead
from streamlearn.model.heads.label_head import LabelHead
from streamlearn.model.heads.log_head import LogHead
from streamlearn.model.late.delaying import Delayed
from streamlearn.model.late.joining import Joined
from streamlearn.model.learner import Learner
from streamlearn.model.locks import new_lock
from streamlearn.model.series.key_search import KeySearch
from streamlearn.model.settings import AUTO, Settings
from streamlearn.schema import Schema
from streamlearn.scoring import Books


class Model:
    """Settings, schema, head, scores and history. Under its `lock`, they agree on the rows."""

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
        # The model as it was before `feeding.learn_what_waits`, and the `rows` that it had after.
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
        """Take on a head, and choose the shortest way for `learn_row` and `predict_row`."""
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
        """Derive only the features that were asked for by name, unless rows were learnt."""
        if AUTO in self.settings.derive and self.is_blank:
            self.settings = self.settings.plain()
            self._start()

    def name_choices(self, *roles: Any) -> None:
        """Name a bandit's columns of actions and propensities, or refuse one that is a feature."""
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
        """Count the learnt rows with a gap, in each of the input's own columns that had one."""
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
    def delayed(self) -> Delayed | None:
        """The rows that wait under `--delay`, if any have been read."""
        return self._late if isinstance(self._late, Delayed) else None

    @property
    def is_blank(self) -> bool:
        """Whether it has neither learnt nor held a row."""
        return not (self.rows or self._late)

    def held(self) -> dict[str, int]:
        """Count the rows that wait and, under `--id`, what became of those that no longer do."""
        counts = {} if self._late is None else self._late.counts()
        return counts | ({"held": self._rewind["held"]} if self._rewind else {})

    def freeze(self) -> None:
        """Stop learning: rows are only answered and scored. Only those that wait by id stay."""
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
        self.set_flag("is_in_stream", True)

    def predict(self, block: Block) -> Floats:
        """Give the head's outputs. Later rows' lags take any targets, or else the forecasts."""
        with self.lock:
            if self.derivation.needs_order and lacks_target(block)[:-1].any():
                return self.forecaster().answer(block, is_last=True)[1]
            return self.predict_derived(self.derive_block(block)[0])

    def forecaster(self) -> Forecaster:
        """Make what answers several blocks in turn, as `predict` would answer them together."""
        return Forecaster(self.derivation, self.head, self.predict_derived)

    def answer_row(self, x: Mapping[Any, Any]) -> dict[str, Any]:
        """Answer one dictionary, under the keys that `Head.answers` gives for a block."""
        x = self.derive_row(x)
        with self.lock:
            answers = self.head.answer_row(x, self._predict_row(x))
            return dict(zip(self.head.answer_names(), answers, strict=False))

    def derive_and_move_on(self, block: Block) -> Block:
        """Add the derived columns to rows that are not learnt, and move the plugins past them."""
        block = self.with_given_targets(block)
        block, table = self.derive_block(block)
        self.move_on(table)
        return block

    def with_given_targets(self, block: Block) -> Block:
        """Take the targets of rows to predict from the column of that name, if a lag needs them."""
        if not (self.derivation.needs_order and (name := self.schema.target)):
            return block
        target = block.categories.get(name) or block.numbers_of(name)
        return block if target is None else replace(block, target=target)

    def predict_derived(self, block: Block) -> Floats:
        """Give the head's outputs for rows that already have their derived columns."""
        tickets = np.full(len(block), PROMPT if self._is_live else ASIDE)
        return self.head.predict_block(replace(block, target=no_targets(len(block))), tickets)

    @contextlib.contextmanager
    def rewindable(self, held: int) -> Iterator[None]:
        """Keep the present state for `rewind`, while so many `held` rows are learnt early."""
        before = self._learnt(is_stored=True)
        before["learner"] = copied(before["learner"])
        yield
        self._rewind = {"rows": self.rows, "held": held, "model": before}

    def rewind(self) -> None:
        """Undo `feeding.learn_what_waits`, so that later rows see no target before its time."""
        with self.lock:
            rewind, self._rewind = self._rewind, None
            if rewind and rewind["rows"] == self.rows:
                self._start_learning()
                self._restore_learnt(rewind["model"])
                if self._has_file:
                    self.head.keep_answer_names()

    def derive_block(
        self,
        block: Block,
        hidden: Any = None,
        is_learnt: bool = False,
        revealed: tuple[BlockTable, Integers] | None = None,
    ) -> tuple[Block, BlockTable | None]:
        """Add the derived columns. Give also the table that `move_on` takes, if a plugin ran."""
        was_awake = self.derivation.is_awake
        if is_learnt and len(block):
            self.derivation.wake_for_block(block, self.learner.space.reader)
        if not (len(block) and self.derivation.is_awake):
            return block, None
        if not was_awake:
            self.set_head(self.head)
        return self.derivation.apply(block, self.learner.space.reader, hidden, is_learnt, revealed)

    def move_on(self, table: BlockTable | None) -> None:
        """Move the feature plugins past the rows of a table, once those have been used."""
        if table:
            known = len(replaced := self.derivation.replaced)
            self.derivation.update(table, is_learnt=not self.is_frozen)
            # The first cells of a column of free text were learnt as levels.
            if len(replaced) > known:
                for learner in self.head.learners():
                    learner.space.vocabulary.hide_rare(replaced)
            if not self.derivation.is_awake:
                self.set_head(self.head)

    def derived_names(self, block: Block) -> list[Hashable]:
        """List the features that a block has once the plugins have added theirs."""
        with self.lock:
            return self.derive_block(self.with_given_targets(block))[0].feature_names()

    def derive_row(self, x: Any) -> Any:
        """Give a mapping with its derived cells."""
        if not self.derivation.is_awake:
            return x
        return self.derivation.apply_to_row(x, self.learner.space.reader)[0]

    def set_flag(self, name: str, value: bool) -> None:
        """Set a flag in every learner. See `Learner.set_flag`."""
        for learner in self.head.learners():
            learner.set_flag(name, value)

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
        """Give the counts and the metrics, under the keys of `--json`."""
        if fit := self.head.fit:
            return dict(fit["summary"])
        return {"rows": self.rows, **self.books.summary(), **self.held()}

    def export(self, is_stored: bool = True) -> dict[str, Any]:
        """Give a copy of the `state`."""
        with self.lock:
            state = self.state(is_stored)
            return state | {"learner": copied(state["learner"])}

    def export_frozen(self) -> dict[str, Any]:
        """Export the model as `predict` would load it now, without the rows that wait."""
        with self.lock:
            late, self._late = self._late, None
            try:
                return self.export(is_stored=False) | {"rewind": None}
            finally:
                self._late = late

    def state(self, is_stored: bool = True) -> dict[str, Any]:
        """Give all but the settings, as plain containers that are good only under the lock.

        If it `is_stored`, it gives away no row but those that wait for their targets.
        """
        with self.lock:
            self.note_kinds()
            can_rewind = self._rewind and self._rewind["rows"] == self.rows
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
                "rewind": self._rewind if can_rewind else None,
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
        self.set_flag("is_in_stream", tree.get("is_in_stream", False))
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
        self.questions = 0

    def _learnt(self, is_stored: bool) -> dict[str, Any]:
        state = self.head.state(is_stored)
        return {
            "learner": state,
            "books": self.books.export(),
            "questions": self.questions,
            "late": None if self._late is None else self._late.export(),
        }

    def _restore_learnt(self, tree: Mapping[str, Any]) -> None:
        self.head.restore(tree["learner"])
        self.questions = tree["questions"]
        if tree["books"] is not None:
            self.books.restore(tree["books"])
        if tree["late"] is not None and self.late is not None:
            self.late.restore(tree["late"])

    def _derive_and_learn(self, x: Mapping[Any, Any], y: Any, weight: Any) -> None:
        with self.lock:
            row, table = self.derivation.apply_to_row(x, self.learner.space.reader, is_learnt=True)
            self._learn_row(row, y, weight)
            # A bandit's `y` is an action and its reward.
            table.y = y[1] if self.settings.is_bandit else y
            table.has_label = self.head.has_labels
            self.move_on(table)

    def _show_new_columns(self, x: Mapping[Any, Any]) -> None:
        """Show a mapping that was just learnt to the plugins that rest, if it has a new column."""
        derivation, reader = self.derivation, self.learner.space.reader
        if not derivation.is_awake and (names := derivation.wake_for_row(x, reader)):
            table = derivation.apply_to_row(x, reader, True, names)[1]
            self.set_head(self.head)
            self.move_on(table)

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

    def _notes_on(self, block: Block) -> list[Floats]:
        """Answer held rows again, as a merged model numbers its labels in its own way."""
        guesses = self.books.scores.guess(no_targets(len(block)), None, self.series_of(block))
        return [self.predict_derived(block), np.zeros(len(block)), *guesses]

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


def _head_for(settings: Settings) -> type[Head]:
    if settings.is_bandit:
        return BanditHead
    if settings.loss.task == "binary":
        return LabelHead
    if settings.loss.link == "log":
        return LogIntervalHead if settings.interval else LogHead
    return IntervalHead if settings.interval else Head
