"""The shape of a model's tree, so that a file we did not write is refused before it is used.

The learner's numbers are checked as they are restored.
"""

from __future__ import annotations

import numbers
from collections.abc import Hashable
from typing import Any

import numpy as np

# A shape is a type or a value; a dict of required keys; a list of the shape of each item, or of
# several for a list of just that length; or a tuple of choices. The key `str` stands for all keys,
# and one that ends in ? may be absent.
_NUMBER, _TEXT, _NAME = (int, float), (str, None), object
_FLOATS, _INTEGERS = np.dtype(np.float64), np.dtype(np.int64)
_COUNTS = [[_NAME, int]]
_PLUGIN = {"spec": _TEXT, "package": _TEXT, "version": _TEXT}
_METRICS = {str: _NUMBER}
_SUMMARY = {
    "rows?": int,
    "skipped?": int,
    "held?": int,
    "metrics?": _METRICS,
    "baseline?": _METRICS,
}
_KIND = (
    {"name": _NAME, "kind": "text"},
    {
        "name": _NAME,
        "kind": "dates",
        "order": ("dmy", "mdy", None),
        "dated": bool,
        "offset?": float,
    },
    {
        "name": _NAME,
        "kind": "numbers",
        "decimal": ("point", "comma", None),
        "unit": _TEXT,
        "magnitudes?": str,
    },
)
_FEATURES = {
    "columns": list,
    "texts": list,
    "ids": list,
    "vocabulary": {
        **dict.fromkeys(("size", "limit", "born", "first_position", "positions"), int),
        **dict.fromkeys(("free", "waiting", "met", "rows"), _INTEGERS),
        **dict.fromkeys(("text_columns", "other_keys"), list),
        "features": dict.fromkeys(("id", "key", "fold", "group", "use", "text"), _INTEGERS),
        "flags": [[_NAME, int]],
    },
    "released": (None, {"columns": list, "is_hashing": bool}),
    "window": {"features": _INTEGERS, "values": _FLOATS},
}
_SCORES = {
    **dict.fromkeys(("rows", "next_point"), int),
    **dict.fromkeys(("totals", "curves"), {str: _FLOATS}),  # noqa: RUF024
    "baselines": {str: dict},
    "since": {str: int},
    "recent": {"seen": int, "sums": {str: _FLOATS}},
    "drift": {"levels": [float]},
    "interval": {"is_valid": bool},
}
_TERM = {
    "name": str,
    "columns": [str],
    "effect": float,
    "points": [[(None, float, str)]],
    **dict.fromkeys(("values", "shares"), (float, [(float, [float])])),
}
_POINT = (str, float)
_SEASON = (None, {"size": float, "points": [str], "values": [float]})
_TREND = {
    "per": ("day", "unit"),
    **dict.fromkeys(("slope", "slope_ahead"), float),
    **{key: [_POINT] for key in ("points", "points_ahead")},
    **{key: [float] for key in ("values", "values_ahead")},
}
_TIME = {
    "clock": _TEXT,
    **dict.fromkeys(("first", "latest"), (None, *_POINT)),
    "trend": (None, _TREND),
    "seasons": {str: _SEASON},
    "level": (None, {"now": float, "seconds_ahead": [float], "values": [float]}),
    "own_past": (None, {"is_panel": bool, "seasonal_lags": [int]}),
    "columns": [str],
    "term_names": [str],
    "intercept": _NUMBER,
}
_EFFECTS = {
    **dict.fromkeys(("ids", "tails"), _INTEGERS),
    **dict.fromkeys(("weights", "centres", "spreads"), _FLOATS),
    "intercept": _NUMBER,
    "terms": [_TERM],
    "time?": (None, _TIME),
}
_TREE = {
    "written_by": str,
    "version?": {"number": int, "pinned": [int]}
    | dict.fromkeys(("snapshots", "restored"), (None, int)),
    "settings": {
        **dict.fromkeys(("loss", "mirror"), _PLUGIN),
        **dict.fromkeys(("fit_intercept", "average"), bool),
        "task": str,
        "link": str,
        "step": ("auto", float),
        "max_features": int,
        "derive": [_TEXT],
        "series": ("auto", "none", [str]),
        "time": _TEXT,
        "l1": float,
        "l2": float,
        "interval?": (None, float),
        "balanced?": bool,
        "seed?": int,
    },
    "schema": {
        **dict.fromkeys(("target", "weight"), _TEXT),
        "drop": [str],
        "categorical": [str],
        "kinds": [_KIND],
        "conventions": [[str, str]],
        "identifiers": [(str, int, float, tuple)],
        "numeric": [str],
        "missing": (None, [str]),
        "time": _TEXT,
        "delay": (None, float),
        "id": _TEXT,
        "wait": (None, float),
        "otherwise": _TEXT,
        "series": [str],
        "choices?": [_TEXT, _TEXT, bool],
        "samples": [[_NAME, [[int, str]]]],
    },
    "effects": {**_EFFECTS, "classes": [_EFFECTS]},
    "learner": {
        "features": _FEATURES,
        "loops": [{"rows": int}],
        "blends": bool,
        "labels?": [Hashable],
        "label_rows?": [int],
        "actions?": [(str, bool, numbers.Real)],
        "policy?": {"kind": (0, 1), "values": (0, 1, 2, 3), "draws": int, "changed_at": int},
    },
    "books": (
        None,
        {
            "ledger": {"rows_read": int, "skipped": _COUNTS, "stray": _COUNTS},
            "weightless": int,
            "scores": _SCORES,
        },
    ),
    "history": {
        "data": [str],
        "format": _TEXT,
        "source": _TEXT,
        "seed": int,
        "bookmarks": [
            {"name": str, "rows": int, "digests": [[int, int]], "ending": (None, [int, int])}
            | {"latest_time?": (None, float), "sample?": [[int, int]]}
            | {"gaps?": [int], "earlier_gaps?": int}
        ],
        "shuffle": (None, bool),
        "passes": int,
        "keep": [str],
        "served?": _TEXT,
        "snapshots?": (None, int),
        "unfinished": (
            None,
            dict.fromkeys(("position", "done", "seed", "digest", "is_shuffled?"), (int, bool))
            | {"time?": _TEXT, "disorder?": _TEXT},
        ),
        "positions": [[str, {"position": object, "rows": int}]],
        "outputs": {str: (None, {"bytes": int, "tail_crc32": int})},
    },
    "summary": _SUMMARY,
    "recent?": (None, _SUMMARY),
    "guarantee": (None, dict),
    "questions": int,
    "search": (None, {"cells": [[str, _INTEGERS]], "dates": [str], "whole_from": int}),
    "late": (None, dict),
    "derived": {
        "seen": int,
        "states": [dict],
        "columns": [[Hashable]],
        "replaced?": [Hashable],
        "zones?": [[Hashable, [float], float, int]],
        "is_plain": bool,
    },
    "rewind": (None, {"rows": int, "held": int, "model": dict}),
    "fit": (
        None,
        {
            "terms": [dict.fromkeys(("weight", "centre", "spread"), _NUMBER)],
            "intercept": _NUMBER,
            "summary": _SUMMARY,
        },
    ),
}


def require_shape(tree: Any) -> None:
    if (place := _misfit(tree, _TREE)) is not None:
        raise ValueError(f"{place.lstrip('.') or 'the tree'} has the wrong shape or type")
    for effects in (tree["effects"], *tree["effects"]["classes"]):
        for term in effects["terms"]:
            cells = tuple(map(len, term["points"]))
            if any(np.array(term[key], float).shape != cells for key in ("values", "shares")):
                raise ValueError("a term's values do not match its points")
        if time := effects.get("time"):
            _require_curves(time)


def _require_curves(time: dict[str, Any]) -> None:
    curves = filter(None, [time["trend"], *time["seasons"].values()])
    is_whole = all(0 < len(curve["points"]) == len(curve["values"]) for curve in curves)
    if level := time["level"]:
        is_whole &= len(level["seconds_ahead"]) == len(level["values"])
    if not is_whole or (time["clock"] is not None and None in (time["first"], time["latest"])):
        raise ValueError("the values over time do not match their points")


def _misfit(value: Any, shape: Any) -> str | None:
    """Find the path to the first part of `value` that does not fit `shape`, if there is one."""
    if isinstance(shape, tuple):
        places = [_misfit(value, choice) for choice in shape]
        return None if None in places else max(map(str, places), key=len)
    if isinstance(shape, np.dtype):
        return None if isinstance(value, np.ndarray) and value.dtype == shape else ""
    if shape is int:
        return None if type(value) is int and 0 <= value < 2**64 else ""
    if not isinstance(shape, dict | list):
        is_type = isinstance(shape, type)
        fits = (
            isinstance(value, shape) if is_type else type(value) is type(shape) and value == shape
        )
        return None if fits else ""
    if type(value) is not type(shape):
        return ""
    if isinstance(shape, dict) and isinstance(value, dict):
        shape = dict.fromkeys(value, shape[str]) if str in shape else shape
        shape = {k.rstrip("?"): s for k, s in shape.items() if k[-1:] != "?" or k[:-1] in value}
        places = [f".{key}" for key in shape if key not in value]
        places += (
            f".{k}{at}" for k in shape if (at := _misfit(value.get(k), shape[k])) is not None
        )
        return next(iter(places), None)
    if shape == [str]:
        return None if set(map(type, value)) <= {str} else ""
    shapes = list(shape) * (len(value) if len(shape) == 1 else 1)
    if len(shapes) != len(value):
        return ""
    return next((at for at in map(_misfit, value, shapes) if at is not None), None)
