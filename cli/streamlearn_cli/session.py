"""What `streamlearn run` does: reads, learns, writes the outputs, and reports."""

from __future__ import annotations

import contextlib
import csv
import itertools
import json
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import click

from streamlearn import Block, DivergenceError, Request, Stream, StreamlearnError, UsageError
from streamlearn.evaluation import Run, open_inputs
from streamlearn.learner import Settings
from streamlearn.registry import Registry, installed_registry
from streamlearn_cli.display.progress import progress_bar
from streamlearn_cli.interrupts import deferred_interrupt
from streamlearn_cli.messages import warn
from streamlearn_cli.outcome import Outcome
from streamlearn_cli.outputs import Outputs, check_paths

_DEFAULT_SOURCE = "iid"


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    data: tuple[str, ...]
    loss: str
    mirror: str
    step: str
    no_intercept: bool
    no_average: bool
    max_features: int
    source: str | None
    rows: int | None
    seed: int
    format: str | None
    target: str | None
    positive: str | None
    weight: str | None
    drop: tuple[str, ...]
    categorical: tuple[str, ...]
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
    check_paths(options.data, {"--predictions": options.predictions, "--rejects": options.rejects})
    streams = _streams(registry, settings, options)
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
        name = ", ".join(options.data) or options.source or _DEFAULT_SOURCE
        model = f"loss {options.loss}, mirror {options.mirror}, step {options.step}"
        _report(Outcome(run, first, name, model, seconds), options)
    if divergence:
        raise divergence
    if interrupted:
        raise StreamlearnError(f"Interrupted after {run.rows_read:,} rows.")
    run.check_usable(first.target)


def _streams(registry: Registry, settings: Settings, options: RunOptions) -> Iterator[Stream]:
    if options.data and options.source:
        raise UsageError("Give DATA or --source, not both. To say how to read DATA, use --format.")
    if options.format and not options.data:
        raise UsageError("--format says how to read DATA, and there is none.")
    request = Request(
        task=settings.loss.task,
        rows=options.rows,
        seed=options.seed,
        target=options.target,
        weight=options.weight,
        drop=_columns(options.drop),
        categorical=_columns(options.categorical),
    )
    spec = options.format if options.data else options.source or _DEFAULT_SOURCE
    return open_inputs(registry, options.data, spec, request)


def _columns(lists: Iterable[str]) -> list[str]:
    """Split lists of names at commas. A name that holds a comma goes in double quotes."""
    lines = [line for names in lists for line in names.splitlines()]
    return [name.strip() for names in csv.reader(lines, skipinitialspace=True) for name in names]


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
        shares.append((position + stream.progress()) / max(len(options.data), 1))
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
