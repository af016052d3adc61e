"""From lines to rows that polars can be trusted with.

Left alone, polars pads a short row, reads a blank line as a row and lets a stray quote swallow
the rest. So NumPy picks out the few lines that are not plain, and Python reads those.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .header import shape
from .layout import TOTALS, Layout
from .options import MOST_BYTES_IN_A_ROW, MOST_LINES_IN_A_ROW
from .records import Record, read_record, squeeze_spaces, write_record

_MOST_CELLS_IN_A_BLOCK = 1 << 20
_NEWLINE, _QUOTE = b'\n"'

Offsets = NDArray[np.intp]


@dataclass(frozen=True)
class Rows:
    """Some rows: `table` is well-formed CSV, with empty cells for those that are `spoilt`."""

    table: bytes
    lines: Offsets
    spoilt: dict[int, str]
    _written: bytes
    _starts: Offsets
    _ends: Offsets

    def as_written(self, row: int) -> str:
        return self._written[self._starts[row] : self._ends[row]].decode()


def split_rows(chunks: Iterable[bytes], layout: Layout) -> Iterator[Rows]:
    """The rows in `chunks` of whole lines. A row may run from one chunk into the next."""
    held, line = b"", layout.first_line
    for chunk in itertools.chain(_bounded(chunks, layout), [None]):
        text = held + (chunk or b"")
        if text:
            rows, lines_taken, held = _split(text, line, layout, at_end=chunk is None)
            line += lines_taken
            if len(rows.lines):
                yield rows


def _bounded(chunks: Iterable[bytes], layout: Layout) -> Iterator[bytes]:
    """Cut `chunks` so that short lines in a wide table cannot make a huge block."""
    most_lines = max(_MOST_CELLS_IN_A_BLOCK // (len(layout.names) + layout.spare_cells), 1)
    for chunk in chunks:
        if layout.separator == b" ":
            chunk = squeeze_spaces(chunk)
        is_end = np.frombuffer(chunk, np.uint8) == _NEWLINE
        if np.count_nonzero(is_end) <= most_lines:
            yield chunk
        else:
            cuts = np.flatnonzero(is_end)[most_lines - 1 : -1 : most_lines] + 1
            yield from (chunk[a:b] for a, b in itertools.pairwise([0, *cuts, len(chunk)]))


def _split(text: bytes, first_line: int, layout: Layout, at_end: bool) -> tuple[Rows, int, bytes]:
    """The rows of `text`, how many lines they took, and the rest, which needs more text."""
    data = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero(data == _NEWLINE)
    starts = np.concatenate(([0], ends[:-1] + 1))
    suspect = _suspects(text, starts, ends, layout)
    totals = _totals_line(text, starts, layout)
    if totals is not None:
        suspect[totals] = True

    is_row = np.ones(len(ends), dtype=bool)
    spoilt: dict[int, str] = {}
    pieces: list[bytes] = []
    copied, held_from = 0, len(text)
    for line in np.flatnonzero(suspect).tolist():
        start = int(starts[line])
        if start < copied:
            continue
        record = _read(text, start, layout)
        if not at_end and (record.unfinished or line == totals):
            is_row, held_from = is_row[:line], start
            break
        pieces.append(text[copied:start])
        copied = record.end
        if record.end - 1 > ends[line]:
            is_row[line + 1 : line + text.count(b"\n", start, record.end)] = False
            ends[line] = record.end - 1
        if record.blank:
            is_row[line] = False
            continue
        cells = _fitted(record, text[start : record.end - 1], layout)
        if isinstance(cells, str) or line == totals:
            spoilt[line] = (
                cells if isinstance(cells, str) else "the row holds the totals of the table"
            )
            cells = [b""] * len(layout.names)
        pieces.append(write_record(cells + [b""] * layout.spare_cells, layout.separator))
    pieces.append(text[copied:held_from])

    kept = np.flatnonzero(is_row)
    by_row = dict(zip(np.searchsorted(kept, list(spoilt)).tolist(), spoilt.values(), strict=True))
    rows = Rows(b"".join(pieces), kept + first_line, by_row, text, starts[kept], ends[kept])
    return rows, len(is_row), text[held_from:]


def _suspects(text: bytes, starts: Offsets, ends: Offsets, layout: Layout) -> NDArray[np.bool_]:
    """Which lines may be anything but one row with the right cells and simple quotes."""
    data = np.frombuffer(text, np.uint8)
    separator = ord(layout.separator)
    is_separator = data == separator
    separators = np.add.reduceat(is_separator, starts, dtype=np.int32)
    suspect = np.zeros(len(ends), dtype=bool)

    if b'"' in text:
        quotes = np.flatnonzero(data == _QUOTE)
        quotes_in_line = np.diff(np.searchsorted(quotes, ends), prepend=0)
        suspect |= quotes_in_line % 2 == 1
        paired = np.repeat(~suspect, quotes_in_line)
        line_of_pair = np.repeat(np.arange(len(ends)), quotes_in_line)[paired][::2]
        opening, closing = quotes[paired].reshape(-1, 2).T
        is_edge = _byte_set(layout.separator + b'\n"')
        suspect[line_of_pair[~(is_edge[data[opening - 1]] & is_edge[data[closing + 1]])]] = True
        if len(opening):
            quoted = np.add.reduceat(is_separator, quotes[paired], dtype=np.int32)[::2]
            np.subtract.at(separators, line_of_pair, quoted)

    suspect |= separators != len(layout.names) + layout.spare_cells - 1
    for back in range(1, layout.spare_cells + 1):
        suspect |= ~is_separator[np.maximum(ends - back, starts)]
    # A blank row starts and ends with filler. Few others do, and Python sorts those out.
    is_filler = _byte_set(layout.separator + b'\n" \t\f`')
    edges = starts, np.minimum(starts + 1, ends), ends - 1, np.maximum(ends - 2, starts)
    suspect |= np.all([is_filler[data[edge]] for edge in edges], axis=0)
    for impostor in layout.impostors:
        alike = (ends - starts == len(impostor)) & (data[starts] == impostor[0])
        for line in np.flatnonzero(alike & (data[ends - 1] == impostor[-1])).tolist():
            suspect[line] |= text.startswith(impostor, starts[line])
    return suspect


def _byte_set(members: bytes) -> NDArray[np.bool_]:
    table = np.zeros(256, dtype=bool)
    table[list(members)] = True
    return table


def _totals_line(text: bytes, starts: Offsets, layout: Layout) -> int | None:
    """The last line with content, if it would be a row of totals were nothing to follow it."""
    content = len(text.rstrip(layout.separator + b"\n \t"))
    line = int(np.searchsorted(starts, content, side="right")) - 1
    recent = len(starts) - line <= MOST_LINES_IN_A_ROW
    return (
        line if layout.may_end_in_totals and recent and TOTALS.match(text, starts[line]) else None
    )


def _read(text: bytes, start: int, layout: Layout) -> Record:
    """The record at `start`. It runs over a line end only if that gives a credible row."""
    width = len(layout.names) + layout.spare_cells
    record = read_record(text, start, layout.separator, width)
    line_end = text.index(b"\n", start) + 1
    end = len(text) if record.unfinished else record.end
    if end == line_end:
        return record
    spanned = text[start : end - 1]
    lines = spanned.split(b"\n", MOST_LINES_IN_A_ROW)
    credible = (
        len(lines) <= MOST_LINES_IN_A_ROW
        and len(spanned) <= MOST_BYTES_IN_A_ROW
        and (record.cells is None or len(record.cells) >= len(layout.names))
        # Two lines that make one proper row are given the benefit of the doubt.
        and ((len(lines) == 2 and not record.unfinished) or not _are_rows(lines, layout))
    )
    return record if credible else Record(None, line_end)


def _are_rows(lines: list[bytes], layout: Layout) -> bool:
    """Whether `lines`, though inside quotes, are each a row with a number in the same column."""
    numeric = set(range(len(layout.names)))
    rows = 0
    for line in filter(bytes.strip, lines):
        cells = line.decode().split(layout.separator.decode())
        if len(cells) != len(layout.names) + layout.spare_cells:
            return False
        numeric = {column for column in numeric if shape(cells[column].strip()) == "number"}
        rows += 1
    return rows > 1 and bool(numeric)


def _fitted(record: Record, written: bytes, layout: Layout) -> list[bytes] | str:
    """The cells of the named columns, or the reason why `record` is no row."""
    if record.cells is None:
        return "the row has a quote that is not closed"
    if written in layout.impostors:
        return layout.impostors[written]
    named, count = len(layout.names), len(record.cells)
    if named <= count <= named + layout.spare_cells and not b"".join(record.cells[named:]).strip():
        return record.cells[:named]
    return f"the row has {count} {'cell' if count == 1 else 'cells'} where {named} are expected"
