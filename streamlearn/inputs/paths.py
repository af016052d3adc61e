"""Expands patterns and folders into the files that they name."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
import stat
from collections.abc import Sequence
from pathlib import PurePath

from streamlearn.errors import DataError, warn
from streamlearn.inputs.delta import DELTA_LOG, current_files


def expand_paths(patterns: Sequence[str], repeats: bool = False) -> list[str]:
    """List the files that `patterns` name, for shells that do not expand them.

    A folder stands for the files under it. Each pattern's files come in natural order, so
    `part-2` precedes `part-10`. A file that is named twice comes once unless it `repeats`.
    """
    found: dict[object, str] = {}
    for path in (path for pattern in patterns for path in _matches(pattern)):
        if (key := (not repeats and identity(path)) or object()) in found:
            warn(f"{path} is the same file as {found[key]}, so it is read once.")
        found.setdefault(key, path)
    return list(found.values())


def identity(path: str, dash: int = 0) -> object:
    """Give a key that is equal for two names of one file, or None for a pipe or a device.

    The path `-` stands for the file descriptor `dash`.
    """
    try:
        status = os.stat(dash if path == "-" else path)
    except (OSError, ValueError):
        return None if path == "-" else os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _matches(pattern: str) -> list[str]:
    if os.path.isdir(pattern):
        found, problem = _files_under(pattern), "the folder holds no file to read"
    elif os.path.lexists(pattern) or glob.escape(pattern) == pattern:
        return [pattern]
    else:
        found, problem = [], "no such file, and none matches it as a pattern"
        for path in sorted(glob.iglob(pattern, recursive=True), key=_natural_order):
            if not _is_bookkeeping(path, pattern):
                found += _files_under(path) if _is_partition(path) else [path]
        found = [path for path in dict.fromkeys(found) if not os.path.isdir(path)]
        _warn_of_delta(pattern, found)
    if not found:
        raise DataError(f"{pattern}: {problem}.")
    return found


def _files_under(folder: str) -> list[str]:
    """List a folder's files. As in Spark, a name that starts with . or _ is not data."""
    if os.path.isdir(os.path.join(folder, DELTA_LOG)):
        return current_files(folder)
    # Excel keeps a lock beside each open workbook.
    names = (name for name in glob.iglob("*", root_dir=folder) if not name.startswith("~$"))
    paths = [os.path.join(folder, name) for name in names if not _is_hidden(name)]
    found: list[str] = []
    for path in sorted(paths, key=_natural_order):
        found += _files_under(path) if os.path.isdir(path) else [path]
    return found


def _warn_of_delta(pattern: str, paths: Sequence[str]) -> None:
    for folder in sorted({folder for path in paths for folder in PurePath(path).parents}):
        if os.path.isdir(folder / DELTA_LOG):
            warn(
                f"{pattern} matches files of the Delta table {folder}, which may hold rows that "
                "were replaced or deleted. Name the folder to read only its current rows."
            )


def _is_hidden(name: str) -> bool:
    return name.startswith("_") and "=" not in name


def _is_partition(path: str) -> bool:
    return "=" in os.path.basename(path) and os.path.isdir(path)


def _is_bookkeeping(path: str, pattern: str) -> bool:
    """Whether a wildcard has matched the likes of `_temporary` or `_SUCCESS`."""
    *folders, name = PurePath(path).parts
    asked = [part for part in PurePath(pattern).parts if part.startswith("_")]
    return any(
        _is_hidden(part) and not any(fnmatch.fnmatch(part, wanted) for wanted in asked)
        for part in (folders if "." in name else [*folders, name])
    )


def _natural_order(path: str) -> tuple[list[str | int], str]:
    parts = re.split("([0-9]+)", path)
    return [int(part) if at % 2 else part.casefold() for at, part in enumerate(parts)], path
