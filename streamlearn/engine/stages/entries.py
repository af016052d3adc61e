"""The list of the current row's sparse values."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import wide
from streamlearn.engine.state import Entries


def add_entry(entries: Entries, feature: int, value: float, size: float) -> None:
    entry = entries.count
    entries.feature[entry] = feature
    entries.value[entry] = value
    entries.size[entry] = size
    entries.count = entry + 1


def close_entries(entries: Entries) -> None:
    """Pad the list, so that it can be read by whole vectors."""
    wide(entries.value)[entries.count] = 0.0
