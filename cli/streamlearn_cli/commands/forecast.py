"""`streamlearn forecast`"""

from __future__ import annotations

from typing import Any

import click

from streamlearn_cli import options as shared
from streamlearn_cli.messages import reporting


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1)
@shared.horizon_option
@shared.format_option
@shared.fault_options
def forecast(model: str, horizon: str, **options: Any) -> None:
    """Write MODEL's forecast of each series to standard output, as CSV.

    It makes the future rows itself. DATA gives any other features of those rows, and is matched
    to them by the time, the series' key, or both. It may name new series.
    """
    with reporting():
        from streamlearn.session import forecast_rows

        forecast_rows(model, horizon, shared.take_reading(options))
