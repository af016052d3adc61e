"""What the checks of plugins found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Group
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from streamlearn.phrases import counted, printable
from streamlearn_cli.display.screen import print_screen

Entry = Mapping[str, Any]

_STYLES = {"passed": "green", "failed": "bold red", "skipped": "yellow"}
_MOST_NAMES = 3
_WIDEST_CHECK = 18


def print_checked(entry: Entry, in_full: bool) -> None:
    """Print one plugin's checks. Unless `in_full`, those that passed are only counted."""
    origin = f"{entry['package']} {entry['version']}".rstrip()
    kind = "features" if entry["kind"] == "features" else f"a {entry['kind']}"
    title = Text.assemble((printable(entry["spec"]), "bold"), printable(f", {kind} from {origin}"))
    # Checks that were skipped for one reason share a line.
    rows: dict[tuple[str, str], list[str]] = {}
    for check in entry["checks"]:
        detail = check["detail"] if in_full or check["status"] != "passed" else ""
        rows.setdefault((check["status"], detail), []).append(check["check"])
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for (status, detail), names in rows.items():
        is_named = detail and len(names) <= _MOST_NAMES
        labels = names if is_named else [counted(len(names), "check")]
        mark = Text(status.upper() if status == "failed" else status, style=_STYLES[status])
        mark.align("left", len("skipped"))
        label = "\n".join(text.ljust(_WIDEST_CHECK) for text in labels)
        table.add_row(mark, label, Text(printable(detail)))
    print_screen([Group(title, Padding.indent(table, 2))])
    print(flush=True)


def print_failures(failed: Iterable[Entry]) -> None:
    for failure in failed:
        cause = printable(f" to load {failure['package']}: {failure['error']}")
        print_screen([Text.assemble(("FAILED", _STYLES["failed"]), cause)])


def print_totals(entries: Sequence[Entry]) -> None:
    counts = Counter(check["status"] for entry in entries for check in entry["checks"])
    totals = ", ".join(f"{counts[status]:,} {status}" for status in _STYLES)
    if entries:
        print(f"Checks of {counted(len(entries), 'plugin')}: {totals}.")
    for status, label in ("failed", "Failed"), ("skipped", "Not checked at all"):
        if specs := [entry["spec"] for entry in entries if entry["status"] == status]:
            print(printable(f"{label}: {', '.join(specs)}."))
