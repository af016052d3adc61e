"""From patterns to the files that they name."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence

from streamlearn.errors import DataError


def expand_paths(patterns: Sequence[str]) -> list[str]:
    """The files that `patterns` name, for shells that leave them as they are.

    Each pattern's files come in natural order, so `part-2` precedes `part-10`.
    """
    return [path for pattern in patterns for path in _matches(pattern)]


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
