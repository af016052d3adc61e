"""The options that state a theorem's assumptions. Importing this loads nothing heavy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import click

from streamlearn_cli.options import Decorator, option, together

DEFAULT_DELTA = 0.05
DEFAULT_BALL = "euclidean:radius=1"
REGIMES = ("realizable", "subgaussian", "polynomial", "markov", "bounded")


@dataclass(frozen=True, kw_only=True)
class TheoryOptions:
    """The values of `theory_options`. Those from `features` on are fields of `Assumptions`."""

    regime: str | None = None
    delta: float | None = None
    features: int | None = None
    weight_bound: float | None = None
    feature_bound: float | None = None
    target_bound: float | None = None
    mu1: float | None = None
    mu2: float | None = None
    sigma: float | None = None
    moment_bound: float | None = None
    p: float | None = None
    tau: int | None = None
    eps: float | None = None
    reference_risk: float | None = None
    reference_loss: float | None = None

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> TheoryOptions:
        """Remove these options from a command's, and hold them."""
        return cls(**{field.name: options.pop(field.name) for field in fields(cls)})

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    @property
    def constants(self) -> dict[str, Any]:
        return {k: v for k, v in self.given.items() if k not in ("regime", "delta")}

    @property
    def failure_chance(self) -> float:
        return DEFAULT_DELTA if self.delta is None else self.delta


def _number(name: str, text: str) -> Callable[..., Any]:
    return option(name, type=float, metavar="X", help=text)


delta_option = _number("--delta", f"The chance that a bound fails.  [default: {DEFAULT_DELTA}]")
theory_options: Decorator = together(
    option(
        "--regime",
        type=click.Choice(REGIMES),
        metavar="NAME",
        help=f"The theorem: {', '.join(REGIMES)}.  [default: the tightest]",
    ),
    delta_option,
    option("--features", type=click.IntRange(min=1), metavar="N", help="How many there are."),
    _number("--feature-bound", "The largest norm of a row's features."),
    _number("--target-bound", "The largest size of a target."),
    _number("--weight-bound", "The best weights' largest norm, if the map has no radius."),
    _number("--mu1", "The mean of Q: |x|, or max(1, |x|², y²) for squared loss."),
    _number("--mu2", "The mean of Q²."),
    _number("--sigma", "Subgaussian: the tail parameter of Q and Q²."),
    _number("--moment-bound", "Polynomial: a bound on the central moments of Q and Q²."),
    _number("--p", "Polynomial: Q has 2p moments.  [default: 2]"),
    option("--tau", type=click.IntRange(min=1), metavar="N", help="Markov: the mixing time."),
    _number("--eps", "Markov: the distance from stationarity after tau rows."),
    _number("--reference-risk", "Realizable: the best model's risk."),
    _number("--reference-loss", "Realizable: its largest loss."),
)
