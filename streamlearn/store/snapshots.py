"""The earlier versions of a model file, which lie in a folder beside it.

A snapshot is the very file that a save replaced. Its name holds its version, its time and the start
of its checksum, so a file that only looks like one is never taken for one.
"""

from __future__ import annotations

import contextlib
import datetime as dt
import logging
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from streamlearn.store.atomic import StrPath, locked, replacing, sync_folder
from streamlearn.store.container import checksum_of, new_model_file, read_outline

# A file of an earlier format has no record of its version.
FIRST_VERSION: dict[str, Any] = {"number": 1, "restored": None, "pinned": []}

_NAME = re.compile(r"([0-9]+)-([0-9]{8}T[0-9]{6}Z)-([0-9a-f]{8})\.sl")
_TIME_FORMAT = "%Y%m%dT%H%M%SZ"
_HOUR, _MONTH = 3600, 30 * 86_400
_MOST_PINNED = 10
_log = logging.getLogger("streamlearn")


class Saved(NamedTuple):
    """One version of a model, with the time when it was saved and the start of its checksum."""

    number: int
    time: dt.datetime
    checksum: str
    path: Path


class Snapshots:
    """The versions of the file `model` as they are now. Only the holder of its lock changes them.

    `earlier` are the snapshots, oldest first. `current` is the file itself, if there is one.
    """

    def __init__(self, model: StrPath):
        self._model = Path(os.path.realpath(model))
        self.folder = self._model.with_name(f"{self._model.name}.versions")
        self.earlier = sorted(filter(None, map(_snapshot_at, self.folder.glob("*.sl"))))
        self.outline = read_outline(self._model)
        self.current = self._current() if self._model.is_file() else None

    @property
    def all(self) -> list[Saved]:
        """Every version, oldest first."""
        if self.current is None:
            return self.earlier
        # A save that was killed may have left a snapshot of the current file.
        return [*(s for s in self.earlier if s.number != self.current.number), self.current]

    def keep_current(self) -> None:
        """Make a snapshot of the model's file."""
        current = self.current
        if current is None or any(saved.number == current.number for saved in self.earlier):
            return
        self.folder.mkdir(exist_ok=True)
        path = self.folder / f"{current.number}-{current.time:{_TIME_FORMAT}}-{current.checksum}.sl"
        try:
            os.link(self._model, path)
        except FileExistsError:
            raise
        except OSError:
            # Not every file system has hard links.
            with replacing(path) as copy, open(self._model, "rb") as file:
                shutil.copymode(self._model, copy.name)
                shutil.copyfileobj(file, copy)
        sync_folder(self.folder)
        sync_folder(self.folder.parent)
        self.earlier.append(current._replace(path=path))

    def thin(self, most: int, pinned: Sequence[int]) -> None:
        """Delete snapshots until `most` are left, besides any of the last month that are pinned."""
        now = time.time()
        ages = {saved: max(now - saved.time.timestamp(), 0) for saved in self.earlier}
        free = [s for s in self.earlier if s.number not in pinned or ages[s] > _MONTH]
        while len(free) > most:
            free.pop(least_useful([ages[saved] for saved in free])).path.unlink(missing_ok=True)

    def _current(self) -> Saved:
        checksum = checksum_of(self._model)[:8]
        number = self.outline.get("version", FIRST_VERSION)["number"]
        if self.earlier:
            # A file that was copied here may bring a number that is taken.
            latest = self.earlier[-1]
            is_kept = latest.checksum == checksum
            number = latest.number if is_kept else max(number, latest.number + 1)
        saved = dt.datetime.fromtimestamp(int(self._model.stat().st_mtime), dt.UTC)
        return Saved(number, saved, checksum, self._model)


@contextlib.contextmanager
def new_version(
    path: StrPath, snapshots: int | None, thins: bool, restored: int | None = None
) -> Iterator[tuple[BinaryIO, dict[str, Any]]]:
    """Give a file that replaces `path` once it is whole, and the record of its version.

    So many `snapshots` are kept, or with None as many as the replaced file asked for. Any more are
    deleted only if it `thins`. If this save brings back the version `restored`, that and the
    replaced one are pinned, and so are kept in any case.
    """
    with locked(path):
        found = Snapshots(path)
        before = found.outline.get("version", FIRST_VERSION)
        snapshots = before.get("snapshots") if snapshots is None else snapshots
        latest = max((saved.number for saved in found.all), default=0)
        pinned = [*before["pinned"], *([restored, latest] if restored else [])][-_MOST_PINNED:]
        record = {"number": latest + 1, "snapshots": snapshots}
        with new_model_file(path) as file:
            yield file, record | {"restored": restored, "pinned": pinned}
            if restored:
                found.keep_current()
            elif snapshots:
                with _warning_of_failure(f"Version {latest} of {path} is not kept"):
                    found.keep_current()
        if snapshots and thins:
            with _warning_of_failure(f"An old version of {path} is not deleted"):
                found.thin(snapshots, pinned)


def least_useful(ages: Sequence[float]) -> int:
    """Choose which snapshot to delete, given the age of each in seconds, oldest first.

    It is the one whose neighbours are closest in age, by ratio, so that gaps grow with age. The
    oldest stays until the next is a month old.
    """
    if len(ages) < 3 or ages[1] > _MONTH:
        return 0
    # Trouble is seldom noticed within the hour, so minutes count for little.
    return min(range(1, len(ages) - 1), key=lambda i: (ages[i - 1] + _HOUR) / (ages[i + 1] + _HOUR))


def _snapshot_at(path: Path) -> Saved | None:
    with contextlib.suppress(OSError, ValueError):
        parts = _NAME.fullmatch(path.name)
        if parts and path.is_file() and checksum_of(path).startswith(parts[3]):
            return Saved(int(parts[1]), dt.datetime.fromisoformat(parts[2]), parts[3], path)
    return None


@contextlib.contextmanager
def _warning_of_failure(what: str) -> Iterator[None]:
    """Let a save go on, since its new rows are worth more than a snapshot."""
    try:
        yield
    except OSError as error:
        _log.warning(f"{what}: {error.filename2 or error.filename}: {error.strerror}.")
