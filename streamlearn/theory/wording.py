"""A guarantee, in words and in JSON."""

from __future__ import annotations

import math
from typing import Any

from streamlearn.contracts import Loss, Mirror
from streamlearn.phrases import number
from streamlearn.theory.assumptions import Assumptions
from streamlearn.theory.guarantees import Guarantee

NOT_PROVED = (
    "This bound is not fully proved: for a loss that grows quadratically, the published proof has "
    "a gap on an unbounded domain. Give the map a radius for one that is."
)


def claim(found: Guarantee) -> str:
    measure = "risk" if found.regime == "realizable" else "excess risk"
    return f"{measure} at most {number(found.bound)}, with chance {100 * (1 - found.delta):.10g}%"


def weaker_than_zero(found: Guarantee, zero_excess: float = math.inf) -> str | None:
    """Return a warning if predicting zero is known to do as well as the bound promises."""
    if found.bound < (zero := min(zero_excess, found.zero_bound)):
        return None
    return (
        f"This bound is weaker than predicting zero, whose excess risk is at most "
        f"{number(zero, 3)}. It takes more rows to say anything."
    )


def unreachable_fit(loss: Loss, mirror: Mirror, known: Assumptions) -> str | None:
    """Return a warning if small weights keep a classifier's margin too low for the stated fit."""
    if loss.task != "binary":
        return None
    margin = (known.feature_bound or 1.0) * (known.weight_bound or mirror.radius or 1.0)
    if (least := loss.value(1.0, margin)) <= (known.reference_risk or 0.0):
        return None
    return (
        f"No data can meet these assumptions: margins are at most {number(margin)}, so every "
        f"model's risk is at least {number(least, 3)}. Raise the radius or --reference-risk."
    )


def guarantee_as_json(found: Guarantee) -> dict[str, Any]:
    return {
        "regime": found.regime,
        "rows": found.rows,
        "delta": found.delta,
        "step": found.step,
        "ceiling": found.ceiling if found.ceiling < math.inf else None,
        "bound": found.bound,
        "assumptions": list(found.assumptions),
        "proved": found.proved,
        "weaker_than_zero": weaker_than_zero(found) is not None,
    }
