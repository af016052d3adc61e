"""The write-ahead log of a served model: the requests that it took since its file was saved.

The log is JSON Lines. Its first line gives it an id, and names the file that it follows by that
file's checksum. A model is saved with the id of the log that it includes, so a log that outlives
the save is known to be spent, and no row is learnt twice.
"""

from __future__ import annotations

import contextlib
import json
import os
import uuid
from collections.abc import Iterator
from typing import Literal

from streamlearn.errors import UsageError, warn
from streamlearn.store.atomic import StrPath, after_readers, sync_file, sync_folder
from streamlearn.store.container import checksum_of, could_be_model

# `pending` rows are the next for the model, and `foreign` ones were taken for another file.
State = Literal["absent", "spent", "pending", "foreign"]

_START = b'{"streamlearn_log":'
_SUFFIX = ".wal"
_LONGEST_HEADER = 256


def refuse_model_or_log(option: str, path: StrPath) -> None:
    """Refuse an output that would replace a model or its log, whatever the file is called."""
    stem, suffix = os.path.splitext(os.path.realpath(path))
    if _is_model(path):
        raise UsageError(f"{option} {path} would overwrite a model. Name another file.")
    if suffix == _SUFFIX and _is_model(stem):
        raise UsageError(f"{option} {path} would overwrite the log of {stem}. Name another file.")


def _is_model(path: StrPath) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0 and could_be_model(path)


class RowLog:
    """The log beside the file `model`. Only the holder of that file's lock may change it."""

    def __init__(self, model: StrPath):
        self.model, self.path = model, f"{os.path.realpath(model)}{_SUFFIX}"
        self.id: str | None = None
        self._descriptor: int | None = None
        self._size = self._synced = 0

    def state(self, included: str | None) -> State:
        """Say how the log relates to the model's file, whose latest `included` log has that id."""
        try:
            with open(self.path, "rb") as file:
                # After a power cut, what had not reached the disk may read as zeros.
                line = file.readline(_LONGEST_HEADER).partition(b"\0")[0]
        except FileNotFoundError:
            return "absent"
        except PermissionError:
            return "pending"
        if not line.endswith(b"\n") and _START.startswith(line[: len(_START)]):
            return "spent"  # Its first write was cut short, so it holds no whole request.
        try:
            header = json.loads(line)
            found, follows = header["streamlearn_log"], header["follows"]
        except (ValueError, LookupError, TypeError):
            return "foreign"
        if found == included:
            return "spent"
        if follows != checksum_of(self.model):
            return "foreign"
        self.id = found
        return "pending"

    def warn_of_rows(self, included: str | None) -> None:
        """Warn a reader of the model's file if the log holds rows that the file lacks."""
        state = self.state(included)
        if state == "pending":
            warn(
                f"{self.model} lacks the latest rows that a server took, which are in {self.path}. "
                "If it is running, it will soon save them. If it was killed, `serve --learn` or "
                "`run --resume` will learn them."
            )
        elif state == "foreign":
            warn(self.foreign_message())

    def foreign_message(self) -> str:
        return (
            f"{self.path} does not follow {self.model}, so its rows are not in that model. Put "
            "back the model that was being served, or move the log away."
        )

    def records(self) -> Iterator[bytes]:
        """Yield the logged requests. A last line that is cut short was never acknowledged."""
        if self.id is not None:
            with open(self.path, "rb") as file:
                file.readline()
                yield from (line for line in file if line.endswith(b"\n"))

    def append(self, record: bytes, follows: str) -> None:
        """Append a line, which then outlives the process. If this raises, the log is unchanged."""
        line = record + b"\n"
        if self._descriptor is None:
            # Rows may be private, so only their owner can read them. Windows ignores this.
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND | getattr(os, "O_BINARY", 0)
            self._descriptor = os.open(self.path, flags, 0o600)
            sync_folder(os.path.dirname(self.path))
        name = self.id or uuid.uuid4().hex
        if not self._size:
            line = _START + f'"{name}","follows":"{follows}"}}\n'.encode() + line
        try:
            written = 0
            while written < len(line):
                written += os.write(self._descriptor, line[written:])
        except OSError:
            os.ftruncate(self._descriptor, self._size)
            raise
        self.id, self._size = name, self._size + len(line)

    def sync(self) -> None:
        """Make the lines so far outlive a power cut too."""
        if self._descriptor is not None and self._synced < self._size:
            sync_file(self._descriptor)
            self._synced = self._size

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self.id, self._descriptor, self._size, self._synced = None, None, 0, 0

    def remove(self) -> None:
        self.close()
        with contextlib.suppress(FileNotFoundError):
            after_readers(os.unlink, self.path)
