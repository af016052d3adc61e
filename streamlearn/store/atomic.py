"""Writes a file so that, whatever happens, it holds all of the old content or all of the new."""

from __future__ import annotations

import contextlib
import errno
import glob
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]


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
    # Not every system can open a folder, or sync one.
    with contextlib.suppress(OSError):
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def check_writable(path: StrPath) -> None:
    """Raise now the OSError that `replacing` would, and clear the drafts of killed runs."""
    target = Path(os.path.realpath(path))
    with _blamed_on(path):
        if target.is_dir() or os.fspath(path).endswith(os.sep):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if not _is_device(path):
            _draft_of(target).touch()
            for draft in target.parent.glob(f".{glob.escape(target.name)}.[0-9]*.draft"):
                draft.unlink(missing_ok=True)


def _draft_of(target: Path) -> Path:
    return target.with_name(f".{target.name}.{os.getpid()}.draft")


def _is_device(path: StrPath) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


@contextlib.contextmanager
def _blamed_on(path: StrPath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
