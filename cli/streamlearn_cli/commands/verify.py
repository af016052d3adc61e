"""`streamlearn verify`"""

from __future__ import annotations

from typing import Any

import click

from streamlearn_cli.messages import reporting
from streamlearn_cli.options import (
    Decorator,
    json_option,
    no_intercept_option,
    option,
    report_option,
)
from streamlearn_cli.theory.options import DEFAULT_BALL, REGIMES, delta_option


def _count(name: str, default: int | None, least: int, most: int | None, text: str) -> Decorator:
    return option(name, default=default, type=click.IntRange(least, most), metavar="N", help=text)


@click.command()
@option("--loss", metavar="SPEC", help="[default: abs, and squared where it is realizable]")
@option("--mirror", default=DEFAULT_BALL, metavar="SPEC", help="Such as entropy:radius=1.")
@no_intercept_option
@option(
    "--source", metavar="SPEC", help="Such as markov:file=FILE.  [default: one for each regime]"
)
@option("--target", metavar="COLUMN", help="What to predict, if the source draws on a file.")
@option("--drop", multiple=True, metavar="COLUMNS", help="Leave these out of that file.")
@option("--categorical", multiple=True, metavar="COLUMNS", help="Read these as categories.")
@option(
    "--regime",
    "regimes",
    multiple=True,
    type=click.Choice(REGIMES),
    metavar="NAME",
    help=f"Test only these: {', '.join(REGIMES)}. May be repeated.",
)
@_count("--rows", 64_000, 40, None, "The longest horizon. Each other is a quarter of the next.")
@_count("--runs", 40, 1, 10**6, "Seeded runs at each horizon.")
@delta_option
@_count("--seed", 0, 0, None, "For all the runs.")
@_count("--workers", None, 1, None, "Processes to use.  [default: one for each core]")
@json_option
@report_option
def verify(**options: Any) -> None:
    """Check the guarantees against many seeded runs.

    Exits with status 1 if more runs break a bound than --delta allows.
    """
    with reporting():
        from streamlearn_cli.theory.verifying import VerifyOptions, run_verification

        run_verification(VerifyOptions(**options))
