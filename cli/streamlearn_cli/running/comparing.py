"""What `streamlearn compare` does: feeds each block to every candidate."""

from __future__ import annotations

import contextlib
import itertools
import sys
from dataclasses import dataclass, replace

from streamlearn import Block, DivergenceError, PluginError, Stream, StreamlearnError, UsageError
from streamlearn.model import Settings
from streamlearn.registry import installed_registry
from streamlearn.scoring import Answers, Ledger, Run
from streamlearn.store import save_run
from streamlearn_cli.display.progress import progress_bar
from streamlearn_cli.interrupts import Interrupts
from streamlearn_cli.messages import print_json
from streamlearn_cli.outputs import Rejects
from streamlearn_cli.paths import check_paths
from streamlearn_cli.running.options import THEORY, LearningOptions, step_to_resolve
from streamlearn_cli.running.ranking import Candidate, Ranking, common_metric
from streamlearn_cli.running.resuming import Inputs
from streamlearn_cli.screening import screened
from streamlearn_cli.theory.plan import plan_run


@dataclass(frozen=True, kw_only=True)
class CompareOptions(LearningOptions):
    loss: tuple[str, ...]
    mirror: tuple[str, ...]
    step: tuple[str, ...]
    metric: str | None


def compare_candidates(options: CompareOptions) -> None:
    registry = installed_registry()
    outputs = {"--rejects": options.rejects, "--save": options.save, "--report": options.report}
    check_paths(options.files_read, outputs)
    options.check_theory(THEORY in options.step)
    specs = itertools.product(*map(dict.fromkeys, (options.loss, options.mirror, options.step)))
    candidates = [Candidate(loss, mirror, step) for loss, mirror, step in specs]
    settings = [
        Settings.resolve(
            registry, loss=c.loss, mirror=c.mirror, step=step_to_resolve(c.step), **options.shared
        )
        for c in candidates
    ]
    metric = common_metric(options.metric, settings)
    options.check_positive(settings[0])
    inputs = Inputs(registry, options, settings[0].loss.task, None, bool(options.save))
    for candidate, own in zip(candidates, settings, strict=True):
        _start(candidate, own, inputs.first, options)
    inputs.learn_kinds_from(*(c.run for c in candidates if c.run))

    ledger, is_interrupted = Ledger(options.strict), False
    with Interrupts() as interrupts:
        try:
            _race(candidates, inputs, ledger, options, interrupts)
        except KeyboardInterrupt:
            is_interrupted = True
        runs = [c.run for c in candidates if c.run and not c.error]
        if not runs:
            raise StreamlearnError(f"Every candidate dropped out. {candidates[0].error}")
        runs[0].check_usable(inputs.first.target)
        _conclude(
            Ranking(candidates, metric, inputs.first, ledger, options.input_name), inputs, options
        )
    if is_interrupted:
        raise StreamlearnError(f"Interrupted after {ledger.rows_read:,} rows.")


def _start(
    candidate: Candidate, settings: Settings, stream: Stream, options: CompareOptions
) -> None:
    try:
        if candidate.step == THEORY:
            candidate.plan = plan_run(options.theory, settings, stream, options.rows)
            settings = replace(settings, step=candidate.plan.step)
        candidate.run = Run(settings, options.positive)
    except (UsageError, PluginError) as error:
        candidate.error = str(error)


def _race(
    candidates: list[Candidate],
    inputs: Inputs,
    ledger: Ledger,
    options: CompareOptions,
    interrupts: Interrupts,
) -> None:
    limit = options.rows or sys.maxsize
    with contextlib.ExitStack() as stack:
        rejects = Rejects(stack, options.rejects)
        advance = stack.enter_context(progress_bar(sys.stderr.isatty()))
        for number, unread in enumerate(inputs):
            rejects.begin(unread.stream)
            for whole in unread.blocks:
                wanted = whole[: limit - ledger.rows_read]
                with interrupts.held(), screened(wanted, ledger, rejects) as block:
                    running = [c for c in candidates if _take(c, block)]
                    inputs.advance(block)
                if ledger.rows_read >= limit or not running:
                    return
                advance(
                    options.share_done(unread.stream, number, ledger.rows_read), ledger.rows_read
                )


def _take(candidate: Candidate, block: Block) -> bool:
    """Say whether it is still running."""

    def watch(answers: Answers) -> None:
        if candidate.plan and len(answers.block):
            candidate.plan.watch(answers.block)

    if candidate.run and not candidate.error:
        try:
            candidate.run.take(block, watch)
        except (DivergenceError, PluginError) as error:
            candidate.error = str(error)
    return not candidate.error


def _conclude(ranking: Ranking, inputs: Inputs, options: CompareOptions) -> None:
    for candidate in ranking.finished:
        if candidate.plan and candidate.run:
            candidate.plan.finish(candidate.run.learner)
    winner = ranking.finished[0]
    if options.save and winner.run:
        more = {"inputs": inputs.export()}
        more |= {"guarantee": winner.plan.export()} if winner.plan else {}
        save_run(options.save, winner.run, options.reading(inputs.first.target), **more)
    if options.report:
        from streamlearn_cli.report import write_page
        from streamlearn_cli.report.compare_page import compare_page

        write_page(options.report, compare_page(ranking))
    file = sys.stderr if options.rejects == "-" else sys.stdout
    if options.as_json:
        print_json(ranking.as_json(), file, ranking.cautions())
    else:
        from streamlearn_cli.display.ranking import print_ranking

        print_ranking(ranking, file)
