"""Writes a file so that, whatever happens, it holds all of the old content or all of the new."""

from __future__ import annotations

import contextlib
import errno
import glob
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from streamlearn.errors import StreamlearnError

StrPath = str | os.PathLike[str]

# Long enough for a save, or a short run, to end.
_LOCK_SECONDS = 5
# Windows neither replaces nor deletes a file that is open. Its readers are given this long.
_READER_SECONDS = 10 if sys.platform == "win32" else 0
_RETRY_SECONDS = 0.02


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
    """Open a file that replaces `path` once it is complete and synced to the disk."""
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
                sync_file(file.fileno())
            after_readers(os.replace, draft, target)
        finally:
            draft.unlink(missing_ok=True)
    sync_folder(target.parent)


def after_readers(change: Callable[..., None], *paths: StrPath) -> None:
    """Replace or delete a file. On Windows, wait for those who have it open."""
    deadline = time.monotonic() + _READER_SECONDS
    while True:
        try:
            return change(*paths)
        except PermissionError as error:
            if not _READER_SECONDS:
                raise
            if time.monotonic() > deadline:
                error.strerror = f"{error.strerror}. Close any program that has it open"
                raise
        time.sleep(_RETRY_SECONDS)


def sync_file(descriptor: int) -> None:
    """Put what was written on the disk. On macOS, `fsync` leaves it in the drive's cache."""
    if sys.platform == "darwin":
        import fcntl

        # Not every file system can do this.
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(path: StrPath) -> None:
    # Not every system can open a folder, or sync one.
    with contextlib.suppress(OSError):
        folder = os.open(path, os.O_RDONLY)
        try:
            sync_file(folder)
        finally:
            os.close(folder)


def check_writable(path: StrPath) -> None:
    """Raise now any OSError that writing to `path` with `replacing` would raise later."""
    target = Path(os.path.realpath(path))
    with _blamed_on(path):
        if target.is_dir() or os.fspath(path).endswith((os.sep, "/")):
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
