"""Chooses the source that reads each input."""

from __future__ import annotations

import contextlib
import itertools
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from streamlearn.contracts import Block, Request, Source, Stream
from streamlearn.errors import DataError, StreamlearnError, UsageError, warn
from streamlearn.features.gaps import with_gaps
from streamlearn.inputs.byte_stream import ByteStream
from streamlearn.registry import Registry, installed_registry
from streamlearn.schema import Dates, Numbers, Text

_ANY_FILE = "*"
# People give these to files in many formats, so the content has the last word.
_VAGUE_SUFFIXES = (".txt", ".text", ".log", ".dat", ".data", ".json", ".out")


class NoRowsError(DataError):
    """A file is empty, or its source returned a stream with `rows=0`."""


def open_inputs(
    registry: Registry,
    paths: Sequence[str],
    spec: str | None,
    request: Request,
    before_each: Callable[[], None] = lambda: None,
) -> Iterator[Stream]:
    """Open each of `paths`, in the format `spec` if given. With no paths, open that source.

    Columns keep the kinds that the request's schema has, which `before_each` may bring up to date.
    """
    chosen: Source | None = None if spec is None else registry.create("source", spec)
    if chosen is not None and bool(paths) != bool(chosen.suffixes):
        problem = "reads no files" if paths else "is a file format: name a file to read"
        raise UsageError(f"The source {spec!r} {problem}.")
    if chosen is not None and not paths:
        before_each()

        def read(path: str) -> Stream:
            return _open(registry, path, None, replace(request, rows=None, growing=False))

        yield _opened(chosen, replace(request, read=read))
    if paths:
        yield from _open_each(registry, paths, spec, request, before_each)


def first_blocks(
    paths: Sequence[str], spec: str | None, request: Request, only_starts: bool = False
) -> Generator[Block, None, None]:
    """Give the blocks of some files, or each one's first, up to the request's `rows` in all."""
    left = request.rows or sys.maxsize
    for stream in open_inputs(installed_registry(), paths, spec, request):
        for block in itertools.islice(stream.blocks, 1 if only_starts else None):
            yield block[:left]
            if (left := left - len(block)) <= 0:
                return


def following(request: Request, stream: Stream) -> Request:
    """Make the request for the files after `stream`, whose columns may be fewer or reordered."""
    target = stream.target if request.labelled else request.target
    optional = [*request.optional, *request.drop, *request.categorical, *request.numeric]
    optional += [target] if target and request.target is None else []
    return replace(request, target=target, optional=list(dict.fromkeys(optional)))


def split_file(
    registry: Registry, path: str, spec: str | None, request: Request, count: int
) -> Sequence[Any]:
    """Give up to `count` values for `Request.part`, or none if the file cannot be cut."""
    content = ByteStream(path)
    source: Source = registry.create("source", spec or _format_of(registry, content))
    if source.split is None or content.is_blank():
        return ()
    return source.split(replace(request, path=path, origin=path, chunks=content.chunks()), count)


def open_file(source: Source, path: str, request: Request) -> Stream:
    return _read(source, ByteStream(path), request)


def open_bytes(registry: Registry, suffix: str, content: bytes, request: Request) -> Stream:
    """Read `content` as a file whose name ends in `suffix` would be read."""
    sources, claims = _formats(registry)
    if suffix not in claims:
        raise StreamlearnError(f"No installed source reads {suffix} files.")
    return _opened(sources[claims[suffix]], replace(request, path="-", chunks=iter([content])))


def _open_each(
    registry: Registry,
    paths: Sequence[str],
    spec: str | None,
    request: Request,
    before_each: Callable[[], None],
) -> Iterator[Stream]:
    latest: Stream | None = None
    empty: list[NoRowsError] = []
    for path in paths:
        stream = None
        before_each()
        try:
            latest = stream = _open(registry, path, spec, request)
        except NoRowsError as error:
            empty.append(error)
        except UsageError as error:
            if len(paths) == 1 or path in str(error):
                raise
            raise UsageError(f"{path}: {error}") from None
        # A file without rows has no columns to describe, so it waits for one that has.
        while latest is not None and empty:
            warn(f"{empty.pop(0)} It was passed over.")
            yield Stream(blocks=(), target=latest.target, notes=latest.notes, progress=lambda: 1.0)
        if stream is not None:
            yield stream
            request = following(request, stream)
    if empty:
        others = " No other input has rows either." if len(empty) > 1 else ""
        raise NoRowsError(f"{empty[0]}{others}")


def _open(registry: Registry, path: str, spec: str | None, request: Request) -> Stream:
    content = ByteStream(path)
    spec = spec or _format_of(registry, content)
    stream = _read(registry.create("source", spec), content, request)
    return replace(stream, notes=(f"format {spec.partition(':')[0]}", *stream.notes))


def _read(source: Source, content: ByteStream, request: Request) -> Stream:
    if content.is_blank():
        raise NoRowsError(f"{content.origin} is empty.")
    request = replace(request, path=content.path, origin=content.origin, chunks=content.chunks())
    request = replace(request, growing=request.growing and content.has_just_changed())
    stream = _opened(source, request)
    if stream.rows == 0:
        what = "a header but no rows" if stream.header else "no rows"
        raise NoRowsError(f"{content.origin} has {what}.")
    # One part of a file is not read through `content`.
    if stream.progress or content.size is None or request.part is not None:
        return stream
    return replace(stream, progress=content.share_read)


def _opened(source: Source, request: Request) -> Stream:
    """Open a source, and apply the codes for "no value", so that no source need know them."""
    stream, gaps = source.open(_with_known_kinds(request)), request.schema.gaps
    if gaps.is_usual:
        return stream
    return replace(stream, blocks=(with_gaps(block, gaps) for block in stream.blocks))


def _with_known_kinds(request: Request) -> Request:
    """Name the learnt columns' kinds, lest a source take codes for numbers or the reverse."""
    for name in set(request.numeric).intersection(request.schema.columns_of(Text)):
        raise UsageError(
            f"The model has learnt {name!r} as categories. For --numeric, start a new model."
        )
    taken = {request.target, request.weight, *request.categorical, *request.numeric}
    numeric, text = (
        [name for name in request.schema.columns_of(*kinds) if name not in taken]
        for kinds in ((Numbers, Dates), (Text,))
    )
    return replace(
        request,
        numeric=[*request.numeric, *numeric],
        categorical=[*request.categorical, *text],
        optional=[*request.optional, *text, *numeric],
    )


def _formats(registry: Registry) -> tuple[dict[str, Source], dict[str, str]]:
    """Give the formats by name, and the name of the one that claims each suffix."""
    sources: dict[str, Source] = {}
    claims: dict[str, str] = {}
    for offer in registry.offers["source"]:
        # A source that needs arguments, or is broken, claims no files.
        with contextlib.suppress(Exception):
            source = offer.factory()
            for suffix in source.suffixes:
                sources.setdefault(offer.name, source)
                claims.setdefault(suffix, offer.name)
    return sources, claims


def _format_of(registry: Registry, content: ByteStream) -> str:
    sources, claims = _formats(registry)
    suffixes = reversed(PurePath(content.path.lower()).suffixes[-2:])
    suffix = next((suffix for suffix in suffixes if suffix in claims), _ANY_FILE)
    named = claims.get(suffix)
    if named is not None and suffix not in (_ANY_FILE, *_VAGUE_SUFFIXES):
        return named
    head = content.head()
    for name in sorted(sources, key=lambda name: name != named):
        with contextlib.suppress(Exception):
            if (recognises := sources[name].recognises) and recognises(head):
                return name
    if named is not None and sources[named].recognises is not None:
        named = claims.get(_ANY_FILE, named)
    if named is None:
        raise StreamlearnError(f"No installed source reads {content.origin}. Give --format.")
    return named
