"""Shows what a command found: as a page, and on the screen or as JSON."""

from __future__ import annotations

import importlib
import sys
from typing import TYPE_CHECKING, Any

from streamlearn_cli.messages import print_json

if TYPE_CHECKING:
    from streamlearn.session import SavingOptions


def show(found: Any, kind: str, options: SavingOptions, as_json: bool) -> None:
    """Write a result's page and print its summary, by the modules that are named after `kind`."""
    try:
        if options.report:
            from streamlearn_cli.report.page import write_page

            pages = importlib.import_module(f"streamlearn_cli.report.{kind}_page")
            write_page(options.report, getattr(pages, f"{kind}_page")(found))
    finally:
        is_taken = "-" in (options.reading.rejects, getattr(options, "predictions", None))
        file = sys.stderr if is_taken else sys.stdout
        if as_json:
            summary = importlib.import_module(f"streamlearn.summaries.{kind}")
            print_json(summary.as_json(found), file, summary.cautions(found))
        else:
            screens = importlib.import_module(f"streamlearn_cli.display.{kind}")
            getattr(screens, f"print_{kind}")(found, file)
