"""`streamlearn backtest`"""

from __future__ import annotations

from typing import Any

import click

from streamlearn_cli import options as shared
from streamlearn_cli.help_page import GroupedCommand
from streamlearn_cli.messages import reporting
from streamlearn_cli.options import DEFAULT_LOSS, option


@click.command(cls=GroupedCommand)
@shared.horizon_option
@option(
    "--origins",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many times to forecast from.  [default: 8, if they fit]",
)
@option("--loss", default=DEFAULT_LOSS, metavar="SPEC", help="Such as poisson or pinball:0.9.")
@shared.mirror_option
@option(
    "--step", default="auto", metavar="auto|NUMBER", help="The learning rate. auto needs no tuning."
)
@shared.model_options
@shared.data_options
@shared.order_options
@shared.json_option
@option("--predictions", metavar="FILE", help="Write each forecast as CSV; - is stdout.")
@shared.keep_option
@shared.report_option
@shared.save_option
@shared.fault_options
def backtest(as_json: bool, **options: Any) -> None:
    """Score forecasts of DATA from several past origins, by horizon and by series.

    One pass learns the rows in time order. At each origin, a frozen copy of the model forecasts
    the next horizon, beside each series' own mean, last value and last season.
    """
    with reporting():
        from streamlearn.session import BacktestOptions, run_backtest
        from streamlearn_cli.display.progress import progress_bar
        from streamlearn_cli.results import show

        chosen = BacktestOptions(
            reading=shared.take_reading(options),
            settings=shared.take_settings(options, "loss", "mirror", "step"),
            default_losses=shared.default_losses(),
            **options,
        )
        with progress_bar(writes_to_stdout=chosen.predictions == "-") as progress:
            found = run_backtest(chosen, progress)
        show(found, "backtest", chosen, as_json)
