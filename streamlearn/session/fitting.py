"""`fit`: reads everything in one session, fits, fits some others to compare, and saves."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from streamlearn.batch.comparison import Collinearity, least_squares
from streamlearn.batch.dataset import Dataset, TooLargeError
from streamlearn.batch.solving import solve
from streamlearn.batch.summary import loss_to_resume
from streamlearn.contracts import Block, Fit
from streamlearn.errors import DataError, StreamlearnError, UsageError, warn
from streamlearn.model import Model
from streamlearn.model.settings import AUTO, NONE
from streamlearn.registry import installed_registry
from streamlearn.session.fit_outcome import FitOutcome, Leverage, Outlier
from streamlearn.session.loading import Loader
from streamlearn.session.options import SavingOptions
from streamlearn.session.session import Progress, Session
from streamlearn.store import model_of_fit, save_model
from streamlearn.store.saving import online_settings

__all__ = ["FitOptions", "FitOutcome", "Leverage", "Outlier", "fit_inputs", "save_fit"]

_LAD = "lad"


@dataclass(frozen=True, kw_only=True)
class FitOptions(SavingOptions):
    solver: str
    fit_intercept: bool = True
    derive: Sequence[str] = ()


def fit_inputs(
    options: FitOptions, progress: Progress | None, say: Callable[[str], None]
) -> FitOutcome:
    """Read and fit, but save nothing. `say` hears each stage that follows the reading."""
    installed_registry().create("solver", options.solver)
    if not (options.reading.data or options.reading.source):
        raise UsageError("Give the DATA to fit, or a --source.")
    options.check_paths()
    try:
        return _find(options, progress, say)
    except (TooLargeError, MemoryError) as error:
        raise DataError(
            f"{str(error) or 'The data is too large for memory.'} Use `streamlearn run`, which "
            "learns any amount in one pass, or fit a part with --rows or --drop."
        ) from None
    except KeyboardInterrupt:
        raise StreamlearnError("Interrupted before the fit was done.") from None


def save_fit(path: str, found: FitOutcome, derive: Sequence[str] = ()) -> None:
    """Save a batch fit as a model that can go on learning."""
    data, session = found.data, found.session
    session.schema.identifiers = list(data.design.identifiers)
    intercept = found.fit.intercept if data.fit_intercept else None
    online = {"loss": loss_to_resume(found.solver), "derive": [NONE, *derive]}
    fitted = found.terms, intercept, data.blocks(), found.summary
    model = model_of_fit(*fitted, session.schema, online, data.design.crowded)
    model.history = session.history
    save_model(path, model)


def _find(options: FitOptions, progress: Progress | None, say: Callable[[str], None]) -> FitOutcome:
    started = time.perf_counter()
    with Session(options.reading, keeps_track=bool(options.save), progress=progress) as session:
        loader = Loader(session)
        loader.read(_deriver(options.derive, session))
    say("building the matrix")
    data = loader.gatherer.finish(options.fit_intercept)
    say("fitting")
    solver, seed = installed_registry().create("solver", options.solver), session.request.seed
    fit = solve(solver, data, seed, lambda stage: say(f"fitting: {stage}"))
    others = _fits_to_compare(fit, data, options.solver, seed, say)
    collinearity = Collinearity(data)
    return FitOutcome(
        session=session,
        loader=loader,
        data=data,
        solver=options.solver,
        fit=fit,
        compared={name: collinearity.nearest(other, to=fit) for name, other in others.items()},
        collinear=collinearity.columns,
        seconds=time.perf_counter() - started,
    )


def _deriver(specs: Sequence[str], session: Session) -> Callable[[Block], Block]:
    if not set(specs) - {NONE}:
        return lambda block: block
    if AUTO in specs:
        raise UsageError("A batch fit finds no features by itself. Name them, as in cross:A,B.")
    settings = online_settings(True, derive=[NONE, *specs])
    for spec, deriver in zip(settings.derive, settings.derivers, strict=True):
        if deriver.update or deriver.needs_order:
            raise UsageError(f"--derive {spec} depends on earlier rows, so only `run` can use it.")
    return Model(settings, session.schema).derive_and_move_on


def _fits_to_compare(
    fit: Fit, data: Dataset, spec: str, seed: int, say: Callable[[str], None]
) -> dict[str, Fit]:
    others = {}
    say("fitting LAD, to compare")
    try:
        solver = installed_registry().create("solver", _LAD)
        others[_LAD] = fit if spec == _LAD else solve(solver, data, seed)
    except StreamlearnError as error:
        warn(f"There is no LAD fit to compare with. {error}")
    say("fitting least squares, to compare")
    return {**others, "least_squares": least_squares(data)}
