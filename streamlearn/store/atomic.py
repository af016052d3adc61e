"""Writes a file so that, whatever happens, it holds all of the old content or all of the new."""

from __future__ import annotations

import contextlib
import errno
import glob
import os
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from streamlearn.errors import StreamlearnError

StrPath = str | os.PathLike[str]

# Long enough for a save, or a short run, to end.
_LOCK_SECONDS = 5


class BusyError(StreamlearnError):
    """Another thread or process holds a model's lock."""


@contextlib.contextmanager
def locked(path: StrPath, seconds: float | None = None) -> Iterator[None]:
    """Keep other threads and processes from saving to `path`. A thread may nest these."""
    if _is_device(path):
        yield
        return
    import filelock

    target = Path(os.path.realpath(path))
    lock = filelock.FileLock(target.with_name(f".{target.name}.lock"), is_singleton=True)
    try:
        with _blamed_on(path, but=filelock.Timeout):
            target.parent.stat()  # The library would make a folder that is missing.
            lock.acquire(_LOCK_SECONDS if seconds is None else seconds)
    except filelock.Timeout:
        raise BusyError(
            f"Another run is saving to {path}, or a server is teaching it, and one's rows would be "
            "lost. Wait for it to end, or save to another file."
        ) from None
    try:
        # Any draft is now that of a run that was killed.
        for draft in target.parent.glob(f".{glob.escape(target.name)}.[0-9]*.draft"):
            draft.unlink(missing_ok=True)
        yield
    finally:
        if lock.lock_counter == 1:
            with contextlib.suppress(OSError):
                os.unlink(lock.lock_file)
        lock.release()


@contextlib.contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and on the disk."""
    target = Path(os.path.realpath(path))
    with _blamed_on(path):
        if _is_device(path):
            with open(path, "wb") as file:
                yield file
            return
        draft = _draft_of(target)
        try:
            with open(draft, "wb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    sync_folder(target.parent)


def sync_folder(path: StrPath) -> None:
    # Not every system can open a folder, or sync one.
    with contextlib.suppress(OSError):
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def check_writable(path: StrPath) -> None:
    """Raise now the OSError that `replacing` would."""
    target = Path(os.path.realpath(path))
    with _blamed_on(path):
        if target.is_dir() or os.fspath(path).endswith(os.sep):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if not _is_device(path):
            _draft_of(target).touch()
            _draft_of(target).unlink()


def _draft_of(target: Path) -> Path:
    return target.with_name(f".{target.name}.{os.getpid()}-{threading.get_native_id()}.draft")


def _is_device(path: StrPath) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


@contextlib.contextmanager
def _blamed_on(path: StrPath, but: Any = ()) -> Iterator[None]:
    try:
        yield
    except but:
        raise
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
