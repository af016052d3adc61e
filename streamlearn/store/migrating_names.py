"""Brings the names of a format 2 learner's features into a vocabulary."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamlearn.features import Vocabulary
from streamlearn.features.loops.state import COMMON_ROWS
from streamlearn.features.released_names import HASHED_FEATURES, ReleasedNames, hashed_name

Tree = dict[str, Any]

# A level that format 2 cut short has this length, and dots here.
_SHORTENED, _DOTS = 59, slice(40, 43)


def features_from_2(learner: Tree) -> Tree:
    """Give a learner's `features`. Each keeps its id."""
    old, sparse = learner["features"], learner["sparse"]
    names, first_hashed = old["names"], learner["features"]["names"]["first_hashed"]
    # Only the tuning-free rule counted a feature's rows.
    rows = np.full(names["ids"], COMMON_ROWS)
    if "block_count" in sparse:
        rows[sparse["id"]] = sparse["seen"] + sparse["block_count"]

    vocabulary = Vocabulary(names["ids"], names["ids"] + names["room"])
    vocabulary.flags = dict(
        zip(names["flags"]["names"], names["flags"]["ids"].tolist(), strict=True)
    )
    for field in ("first_position", "positions"):
        vocabulary.table[field] = names[field]
    counts = dict(zip(names["numbers"]["names"], names["numbers"]["ids"].tolist(), strict=True))
    if first_hashed:
        used = {at for loop in (learner, *learner["classes"]) for at in _ids_used(loop)}
        places = sorted(
            at - first_hashed for at in used if 0 <= at - first_hashed < HASHED_FEATURES
        )
        counts |= {hashed_name(place): first_hashed + place for place in places}
    ids = np.array(list(counts.values()), np.int64)
    vocabulary.adopt(None, list(counts), ids, rows[ids])

    renamed, gaps = list(names["disguised"]), dict(old["missing_text"])
    for own in names["levels"]:
        column, texts = own["column"], _texts_in(own["names"])
        group = vocabulary.adopt(column, texts, own["ids"], rows[own["ids"]])
        with_level = learner["model"]["rows"] - gaps.get(column, 0)
        vocabulary.table.parts["groups"]["rows"][group] = with_level
        if any(len(text) == _SHORTENED and text[_DOTS] == "..." for text in texts):
            renamed.append(column)
    live, loops = int(vocabulary.table["live"]), 1 + len(learner["classes"])
    hashed = HASHED_FEATURES if first_hashed else 0
    vocabulary.set_limit(max((live + names["room"]) // loops, live + hashed, 1))
    released = ReleasedNames(list(dict.fromkeys(renamed)), bool(first_hashed))
    return {
        "columns": old["columns"],
        "texts": [key for key in vocabulary.groups if not vocabulary.number_feature(key)],
        "ids": [],
        "vocabulary": vocabulary.export(),
        "released": released._asdict() if any(released) else None,
        "window": {"features": np.zeros(0, np.int64), "values": np.zeros(0)},
    }


def _ids_used(loop: Tree) -> list[int]:
    guest = loop.get("guest")
    return [*loop["sparse"]["id"].tolist(), *(guest["slots"].tolist() if guest else ())]


def _texts_in(stored: Any) -> list[str]:
    """Give a column's levels. Those of an identifier were stored as an array of hashes."""
    if isinstance(stored, list):
        return stored
    return [f"<id {digest:016x}>" for digest in stored.view(np.uint64).tolist()]
