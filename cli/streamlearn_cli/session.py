"""What `streamlearn run` does: reads, learns, writes the outputs, and reports."""

from __future__ import annotations

import contextlib
import itertools
import json
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass

import click

from streamlearn import Block, DivergenceError, Stream, StreamlearnError, UsageError
from streamlearn.evaluation import Run
from streamlearn.learner import Settings
from streamlearn.registry import installed_registry
from streamlearn_cli.display.progress import progress_bar
from streamlearn_cli.interrupts import deferred_interrupt
from streamlearn_cli.messages import warn
from streamlearn_cli.outcome import Outcome
from streamlearn_cli.outputs import Outputs, check_paths
from streamlearn_cli.reading import DataOptions


@dataclass(frozen=True, kw_only=True)
class RunOptions(DataOptions):
    loss: str
    mirror: str
    step: str
    no_intercept: bool
    no_average: bool
    max_features: int
    positive: str | None
    as_json: bool
    predictions: str | None
    strict: bool
    rejects: str | None


def run_session(options: RunOptions) -> None:
    registry = installed_registry()
    settings = Settings.resolve(
        registry,
        loss=options.loss,
        mirror=options.mirror,
        step=options.step,
        fit_intercept=not options.no_intercept,
        average=not options.no_average,
        max_features=options.max_features,
    )
    if options.positive is not None and settings.loss.task != "binary":
        raise UsageError("--positive is for a binary loss, such as --loss logistic.")
    check_paths(options.paths, {"--predictions": options.predictions, "--rejects": options.rejects})
    streams = options.streams(registry, task=settings.loss.task)
    # A wrong column is refused before the wait for the compiler.
    first = next(streams)
    run = Run(settings, options.positive, options.strict)

    started, interrupted, divergence = time.perf_counter(), False, None
    try:
        _learn(run, itertools.chain([first], streams), options)
    except KeyboardInterrupt:
        interrupted = True
    except DivergenceError as error:
        divergence = error
    seconds = time.perf_counter() - started

    if run.learner.rows:
        model = f"loss {options.loss}, mirror {options.mirror}, step {options.step}"
        _report(Outcome(run, first, options.input_name, model, seconds), options)
    if divergence:
        raise divergence
    if interrupted:
        raise StreamlearnError(f"Interrupted after {run.rows_read:,} rows.")
    run.check_usable(first.target)


def _learn(run: Run, streams: Iterable[Stream], options: RunOptions) -> None:
    with contextlib.ExitStack() as stack:
        outputs = Outputs(stack, run, options.predictions, options.rejects)
        # A bar would scribble over predictions that go to the same terminal.
        is_wanted = not (options.predictions == "-" and sys.stdout.isatty())
        advance = stack.enter_context(progress_bar(is_wanted and sys.stderr.isatty()))
        warned = 0
        for position, stream in enumerate(streams):
            outputs.begin(stream)
            for block in stream.blocks:
                try:
                    with deferred_interrupt():
                        run.take(_within(block, options.rows, run), outputs.write)
                finally:
                    for example in run.examples[warned:]:
                        warn(example)
                    warned = len(run.examples)
                share = _share_done(run, stream, position, options)
                advance(share, run.rows_read, run.scores.mean_loss)
                if run.rows_read == options.rows:
                    return


def _within(block: Block, limit: int | None, run: Run) -> Block:
    return block if limit is None else block[: limit - run.rows_read]


def _share_done(run: Run, stream: Stream, position: int, options: RunOptions) -> float | None:
    shares = [run.rows_read / rows for rows in (options.rows, stream.rows) if rows]
    if stream.progress:
        shares.append((position + stream.progress()) / max(len(options.paths), 1))
    return max(shares, default=None)


def _report(outcome: Outcome, options: RunOptions) -> None:
    to_stderr = "-" in (options.predictions, options.rejects)
    if options.as_json:
        click.echo(json.dumps(outcome.as_json(), indent=2), err=to_stderr)
        for caution in outcome.cautions():
            warn(caution)
    else:
        from streamlearn_cli.display.summary import print_summary

        print_summary(outcome, sys.stderr if to_stderr else sys.stdout)
