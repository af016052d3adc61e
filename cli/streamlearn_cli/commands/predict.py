"""`streamlearn predict`"""

from __future__ import annotations

from typing import Any

import click

from streamlearn_cli import options as shared
from streamlearn_cli.messages import reporting


@click.command()
@click.argument("model")
@shared.input_options
@shared.option(
    "--explain",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Add the N columns that move each answer most. Among them, <level> stands for recent "
    "errors, <own past> for earlier targets, and <limit> for clipping.",
)
@shared.keep_option
@shared.format_option
@shared.fault_options
def predict(**options: Any) -> None:
    """Write MODEL's prediction for each row of DATA to standard output, as CSV.

    Columns are matched by name, and the target is not needed. DATA is one or more files or
    patterns, or - for standard input.
    """
    with reporting():
        from streamlearn.session import predict_rows
        from streamlearn_cli.display.progress import progress_bar

        with progress_bar(writes_to_stdout=True) as progress:
            reading = shared.take_reading(options, None)
            predict_rows(options["model"], reading, progress, options["explain"] or 0)
