"""A saved model, on the screen."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from rich.table import Table
from rich.text import Text

from streamlearn.phrases import how_many, number, printable, some_of
from streamlearn.summaries import METRIC_NAMES, term_title, time_facts, time_scale
from streamlearn_cli.display.screen import (
    fact_table,
    metric_table,
    number_table,
    print_screen,
    weight_cells,
    weight_headings,
)

_LIST_WIDTH = 60
_NAME_WIDTH = 40
_TERMS_SHOWN = 10


def print_model(path: str, found: Mapping[str, Any]) -> None:
    """Print a model's description, as `summaries.describe_model` gives it."""
    metrics, baseline = found.get("metrics", {}), found.get("baseline", {})
    is_progressive = bool(metrics) and "solver" not in found
    sections = [fact_table(_facts(path, found, {} if is_progressive else metrics))]
    if is_progressive:
        sections.append(
            metric_table({key: (metrics[key], baseline.get(key, math.nan)) for key in metrics}, {})
        )
    if not isinstance(found["intercept"], dict):
        sections += _time(found.get("time"), time_scale(found["link"], "labels" in found))
        sections += [_weights(found, "Largest effects", found["terms"]), *_terms(found["terms"])]
        print_screen([*sections, *_legend([found["ranges"]], [found["terms"]])])
        return
    for label in found["intercept"]:
        own = {key: found[key][label] for key in ("weights", "ranges", "features", "intercept")}
        terms = found["terms"][label]
        sections += [_weights({**found, **own}, f"For {label}", terms), *_terms(terms)]
        moved = "estimate" if "actions" in found else "logit"
        sections += _time(found.get("time", {}).get(label), f"on the {moved} of {label}")
    print_screen([*sections, *_legend(found["ranges"].values(), found["terms"].values())])


def _legend(ranges: Iterable[Mapping[str, Any]], terms: Iterable[Sequence[Any]]) -> list[Text]:
    notes = []
    if any(map(_has_ranges, ranges)):
        notes.append(
            'A weight applies to the values from "linear from" to "to". One beyond them is '
            "clipped, unless such values are listed with a weight of their own."
        )
    if any(len(own) > 1 for own in terms):
        notes.append(
            "Curves over one column, and interactions (a x b) of two, are added to the linear "
            'prediction. "Size" is how much one typically adds.'
        )
    return [Text(" ".join(notes), "dim")] if notes else []


def _has_ranges(ranges: Mapping[str, Any]) -> bool:
    return bool(ranges) and all(math.isfinite(low) for low, _ in ranges.values())


def _time(time: Mapping[str, Any] | None, scale: str) -> list[Table]:
    return [fact_table(time_facts(time, scale))] if time else []


def _facts(path: str, found: Mapping[str, Any], in_sample: Mapping[str, float]) -> dict[str, str]:
    keys = ["solver"] if "solver" in found else ["loss", "mirror", "step"]
    settings = [f"{key} {found[key] or 'a Python object'}" for key in keys]
    if "actions" in found:
        settings = ["bandit", settings[1], f"seed {found['seed']}"]
    if not found["fit_intercept"]:
        settings.append("no intercept")
    if not found["average"]:
        settings.append("no average")
    settings += [
        f"{key} {found[key]}" for key in ("l1", "l2", "exposure", "interval") if found.get(key)
    ]
    labels = [f"{label} ({rows:,})" for label, rows in found.get("labels", {}).items()]
    actions = [f"{name} ({rows:,})" for name, rows in found.get("actions", {}).items()]
    positive = f"positive {found['positive']!r}" if "positive" in found else None
    skipped = f"; {found['skipped']:,} skipped" if "skipped" in found else ""
    inputs = [f"{read['name']} ({read['rows']:,} rows)" for read in reversed(found["inputs"])]
    return {
        "File": f"{path}, written by {found['written_by']}",
        "Model": ", ".join(settings),
        "Target": ", ".join(filter(None, [found["target"], positive])),
        "Labels": some_of(labels, _LIST_WIDTH),
        "Actions": some_of(actions, _LIST_WIDTH),
        "Derived": some_of(found["derived"], _LIST_WIDTH),
        "Rows": f"{found['rows']:,} learnt{skipped}",
        "Holds": f"{found['held']:,} rows that wait for their targets" if found.get("held") else "",
        "Read": some_of(inputs, _LIST_WIDTH),
        "In sample": ", ".join(
            f"{METRIC_NAMES.get(k, k)} {number(v)}" for k, v in in_sample.items()
        ),
    }


def _weights(found: Mapping[str, Any], title: str, terms: Sequence[Mapping[str, Any]]) -> Table:
    weights, ranges = found["weights"], found["ranges"]
    has_ranges = _has_ranges(ranges)
    headings = weight_headings(found["link"])
    if has_ranges:
        headings += ["linear from", "to"]
    table = number_table(len(headings), _NAME_WIDTH)
    table.add_row(Text(printable(title)), *headings, style="bold")
    for key, weight in weights.items():
        ends = map(number, ranges[key] if has_ranges else ())
        table.add_row(Text(printable(key)), *weight_cells(weight, found["link"]), *ends)
    if rest := found["features"] - len(weights):
        table.add_row(f"and {rest:,} more; see --top", style="dim")
    table.add_row("(intercept)", number(found["intercept"]))
    if terms:
        table.add_row("(added to the intercept)", number(terms[-1]["values"]))
    return table


def _terms(terms: Sequence[Mapping[str, Any]]) -> list[Table]:
    """Show a few points of each curve, and the greatest and least cells of each interaction."""
    if len(terms) < 2:
        return []
    table = number_table(1, _NAME_WIDTH * 3 // 4)
    table.add_column(overflow="fold")
    table.add_row("Curves and interactions", "size", "what it adds, at some values", style="bold")
    shown = how_many(len(terms) - 1, _TERMS_SHOWN)
    for term in terms[:shown]:
        values, cells = np.array(term["values"]), np.argwhere(np.array(term["shares"]) > 0)
        if values.ndim == 2 or term["points"][0][-1] is not None:
            cells = cells[np.argsort(-values[tuple(cells.T)], kind="stable")]
        picks = np.unique(
            np.linspace(0, len(cells) - 1, min(len(cells), 6 - 2 * values.ndim)).round()
        )
        told = [
            f"{number(values[tuple(cell)], 3)} at {', '.join(map(_point, term['points'], cell))}"
            for cell in cells[picks.astype(int)]
        ]
        table.add_row(
            Text(printable(term_title(term["name"]))),
            number(term["effect"], 3),
            Text(printable("; ".join(told))),
        )
    if rest := len(terms) - 1 - shown:
        table.add_row(f"and {rest:,} smaller", "", "see --json", style="dim")
    return [table]


def _point(points: Sequence[Any], at: int) -> str:
    if points[at] is None:
        return "missing" if at else "any other"
    return points[at] if isinstance(points[at], str) else number(points[at], 3)
