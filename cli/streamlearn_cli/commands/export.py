"""`streamlearn export`"""

from __future__ import annotations

import sys
from typing import Any

import click

from streamlearn_cli import options as shared
from streamlearn_cli.messages import reporting


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1)
@click.option("--to", required=True, type=click.Choice(["sql", "onnx"]), help="What to write.")
@click.option("--output", metavar="FILE", help="Write it here.  [default: standard output]")
@click.option(
    "--dialect", metavar="NAME", help="Of the SQL: duckdb or postgres, say.  [default: sqlite]"
)
@click.option("--table", metavar="NAME", help="The table that the SQL reads.  [default: data]")
@shared.keep_option
@click.option(
    "--drop-rare",
    is_flag=True,
    help="Leave out the rare values of categories that DATA does not hold.",
)
@shared.format_option
def export(model: str, output: str | None, keep: list[str], **options: Any) -> None:
    """Write MODEL as a SQL query or an ONNX file that gives `predict`'s answers.

    A model keeps its rare levels only under a hash. DATA, such as the rows that it learnt, gives
    their names back.
    """
    output = None if output == "-" else output
    if options["to"] == "onnx" and output is None and sys.stdout.isatty():
        raise click.UsageError("An ONNX file is not text. Name one with --output.")
    with reporting():
        from streamlearn.session import export_file

        reading = shared.take_reading(options)
        result = export_file(
            model, reading, output=output, keep=shared.column_names(keep), **options
        )
        if output is None:
            sys.stdout.buffer.write(result.encode() if isinstance(result, str) else result)
