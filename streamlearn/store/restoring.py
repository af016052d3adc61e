"""Lists the versions of a model file, and makes an earlier one the next."""

from __future__ import annotations

import errno
import os
from typing import Any

from streamlearn.errors import DataError, UsageError, warn
from streamlearn.phrases import some_of
from streamlearn.store.atomic import StrPath
from streamlearn.store.container import could_be_model, read_outline, write_tree
from streamlearn.store.handover import moved_on
from streamlearn.store.opening import ModelFile
from streamlearn.store.snapshots import FIRST_VERSION, Saved, Snapshots, new_version

_LIST_WIDTH = 60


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
    tree = tree if reread else moved_on(tree, current)
    with new_version(path, own["snapshots"], thins=False, restored=version) as (file, record):
        write_tree(file, tree | {"history": tree["history"] | own, "version": record})
    done = {"version": record["number"], "restored": version}
    return done | ({"held": tree["summary"].get("held", 0)} if tree["schema"]["id"] else {})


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
