"""Chooses the source that reads each input."""

from __future__ import annotations

import contextlib
import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from streamlearn.contracts import Request, Source, Stream
from streamlearn.errors import StreamlearnError, UsageError
from streamlearn.inputs.inflow import Inflow
from streamlearn.registry import Registry

_ANY_FILE = "*"


def expand_paths(patterns: Sequence[str]) -> list[str]:
    """The files that `patterns` name, for shells that leave them as they are."""
    return [
        path
        for pattern in patterns
        for path in (not os.path.exists(pattern) and sorted(glob.glob(pattern))) or [pattern]
    ]


def open_inputs(
    registry: Registry, paths: Sequence[str], spec: str | None, request: Request
) -> Iterator[Stream]:
    """Open each of `paths` in turn, in the format `spec` if given; with no paths, that source."""
    chosen: Source | None = None if spec is None else registry.create("source", spec)
    if chosen is not None and bool(paths) != bool(chosen.suffixes):
        problem = "reads no files" if paths else "is a file format: name a file to read"
        raise UsageError(f"The source {spec!r} {problem}.")
    if chosen is not None and not paths:

        def read(path: str) -> Stream:
            return open_file(_format_of(registry, path), path, replace(request, rows=None))

        yield chosen.open(replace(request, read=read))
    for path in paths:
        stream = open_file(chosen or _format_of(registry, path), path, request)
        # Later files may have their columns in another order.
        request = replace(request, target=stream.target or None)
        yield stream


def open_file(source: Source, path: str, request: Request) -> Stream:
    inflow = Inflow(path)
    stream = source.open(replace(request, path=path, origin=inflow.origin, chunks=inflow.chunks()))
    if stream.progress or inflow.size is None:
        return stream
    return replace(stream, progress=inflow.share_read)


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
