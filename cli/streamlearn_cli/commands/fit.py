"""`streamlearn fit`"""

from __future__ import annotations

from typing import Any

import click

from streamlearn_cli import options as shared
from streamlearn_cli.messages import reporting
from streamlearn_cli.options import option


@click.command()
@option("--solver", default="truncated", metavar="SPEC", help="Such as lad or truncated:alpha=cv.")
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
        from streamlearn_cli.fitting.session import FitOptions, fit_session

        fit_session(FitOptions(**options))


# Unlike `run`, it has no default source.
for _parameter in fit.params:
    if isinstance(_parameter, click.Option) and _parameter.name == "source":
        _parameter.help = "Read if there is no DATA."
