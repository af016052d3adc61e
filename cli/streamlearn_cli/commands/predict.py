"""`streamlearn predict`"""

from __future__ import annotations

from typing import Any

import click

from streamlearn_cli import options as shared
from streamlearn_cli.messages import reporting


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@shared.option("--keep", multiple=True, metavar="COLUMNS", help="Copy these, such as ids, through.")
@shared.format_option
@shared.fault_options
def predict(**options: Any) -> None:
    """Write MODEL's prediction for each row of DATA to standard output, as CSV.

    Columns are matched by name, and the target is not needed. DATA is one or more files or
    patterns, or - for standard input.
    """
    with reporting():
        from streamlearn_cli.models.predicting import PredictOptions, predict_rows

        predict_rows(PredictOptions(**options))
