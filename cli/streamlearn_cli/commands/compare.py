"""`streamlearn compare`"""

from __future__ import annotations

from typing import Any

import click

from streamlearn_cli import options as shared
from streamlearn_cli.help_page import GroupedCommand
from streamlearn_cli.messages import reporting
from streamlearn_cli.options import DEFAULT_LOSS, DEFAULT_MIRROR, option
from streamlearn_cli.theory.options import take_theory, theory_options

_AGAIN = "Give it again for each candidate."


@click.command(cls=GroupedCommand)
@option("--loss", multiple=True, default=[DEFAULT_LOSS], metavar="SPEC", help=_AGAIN)
@option("--mirror", multiple=True, default=[DEFAULT_MIRROR], metavar="SPEC", help=_AGAIN)
@option("--step", multiple=True, default=["auto"], metavar="auto|theory|NUMBER", help=_AGAIN)
@option(
    "--metric",
    type=click.Choice(["mae", "rmse", "log_loss", "error_rate", "loss"]),
    metavar="NAME",
    help="Rank by mae, rmse, log_loss, error_rate, or the loss that all candidates share.",
)
@shared.model_options
@shared.data_options
@shared.order_options
@shared.json_option
@shared.report_option
@option("--save", metavar="FILE", help="Write the winner here.")
@shared.fault_options
@theory_options
def compare(**options: Any) -> None:
    """Rank every combination of --loss, --mirror and --step, in one pass over DATA.

    Each candidate predicts each row before it learns it. One that diverges drops out, and the
    others go on.
    """
    with reporting():
        from streamlearn.session import CompareOptions, compare_candidates, stopping_on_signals
        from streamlearn_cli.display.progress import progress_bar
        from streamlearn_cli.results import show

        as_json = options.pop("as_json")
        chosen = CompareOptions(
            reading=shared.take_reading(options),
            settings=shared.take_settings(options),
            theory=take_theory(options),
            default_losses=shared.default_losses(),
            **options,
        )
        with stopping_on_signals():
            with progress_bar() as progress:
                ranking, error = compare_candidates(chosen, progress)
            show(ranking, "compare", chosen, as_json)
        if error:
            raise error
