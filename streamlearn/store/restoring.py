"""Lists the versions of a model file, and makes an earlier one the next."""

from __future__ import annotations

import errno
import os
from typing import Any

from streamlearn.errors import DataError, UsageError, warn
from streamlearn.phrases import counted, some_of
from streamlearn.store.atomic import StrPath
from streamlearn.store.container import could_be_model, read_outline, write_tree
from streamlearn.store.opening import ModelFile
from streamlearn.store.snapshots import FIRST_VERSION, Saved, Snapshots, new_version

_LIST_WIDTH = 60
# The parts of a schema that say which rows wait, and how their labels find them.
_ROLES = ("target", "id", "time", "delay")

Tree = dict[str, Any]


def versions(path: StrPath) -> list[dict[str, Any]]:
    """List the versions of a saved model, oldest first. The last is the file itself.

    Each is a dictionary with its `version`, the `time` when it was saved, its `file`, its `rows`,
    its `recent` scores, whether it is `current`, and the version that it `restored`, if any.
    """
    found = _found_at(path)
    return [_described(saved, saved == found.current) for saved in found.all]


def open_version(path: StrPath, version: int) -> ModelFile:
    """Open a version in order to restore it. If it is the current one, it is first made a snapshot.

    The caller holds the lock.
    """
    found = _found_at(path)
    chosen = next((saved for saved in found.all if saved.number == version), None)
    if chosen is None:
        listed = some_of([str(saved.number) for saved in reversed(found.all)], _LIST_WIDTH)
        way_out = "" if found.earlier else " Earlier ones are kept only under --snapshots."
        raise UsageError(f"{path} has no version {version!r}. It has {listed}.{way_out}")
    if chosen == found.current:
        found.keep_current()
    return ModelFile(chosen.path, minds_log=False)


def save_restored(
    path: StrPath, earlier: ModelFile, version: int, reread: bool = False
) -> dict[str, int]:
    """Save the `earlier` file as the next version. `path` must have no log of rows.

    Unless it is to `reread`, it goes on from the current version's place in its inputs.
    """
    tree = earlier.tree
    try:
        current = ModelFile(path, minds_log=False).tree
    except (DataError, FileNotFoundError):
        warn(f"{path} does not open, so --resume will read the rows after version {version} again.")
        current = tree
    own = {key: current["history"].get(key) for key in ("served", "snapshots")}
    tree = tree if reread else _moved_on(tree, current)
    with new_version(path, own["snapshots"], thins=False, restored=version) as (file, record):
        write_tree(file, tree | {"history": tree["history"] | own, "version": record})
    return {"version": record["number"], "restored": version}


def _found_at(path: StrPath) -> Snapshots:
    if os.path.exists(path) and not could_be_model(path):
        raise DataError(f"{path} is not a streamlearn model, or its start is damaged.")
    if not (found := Snapshots(path)).all:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    return found


def _described(saved: Saved, is_current: bool) -> dict[str, Any]:
    outline = read_outline(saved.path)
    return {
        "version": saved.number,
        "time": saved.time.isoformat(),
        "file": str(saved.path),
        "rows": outline.get("summary", {}).get("rows"),
        "recent": outline.get("recent"),
        "current": is_current,
        "restored": outline.get("version", FIRST_VERSION)["restored"],
    }


def _moved_on(earlier: Tree, current: Tree) -> Tree:
    """Give an earlier model the current one's place in its inputs, and the rows held under an id.

    Rows that wait under a delay have their targets, which may be the bad ones, and are left behind.
    """
    is_same = _kind_of(earlier) == _kind_of(current)
    moved = earlier | {"history": _history(earlier["history"], current["history"], is_same)}
    if not (current["schema"]["id"] and current["late"]):
        return moved
    if not is_same:
        if held := current["summary"].get("held"):
            warn(f"The {counted(held, 'held row')} stay behind, as that version has other options.")
        return moved
    late = current["late"]
    if late["held"] and (classes := len(earlier["learner"].get("label_rows", ()))):
        late["held"]["notes"] = _without_later_labels(late["held"]["notes"], classes)
    counts = {key: n for key, n in current["summary"].items() if key in ("held", *late["counts"])}
    summary = earlier["summary"] | counts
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
