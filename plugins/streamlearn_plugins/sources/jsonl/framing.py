"""From text to messages: the bytes of each row, and the line on which it starts."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator

import numpy as np

from streamlearn import DataError
from streamlearn_plugins.sources.bits import bits_of, offsets_of
from streamlearn_plugins.sources.lines import MOST_BYTES_IN_A_LINE, regrouped
from streamlearn_plugins.sources.tabular.batch import MOST_COLUMNS

from .messages import Messages
from .recognition import REMARKS

_HEAD_BYTES = 1 << 16
# An array, an object that goes on in an indented line, or objects with no line end between them.
_SPREAD = re.compile(
    REMARKS + rb'(?:\[\s*(?:\{|\]\s*\Z)|\{\s*\n\s*"|\{[^\n]*[^}\s]\s*\n[ \t]+"|\{[^\n]*\} ?\{")'
)
_UNDECIDED = re.compile(REMARKS + rb"(?:[\[{]?\s*|[/`][^\n]*)")
# A quote that its line does not close is passed over like any other byte.
_TO_NEXT_BRACE = re.compile(rb'(?:[^"{}]++|"(?:[^"\\\n]++|\\.)*+"|"(?=[^\n]*+\n))*+')
_BETWEEN_ROWS = re.compile(REMARKS + rb"(?:[\[\],]" + REMARKS + rb")*+")
_NO_ROW = re.compile(rb"\s*(?:\Z|//|```)")
_OPEN, _CLOSE = b"{}"
_TOO_FAR = -1


def split_messages(texts: Iterator[bytes], origin: str) -> Iterator[Messages]:
    """Give the messages that each of `texts` completes."""
    head = b""
    for text in texts:
        head += text
        if len(head) > _HEAD_BYTES or not _UNDECIDED.fullmatch(head):
            break
    texts = itertools.chain([head], texts)
    is_spread = _SPREAD.match(head[:_HEAD_BYTES])
    return _by_braces(texts, origin) if is_spread else _by_lines(regrouped(texts, origin))


def _by_lines(chunks: Iterable[bytes]) -> Iterator[Messages]:
    line = 1
    for chunk in chunks:
        ends = offsets_of(bits_of(chunk, b"\n"))
        starts, lines = np.append(0, ends[:-1] + 1), np.arange(line, line + len(ends))
        line += len(ends)
        unusual = np.flatnonzero(np.frombuffer(chunk, np.uint8)[starts] != _OPEN).tolist()
        blanks = [at for at in unusual if _NO_ROW.match(chunk, starts[at], ends[at])]
        between = zip([0, *ends[blanks] + 1], [*starts[blanks], len(chunk)], strict=True)
        text = b"".join(chunk[start:end] for start, end in between)
        sizes = np.delete(ends + 1 - starts, blanks)
        yield Messages(text, np.cumsum(sizes) - 1, np.delete(lines, blanks))


def _by_braces(texts: Iterable[bytes], origin: str) -> Iterator[Messages]:
    held, line = b"", 1
    for text in itertools.chain(texts, [None]):
        held += b"\n" if text is None else text
        messages: list[bytes] = []
        lines: list[int] = []
        done = 0
        while (start := _skip(_BETWEEN_ROWS, held, done)) < len(held):
            end = _end_of_row(held, start) or (len(held) if text is None else None)
            if end == _TOO_FAR or (end or len(held)) - start > MOST_BYTES_IN_A_LINE:
                yield Messages.of(messages, lines)
                raise DataError(
                    f"{origin} has an object of more than {MOST_BYTES_IN_A_LINE >> 20} MB or "
                    f"{MOST_COLUMNS:,} objects, which is the limit for a row. If the rows lie "
                    "inside it, put each on its own line."
                )
            if end is None:
                break
            messages.append(held[start:end].rstrip(b", \t\n"))
            lines.append(line + held.count(b"\n", done, start))
            line, done = line + held.count(b"\n", done, end), end
        # The last line's indentation is kept, as `_end_of_row` goes by it.
        rest = max(held.rfind(b"\n", done, start), start - _HEAD_BYTES, done)
        line, held = line + held.count(b"\n", done, rest), held[rest:]
        yield Messages.of(messages, lines)


def _end_of_row(text: bytes, start: int) -> int | None:
    """Find where the object or the stray text at `start` ends, if `text` goes that far."""
    indent = _indent(text, start)
    depth, at, braces = 0, start, 0
    while (at := _skip(_TO_NEXT_BRACE, text, at)) < len(text) and text[at] in (_OPEN, _CLOSE):
        # An object that starts where rows start is the next row, although this one is not closed.
        is_next = text[start] != _OPEN or (indent is not None and _indent(text, at) == indent)
        if text[at] == _OPEN and at > start and is_next:
            return at
        depth += 1 if text[at] == _OPEN else -1
        at, braces = at + 1, braces + 1
        if depth <= 0:
            return at
        if braces > 2 * MOST_COLUMNS:
            return _TOO_FAR
    return None


def _indent(text: bytes, at: int) -> int | None:
    """Measure the indentation of `text[at]`, if it is the first thing on its line."""
    before = text[max(at - 80, 0) : at]
    kept = before.rstrip(b" \t")
    return len(before) - len(kept) if kept.endswith(b"\n") or not kept else None


def _skip(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    match = pattern.match(text, start)
    return start if match is None else match.end()
