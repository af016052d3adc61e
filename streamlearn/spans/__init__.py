"""Compiled work on many texts at once, each a span of UTF-8 bytes."""

from __future__ import annotations

from typing import Any

# Loops read whole words, so this many bytes must follow the last span.
PADDING = 16

_ENTRIES = (
    "copy_spans",
    "measure_views",
    "copy_views",
    "number_distinct",
    "code_plain",
    "checksums",
    "hash_spans",
)


def run(loop: str, *arguments: Any) -> int:
    """Call a function of `spans/loops.py`, with integers and contiguous arrays."""
    from streamlearn.compiler import units

    library = units.load_loops("the loops over text", "streamlearn.spans.loops", _ENTRIES)
    return library.call(loop, *arguments)
