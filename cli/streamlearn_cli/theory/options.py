"""The options that state a theorem's assumptions. Importing this loads nothing heavy."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from streamlearn_cli.options import Decorator, option, together

if TYPE_CHECKING:
    from streamlearn.theory.plan import TheoryOptions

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
THEORY_FLAGS = " ".join(["regime", "delta", "second_moment", *_CONSTANTS]).replace("_", "-")


def take_theory(options: dict[str, Any]) -> TheoryOptions:
    """Remove from a command's options those that state a theorem's assumptions."""
    from streamlearn.theory.plan import TheoryOptions

    stated = {name: options.pop(name, None) for name in _CONSTANTS}
    constants = {name: value for name, value in stated.items() if value is not None}
    regime, delta = options.pop("regime", None), options.pop("delta", None)
    return TheoryOptions(regime=regime, delta=delta, constants=constants)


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
