"""Shows what a run found: on the screen, as JSON, or as a page."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from streamlearn.model import Settings
from streamlearn_cli.messages import print_json
from streamlearn_cli.running.options import RunOptions
from streamlearn_cli.running.outcome import Outcome

if TYPE_CHECKING:
    from streamlearn_cli.report.residuals import Residuals


def new_residuals(options: RunOptions, settings: Settings) -> Residuals | None:
    """What the page needs to be collected, if there is to be one."""
    if not options.report:
        return None
    from streamlearn_cli.report.residuals import Residuals

    return Residuals(binary=settings.loss.task == "binary")


def show_outcome(outcome: Outcome, options: RunOptions, residuals: Residuals | None) -> None:
    if options.report and residuals:
        from streamlearn_cli.report import write_page
        from streamlearn_cli.report.run_page import run_page

        write_page(options.report, run_page(outcome, residuals))
    file = sys.stderr if "-" in (options.predictions, options.rejects) else sys.stdout
    if options.as_json:
        print_json(outcome.as_json(), file, outcome.cautions())
    else:
        from streamlearn_cli.display.summary import print_summary

        print_summary(outcome, file)
