"""`--plugin FILE.py`, which every command takes."""

from __future__ import annotations

import click

from streamlearn_cli.messages import reporting


def accept_plugin_files(command: click.Command) -> click.Command:
    """Give the option to `command` and its subcommands. Their functions never see it."""
    command.params.append(
        click.Option(
            ["--plugin"],
            metavar="FILE.py",
            multiple=True,
            expose_value=False,
            callback=_load,
            help="Load the plugins in a Python file. May be repeated.",
        )
    )
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            accept_plugin_files(subcommand)
    return command


def _load(context: click.Context, _: click.Parameter, paths: tuple[str, ...]) -> None:
    if not paths or context.resilient_parsing:
        return
    with reporting():
        from streamlearn.registry import installed_registry

        registry = installed_registry()
        # The root's context is closed even if a later option is refused.
        context.find_root().with_resource(registry.temporarily())
        for path in paths:
            registry.add_file(path)
