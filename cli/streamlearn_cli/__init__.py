"""The `streamlearn` command. Each command imports the host only when it runs."""

from __future__ import annotations

import importlib
import pkgutil

import click

from streamlearn_cli import commands
from streamlearn_cli.help_page import Program
from streamlearn_cli.plugin_files import plugin_option


@click.group(
    cls=Program,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="streamlearn")
def main() -> None:
    """Learn models from streams of rows, in one pass, with no tuning."""


def _equipped(command: click.Command) -> click.Command:
    """Give a command and its subcommands `--plugin`, and the shell's completion of file names."""
    command.params.append(plugin_option())
    for parameter in command.params:
        is_text = isinstance(parameter, click.Argument) and parameter.type is click.STRING
        if is_text or (parameter.metavar or "").startswith("FILE"):
            # This type checks nothing, as the host does that.
            parameter.type = click.Path(readable=False)
    for subcommand in getattr(command, "commands", {}).values():
        _equipped(subcommand)
    return command


for _name in (module.name for module in pkgutil.iter_modules(commands.__path__)):
    _module = importlib.import_module(f"{commands.__name__}.{_name}")
    main.add_command(_equipped(getattr(_module, _name)))
