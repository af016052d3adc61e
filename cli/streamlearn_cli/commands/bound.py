"""`streamlearn bound`"""

from __future__ import annotations

from typing import Any

import click

from streamlearn_cli.messages import reporting
from streamlearn_cli.options import DEFAULT_LOSS, json_option, option
from streamlearn_cli.theory.options import DEFAULT_BALL, take_theory, theory_options


@click.command()
@option("--loss", default=DEFAULT_LOSS, metavar="SPEC", help="Such as squared or logistic.")
@option("--mirror", default=DEFAULT_BALL, metavar="SPEC", help="Such as entropy:radius=1.")
@option("--rows", type=click.IntRange(min=1), metavar="N", help="Give the bound after N rows.")
@option("--excess-risk", type=float, metavar="X", help="Or give the rows needed for this bound.")
@option("--step", type=float, metavar="X", help="Use this step.  [default: the best]")
@option("--intercept", is_flag=True, help="Add a constant feature, as `run` does.")
@theory_options
@json_option
def bound(**options: Any) -> None:
    """Compute the step and the guarantee that a theorem gives, or the rows that it needs.

    No data is read. Unless bounds or moments are stated, every row's norm and every target are
    taken to be at most 1.
    """
    with reporting():
        from streamlearn_cli.theory.bounding import print_bound

        theory = take_theory(options)
        print_bound(theory, **options)
