"""Merges each field of a loop's state as its declaration says. See `engine/marks.py`."""

from __future__ import annotations

from collections.abc import Sequence
from operator import methodcaller
from typing import Any

import numpy as np

from streamlearn.engine import Loop
from streamlearn.engine.loop import use_features
from streamlearn.engine.memory import Memory
from streamlearn.merging.alignment import Alignment, Array

_LEFT_ALONE = {"scratch", "derived", "restarted"}
_COMBINERS: dict[str, np.ufunc] = {"summed": np.add, "greatest": np.maximum, "least": np.minimum}


def merge_fields(loop: Loop, aligned: Alignment) -> None:
    """Fill a new loop with all but its weights and its features' scales."""
    rows = np.array([part.rows for part in aligned.parts])
    _merge_record(loop, [part.loop for part in aligned.parts], rows)
    use_features(loop.home, aligned.in_use())
    for name, field in loop.home.parts["sparse"].fields.items():
        if field.in_place:
            continue
        for mark in field.marks & _COMBINERS.keys():
            combined = aligned.total(methodcaller("field", name), _COMBINERS[mark])
            aligned.put(loop.home, name, combined)


def unmarked_columns(table: Memory) -> list[str]:
    """List a table's columns that have no mark to say how they are merged."""
    return [name for name, field in table.fields.items() if not (field.in_place or field.marks)]


def _merge_record(merged: Memory, parts: Sequence[Memory], rows: Array) -> None:
    for name, field in merged.fields.items():
        if field.marks & _LEFT_ALONE or not field.in_place:
            continue
        if name in merged.parts:
            _merge_record(merged.parts[name], [part.parts[name] for part in parts], rows)
        else:
            merged[name] = _merged(np.array([part[name] for part in parts]), field.marks, rows)


def _merged(values: Array, marks: frozenset[str], rows: Array) -> Any:
    for mark in marks & _COMBINERS.keys():
        return _COMBINERS[mark].reduce(values)
    if "averaged" in marks and values.any():
        counted = rows * (values != 0)
        return values @ (counted / counted.sum())
    return values[rows.argmax()]
