"""What `streamlearn run` does under `--workers` or `--scheduler`."""

from __future__ import annotations

import contextlib
import itertools
import sys
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace
from typing import TYPE_CHECKING

from streamlearn import Stream, StreamlearnError, UsageError
from streamlearn.registry import installed_registry
from streamlearn.registry.processes import LocalWorkers
from streamlearn.scoring import Answers, Run
from streamlearn.sharding import learn_from_shards, plan_job
from streamlearn.store import save_run
from streamlearn_cli.display.progress import progress_bar
from streamlearn_cli.interrupts import Interrupts
from streamlearn_cli.outputs import Rejects
from streamlearn_cli.running.options import THEORY, RunOptions
from streamlearn_cli.running.outcome import Outcome
from streamlearn_cli.running.results import new_residuals, show_outcome
from streamlearn_cli.screening import tell_news

if TYPE_CHECKING:
    from streamlearn_cli.report.residuals import Residuals

_CONNECT_SECONDS = 10
_NEEDS_ONE_PASS = {
    "predictions": "Save the model, and use `streamlearn predict`.",
    "resume": "Learn the new rows as a model of their own, and use `streamlearn merge`.",
    "checkpoint_every": "A shard whose worker dies is learnt again.",
}


class _Listener:
    """Travels to a worker, and collects there what `--report` and `--rejects` need."""

    def __init__(self, residuals: Residuals | None, keeps_rejects: bool):
        self.residuals, self._keeps_rejects = residuals, keeps_rejects
        self.rejected: list[tuple[str | None, str]] = []  # each under its header

    def __call__(self, stream: Stream, answers: Answers) -> None:
        if self.residuals:
            self.residuals.add(*answers.scored)
        if self._keeps_rejects:
            self.rejected += [(stream.header, f.text) for f in answers.block.faults if f.skipped]


def run_sharded(options: RunOptions) -> None:
    registry = installed_registry()
    _refuse_what_needs_one_pass(options)
    options.check()
    settings = options.settings(registry, None)
    residuals = new_residuals(options, settings)
    with Interrupts(), contextlib.ExitStack() as stack:
        executor, workers = stack.enter_context(_executor(options))
        request = options.request(task=settings.loss.task)
        fields = {
            "options": settings.options,
            "positive": options.positive,
            "strict": options.strict,
        }
        job, first = plan_job(registry, options.paths, options.spec, request, workers, **fields)
        rejects = Rejects(stack, options.rejects)
        # Compiled here, the loop is in the cache for all of this machine's workers.
        Run(settings)
        started, listener = time.perf_counter(), _Listener(residuals, bool(options.rejects))
        try:
            with progress_bar(sys.stderr.isatty()) as advance:
                gathered = learn_from_shards(job, settings, executor, listener, advance)
        except KeyboardInterrupt:
            raise StreamlearnError("Interrupted before the shards could be merged.") from None
        run, seconds = gathered.run, time.perf_counter() - started
        rejects.begin(first)
        for heard in gathered.listeners:
            for header, rows in itertools.groupby(heard.rejected, lambda row: row[0]):
                rejects.begin(replace(first, header=header))
                rejects.write_lines(text for _, text in rows)
            if residuals:
                residuals += heard.residuals

    tell_news(run.ledger)
    run.check_usable(first.target)
    if options.save:
        inputs = {"bookmarks": gathered.bookmarks.export(), "positions": []}
        save_run(options.save, run, options.reading(first.target), inputs=inputs)
    outcome = Outcome(run, first, options.input_name, seconds, options.theory.failure_chance)
    show_outcome(
        replace(outcome, second_moment=options.second_moment, shards=len(job.shards)),
        options,
        residuals,
    )


def _refuse_what_needs_one_pass(options: RunOptions) -> None:
    if options.step == THEORY:
        raise UsageError("No theorem covers a merged model, so --step theory cannot use workers.")
    for name, way_out in _NEEDS_ONE_PASS.items():
        if getattr(options, name):
            flag = f"--{name.replace('_', '-')}"
            raise UsageError(
                f"{flag} needs one sequential pass, so it cannot use workers. {way_out}"
            )


@contextlib.contextmanager
def _executor(options: RunOptions) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many workers to share the rows among."""
    if options.scheduler is None:
        assert options.workers is not None
        with LocalWorkers(options.workers) as local:
            yield local, options.workers
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise UsageError("--scheduler needs Dask: install streamlearn[dask].") from None
    try:
        client = Client(options.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StreamlearnError(
            f"No Dask scheduler answers at {options.scheduler}: {error}"
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise StreamlearnError(
                f"The scheduler at {options.scheduler} has no workers."
            ) from None
        try:
            yield client.get_executor(pure=False), options.workers or len(client.nthreads())
        except KilledWorker:
            raise StreamlearnError(
                "Every worker that took one of the shards died. Look in the workers' logs."
            ) from None
        except ModuleNotFoundError as error:
            raise StreamlearnError(
                f"The cluster lacks the module {error.name}. Install streamlearn and its plugins "
                "on the scheduler and on every worker."
            ) from None
