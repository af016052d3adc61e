"""`streamlearn run`"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

from streamlearn_cli.messages import reporting


def _option(*names: str, **settings: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(*names, show_default="default" in settings, **settings)


@click.command()
@click.argument("data", nargs=-1)
@_option("--loss", default="abs", metavar="SPEC", help="Such as squared, pinball:0.9 or logistic.")
@_option("--mirror", default="adaptive", metavar="SPEC", help="Such as entropy or pnorm:1.2.")
@_option("--step", default="auto", metavar="auto|NUMBER", help="A number is textbook SMD.")
@_option("--no-intercept", is_flag=True, help="Learn no intercept, and centre nothing.")
@_option("--no-average", is_flag=True, help="Predict with the last iterate only.")
@_option(
    "--max-features",
    default=1_000_000,
    type=click.IntRange(min=0),
    metavar="N",
    help="Hash new sparse features past this many.",
)
@_option("--source", metavar="SPEC", help="What to read if there is no DATA.  [default: iid]")
@_option("--rows", type=click.IntRange(min=1), metavar="N", help="Stop after this many rows.")
@_option("--seed", default=0, type=click.IntRange(min=0), metavar="N", help="For random sources.")
@_option("--format", metavar="SPEC", help="How to read DATA, such as csv:separator=tab.")
@_option("--target", metavar="COLUMN", help="What to predict.  [default: the last column]")
@_option("--positive", metavar="LABEL", help="The positive label.  [default: the greater]")
@_option("--weight", metavar="COLUMN", help="The column of sample weights.")
@_option("--drop", multiple=True, metavar="COLUMNS", help="Leave these out.")
@_option("--categorical", multiple=True, metavar="COLUMNS", help="Read these as categories.")
@_option("--json", "as_json", is_flag=True, help="Print one JSON object instead of the summary.")
@_option("--predictions", metavar="FILE", help="Write each row's prediction as CSV; - is stdout.")
@_option("--strict", is_flag=True, help="Stop at the first bad row or stray text.")
@_option("--rejects", metavar="FILE", help="Keep the skipped rows here.")
def run(**options: Any) -> None:
    """Learn from DATA in one pass, predicting each row before learning it.

    DATA is one or more CSV files, compressed or not, or - for standard input. Without DATA, rows
    come from --source. `streamlearn plugins` lists what a SPEC can name.
    """
    with reporting():
        from streamlearn_cli.session import RunOptions, run_session

        run_session(RunOptions(**options))
