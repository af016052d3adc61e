"""What `streamlearn fit` does: reads, fits, fits its rivals, saves, and reports."""

from __future__ import annotations

import contextlib
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from streamlearn import DataError, Fit, Solver, StreamlearnError, UsageError
from streamlearn.batch import Dataset, solve
from streamlearn.batch.comparison import Collinearity, least_squares
from streamlearn.batch.dataset import TooLargeError
from streamlearn.batch.summary import loss_to_resume
from streamlearn.registry import installed_registry
from streamlearn.scoring import Ledger
from streamlearn.store import save_fit
from streamlearn_cli.display.progress import progress_bar
from streamlearn_cli.display.text import printable
from streamlearn_cli.fitting.findings import Findings
from streamlearn_cli.fitting.loading import Loader
from streamlearn_cli.messages import print_json, warn
from streamlearn_cli.outputs import Rejects
from streamlearn_cli.paths import check_paths
from streamlearn_cli.reading import DataOptions

_RIVAL = "lad"


@dataclass(frozen=True, kw_only=True)
class FitOptions(DataOptions):
    solver: str
    no_intercept: bool
    as_json: bool
    report: str | None
    save: str | None
    strict: bool
    rejects: str | None


def fit_session(options: FitOptions) -> None:
    solver = installed_registry().create("solver", options.solver)
    if not (options.data or options.source):
        raise UsageError("Give the DATA to fit, or a --source.")
    outputs = {"--rejects": options.rejects, "--save": options.save, "--report": options.report}
    check_paths(options.files_read, outputs)
    try:
        found = _find(solver, options)
    except (TooLargeError, MemoryError) as error:
        raise DataError(
            f"{str(error) or 'The data is too large for memory.'} Use `streamlearn run`, which "
            "learns any amount in one pass, or fit a part with --rows or --drop."
        ) from None
    except KeyboardInterrupt:
        raise StreamlearnError("Interrupted before the fit was done.") from None
    # Files come first, so that a closed pipe cannot lose them; and the results outlive a full disk.
    try:
        _write_files(found, options)
    finally:
        _print(found, options)


def _find(solver: Solver, options: FitOptions) -> Findings:
    started = time.perf_counter()
    streams = options.streams(installed_registry(), task="regression")
    first, loader = next(streams), Loader(options, Ledger(options.strict))
    with contextlib.ExitStack() as stack:
        advance = stack.enter_context(progress_bar(sys.stderr.isatty()))
        loader.read(itertools.chain([first], streams), Rejects(stack, options.rejects), advance)
    loader.check_usable(first.target)

    with _stages() as say:
        say("building the matrix")
        data = loader.gatherer.finish(fit_intercept=not options.no_intercept)
        say("fitting")
        fit = solve(solver, data, options.seed, lambda stage: say(f"fitting: {stage}"))
        rivals = _rivals(fit, data, options, say)
        collinearity = Collinearity(data)
    return Findings(
        input_name=options.input_name,
        stream=first,
        loader=loader,
        data=data,
        solver=options.solver,
        fit=fit,
        rivals={name: collinearity.nearest(rival, to=fit) for name, rival in rivals.items()},
        collinear=collinearity.columns,
        seconds=time.perf_counter() - started,
    )


def _rivals(
    fit: Fit, data: Dataset, options: FitOptions, say: Callable[[str], None]
) -> dict[str, Fit]:
    rivals = {}
    say("fitting LAD, to compare")
    try:
        solver = installed_registry().create("solver", _RIVAL)
        rivals[_RIVAL] = fit if options.solver == _RIVAL else solve(solver, data, options.seed)
    except StreamlearnError as error:
        warn(f"There is no LAD fit to compare with. {error}")
    say("fitting least squares, to compare")
    return {**rivals, "least_squares": least_squares(data)}


@contextlib.contextmanager
def _stages() -> Iterator[Callable[[str], None]]:
    """A solver cannot say how far it has to go, so this shows its stage and the time."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda stage: bar.update(task, description=printable(stage))


def _write_files(found: Findings, options: FitOptions) -> None:
    if options.save:
        data, reading = found.data, options.reading(found.stream.target)
        # A run that resumes must leave the identifiers out too.
        drop = [*reading.drop, *map(str, data.design.identifiers)]
        save_fit(
            options.save,
            found.terms,
            found.fit.intercept if data.fit_intercept else None,
            data.blocks(),
            found.summary,
            replace(reading, drop=drop),
            {"loss": loss_to_resume(options.solver)},
        )
    if options.report:
        from streamlearn_cli.report import write_page
        from streamlearn_cli.report.fit_page import fit_page

        write_page(options.report, fit_page(found))


def _print(found: Findings, options: FitOptions) -> None:
    file = sys.stderr if options.rejects == "-" else sys.stdout
    if options.as_json:
        print_json(found.as_json(), file, found.cautions())
    else:
        from streamlearn_cli.display.fit import print_fit

        print_fit(found, file)
