"""Describes a saved model, which needs no plugin, and compiles nothing."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from streamlearn.engine.policy_state import LOOPS_PER_ACTION
from streamlearn.features import Level, Missing
from streamlearn.model import Model
from streamlearn.model.bandit.head import ALL_ACTIONS
from streamlearn.model.effects.description import Description
from streamlearn.model.heads.fit_head import fit_terms
from streamlearn.model.ranges import linear_ranges
from streamlearn.phrases import how_many
from streamlearn.store import ModelFile
from streamlearn.store.saving import tree_of
from streamlearn.summaries.weights import by_label, folded


def describe_file(path: str, top: int | None, folds: bool = False) -> dict[str, Any]:
    """Give the result of `--json`, with the `top` weights in order of effect.

    If it `folds`, it leaves out the weights and terms that `time` stands for.
    """
    file = ModelFile(path)
    with file.checked():
        return _describe(file, top, folds)


def describe_model(model: Model, top: int | None = None, folds: bool = False) -> dict[str, Any]:
    with model.lock:
        return _describe(ModelFile("the model", tree_of(model)), top, folds)


def _describe(file: ModelFile, top: int | None, folds: bool) -> dict[str, Any]:
    tree, labels, learner = file.tree, file.labels, file.tree["learner"]
    states, names, actions = learner["loops"], labels.classes, learner.get("actions")
    if actions is not None:
        pairs = states[LOOPS_PER_ACTION::LOOPS_PER_ACTION]
        counts = {
            str(a): own["rows"] - own["repeats"] for a, own in zip(actions, pairs, strict=True)
        }
        states = states[learner["policy"]["kind"] :: LOOPS_PER_ACTION]
        names = (ALL_ACTIONS, *actions)
    parts = [
        # A blend clips nothing, so its state has no ranges to tell.
        _linear(tree["fit"], own, {} if learner["blends"] else state, top, folds)
        for own, state in zip(file.describe(), states, strict=True)
    ]
    rows = zip(map(str, labels.classes), learner.get("label_rows", ()), strict=False)
    has_pair = file.task == "binary" and len(parts) == 1
    found = {
        "written_by": tree["written_by"],
        **file.options,
        "series": tree["schema"]["series"],
        "link": tree["settings"]["link"],
        "target": tree["schema"]["target"],
        **({"positive": _plain(labels.pair[1])} if has_pair else {}),
        **({"labels": {label: n for label, n in rows if n}} if file.task == "binary" else {}),
        **({} if actions is None else {"actions": counts}),
        "rows": states[0]["rows"],
        **tree["summary"],
        "inputs": [{"name": m["name"], "rows": m["rows"]} for m in tree["history"]["bookmarks"]],
        "derived": list({str(name): 0 for names in tree["derived"]["columns"] for name in names}),
        **(parts[0] if len(parts) == 1 else by_label(dict(zip(names, parts, strict=False)))),
    }
    if not any(part["time"] for part in parts):
        del found["time"]
    return found


def _linear(
    fit: Any, described: Description, state: Mapping[str, Any], top: int | None, folds: bool
) -> dict[str, Any]:
    table, intercept, tables, time = folded(described) if folds else described
    left_out = time["columns"] if time and folds else ()
    features = len(fit["terms"]) if fit else len(table) - len(table.positions_of(left_out))
    top = top and how_many(features, top)
    if fit:
        terms = sorted(fit_terms(fit), key=lambda term: -abs(term.weight * term.spread))
        terms, intercept = terms[:top], fit["intercept"]
        ranges = [[-math.inf, math.inf]] * len(terms)
    else:
        ranking = table.ranking(top, left_out)
        terms = table.at(ranking)
        ranges = linear_ranges(state, table)[ranking].tolist()
    for at, term in enumerate(terms):
        if isinstance(term.name, Level | Missing):
            ranges[at] = [0, 1]
    keys = [str(term.key) for term in terms]
    return {
        "features": features,
        "weights": {key: term.weight for key, term in zip(keys, terms, strict=True)},
        "intercept": intercept,
        "terms": tables,
        "time": time,
        "ranges": dict(zip(keys, ranges, strict=True)),
    }


def _plain(label: object) -> object:
    return label if isinstance(label, str | int | float | None) else str(label)
