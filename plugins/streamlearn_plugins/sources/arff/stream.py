"""Opens an ARFF file as a stream."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

from streamlearn import Request, Stream
from streamlearn_plugins.sources.common import empty_stream
from streamlearn_plugins.sources.lines import whole_lines
from streamlearn_plugins.sources.tabular.batch import OPENING_ROWS

from .header import read_header
from .reader import ArffReader
from .syntax import without_codes

Lines = tuple[tuple[str, ...], tuple[int, ...]]


def open_stream(request: Request, encoding: str | None) -> Stream:
    notes: list[str] = []
    chunks = whole_lines(request, encoding, notes, "arff")
    # A model of format 2 has learnt the escapes as they were written.
    if "format" not in request.conventions:
        chunks = (without_codes(c.decode()).encode() if b"\\" in c else c for c in chunks)
    header, rest = read_header(chunks, request.origin)
    groups = _groups(itertools.chain([rest], chunks), header.lines + 1)
    if (first := next(groups, None)) is None:
        return empty_stream(header.text)
    is_sparse = first[0][0].lstrip().startswith("{")
    if is_sparse:
        notes.append("sparse")
    reader = ArffReader(request, header.attributes, is_sparse, notes)
    blocks = itertools.chain([reader.block(*first)], itertools.starmap(reader.block, groups))
    return Stream(blocks=blocks, target=reader.target, notes=tuple(notes), header=header.text)


def _groups(chunks: Iterable[bytes], number: int) -> Iterator[Lines]:
    """Yield the lines that are rows, with their numbers. The first group settles the kinds."""
    most = OPENING_ROWS
    for chunk in chunks:
        lines = chunk.decode().split("\n")[:-1]
        rows = [(line, at) for at, line in enumerate(lines, number) if line.lstrip()[:1] not in "%"]
        number += len(lines)
        for part in filter(None, (rows[:most], rows[most:])):
            texts, numbers = zip(*part, strict=True)
            yield texts, numbers
            most = 0
