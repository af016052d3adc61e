"""What `streamlearn bound` does."""

from __future__ import annotations

import json
import math
import textwrap
from dataclasses import replace
from typing import Any

import click

from streamlearn import Loss, Mirror, UsageError
from streamlearn.registry import installed_registry
from streamlearn.theory import Assumptions, Guarantee, domain, guarantee, rows_needed
from streamlearn.theory.assumptions import with_intercept
from streamlearn_cli.display.bounds import NOT_PROVED, claim, guarantee_as_json, weaker_than_zero
from streamlearn_cli.display.text import number
from streamlearn_cli.messages import warn
from streamlearn_cli.theory.options import TheoryOptions

_WIDTH = 80
_LABEL_WIDTH = 11


def answer_bound(
    theory: TheoryOptions,
    *,
    loss: str,
    mirror: str,
    rows: int | None,
    excess: float | None,
    step: float | None,
    intercept: bool,
    as_json: bool,
) -> None:
    registry = installed_registry()
    built: tuple[Loss, Mirror] = registry.create("loss", loss), registry.create("mirror", mirror)
    known = _with_defaults(Assumptions(**theory.constants), theory.regime)
    if intercept:
        known = with_intercept(known, domain.feature_exponent(built[1]))
    chosen: dict[str, Any] = {"regime": theory.regime, "delta": theory.failure_chance}
    if rows is not None and excess is None:
        found = guarantee(*built, known, rows=rows, step=step, **chosen)
    elif excess is not None and rows is None and step is None:
        found = rows_needed(*built, known, excess=excess, **chosen)
    else:
        raise UsageError(
            "Give either --rows, for the bound after that many, or --excess, for the rows and the "
            "step that it takes."
        )

    cautions = [weaker_than_zero(found), None if found.proved else NOT_PROVED]
    if found.regime == "realizable":
        cautions.append(_unreachable_fit(built[0], built[1], known))
    if as_json:
        click.echo(json.dumps(guarantee_as_json(found), indent=2))
    else:
        _print(found)
    for caution in filter(None, cautions):
        warn(caution)


def _with_defaults(stated: Assumptions, regime: str | None) -> Assumptions:
    """The theorems' own setting: rows within the unit bounds, and if realizable, an exact fit."""
    if regime == "realizable":
        risk = stated.reference_risk or 0.0
        largest = stated.reference_loss if risk else stated.reference_loss or 0.0
        stated = replace(stated, reference_risk=risk, reference_loss=largest)
    if stated.have_moments and regime in (None, "subgaussian", "polynomial"):
        return stated
    return replace(
        stated, feature_bound=stated.feature_bound or 1.0, target_bound=stated.target_bound or 1.0
    )


def _unreachable_fit(loss: Loss, mirror: Mirror, known: Assumptions) -> str | None:
    """Weights of limited size give a classifier a limited margin, and so a least loss."""
    if loss.task != "binary":
        return None
    margin = (known.feature_bound or 1.0) * (known.weight_bound or mirror.radius or 1.0)
    if (least := loss.value(1.0, margin)) <= (known.reference_risk or 0.0):
        return None
    return (
        f"No data can meet these assumptions: margins are at most {number(margin)}, so every "
        f"model's risk is at least {number(least, 3)}. Raise the radius or --reference-risk."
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
