"""`streamlearn evaluate`"""

from __future__ import annotations

import sys
from typing import Any

import click

from streamlearn_cli import options as shared
from streamlearn_cli.messages import print_json, reporting


@click.command()
@click.argument("model")
@shared.input_options
@shared.option("--target", metavar="COLUMN", help="What to score against.  [default: the model's]")
@shared.option("--weight", metavar="COLUMN", help="The column of sample weights.")
@shared.log_options
@shared.missing_option
@shared.format_option
@shared.json_option
@shared.report_option
@shared.fault_options
def evaluate(model: str, as_json: bool, report: str | None, **options: Any) -> None:
    """Score a saved MODEL on DATA, beside the baselines. The model does not change."""
    with reporting():
        from streamlearn.session import SavingOptions, UnknownLabelsError, evaluate_file
        from streamlearn_cli.display.progress import progress_bar
        from streamlearn_cli.results import show

        chosen = SavingOptions(reading=shared.take_reading(options, None), report=report)
        try:
            with progress_bar() as progress:
                outcome = evaluate_file(model, chosen, progress)
        except UnknownLabelsError as error:
            if as_json:
                print_json({"unknown_labels": error.labels}, sys.stdout)
            raise
        show(outcome, "run", chosen, as_json)
