"""The built-in plugins. They arrive through the `streamlearn` entry point, like anyone's."""

from __future__ import annotations

from collections.abc import Callable

from streamlearn import Deriver, Loss, Mirror, Solver, Source, hookimpl
from streamlearn_plugins import features, losses, mirrors, solvers, sources


@hookimpl
def streamlearn_losses() -> dict[str, Callable[..., Loss]]:
    return {"abs": losses.absolute, **{name: getattr(losses, name) for name in losses.__all__}}


@hookimpl
def streamlearn_mirrors() -> dict[str, Callable[..., Mirror]]:
    return {name: getattr(mirrors, name) for name in mirrors.__all__}


@hookimpl
def streamlearn_sources() -> dict[str, Callable[..., Source]]:
    return {name: getattr(f, name) for f in sources.FAMILIES for name in f.__all__}


@hookimpl
def streamlearn_solvers() -> dict[str, Callable[..., Solver]]:
    return {name: getattr(solvers, name) for name in solvers.__all__}


@hookimpl
def streamlearn_features() -> dict[str, Callable[..., Deriver]]:
    return {name: getattr(features, name) for name in features.__all__}
