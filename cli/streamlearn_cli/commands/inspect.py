"""`streamlearn inspect`"""

from __future__ import annotations

import click

from streamlearn_cli import options as shared
from streamlearn_cli.messages import print_json, reporting


@click.command()
@click.argument("model")
@shared.option(
    "--top",
    default=shared.TOP_WEIGHTS,
    type=click.IntRange(min=0),
    metavar="N",
    help="Show the weights with the largest effects; 0 shows all, as --json does.",
)
@shared.json_option
def inspect(model: str, top: int, as_json: bool) -> None:
    """Show a saved MODEL: its settings, rows, metrics and weights."""
    with reporting():
        from streamlearn.summaries import describe_file

        description = describe_file(model, None if as_json else top or None, folds=not as_json)
        if as_json:
            print_json(description)
        else:
            from streamlearn_cli.display.model import print_model

            print_model(model, description)
