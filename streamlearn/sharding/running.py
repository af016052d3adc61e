"""`run --workers` and `run --scheduler`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace

from streamlearn.errors import StreamlearnError, UsageError
from streamlearn.registry.processes import LocalWorkers
from streamlearn.session import Outcome, Progress, RunOptions
from streamlearn.sharding.gathering import learn_from_shards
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
    reading, settings = options.reading, options.resolve()
    try:
        with _executor(options) as (executor, workers):
            outcome = learn_from_shards(
                reading, settings, executor, workers, progress, bool(options.report)
            )
    except KeyboardInterrupt:
        raise StreamlearnError("Interrupted before the shards could be merged.") from None
    if options.save:
        save_model(options.save, outcome.model)
    return replace(
        outcome, delta=options.theory.failure_chance, second_moment=options.second_moment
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
