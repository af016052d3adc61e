"""The `streamlearn` command. Each command imports the host only when it runs."""

from __future__ import annotations

import click

from streamlearn_cli.plugins import plugins
from streamlearn_cli.run import run


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="streamlearn")
def main() -> None:
    """Learn linear models from streams of rows, in one pass, with no tuning."""


main.add_command(run)
main.add_command(plugins)
