"""What `streamlearn run` does: reads, learns, writes the outputs, saves, and reports."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from streamlearn import Block, DivergenceError, Stream, StreamlearnError
from streamlearn.model import Settings
from streamlearn.registry import installed_registry
from streamlearn.scoring import Answers, Run
from streamlearn.store import ModelFile, save_run
from streamlearn_cli.display.progress import progress_bar
from streamlearn_cli.interrupts import Interrupts
from streamlearn_cli.messages import note
from streamlearn_cli.running.files import RunFiles
from streamlearn_cli.running.options import THEORY, RunOptions
from streamlearn_cli.running.outcome import Outcome
from streamlearn_cli.running.results import new_residuals, show_outcome
from streamlearn_cli.running.resuming import Inputs
from streamlearn_cli.screening import tell_news

if TYPE_CHECKING:
    from streamlearn_cli.theory.plan import Plan


def run_session(options: RunOptions) -> None:
    with Interrupts() as interrupts, contextlib.ExitStack() as stack:
        Session(options, interrupts, stack).complete()


class Session:
    def __init__(self, options: RunOptions, interrupts: Interrupts, stack: contextlib.ExitStack):
        registry = installed_registry()
        options.check()
        resumed = options.resumed()
        settings = options.settings(registry, resumed)
        self._options = options = options.like(resumed, options.given) if resumed else options
        self._interrupts = interrupts
        # A wrong column is refused before the wait for the compiler.
        saved = resumed.tree.get("inputs") if resumed else None
        keeps_track = bool(options.save or resumed)
        self._inputs = Inputs(registry, options, settings.loss.task, saved, keeps_track)
        self._plan = _plan(options, settings, self._inputs.first, resumed)
        if resumed:
            options.check_target(self._inputs.first.target)
            self._run = resumed.run(settings, options.strict)
            if self._run.binary and options.positive is not None:
                self._run.binary.request(options.positive)
        else:
            settings = replace(settings, step=self._plan.step) if self._plan else settings
            self._run = Run(settings, options.positive, options.strict)
        self._inputs.learn_kinds_from(self._run)
        marks = resumed.tree.get("outputs", {}) if resumed else {}
        self._files = RunFiles(options, self._run.model, marks, stack)
        self._passed = 0
        self._residuals = new_residuals(options, settings)
        # A run that fails may write over its own earlier model, but over no other.
        self._owns_file = options.save == options.resume or not os.path.isfile(options.save or "")

    def complete(self) -> None:
        run, started = self._run, time.perf_counter()
        stop: BaseException | None = None
        try:
            self._learn()
        except (KeyboardInterrupt, StreamlearnError, BrokenPipeError) as error:
            stop = error
        seconds = time.perf_counter() - started
        has_failed = isinstance(stop, StreamlearnError) and not isinstance(stop, DivergenceError)
        if stop is None:
            try:
                run.check_usable(self._inputs.first.target, is_continued=self._passed > 0)
            except StreamlearnError:
                self._report(seconds)
                raise
        if self._options.save and run.learner.rows and (self._owns_file or not has_failed):
            self._save()
            if stop is not None and not isinstance(stop, BrokenPipeError):
                note(f"The model so far is in {self._options.save}; --resume carries on from it.")
        if not (has_failed or isinstance(stop, BrokenPipeError)):
            self._report(seconds)
        if isinstance(stop, KeyboardInterrupt):
            raise StreamlearnError(f"Interrupted after {self._position:,} rows.")
        if stop is not None:
            raise stop

    @property
    def _position(self) -> int:
        """The rows so far, from the top of the first input."""
        return self._passed + self._run.ledger.rows_read

    def _learn(self) -> None:
        run, options = self._run, self._options
        # A bar would scribble over predictions that go to the same terminal.
        is_wanted = not (options.predictions == "-" and sys.stdout.isatty())
        with progress_bar(is_wanted and sys.stderr.isatty()) as advance:
            for number, unread in enumerate(self._inputs):
                if unread.stream.blocks == ():
                    continue
                self._files.begin(unread)
                self._passed += unread.passed
                for block in self._pieces(unread.blocks):
                    self._take(block)
                    share = options.share_done(unread.stream, number, self._position)
                    advance(share, run.ledger.rows_read, run.scores.mean_loss)
                if options.rows and self._position >= options.rows:
                    break
        if self._passed and not run.ledger.rows_read:
            counted_from = " --rows counts from the top of the input." if options.rows else ""
            note(f"There are no new rows.{counted_from}")

    def _pieces(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """The blocks, cut at each checkpoint and at the last row wanted."""
        limit, every = self._options.rows or sys.maxsize, self._options.checkpoint_every
        while self._position < limit and (block := next(blocks, None)) is not None:
            done = 0
            while done < len(block) and self._position < limit:
                size = min(
                    limit - self._position, every - self._position % every if every else limit
                )
                yield block if size >= len(block) and not done else block[done : done + size]
                done += size

    def _take(self, block: Block) -> None:
        every = self._options.checkpoint_every
        try:
            with self._interrupts.held():
                self._run.take(block, self._deliver)
        finally:
            tell_news(self._run.ledger)
        if every and self._position % every == 0 and self._run.learner.rows:
            self._save()

    def _deliver(self, answers: Answers) -> None:
        self._inputs.advance(answers.block)
        if self._plan and len(answers.block):
            self._plan.watch(answers.block)
        if self._residuals:
            self._residuals.add(*answers.scored)
        self._files.write(answers)

    def _save(self) -> None:
        assert self._options.save is not None
        with self._interrupts.held():
            reading = self._options.reading(self._inputs.first.target)
            more = {"inputs": self._inputs.export(), "outputs": self._files.marks()}
            more |= {"guarantee": self._plan.export()} if self._plan else {}
            save_run(self._options.save, self._run, reading, **more)
            self._owns_file = True

    def _report(self, seconds: float) -> None:
        options = self._options
        if not self._run.scores.rows or not self._run.learner.rows:
            return
        if self._plan:
            self._plan.finish(self._run.learner)
        outcome = Outcome(
            self._run,
            self._inputs.first,
            options.input_name,
            seconds,
            options.theory.failure_chance,
            options.second_moment,
            self._plan,
        )
        show_outcome(outcome, options, self._residuals)


def _plan(
    options: RunOptions, settings: Settings, stream: Stream, resumed: ModelFile | None
) -> Plan | None:
    if not ("guarantee" in resumed.tree if resumed else options.step == THEORY):
        return None
    from streamlearn_cli.theory.plan import Plan, plan_run

    if resumed is None:
        return plan_run(options.theory, settings, stream, options.rows)
    if (source := None if options.data else options.spec) != resumed.reading.source:
        raise resumed.conflict(
            "a guarantee for", resumed.reading.source or "files", source or "files"
        )
    with resumed.checked():
        plan = Plan.restore(settings, resumed.tree["guarantee"])
    plan.require_same(options.theory)
    return plan
