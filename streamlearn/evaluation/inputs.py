"""Chooses the source that reads each input."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from streamlearn.contracts import Request, Source, Stream
from streamlearn.errors import StreamlearnError, UsageError
from streamlearn.registry import Registry

_ANY_FILE = "*"


def open_inputs(
    registry: Registry, paths: Sequence[str], spec: str | None, request: Request
) -> Iterator[Stream]:
    """Open each of `paths` in turn, in the format `spec` if given; with no paths, that source."""
    chosen: Source | None = None if spec is None else registry.create("source", spec)
    if chosen is not None and bool(paths) != bool(chosen.suffixes):
        problem = "reads no files" if paths else "is a file format: name a file to read"
        raise UsageError(f"The source {spec!r} {problem}.")
    if chosen is not None and not paths:
        yield chosen.open(request)
    for path in paths:
        stream = (chosen or _format_of(registry, path)).open(replace(request, path=path))
        # Later files may have their columns in another order.
        request = replace(request, target=stream.target)
        yield stream


def _format_of(registry: Registry, path: str) -> Source:
    formats: dict[str, str] = {}
    for offer in registry.offers["source"]:
        # A source that needs arguments, or is broken, claims no files.
        with contextlib.suppress(Exception):
            for suffix in offer.factory().suffixes:
                formats.setdefault(suffix, offer.name)
    for suffix in (*reversed(PurePath(path.lower()).suffixes[-2:]), _ANY_FILE):
        if suffix in formats:
            source: Source = registry.create("source", formats[suffix])
            return source
    raise StreamlearnError(f"No installed source reads {path}. Name one with --format.")
