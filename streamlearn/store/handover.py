"""What a restored model takes over from the one that it replaces: its place, and its held rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamlearn.errors import warn
from streamlearn.model.late.waiting import Held
from streamlearn.phrases import counted

# The parts of a schema that say which rows wait, and how their labels find them.
_ROLES = ("target", "id", "time", "delay", "otherwise")
_SCORES = ("rows", "skipped", "metrics", "baseline")

Tree = dict[str, Any]


def moved_on(earlier: Tree, current: Tree) -> Tree:
    """Give an earlier model the current one's place in its inputs, and the rows held under an id.

    Rows that wait under a delay have their targets, which may be the bad ones, and are left behind.
    """
    is_same = _kind_of(earlier) == _kind_of(current)
    moved = earlier | {"history": _history(earlier["history"], current["history"], is_same)}
    if not (current["schema"]["id"] and current["late"]):
        return moved
    if not is_same:
        if held := current["summary"].get("held"):
            warn(f"That version has other options, so it cannot take {counted(held, 'held row')}.")
        return moved
    late = _without_rows_labelled_since(current["late"], earlier["late"])
    if late["held"] and (classes := len(earlier["learner"].get("label_rows", ()))):
        late["held"]["notes"] = _without_later_labels(late["held"]["notes"], classes)
    counts = {key: n for key, n in current["summary"].items() if key not in _SCORES}
    summary = earlier["summary"] | counts | {"held": len(late["ids"])}
    return moved | {"late": late, "questions": current["questions"], "summary": summary}


def _kind_of(tree: Tree) -> list[Any]:
    """List what two models must share for one to take over the other's rows."""
    settings = tree["settings"]
    shaping = [settings.get(key) for key in ("task", "link", "interval", "positive", "derive")]
    return [*shaping, *(tree["schema"][role] for role in _ROLES)]


def _history(earlier: Tree, current: Tree, is_same: bool) -> Tree:
    """Join two histories. The current model may be a new one, which lacks some earlier inputs."""

    def keys(mark: Tree) -> set[Any]:
        return {mark["name"], dict(mark["digests"])[1]}

    known = set().union(*map(keys, current["bookmarks"]))
    marks = [mark for mark in earlier["bookmarks"] if known.isdisjoint(keys(mark))]
    positions = dict(earlier["positions"]) | dict(current["positions"])
    return (current if is_same else earlier | {"unfinished": None}) | {
        "bookmarks": [*marks, *current["bookmarks"]],
        "positions": [list(item) for item in positions.items()],
    }


def _without_later_labels(notes: list[Any], classes: int) -> list[Any]:
    """Cut the held rows' logits and label shares to the classes that the earlier model knows."""
    logits, *others = (note[:, :classes] if note.ndim > 1 else note for note in notes)
    # Two classes have a margin and 0.
    return [logits - logits[:, 1:] if classes == 2 else logits, *others]


def _without_rows_labelled_since(late: Tree, earlier: Tree | None) -> Tree:
    """Leave out the held rows up to the last whose label has come since, but is not yet learnt.

    Such labels wait under `--otherwise`, and may be the bad ones. The unlabelled rows among them go
    too, or the model would learn a stretch of rows that lacks its positives.
    """
    noted, ids = late["noted"], late["ids"]
    new = np.setdiff1d(noted["ids"], earlier["noted"]["ids"] if earlier else ids[:0])
    if not (first := int(np.flatnonzero(np.isin(ids, new)).max(initial=-1)) + 1):
        return late
    warn(
        "Labels that came after that version were yet to be learnt. They are left behind, with "
        f"the {counted(first, 'held row')} of their time."
    )
    kept = np.arange(first, len(ids))
    labels = np.flatnonzero(np.isin(noted["ids"], ids[kept]))
    return late | {
        "ids": ids[kept],
        "times": late["times"][kept],
        "held": Held.restored(late["held"]).pick(kept).export() if len(kept) else None,
        "noted": {
            "ids": noted["ids"][labels],
            "labels": [noted["labels"][at] for at in labels],
            "weights": noted["weights"][labels],
        },
    }
