"""`streamlearn fit`"""

from __future__ import annotations

from typing import Any

import click

from streamlearn_cli import options as shared
from streamlearn_cli.help_page import GroupedCommand
from streamlearn_cli.messages import reporting
from streamlearn_cli.options import option


@click.command(cls=GroupedCommand)
@option("--solver", default="truncated", metavar="SPEC", help="Such as lad or truncated:alpha=cv.")
@option("--derive", multiple=True, metavar="SPEC", help="Add features, such as cross:A,B.")
@shared.no_intercept_option
@shared.data_options
@shared.json_option
@shared.report_option
@shared.save_option
@shared.fault_options
def fit(**options: Any) -> None:
    """Fit a robust regression to DATA in memory, and list the outliers.

    DATA is read as `streamlearn run` reads it. The weights are shown beside those of least
    absolute deviations (LAD) and of least squares. For data larger than memory, use `run`.
    """
    with reporting():
        from streamlearn.session.fitting import FitOptions, fit_inputs, save_fit
        from streamlearn_cli.display.progress import progress_bar
        from streamlearn_cli.results import show

        as_json, has_intercept = options.pop("as_json"), not options.pop("no_intercept")
        reading = shared.take_reading(options)
        chosen = FitOptions(reading=reading, fit_intercept=has_intercept, **options)
        with progress_bar() as progress:
            found = fit_inputs(chosen, progress, progress.say)
        # Files come first, so that a closed pipe cannot lose them. The results outlive a full disk.
        try:
            if chosen.save:
                save_fit(chosen.save, found, chosen.derive)
        finally:
            show(found, "fit", chosen, as_json)


# Unlike `run`, it has no default source.
for _parameter in fit.params:
    if isinstance(_parameter, click.Option) and _parameter.name == "source":
        _parameter.help = "Read if there is no DATA."
