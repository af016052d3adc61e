"""`streamlearn merge`"""

from __future__ import annotations

import click

from streamlearn_cli import options as shared
from streamlearn_cli.messages import note, print_json, reporting


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@shared.save_option
@shared.json_option
def merge(models: tuple[str, ...], save: str | None, as_json: bool) -> None:
    """Merge models that learnt from different rows, by feature name and weighted by rows.

    The result predicts and goes on learning like any other model, but it is not that of one
    sequential pass. Without --save it is only shown.
    """
    with reporting():
        from streamlearn.session import merge_files
        from streamlearn.summaries import describe_model
        from streamlearn_cli.display.model import print_model

        top = None if as_json else shared.TOP_WEIGHTS
        model, caution = merge_files(models, save)
        description = describe_model(model, top, folds=not as_json)
        if as_json:
            print_json(description)
        else:
            print_model(save or "not saved; see --save", description)
        note(caution)
