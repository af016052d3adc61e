"""The columns that a file's folders stand for, as in `lake/shop=north/part-0.parquet`."""

from __future__ import annotations

import itertools
from pathlib import PurePath
from urllib.parse import unquote

from .batch import tidy_name

_NULL = "__HIVE_DEFAULT_PARTITION__"


def partition_of(path: str | None) -> dict[str, str | None]:
    """Give the `name=value` folders just above the file, outermost first."""
    folders = (name.partition("=") for name in reversed(PurePath(path or "").parent.parts))
    pairs = list(itertools.takewhile(lambda parts: parts[0] and parts[1], folders))
    return {
        tidy_name(unquote(name)): None if value == _NULL else unquote(value)
        for name, _, value in reversed(pairs)
    }
