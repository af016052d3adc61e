"""The list of plugins."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamlearn_cli.display.text import printable

Entries = Sequence[Mapping[str, Any]]


def print_catalogue(listing: Mapping[str, Entries], failed: Entries) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for kind, entries in listing.items():
        table.add_row(Text(kind.capitalize(), style="bold"), "" if entries else "none")
        for entry in entries:
            table.add_row(Text(f"  {printable(entry['name'])}", style="cyan"), _describe(entry))
    if failed:
        table.add_row(Text("Failed", style="bold red"))
    for failure in failed:
        table.add_row(Text(f"  {printable(failure['package'])}"), Text(printable(failure["error"])))
    Console(highlight=False).print(table)


def _describe(entry: Mapping[str, Any]) -> Text:
    arguments = ", ".join(f"{name}={default}" for name, default in entry["arguments"].items())
    details = [f"Takes {arguments}."] if arguments else []
    if entry["package"] != "streamlearn":
        details.append(f"From {entry['package']} {entry['version']}.")
    lines = [Text(printable(entry["summary"])), *(Text(printable(d), style="dim") for d in details)]
    return Text("\n").join(line for line in lines if line)
