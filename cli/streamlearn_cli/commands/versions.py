"""`streamlearn versions`"""

from __future__ import annotations

import click

from streamlearn_cli import options as shared
from streamlearn_cli.messages import print_json, reporting


@click.command()
@click.argument("model")
@shared.json_option
def versions(model: str, as_json: bool) -> None:
    """List the versions of MODEL that `restore` can go back to.

    Earlier versions are kept by `run --snapshots N` and by `serve --learn`.
    """
    with reporting():
        import streamlearn
        from streamlearn_cli.display.versions import print_versions

        found = streamlearn.versions(model)
        if as_json:
            print_json({"versions": found})
        else:
            print_versions(found)
