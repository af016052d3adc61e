"""`streamlearn restore`"""

from __future__ import annotations

import click

from streamlearn_cli import options as shared
from streamlearn_cli.messages import print_json, reporting


@click.command()
@click.argument("model")
@click.argument("version", type=click.INT)
@shared.option("--reread", is_flag=True, help="Let --resume read the later rows again.")
@shared.json_option
def restore(model: str, version: int, reread: bool, as_json: bool) -> None:
    """Take MODEL back to an earlier VERSION, which `versions` lists.

    The result is a new version, and the one that it replaces is kept. Rows that were read since
    VERSION are not learnt again. For a server that is learning, use POST /restore.
    """
    with reporting():
        import streamlearn
        from streamlearn.phrases import printable

        done = streamlearn.restore(model, version, reread=reread)
        if as_json:
            print_json(done)
        else:
            click.echo(
                f"Restored version {version} of {printable(model)} as version {done['version']}."
            )
