"""`streamlearn serve`"""

from __future__ import annotations

from typing import Any

import click

from streamlearn_cli.messages import reporting
from streamlearn_cli.options import joining_options, option


@click.command()
@click.argument("model")
@option(
    "--port", default=8000, type=click.IntRange(0, 65535), metavar="N", help="0 is any free one."
)
@option(
    "--host", default="127.0.0.1", metavar="H", help="Any but a loopback address needs a token."
)
@option("--token-file", metavar="FILE", help="Holds the token.  [default: $STREAMLEARN_TOKEN]")
@option(
    "--max-body",
    default=10_000_000,
    type=click.IntRange(min=1),
    metavar="BYTES",
    help="Refuse a larger request.",
)
@option("--learn", is_flag=True, help="Learn the rows of POST /learn, and save them in MODEL.")
@option("--target", metavar="COLUMN", help="Their target's key.  [default: the model's, or y]")
@option(
    "--checkpoint-every",
    type=click.IntRange(min=1),
    metavar="ROWS",
    help="Save after so many rows, or after 30 seconds.  [default: 100000]",
)
@option(
    "--snapshots",
    type=click.IntRange(min=0),
    metavar="N",
    help="Keep N earlier versions, for POST /restore.  [default: the model's, or 8]",
)
@joining_options
def serve(**options: Any) -> None:
    """Answer HTTP requests with a saved MODEL, and perhaps go on teaching it.

    POST /predict and POST /learn take a JSON object, or a list of them. POST /restore goes back
    to one of GET /versions. GET /model, /health and /metrics describe the model and the server.
    Without --learn, MODEL is never written, and is opened again whenever it changes.
    """
    with reporting():
        from streamlearn.serving.running import ServeOptions, serve_model

        serve_model(ServeOptions(**options))
