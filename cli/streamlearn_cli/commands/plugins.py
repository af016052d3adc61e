"""`streamlearn plugins`"""

from __future__ import annotations

import json

import click

from streamlearn_cli.messages import reporting


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def plugins(as_json: bool) -> None:
    """List the losses, mirror maps, sources and solvers on offer."""
    with reporting():
        from streamlearn.registry import KINDS, installed_registry

        registry = installed_registry()
        listing = {
            plural: [
                {
                    "name": offer.name,
                    "package": offer.package,
                    "version": offer.version,
                    "arguments": offer.defaults,
                    "summary": offer.summary,
                }
                for offer in sorted(registry.offers[kind], key=lambda offer: offer.name)
            ]
            for kind, (plural, _) in KINDS.items()
        }
        failed = [{"package": f.package, "error": f.error} for f in registry.failures]
        if as_json:
            click.echo(json.dumps({**listing, "failed": failed}, indent=2, default=repr))
        else:
            from streamlearn_cli.display.catalogue import print_catalogue

            print_catalogue(listing, failed)
