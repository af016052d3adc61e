"""A saved model, on the screen."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from rich.table import Table
from rich.text import Text

from streamlearn.phrases import number, printable, some_of
from streamlearn.session import METRIC_NAMES
from streamlearn_cli.display.screen import fact_table, metric_table, print_screen

_LIST_WIDTH = 60
_NAME_WIDTH = 40


def print_model(path: str, found: Mapping[str, Any]) -> None:
    """Show what `inspection.describe` found."""
    metrics, baseline = found.get("metrics", {}), found.get("baseline", {})
    is_progressive = bool(metrics) and "solver" not in found
    sections = [fact_table(_facts(path, found, {} if is_progressive else metrics))]
    if is_progressive:
        sections.append(
            metric_table({key: (metrics[key], baseline.get(key, math.nan)) for key in metrics}, {})
        )
    print_screen([*sections, _weights(found)])


def _facts(path: str, found: Mapping[str, Any], in_sample: Mapping[str, float]) -> dict[str, str]:
    keys = ["solver"] if "solver" in found else ["loss", "mirror", "step"]
    settings = [f"{key} {found[key] or 'a Python object'}" for key in keys]
    settings += ["no intercept"] * (not found["fit_intercept"])
    settings += ["no average"] * (not found["average"])
    positive = f"positive {found['positive']!r}" if "positive" in found else None
    skipped = f"; {found['skipped']:,} skipped" if "skipped" in found else ""
    inputs = [f"{read['name']} ({read['rows']:,} rows)" for read in reversed(found["inputs"])]
    return {
        "File": f"{path}, written by {found['written_by']}",
        "Model": ", ".join(settings),
        "Target": ", ".join(filter(None, [found["target"], positive])),
        "Rows": f"{found['rows']:,} learnt{skipped}",
        "Holds": f"{found['held']:,} rows that wait for their targets" if found.get("held") else "",
        "Read": some_of(inputs, _LIST_WIDTH),
        "In sample": ", ".join(
            f"{METRIC_NAMES.get(k, k)} {number(v)}" for k, v in in_sample.items()
        ),
    }


def _weights(found: Mapping[str, Any]) -> Table:
    weights, ranges = found["weights"], found["ranges"]
    has_ranges = all(math.isfinite(low) for low, _ in ranges.values())
    table = Table.grid(padding=(0, 2))
    table.add_column(max_width=_NAME_WIDTH, overflow="fold")
    for _ in range(3):
        table.add_column(justify="right", no_wrap=True)
    table.add_row("Largest effects", "weight", *["linear from", "to"] * has_ranges, style="bold")
    for key, weight in weights.items():
        ends = [number(end) for end in ranges[key]] * has_ranges
        table.add_row(Text(printable(key)), number(weight), *ends)
    if rest := found["features"] - len(weights):
        table.add_row(f"and {rest:,} more; see --top", style="dim")
    table.add_row("(intercept)", number(found["intercept"]))
    return table
