"""From patterns to the files that they name."""

from __future__ import annotations

import glob
import os
import re
import stat
from collections.abc import Sequence

from streamlearn.errors import DataError, warn


def expand_paths(patterns: Sequence[str], repeats: bool = False) -> list[str]:
    """The files that `patterns` name, for shells that leave them as they are.

    Each pattern's files come in natural order, so `part-2` precedes `part-10`. A file that
    is named twice, through a link or by two patterns, comes once unless it `repeats`.
    """
    found: dict[object, str] = {}
    for path in (path for pattern in patterns for path in _matches(pattern)):
        if (key := (not repeats and identity(path)) or object()) in found:
            warn(f"{path} is the same file as {found[key]}, so it is read once.")
        found.setdefault(key, path)
    return list(found.values())


def identity(path: str, dash: int = 0) -> object:
    """The same for two names of one regular file. None for a pipe or a device.

    The path `-` stands for the file descriptor `dash`.
    """
    try:
        status = os.stat(dash if path == "-" else path)
    except (OSError, ValueError):
        return None if path == "-" else os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _matches(pattern: str) -> list[str]:
    if os.path.lexists(pattern) or glob.escape(pattern) == pattern:
        return [pattern]
    found = {path for path in glob.iglob(pattern, recursive=True) if not os.path.isdir(path)}
    if not found:
        raise DataError(f"{pattern}: no such file, and none matches it as a pattern.")
    return sorted(found, key=_natural_order)


def _natural_order(path: str) -> tuple[list[str | int], str]:
    parts = re.split("([0-9]+)", path)
    return [int(part) if at % 2 else part.casefold() for at, part in enumerate(parts)], path
