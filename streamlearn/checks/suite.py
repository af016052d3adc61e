"""Builds a plugin, and runs the checks of its kind."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from streamlearn.checks import deriver, loss, mirror, solver, source
from streamlearn.checks.results import Check, CheckOptions, Result, attempt, described
from streamlearn.errors import DataWarning, PluginError, SlowPluginWarning, UsageError
from streamlearn.registry import installed_registry, specs

# For each kind, the class of its probe, and its checks. The rest run only if the first passes.
_SUITES: dict[str, tuple[Any, Mapping[str, Check]]] = {
    "loss": (loss.LossProbe, loss.CHECKS),
    "mirror": (mirror.MirrorProbe, mirror.CHECKS),
    "source": (source.SourceProbe, source.CHECKS),
    "solver": (solver.SolverProbe, solver.CHECKS),
    "features": (deriver.DeriverProbe, deriver.CHECKS),
}

__all__ = ["CheckOptions", "Result", "run_checks"]


def run_checks(
    kind: str, plugin: object, options: CheckOptions, only: Container[str] | None = None
) -> list[Result]:
    """Run a plugin's checks: all of them, or the first and those in `only`."""
    _validate(options)
    new_probe, checks = _SUITES[kind]
    first, *others = checks
    others = [name for name in others if only is None or name in only]
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        for category in (SlowPluginWarning, DataWarning):
            warnings.simplefilter("ignore", category)
        try:
            probe = new_probe(installed_registry().create(kind, plugin), plugin, options)
        except PluginError as error:
            opening = Result(first, "failed", described(error))
        except UsageError as error:
            if not _is_bare_name(kind, plugin):
                raise
            opening = Result(first, "skipped", str(error))
        else:
            opening = attempt(first, checks[first], probe)
        if opening.status == "passed":
            return [opening, *(attempt(name, checks[name], probe) for name in others)]
    reason = opening.detail if opening.status == "skipped" else f"It needs `{first}` to pass."
    return [opening, *(Result(name, "skipped", reason) for name in others)]


def _is_bare_name(kind: str, plugin: object) -> bool:
    """Say whether `plugin` is an installed plugin's name without any arguments."""
    names = [offer.name for offer in installed_registry().offers[kind]]
    return isinstance(plugin, str) and ":" not in plugin and specs.name_in(plugin) in names


def _validate(options: CheckOptions) -> None:
    if options.sample is not None and not os.path.isfile(options.sample):
        raise UsageError(f"The sample {options.sample} is not a file.")
    targets = options.targets
    if targets is not None and not (len(targets) and all(map(math.isfinite, targets))):
        raise UsageError("The targets must be one or more finite numbers.")
