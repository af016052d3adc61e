"""Cuts a text file at row boundaries, so that several workers can each read a piece.

Every piece is read behind the head of the file, so that all find the same layout and kinds.
"""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import BinaryIO, NamedTuple

import numpy as np

from streamlearn import Block, Request, Source, Stream
from streamlearn_plugins.sources import bits
from streamlearn_plugins.sources.last_line import with_finished_lines
from streamlearn_plugins.sources.lines import lone_returns

_CHUNK_BYTES = 4 << 20
# Enough for a format to settle how it reads the file.
_HEAD_BYTES, _HEAD_LINES, _MOST_HEAD_BYTES = 1 << 17, 2048, 8 << 20
_BLANK_LINE = re.compile(rb"\n[,;\t\r]*+\n")


class _Cut(NamedTuple):
    """The start of a line."""

    offset: int
    line: int


class _Piece(NamedTuple):
    head: _Cut
    start: _Cut
    end: int


def in_pieces(
    source: Source,
    quote: bytes | None = None,
    is_by_line: Callable[[bytes], bool] | None = None,
    whole_ends: tuple[bytes, ...] = (),
) -> Source:
    """Let a format whose rows are lines be split.

    Inside a `quote`, a row may run over several lines. `is_by_line(head)` can rule a file out.
    `whole_ends` are as for `with_finished_lines`.
    """

    def open_piece(request: Request) -> Stream:
        if request.part is None:
            return source.open(with_finished_lines(request, whole_ends))
        piece, path = request.part, str(request.path)
        ranges = [(0, piece.head.offset), (max(piece.start.offset, piece.head.offset), piece.end)]
        request = replace(request, chunks=_read(path, ranges))
        stream = source.open(with_finished_lines(request, whole_ends))
        return replace(stream, blocks=_without_head(stream.blocks, piece))

    def split(request: Request, count: int) -> Sequence[_Piece]:
        assert request.chunks is not None
        path, first = str(request.path), next(request.chunks, b"")
        with open(path, "rb") as file:
            is_plain = file.read(len(first)) == first and b"\0" not in first and b"\n" in first
        if not is_plain or (is_by_line and not is_by_line(first)):
            return []
        cuts, may_span = _line_cuts(path, count, quote)
        if may_span and len(cuts) > 1:
            whole = replace(request, chunks=itertools.chain([first], request.chunks))
            cuts = _cuts_at(path, _row_starts(source.open(whole).blocks, cuts))
        if len(cuts) < 2:
            return []
        head, starts = cuts[0], [_Cut(0, 1), *cuts[1:]]
        ends = [*(cut.offset for cut in cuts[1:]), os.path.getsize(path)]
        return [_Piece(head, start, end) for start, end in zip(starts, ends, strict=True)]

    return replace(source, open=open_piece, split=split)


def _read(path: str, ranges: Iterable[tuple[int, int]]) -> Iterator[bytes]:
    with open(path, "rb") as file:
        for start, end in ranges:
            file.seek(start)
            while chunk := file.read(min(_CHUNK_BYTES, end - file.tell())):
                yield chunk


def _without_head(blocks: Iterable[Block], piece: _Piece) -> Iterator[Block]:
    if not piece.start.offset:
        yield from blocks
        return
    for block in blocks:
        assert block.lines is not None
        rest = block[int(np.searchsorted(block.lines, piece.head.line)) :]
        assert rest.lines is not None
        if len(rest):
            yield replace(rest, lines=rest.lines + (piece.start.line - piece.head.line))


def _line_cuts(path: str, count: int, quote: bytes | None) -> tuple[list[_Cut], bool]:
    """Find the end of the head and then the cuts. Also say if a row may span several lines."""
    size, line, may_span, cuts = os.path.getsize(path), 1, False, []
    with open(path, "rb") as file:
        head = max(_HEAD_BYTES, _bytes_in_lines(file, _HEAD_LINES))
        file.seek(0)
        for wanted in [head, *(at for n in range(1, count) if (at := size * n // count) > head)]:
            while file.tell() < wanted and (text := _lines(file, wanted - file.tell())):
                line += _line_ends(text)
                may_span = may_span or (quote is not None and _needs_reading(text, quote))
            if file.tell() < size:
                cuts.append(_Cut(file.tell(), line))
    return sorted(set(cuts)), may_span


def _bytes_in_lines(file: BinaryIO, count: int) -> int:
    for _ in range(count):
        file.readline(max(_MOST_HEAD_BYTES - file.tell(), 0))
    return file.tell()


def _lines(file: BinaryIO, about: int) -> bytes:
    text = file.read(min(about, _CHUNK_BYTES))
    return text if text.endswith(b"\n") else text + file.readline()


def _line_ends(text: bytes) -> int:
    return int(np.bitwise_count(bits.bits_of(text, b"\n") | lone_returns(text)).sum())


def _needs_reading(text: bytes, quote: bytes) -> bool:
    """Say whether a quote is open at a line's end, or a blank line may end the table."""
    if _BLANK_LINE.search(b"\n" + text):
        return True
    inside = bits.between_pairs(bits.bits_of(text, quote))
    return bool((inside & bits.bits_of(text, b"\n")).any())


def _row_starts(blocks: Iterable[Block], cuts: Sequence[_Cut]) -> list[int]:
    """Find the first line from each cut on at which the format itself starts a row."""
    found: list[int] = []
    for block in blocks:
        assert block.lines is not None
        places = np.searchsorted(block.lines, [cut.line for cut in cuts[len(found) :]])
        found += block.lines[places[places < len(block)]].tolist()
        if len(found) == len(cuts):
            break
    return sorted(set(found))


def _cuts_at(path: str, lines: Sequence[int]) -> list[_Cut]:
    cuts, line, offset = [], 1, 0
    # Latin-1 has a character for each byte, and with this `newline` a line may end in any way.
    with open(path, encoding="latin-1", newline="") as file:
        for wanted in lines:
            offset += sum(map(len, itertools.islice(file, wanted - line)))
            line = wanted
            cuts.append(_Cut(offset, line))
    return cuts
