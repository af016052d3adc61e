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
        from streamlearn.inputs import expand_paths
        from streamlearn.merging import NOT_ONE_PASS
        from streamlearn.merging.files import merge_files
        from streamlearn.store.container import write_tree
        from streamlearn_cli.display.model import print_model
        from streamlearn_cli.models.inspection import describe
        from streamlearn_cli.paths import check_paths

        paths = expand_paths(models)
        check_paths(paths, {"--save": save})
        merged = merge_files(paths)
        if save:
            write_tree(save, merged.tree)
        if as_json:
            print_json(describe(merged, None))
        else:
            print_model(save or "not saved; see --save", describe(merged, shared.TOP_WEIGHTS))
        note(NOT_ONE_PASS)
