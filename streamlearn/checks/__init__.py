"""The checks of `streamlearn plugins check`, for a plugin's own tests.

Each function takes a spec or the object itself, and returns a `Result` for every check. If any
fails, it raises `AssertionError` with a counter-example instead. If none applies, it raises
`unittest.SkipTest`, which pytest also reports as a skip.
"""

from __future__ import annotations

import os
import unittest
from collections.abc import Sequence

from streamlearn.checks.results import CheckOptions, Result
from streamlearn.checks.suite import run_checks
from streamlearn.contracts import Deriver, Loss, Mirror, Solver, Source
from streamlearn.phrases import counted

__all__ = ["Result", "check_features", "check_loss", "check_mirror", "check_solver", "check_source"]


def check_loss(
    loss: str | Loss, *, targets: Sequence[float] | None = None, allow_slow: bool = False
) -> list[Result]:
    """Check a loss's gradient, convexity, sign and constants, and that it compiles and resumes.

    Parameters
    ----------
    loss
        A spec, or a `Loss`.
    targets
        The values of `y` to try, for a regression loss that is meant for some only, such as counts.
    allow_slow
        Whether to skip the check `compiles`, rather than fail it, if the loss runs in Python.

    Examples
    --------
    >>> check_loss(Loss(value=lambda y, p: abs(y - p), gradient=lambda y, p: p - y))
    Traceback (most recent call last):
    AssertionError: The loss failed 1 check.
    gradient: gradient(0, 0.5) is 0.5, but the slope of value there is 1.
    """
    __tracebackhide__ = True
    return _require_passing("loss", loss, CheckOptions(targets=targets, allow_slow=allow_slow))


def check_mirror(mirror: str | Mirror, *, allow_slow: bool = False) -> list[Result]:
    """Check a map's links, feasibility and geometry, and that it compiles and resumes.

    Parameters
    ----------
    mirror
        A spec, or a `Mirror`.
    allow_slow
        Whether to skip the check `compiles`, rather than fail it, if the map runs in Python.
    """
    __tracebackhide__ = True
    return _require_passing("mirror", mirror, CheckOptions(allow_slow=allow_slow))


def check_source(
    source: str | Source, *, sample: str | os.PathLike[str] | None = None
) -> list[Result]:
    """Check that a source repeats its rows by seed, resumes, and is true to what it declares.

    Parameters
    ----------
    source
        A spec, or a `Source`.
    sample
        For a file format, a file to read.
    """
    __tracebackhide__ = True
    return _require_passing(
        "source", source, CheckOptions(sample=os.fspath(sample) if sample else None)
    )


def check_solver(solver: str | Solver) -> list[Result]:
    """Check that a solver recovers a known fit, honours its `Problem`, and can be saved."""
    __tracebackhide__ = True
    return _require_passing("solver", solver, CheckOptions())


def check_features(
    features: str | Deriver, *, sample: str | os.PathLike[str] | None = None
) -> list[Result]:
    """Check that a feature plugin looks at no later row, ignores batching, and resumes.

    Parameters
    ----------
    features
        A spec, or a `Deriver`.
    sample
        A file whose first rows it is given. Without one, the columns that it asks for are made up.
    """
    __tracebackhide__ = True
    options = CheckOptions(sample=os.fspath(sample) if sample else None)
    return _require_passing("features", features, options)


def _require_passing(kind: str, plugin: object, options: CheckOptions) -> list[Result]:
    __tracebackhide__ = True
    results = run_checks(kind, plugin, options)
    subject = f"The {kind} {plugin!r}" if isinstance(plugin, str) else f"The {kind}"
    if failures := [f"{r.check}: {r.detail}" for r in results if r.status == "failed"]:
        count = counted(len(failures), "check")
        raise AssertionError("\n".join([f"{subject} failed {count}.", *failures]))
    if all(result.status == "skipped" for result in results):
        raise unittest.SkipTest(f"{subject} was not checked. {results[0].detail}")
    return results
