"""`run --workers` and `run --scheduler`."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from dataclasses import replace
from importlib import metadata

from streamlearn.errors import StreamlearnError, UsageError
from streamlearn.registry.processes import LocalWorkers
from streamlearn.session import Outcome, Progress, RunOptions
from streamlearn.sharding.gathering import learn_from_shards
from streamlearn.sharding.working import require_same_version
from streamlearn.store import save_model

_CONNECT_SECONDS = 10
_NEEDS_ONE_PASS = {
    "predictions": "Save the model, and use `streamlearn predict`.",
    "resume": "Learn the new rows as a model of their own, and use `streamlearn merge`.",
    "checkpoint_every": "A shard whose worker dies is learnt again.",
}


def train_shards(options: RunOptions, progress: Progress | None = None) -> Outcome:
    _refuse_what_needs_one_pass(options)
    options.check()
    options = options.with_loss()
    reading = replace(options.reading, takes_last_line=not options.save)
    settings = options.resolve()
    settings.refuse_bandit("be merged from shards. Leave out --workers")
    try:
        with _executor(options) as (executor, workers):
            outcome = learn_from_shards(
                reading, settings, executor, workers, progress, bool(options.report)
            )
    except KeyboardInterrupt:
        raise StreamlearnError("Interrupted before the shards could be merged.") from None
    if options.save:
        save_model(options.save, outcome.model, options.snapshots)
    return replace(
        outcome,
        delta=options.theory.delta,
        second_moment=options.second_moment,
        loss_reason=options.loss_reason,
    )


def _refuse_what_needs_one_pass(options: RunOptions) -> None:
    if options.uses_theory:
        raise UsageError("No theorem covers a merged model, so --step theory cannot use workers.")
    for name, way_out in _NEEDS_ONE_PASS.items():
        if getattr(options, name):
            flag = f"--{name.replace('_', '-')}"
            raise UsageError(
                f"{flag} needs one sequential pass, so it cannot use workers. {way_out}"
            )


@contextlib.contextmanager
def _executor(options: RunOptions) -> Iterator[tuple[Executor, int]]:
    """Start local workers or connect to Dask. Yield the executor and the number of workers."""
    if options.scheduler is None:
        assert options.workers is not None
        with LocalWorkers(options.workers) as local:
            yield local, options.workers
    else:
        with _cluster(options.scheduler) as (executor, workers):
            yield executor, options.workers or workers


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise UsageError(
            "--scheduler needs Dask: pip install distributed. In a clone of streamlearn, "
            "pip install '.[dask]' does the same."
        ) from None
    with contextlib.ExitStack() as stack:
        # Dask logs a traceback for each failure that is told here in one line.
        for log in map(logging.getLogger, ("distributed", "distributed.client", "tornado")):
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise StreamlearnError(f"No Dask scheduler answers at {address}: {error}") from None
        stack.enter_context(client)
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
            # Asked first, since another version may not even unpickle its job.
            versions = client.run(metadata.version, "streamlearn")
            for worker, version in versions.items():
                ours = metadata.version("streamlearn")
                require_same_version(f"The worker at {worker}", version, ours)
            yield client.get_executor(pure=False), len(versions)
        except Exception as error:
            if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
                cause = f"The Dask scheduler at {address} was lost. Start it, and run this again."
            elif isinstance(error, TimeoutError):
                cause = f"The scheduler at {address} has no workers."
            elif isinstance(error, KilledWorker):
                cause = "Every worker that took one of the shards died. Look in the workers' logs."
            elif isinstance(error, ModuleNotFoundError):
                cause = (
                    f"The cluster lacks the module {error.name}. Install streamlearn and its "
                    "plugins on the scheduler and on every worker."
                )
            else:
                raise
            raise StreamlearnError(cause) from None
