"""The options that state a theorem's assumptions. Importing this loads nothing heavy."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import click

from streamlearn_cli.options import Decorator, option, together

# The host has these two as well, but --help cannot wait to import it. A test keeps them equal.
DEFAULT_DELTA = 0.05
REGIMES = ("realizable", "subgaussian", "polynomial", "markov", "bounded")
DEFAULT_BALL = "euclidean:radius=1"

# The fields of `streamlearn.theory.Assumptions`.
_CONSTANTS = {
    "features": "How many there are, for entropy and simplex.",
    "feature_bound": "The largest norm of a row's features.",
    "target_bound": "The largest size of a target.",
    "weight_bound": "The best weights' largest norm, if the map has no radius.",
    "mu1": "The mean of Q: |x|, or max(1, |x|², y²) for squared loss.",
    "mu2": "The mean of Q².",
    "sigma": "Subgaussian: the tail parameter of Q and Q².",
    "moment_bound": "Polynomial: a bound on the central moments of Q and Q².",
    "p": "Polynomial: Q has 2p moments.  [default: 2]",
    "tau": "Markov: the mixing time.",
    "eps": "Markov: the distance from stationarity after tau rows.",
    "reference_risk": "Realizable: the best model's risk.",
    "reference_loss": "Realizable: its largest loss.",
}
_COUNTS = ("features", "tau")


@dataclass(frozen=True, kw_only=True)
class TheoryOptions:
    """The values of `theory_options`. `constants` holds only those that were stated."""

    regime: str | None = None
    delta: float | None = None
    constants: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> TheoryOptions:
        """Remove these options from a command's, and hold them."""
        constants = _stated({name: options.pop(name, None) for name in _CONSTANTS})
        regime, delta = options.pop("regime", None), options.pop("delta", None)
        return cls(regime=regime, delta=delta, constants=constants)

    @property
    def given(self) -> dict[str, Any]:
        return _stated({"regime": self.regime, "delta": self.delta, **self.constants})

    @property
    def failure_chance(self) -> float:
        return DEFAULT_DELTA if self.delta is None else self.delta


def _stated(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _number(name: str, text: str) -> Decorator:
    kind, shown = (click.IntRange(min=1), "N") if name in _COUNTS else (click.FLOAT, "X")
    return option(f"--{name.replace('_', '-')}", type=kind, metavar=shown, help=text)


delta_option = _number("delta", f"The chance that a bound fails.  [default: {DEFAULT_DELTA}]")
theory_options: Decorator = together(
    option(
        "--regime",
        type=click.Choice(REGIMES),
        metavar="NAME",
        help=f"The theorem: {', '.join(REGIMES)}.  [default: the tightest]",
    ),
    delta_option,
    *(_number(name, text) for name, text in _CONSTANTS.items()),
)
