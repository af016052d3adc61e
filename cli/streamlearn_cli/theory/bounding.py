"""What `streamlearn bound` does."""

from __future__ import annotations

import math
import textwrap
from dataclasses import replace
from typing import Any

import click

from streamlearn import Loss, Mirror, UsageError
from streamlearn.registry import installed_registry
from streamlearn.theory import Assumptions, Guarantee, domain, guarantee, rows_needed
from streamlearn.theory.assumptions import has_moments, with_intercept
from streamlearn.theory.plan import TheoryOptions
from streamlearn.theory.wording import (
    NOT_PROVED,
    claim,
    guarantee_as_json,
    unreachable_fit,
    weaker_than_zero,
)
from streamlearn_cli.messages import print_json, warn

_WIDTH = 80
_LABEL_WIDTH = 11


def print_bound(
    theory: TheoryOptions,
    *,
    loss: str,
    mirror: str,
    rows: int | None,
    excess_risk: float | None,
    step: float | None,
    intercept: bool,
    as_json: bool,
) -> None:
    registry = installed_registry()
    built: tuple[Loss, Mirror] = registry.create("loss", loss), registry.create("mirror", mirror)
    stated = Assumptions(**theory.constants)
    known = _with_defaults(stated, theory.regime)
    if intercept:
        known = with_intercept(known, domain.feature_exponent(built[1]))
    chosen: dict[str, Any] = {"regime": theory.regime, "delta": theory.failure_chance}
    if rows is not None and excess_risk is None:
        found = guarantee(*built, known, rows=rows, step=step, **chosen)
    elif excess_risk is not None and rows is None and step is None:
        found = rows_needed(*built, known, excess_risk=excess_risk, **chosen)
    else:
        raise UsageError(
            "Give either --rows, for the bound after that many, or --excess-risk, for the rows "
            "and the step that it takes."
        )

    cautions = [weaker_than_zero(found), None if found.proved else NOT_PROVED]
    if found.regime == "realizable":
        cautions.append(unreachable_fit(*built, known))
    if has_moments(stated) and known.feature_bound and stated.feature_bound is None:
        cautions.append(
            f"The {found.regime} regime takes no moments: it needs bounded rows, and took the "
            "bound to be 1. State another with --feature-bound."
        )
    if as_json:
        print_json(guarantee_as_json(found))
    else:
        _print(found)
    for caution in filter(None, cautions):
        warn(caution)


def _with_defaults(stated: Assumptions, regime: str | None) -> Assumptions:
    """Fill in what was not stated: bounds of 1, and in the realizable regime an exact fit."""
    if regime == "realizable" or stated.reference_risk is not None:
        risk = stated.reference_risk or 0.0
        largest = stated.reference_loss if risk else stated.reference_loss or 0.0
        stated = replace(stated, reference_risk=risk, reference_loss=largest)
    if regime == "polynomial" or (has_moments(stated) and regime in (None, "subgaussian")):
        return stated
    return replace(
        stated, feature_bound=stated.feature_bound or 1.0, target_bound=stated.target_bound or 1.0
    )


def _print(found: Guarantee) -> None:
    ceiling = "any step" if found.ceiling == math.inf else f"steps up to {found.ceiling:.6g}"
    facts = {
        "Regime": [found.regime],
        "Rows": [f"{found.rows:,}"],
        "Step": [f"{found.step:.6g} (the theorem covers {ceiling})"],
        "Guarantee": [claim(found)],
        "Assumes": list(found.assumptions),
    }
    for label, lines in facts.items():
        for position, line in enumerate(lines):
            first = ("" if position else label).ljust(_LABEL_WIDTH)
            later = " " * (_LABEL_WIDTH + 2)
            click.echo(textwrap.fill(line, _WIDTH, initial_indent=first, subsequent_indent=later))
