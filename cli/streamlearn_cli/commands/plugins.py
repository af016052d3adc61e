"""`streamlearn plugins`"""

from __future__ import annotations

from typing import Any

import click

from streamlearn_cli.messages import print_json, reporting
from streamlearn_cli.options import json_option, option

_KIND = click.Choice(["loss", "mirror", "source", "solver", "features"])


@click.group(invoke_without_command=True, subcommand_metavar="[COMMAND]")
@json_option
@click.pass_context
def plugins(context: click.Context, as_json: bool) -> None:
    """List the losses, maps, sources, solvers and features; check one, or start a new one."""
    if context.invoked_subcommand:
        if as_json:
            context.default_map = {context.invoked_subcommand: {"as_json": True}}
        return
    with reporting():
        from streamlearn.registry import installed_registry
        from streamlearn_cli.kit.listing import listing_of

        listing, failed = listing_of(installed_registry())
        if as_json:
            print_json({**listing, "failed": failed})
        else:
            from streamlearn_cli.display.catalogue import print_catalogue

            print_catalogue(listing, failed)


@plugins.command(short_help="Test plugins against their contracts.")
@click.argument("name", required=False)
@option("--kind", type=_KIND, help="Check only plugins of this kind.")
@option(
    "--sample",
    "samples",
    multiple=True,
    metavar="FILE",
    help="A file for a format or a feature to read. May be repeated.",
)
@option("--targets", metavar="Y,Y,...", help="The values of y, for a loss meant for only some.")
@option("--allow-slow", is_flag=True, help="Do not fail a plugin that cannot be compiled.")
@json_option
def check(**options: Any) -> None:
    """Test plugins against their contracts, and show a counter-example for each failure.

    NAME is a spec such as pinball:0.9, a package, or a FILE.py. Without it, the files given by
    --plugin are checked, or else every plugin. Exits with status 1 if a check fails, or if a
    plugin that was asked for could not be checked at all.
    """
    with reporting():
        from streamlearn_cli.kit.checking import CheckArguments, check_plugins

        check_plugins(CheckArguments(**options))


@plugins.command(short_help="Write a package with a working plugin and its tests.")
@click.argument("name")
@option(
    "--kind",
    "kinds",
    type=_KIND,
    required=True,
    multiple=True,
    help="What the plugin is. May be repeated.",
)
def new(name: str, kinds: tuple[str, ...]) -> None:
    """Write a package with a working plugin and its tests, in a new folder NAME."""
    with reporting():
        from streamlearn_cli.kit.scaffold import write_package

        write_package(name, kinds)
