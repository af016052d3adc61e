"""What `streamlearn inspect` tells of a model. It needs no plugin, and compiles nothing."""

from __future__ import annotations

import math
from typing import Any

from streamlearn.features import Level, Missing
from streamlearn.model.ranges import linear_ranges
from streamlearn.store import ModelFile


def describe(file: ModelFile, top: int | None) -> dict[str, Any]:
    """The result of `--json`, with the `top` weights in order of effect."""
    tree, (table, intercept) = file.tree, file.terms
    if fit := file.fit():
        terms, intercept = sorted(fit[0], key=lambda t: -abs(t.weight * t.spread)), fit[1]
        features, terms = len(terms), terms[:top]
        ranges = [[-math.inf, math.inf]] * len(terms)
    else:
        ranking = table.ranking(top)
        features, terms = len(table), table.at(ranking)
        ranges = linear_ranges(tree["learner"], table)[ranking].tolist()
    for at, term in enumerate(terms):
        if isinstance(term.name, Level | Missing):
            ranges[at] = [0, 1]
    keys = [str(term.key) for term in terms]
    return {
        "written_by": tree["written_by"],
        **file.options,
        "target": file.reading.target,
        **({"positive": _plain(file.labels.pair[1])} if file.task == "binary" else {}),
        "rows": tree["learner"]["model"]["rows"],
        **tree.get("summary", {}),
        "inputs": [{"name": mark["name"], "rows": mark["rows"]} for mark in file.bookmarks],
        "features": features,
        "weights": {key: term.weight for key, term in zip(keys, terms, strict=True)},
        "intercept": intercept,
        "ranges": dict(zip(keys, ranges, strict=True)),
    }


def _plain(label: object) -> object:
    return label if isinstance(label, str | int | float | None) else str(label)
