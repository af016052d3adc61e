"""The list of plugins."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Group
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from streamlearn.phrases import printable
from streamlearn_cli.display.screen import print_screen

Entries = Sequence[Mapping[str, Any]]

_WIDEST_NAME = 24


def print_catalogue(listing: Mapping[str, Entries], failed: Entries) -> None:
    """Print the plugins, in a section for each kind and package."""
    names = [entry["name"] for entries in listing.values() for entry in entries]
    width = max(map(len, [*names, *(failure["package"] for failure in failed)]), default=0)
    sections = []
    for kind, entries in listing.items():
        origins: dict[str, list[tuple[str, Text]]] = {}
        for entry in sorted(entries, key=lambda entry: entry["package"] != "streamlearn"):
            origin = f" from {entry['package']} {entry['version']}".rstrip()
            origins.setdefault(origin, []).append((entry["name"], _describe(entry)))
        for origin, rows in (origins or {": none": []}).items():
            title = Text.assemble((kind.capitalize(), "bold"), printable(origin))
            sections.append(_section(title, rows, width))
    if failed:
        rows = [(failure["package"], Text(printable(failure["error"]))) for failure in failed]
        sections.append(_section(Text("Failed", style="bold red"), rows, width))
    print_screen(sections)


def _section(title: Text, rows: Sequence[tuple[str, Text]], width: int) -> Group:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="cyan", max_width=_WIDEST_NAME, overflow="fold")
    table.add_column(overflow="fold")
    for name, description in rows:
        table.add_row(Text(printable(name).ljust(min(width, _WIDEST_NAME))), description)
    return Group(title, Padding.indent(table, 2))


def _describe(entry: Mapping[str, Any]) -> Text:
    arguments = [
        f"{name} (required)" if name in entry["required"] else f"{name}={default}"
        for name, default in entry["arguments"].items()
    ]
    details = {"Takes": arguments, "Declares": _declared(entry["constants"] or {})}
    lines = [Text(printable(entry["summary"]))]
    for verb, items in details.items():
        if items:
            lines.append(Text(printable(f"{verb} {', '.join(items)}."), style="dim"))
    return Text("\n").join(line for line in lines if line)


def _declared(constants: Mapping[str, Any]) -> list[str]:
    phrases = []
    for name, value in constants.items():
        if value is True:
            phrases.append(name.replace("_", " "))
        elif isinstance(value, list):
            if value:
                phrases.append(f"{name} {' '.join(map(str, value))}")
        elif value is not None and value is not False:
            phrases.append(f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}")
    return phrases
