"""Brings what an earlier release stored up to the current format. Each step is one format."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamlearn.contracts import Block, Categories, SparseRows
from streamlearn.inputs.blocks import export_block
from streamlearn.schema import Category
from streamlearn.store.migrating_names import features_from_2

Tree = dict[str, Any]

# Every constant in this file belongs to an earlier format, and must not follow later changes.
_TAIL_START = 7.0
_OFFSET_GAIN = 0.3
_HUGE = 1e301
_OUTSIDE_LOOPS = (
    "labels",
    "label_rows",
    "labels_are_cells",
    "twin",
    "sides",
    "stretches",
)
_KNOTS, _CURVE_STEP, _FIRST_CURVE_ROW = 32, 10, 200


def migrate_file(tree: Tree, version: int) -> Tree:
    if version < 2:
        tree["settings"] |= {"link": "identity", "derive": ["none"], "l1": 0.0, "l2": 0.0}
        tree["effects"] |= {"tails": np.zeros(0, np.int64), "terms": [], "classes": []}
        tree = {name: tree[name] for name in ("written_by", "settings", "effects")} | {
            "summary": tree.get("summary", {}),
            **_model_from_1(tree),
        }
    if version < 3:
        tree["settings"] |= {"series": "auto", "time": None}
    return _model_from_2(tree) if version < 3 else tree


def migrate_pickle(state: Tree, version: int) -> Tree:
    """Bring the learnt state in an estimator's pickle up to the current format."""
    state = _model_from_1({"learner": state}) if version < 2 else state
    return _model_from_2(state) if version < 3 else state


def _model_from_2(tree: Tree) -> Tree:
    """Bring a model from format 2 to 3. One from before the waiting rows has fewer sections."""
    tree = tree | {"learner": _learner_from_2(tree["learner"]), "questions": 0, "search": None}
    if "schema" in tree:
        tree["schema"] = tree["schema"] | {"series": [], "wait": None, "otherwise": None}
        # Text is read as it was: no letter multiplies a number, and sources can tell the format.
        tree["schema"]["conventions"] = [*tree["schema"]["conventions"], ["format", "2"]]
        for kind in tree["schema"]["kinds"]:
            if kind["kind"] == "numbers":
                kind["magnitudes"] = ""
    if books := tree["books"]:
        # A row that might have held a code for "missing" was waiting to be scored.
        books["unscored"] = books.pop("codes")["held"]
        marks, ledger = tree.get("history", {}).get("bookmarks", ()), books["ledger"]
        gaps = ledger["rows_read"] - books["scores"]["rows"] - bool(books["unscored"])
        is_only_input = len(marks) == 1 and marks[0]["rows"] == ledger["rows_read"]
        if is_only_input and not tree["late"] and gaps > sum(n for _, n in ledger["skipped"]):
            marks[0]["earlier_gaps"] = gaps
    if tree["late"] and (held := tree["late"]["held"]):
        if "sides" in tree["learner"]:
            held["notes"][0] = np.pad(held["notes"][0], [(0, 0), (0, 1)], constant_values=1.0)
        held["notes"].insert(1, np.zeros(len(held["notes"][0])))
        held["block"] = _block_from_2(held["block"])
    if (late := tree["late"]) and "ids" in late:
        late["times"], late["closed"] = np.full(len(late["ids"]), np.inf), late.pop("labelled")
        late["had_label"] = np.ones(len(late["closed"]), np.int64)
        late["noted"] = {"ids": np.zeros(0, np.int64), "labels": [], "weights": np.zeros(0)}
    if rewind := tree.get("rewind"):
        rewind["model"] = _model_from_2(rewind["model"])
    return tree


def _block_from_2(old: Tree) -> Tree:
    """Bring waiting rows to format 3. They were a table, or sparse, or a list of dictionaries."""
    target, sparse = old["target"], old["sparse"]
    records = [
        {key: Category(cell) if is_level else cell for key, cell, is_level in row}
        for row in old["records"] or ()
    ]
    block = Block(
        target=Categories(**target) if isinstance(target, dict) else np.array(target, float),
        weight=old["weight"],
        numbers=old["numbers"],
        names=old["names"],
        categories={name: Categories(**column) for name, column in old["categories"]},
        sparse=sparse and SparseRows(**sparse),
        records=records or None,
    )
    return export_block(block)


def _learner_from_2(old: Tree) -> Tree:
    state = {key: value for key, value in old.items() if key in _OUTSIDE_LOOPS}
    state["features"], state["series"] = features_from_2(old), None
    # An absent forecaster did not sleep, and these models must answer as they did.
    state["blends"] = False
    if "sides" in state:
        state["sides"] = [_learner_from_2(side) for side in state["sides"]]
        state["is_centred"] = False
    if state.get("twin"):
        state["twin"] = _learner_from_2(state["twin"])
    return state | {"loops": [_loop_from_2(one) | {"repeats": 0} for one in (old, *old["classes"])]}


def _loop_from_2(old: Tree) -> Tree:
    """Bring a loop to format 3. Its level and time stage rest, so it answers as it did."""
    if "trial" not in old:
        return _records_from_2(old)
    home, rival, trial = _records_from_2(_lanes_from_2(old)), old["guest"], dict(old["trial"])
    trial["rival"], trial["takeover_rivals"] = trial.pop("guest"), trial.pop("takeover_guests")
    rarity = dict.fromkeys(("older_before", "older_since", "own", "first_intercept", "logit"), 0)
    return {
        **{name: home.pop(name) for name in ("rows", "mean_weight", "heaviest")},
        "home": home,
        "rival": rival and _records_from_2(_lanes_from_2(rival)),
        "slots": {"features": rival["slots"][1:] if rival else np.zeros(0, np.int64)},
        "trial": trial,
        "lowest_target": old["code"]["lowest"],
        "highest_target": old["code"]["highest"],
        "rarity": rarity,
        "first_weights": old["weight_seed"],
        "terms": old["terms"] and _terms_from_2(old["terms"]),
        **dict.fromkeys(("ordered", "clues", "time", "level", "series", "runs")),
        "has_negatives": 1,
    }


def _records_from_2(old: Tree) -> Tree:
    """Gather the sections of one linear model under the names of the engine's records."""
    model: Tree = old["model"] | {
        "normaliser": old["normaliser"],
        "usual_blend": 0.0,
        "dense": old["columns"] | old["all_columns"],
        "sparse": old["sparse"] | old["all_sparse"] | {"ids": old["sparse"]["id"]},
    }
    if "errors" not in old:
        model["dense"]["mean_value"] = np.zeros(len(model["dense"]["primal"]))
        return model
    model["dense"]["seed"] = old["column_seeds"]
    blank = np.zeros_like(old["tails"]["primal"])
    unused = {"dual": blank, "term": blank, "missing": 0 * old["tails"]["seen"]}
    model["tails"] = old["tails"] | old["all_tails"] | unused | {"term_total": blank.sum(axis=0)}
    model["errors"] = old["errors"] | {"seed": old["target_seed"]}
    return model | {name: old[name] for name in ("outliers", "current", "averaged", "steady")}


def _terms_from_2(old: Tree) -> Tree:
    """Nest the fields, which had dotted names, and unwrap those that are not columns."""
    terms: Tree = {}
    for name, values in old.items():
        *records, field = name.split(".")
        is_column = records[:1] not in ([], ["current"], ["averaged"])
        is_column &= not field.endswith("count")
        inner = functools.reduce(lambda outer, key: outer.setdefault(key, {}), records, terms)
        inner[field] = values if is_column else values[0]
    added = ("errors_persist", "mean_gradient", "linear_drift", "linear_error", "full_error")
    steady = {name: terms["averaged"][name] for name in ("regret", "regret_squares")}
    terms |= {"averaged_offset": terms["offset"], "steady": steady, "ids": None}
    return terms | dict.fromkeys(added, 0)


def _lanes_from_2(old: Tree) -> Tree:
    """Fold each lane's share of its last error into its intercept."""
    state, model = dict(old), old["model"]
    share = state.pop("carry_over")["share"]
    for name in ("current", "averaged"):
        experts = state[name] = dict(old[name])
        experts["intercept"] = experts["intercept"] + share * experts.pop("last_error")
    state["steady"] = {name: old["averaged"][name] for name in ("regret", "regret_squares")}
    added = {"errors_persist": 0, "averaged_offset": model["offset"], "recent_error": 0.0}
    return state | {"model": model | added}


def _model_from_1(tree: Tree) -> Tree:
    reading, inputs, fit = tree.get("reading", {}), tree.get("inputs", {}), tree.get("fit")
    learner = _learner_from_1(tree["learner"])
    if "labels" in learner:
        learner["label_rows"] = _label_rows(tree.get("run"))
        learner["labels_are_cells"] = bool(reading.get("data") or reading.get("target"))
    history = {
        **{key: reading.get(key) for key in ("format", "source")},
        "data": reading.get("data", []),
        "seed": reading.get("seed", 0),
        "shuffle": None,
        "passes": 1,
        "keep": [],
        "unfinished": None,
        "bookmarks": [{**mark, "ending": None} for mark in inputs.get("bookmarks", [])],
        "positions": inputs.get("positions", []),
        "outputs": tree.get("outputs", {}),
    }
    return {
        "schema": _schema_from_1(reading),
        "learner": learner,
        "books": tree.get("run") and _books_from_1(tree["run"], learner["model"]["rows"]),
        "history": history,
        "guarantee": tree.get("guarantee"),
        "derived": {"seen": 0, "states": [], "columns": [], "is_plain": True},
        "late": None,
        "rewind": None,
        "fit": fit and {**fit, "summary": tree["summary"]},
    }


def _label_rows(run: Tree | None) -> list[int]:
    """Count the positive and the negative rows from the baseline, less its prior of one each."""
    share = run["scores"]["baselines"]["share"] if run else {"sum": 2.0**-64, "rows": 2}
    positives = round(share["sum"] * 2.0**64) - 1
    return [positives, int(share["rows"]) - 2 - positives]


def _schema_from_1(reading: Tree) -> Tree:
    kinds, others = [], []
    for key, value in reading.get("conventions", []):
        topic, _, name = key.partition(" ")
        if topic == "decimal":
            kinds.append({"name": name, "kind": "numbers", "decimal": value, "unit": None})
        elif topic == "dates":
            kinds.append({"name": name, "kind": "dates", "order": value, "dated": True})
        else:
            others.append([key, value])
    return {
        **{key: reading.get(key) for key in ("target", "weight")},
        **{key: reading.get(key, []) for key in ("drop", "categorical")},
        "kinds": kinds,
        "conventions": others,
        "numeric": [],
        "missing": None,
        "time": None,
        "delay": None,
        "id": None,
        "samples": [],
        "identifiers": [],
    }


def _books_from_1(run: Tree, learnt: int) -> Tree:
    """Bring the scores to format 2, without the sampled targets and the first rows' errors."""
    scores = run["scores"]
    for name, curve in scores["curves"].items():
        scores["curves"][name] = curve[curve[:, 0] >= _FIRST_CURVE_ROW] if len(curve) else curve
    scores["next_point"] = max(scores["next_point"], scores["rows"] + _CURVE_STEP)
    if median := scores["baselines"].get("median"):
        median |= _sketch_of(median.pop("sample"), median["rows"])
    if "share" in scores["baselines"]:
        counts = _label_rows(run)
        scores["baselines"]["share"] = {"counts": np.array(counts, float), "rows": sum(counts)}
    if scores["rows"]:
        scores["totals"]["weight"] = np.array([float(scores["rows"])])
    scores |= {"recent": {"seen": 0, "sums": {}}, "drift": {"levels": []}}
    scores["since"] = dict.fromkeys(scores["totals"], 0)
    weightless = max(scores["rows"] + run["unscored"] - learnt, 0)
    codes = {"rows": 0, "held": None}
    return {"ledger": run["ledger"], "weightless": weightless, "scores": scores, "codes": codes}


def _sketch_of(sample: Any, rows: int) -> Tree:
    knots, ranks = np.zeros(0), np.zeros(0, np.int64)
    if len(sample):
        sample = np.sort(sample)
        knots = sample[(np.arange(_KNOTS) * 2 + 1) * len(sample) // (2 * _KNOTS)]
        if (gap := float(np.median(np.diff(knots / 2))) or abs(knots).max()) > 0:
            knots = np.array([round(k, 2 - math.ceil(math.log10(gap))) for k in knots.tolist()])
        knots = np.unique(knots)
        sides = [sample.searchsorted(knots, side) for side in ("left", "right")]
        ranks = np.round(np.column_stack(sides).ravel() * (rows / len(sample))).astype(np.int64)
    return {"knots": knots, "ranks": ranks, "last_refresh": rows}


def _learner_from_1(old: Tree) -> Tree:
    state = _tuning_free_from_1(old) if "vote" in old["model"] else dict(old)
    features, state["classes"] = state["features"], []
    state["features"] = {**features, "names": {**features["names"], "disguised": []}}
    if state.get("twin") is not None:
        state["twin"] = _learner_from_1(state["twin"])
    return state


def _tuning_free_from_1(old: Tree) -> Tree:
    """Bring a tuning-free learner to format 2. New stages start as they do in a new model."""
    state = {name: dict(part) if isinstance(part, dict) else part for name, part in old.items()}
    model, columns, sparse = state["model"], state["columns"], state["sparse"]
    count, lanes = columns["primal"].shape

    model.update(age=model["rows"], offset_pull=_offset_pull(state))
    model["reach"] = 100.0 if model.pop("vote") >= 0 else 10.0
    columns["missing_code"] = columns.pop("sentinel")
    columns["limit"] = np.minimum(columns["limit"], _TAIL_START)
    columns |= _zeros(count, floats="seed_lack", integers="far_run doubted_at")
    sparse |= _zeros(len(sparse["id"]), floats="born block_lack", integers="was_clipped")
    state["tails"] = {
        **_zeros(2 * count, "gradient_squares scale born block_sum block_least block_lack", ""),
        **_zeros(2 * count, "", "seen was_clipped block_count"),
        **{name: np.zeros((2 * count, lanes)) for name in ("primal", "settled")},
    }
    state["all_tails"] = {"pending": np.zeros(lanes)}
    state["errors"].update(seed_mean=0.0, usual_loss=0.0, losses=0.0)
    state["outliers"] = {"run": 0, "runs": 0, "lone_mass": 0.0, "allowance": 0.0}
    state["carry_over"] = {"share": 0.0, "pull": 0.0, "pull_squares": 0.0}
    for experts in ("current", "averaged"):
        state[experts]["last_error"] = np.zeros(lanes)
    state["code"], state["code_seed"] = _target_code(state)
    state["trial"] = {"guest": 0, "is_running": 0, "lead": 0.0, "alarm": 0.0, "takeovers": 0}
    state["trial"].update(takeover_rows=np.zeros(5), takeover_guests=np.zeros(5))
    state["guest"] = state["terms"] = None
    model.update(penalty_offset=0.0, heaviest=1.0)
    del state["shocks"]
    return state


def _zeros(count: int, floats: str, integers: str) -> Tree:
    types = dict.fromkeys(floats.split(), np.float64) | dict.fromkeys(integers.split(), np.int64)
    return {name: np.zeros(count, dtype) for name, dtype in types.items()}


def _offset_pull(state: Mapping[str, Any]) -> float:
    """Work out the summed gradients that give the stored offset."""
    model = state["model"]
    unit = 1.0 if "labels" in state else state["errors"]["typical"]
    if not (model["offset"] and unit):
        return 0.0
    pull = math.copysign(1.0, model["offset"]) + model["offset"] / (_OFFSET_GAIN * unit)
    return float(pull * math.sqrt(1.0 + model["intercept_squares"]))


def _target_code(state: Mapping[str, Any]) -> tuple[Tree, Tree]:
    """Carry over any target value that format 1 had found to be a code for "missing"."""
    code = {"suspect": math.nan, "sightings": 0, "gap": 0.0, "value": math.nan, "rows": 0}
    code |= {"spread": _HUGE, "mass": 0.0, "lowest": _HUGE, "highest": -_HUGE}
    found = state["shocks"]["sentinel"]
    if found < 0 or found >= 2**31 - 1:
        code.update(suspect=found, sightings=2, gap=_HUGE, spread=state["errors"]["large"])
    seed = {"count": 0, "first": np.zeros(5), "centre": 0.0, "deviations": 0}
    return code, seed | {"largest": 0.0, "size": 0.0}
