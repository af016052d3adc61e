"""`run`: learns in one session, writes the predictions, and decides when to save."""

from __future__ import annotations

import contextlib
import logging
import os
import time
from collections.abc import Callable
from dataclasses import replace

from streamlearn.array_types import Integers
from streamlearn.errors import DivergenceError, StreamlearnError, UsageError, warn
from streamlearn.model import Model, Settings
from streamlearn.model.vetting.screening import check_both_labels, check_usable, has_only_positives
from streamlearn.phrases import some_of
from streamlearn.scoring import Answers, Ledger, Residuals, UnusableError
from streamlearn.session.holdout import Holdout
from streamlearn.session.interrupts import holding_signals
from streamlearn.session.options import RunOptions
from streamlearn.session.outcome import Outcome
from streamlearn.session.sample import Sample
from streamlearn.session.session import Progress, Session
from streamlearn.session.teaching import Teaching
from streamlearn.session.tracing import Tracer
from streamlearn.store import ModelFile, locked, save_model
from streamlearn.theory.plan import Plan, plan_run

_log = logging.getLogger("streamlearn")


def train(
    options: RunOptions, recover: Callable[[str], None], progress: Progress | None = None
) -> tuple[Outcome | None, BaseException | None]:
    """Run `run`. Give what there is to show, and the error to raise once it has been shown.

    `recover` learns into a model file the rows that a killed server left beside it.
    """
    options.check()
    with locked(options.save) if options.save else contextlib.nullcontext():
        training = _Training(options, recover, progress)
        with training.session:
            return training.complete()


class _Training:
    def __init__(
        self, options: RunOptions, recover: Callable[[str], None], progress: Progress | None
    ):
        found = options.resumed(recover)
        self._options = options = options if found else options.with_loss()
        file, settings = found or (None, options.resolve())
        resumed = file.model(settings) if file else None
        self._plan = _resumed_plan(options, file, settings) if file else None
        reading = options.reading
        if resumed and options.predictions and not reading.keep:
            reading = replace(reading, keep=resumed.history.keep)
        # A wrong column is refused before the wait for the compiler.
        self.session = session = Session(
            reading,
            settings.loss.task,
            resumed,
            keeps_track=bool(options.save or file),
            progress=progress,
        )
        if not file and (labelled := options.for_labels_in(session)):
            self._options, options, settings = labelled, labelled, labelled.resolve()
            self.session = session = Session(
                reading, settings.loss.task, keeps_track=bool(options.save), progress=progress
            )
        if session.first.is_log and not (file or settings.is_bandit):
            self._options = options = options.for_bandit()
            settings = options.resolve()
            session.schema._name_choices()
        if options.uses_theory and not file:
            self._plan = plan_run(options.theory, settings, session.first, options.reading.rows)
            settings = replace(settings, step=self._plan.step)
        self._model = resumed or session.new_model(settings)
        self._earlier_rows, self._earlier_labels = self._model.rows, self._label_rows()
        session.history.keep = list(reading.keep) if options.predictions else session.history.keep
        self._predictions = None
        if options.predictions is not None:
            # It imports polars, which not every input needs.
            from streamlearn.session.predictions import Predictions

            self._predictions = Predictions(session, self._model, options.predictions)
        # A run that fails may write over its own earlier model, but over no other.
        self._owns_file = options.save == options.resume or not os.path.isfile(options.save or "")
        self._teaching = teaching = Teaching(session, [self._model])
        teaching.hear, teaching.may_shuffle = self._hear, not self._plan
        self._holdout = Holdout(self._model)
        # A bandit's scores hold all that its page shows, and `evaluate` judges it as saved.
        is_drawn = options.report and not settings.is_bandit
        teaching.holdout = None if settings.is_bandit else self._holdout
        teaching.residuals = Residuals(self._model.head.has_labels) if is_drawn else None
        teaching.sample = Sample() if is_drawn else None
        teaching.tracer = Tracer(self._model) if is_drawn else None
        teaching.every, teaching.checkpoint = options.checkpoint_every, self._checkpoint

    def complete(self) -> tuple[Outcome | None, BaseException | None]:
        session, path, started = self.session, self._options.save, time.perf_counter()
        stop: BaseException | None = None
        try:
            self._teaching.run()
            self._warn_of_new_labels()
            if self._predictions:
                self._predictions.finish()
            if session.ledger.rows_read or not session.passed:
                check_usable(self._model, self._evidence, session.first.target)
        except (KeyboardInterrupt, StreamlearnError, BrokenPipeError) as error:
            stop = error
        outcome = self._outcome(time.perf_counter() - started)
        if isinstance(stop, UnusableError | UsageError):
            is_telling = isinstance(stop, UnusableError) and not has_only_positives(self._model)
            return outcome if is_telling else None, stop
        has_failed = isinstance(stop, StreamlearnError) and not isinstance(stop, DivergenceError)
        is_worth_saving = not has_failed or (self._owns_file and session.ledger.rows_read > 0)
        is_saved = is_worth_saving and self._save()
        if isinstance(stop, BrokenPipeError):
            return None, stop
        if stop is not None and is_saved:
            _log.info(f"The model so far is in {path}; --resume carries on from it.")
        if isinstance(stop, KeyboardInterrupt):
            stop = StreamlearnError(f"Interrupted after {session.position:,} rows.")
        return None if has_failed else outcome, stop

    @property
    def _evidence(self) -> Ledger:
        """The ledger to judge the input by. A few new rows are judged with those before them."""
        return self._model.books.ledger if self.session.passed else self.session.ledger

    def _label_rows(self) -> dict[str, int]:
        return dict(self._model.head.facts().get("labels", {}))

    def _warn_of_new_labels(self) -> None:
        """Warn if this run had several labels, and none that the model had learnt."""
        old, now = self._earlier_labels, self._label_rows()
        new = [repr(label) for label in now if label not in old]
        if len(old) > 1 and len(new) > 1 and all(now.get(label) == old[label] for label in old):
            warn(
                f"None of these rows has a label that the model had learnt, so {some_of(new, 60)} "
                f"were added to {some_of(list(map(repr, old)), 60)}. Check their spelling."
            )

    def _hear(self, _: Model, answers: Answers, places: Integers | None) -> None:
        if self._plan and len(answers.block):
            self._plan.watch(answers.block)
        if self._predictions:
            self._predictions.write(answers, places)

    def _checkpoint(self) -> None:
        check_both_labels(self._model)
        self._save()

    def _save(self) -> bool:
        model, path = self._model, self._options.save
        if not path or model.is_blank:
            return False
        if self._evidence.is_misread:
            warn(f"{path} is not written while over a tenth of the rows have been skipped.")
            return False
        if has_only_positives(model):
            return False
        with holding_signals():
            self.session.note_position()
            model.history.outputs |= self._predictions.marks() if self._predictions else {}
            # A pass that is cut short reads its rows again, and so rejects them again.
            if (rejects := self.session.rejects.output) and not model.history.unfinished:
                model.history.outputs["rejects"] = rejects.mark()
            model.guarantee = self._plan.export() if self._plan else None
            save_model(path, model, self._options.snapshots)
            self._owns_file = True
        return True

    def _outcome(self, seconds: float) -> Outcome | None:
        model, teaching = self._model, self._teaching
        if model.is_blank or not (model.books.scores.rows or self.session.passed or model.held()):
            return None
        if self._plan:
            self._plan.finish(self._model.learner)
        return teaching.outcome(
            model,
            seconds,
            earlier_rows=self._earlier_rows,
            delta=self._options.theory.delta,
            second_moment=self._options.second_moment,
            plan=self._plan,
            score_final=self._holdout.final,
            sorting=teaching.sorting,
            is_shuffled=teaching.is_shuffled,
            needs_order=teaching.needs_order,
            loss_reason=self._options.loss_reason,
        )


def _resumed_plan(options: RunOptions, file: ModelFile, settings: Settings) -> Plan | None:
    if file.tree["guarantee"] is None:
        return None
    saved = file.tree["history"]["source"]
    if (source := None if options.reading.data else options.reading.spec) != saved:
        raise file.conflict("a guarantee for", saved or "files", source or "files")
    with file.checked():
        plan = Plan.restore(settings, file.tree["guarantee"])
    plan.require_same(options.theory)
    return plan
