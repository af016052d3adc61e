"""`--plugin FILE.py`, which every command takes."""

from __future__ import annotations

import click

from streamlearn_cli.messages import reporting


def plugin_option() -> click.Option:
    """Make the option. It loads the files itself, so a command's function never sees it."""
    return click.Option(
        ["--plugin"],
        metavar="FILE.py",
        multiple=True,
        expose_value=False,
        callback=_load,
        help="Load the plugins in a Python file. May be repeated.",
    )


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
