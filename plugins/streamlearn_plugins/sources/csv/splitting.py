"""From lines to rows that polars can be trusted with. Python rewrites the doubtful ones."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from streamlearn_plugins.sources.bits import Offsets, bits_of, offsets_of
from streamlearn_plugins.sources.lines import MOST_BYTES_IN_A_LINE
from streamlearn_plugins.sources.tabular.batch import (
    MOST_CELLS_IN_A_BATCH,
    MOST_COLUMNS,
    OPENING_ROWS,
)

from .doubts import find_doubts
from .header import kind_of
from .layout import TOTALS, CsvLayout
from .options import MOST_LINES_IN_A_ROW
from .records import CsvRecord, read_record, squeeze_spaces, write_record
from .sample import CELLS_EXAMINED

_TAIL_BYTES = 1 << 16
_LINES_EXAMINED = 20


@dataclass(frozen=True)
class CsvRows:
    """Some rows: `table` is well-formed CSV, with empty cells for those that are `spoilt`."""

    table: bytes
    lines: Offsets
    spoilt: dict[int, str]
    _written: bytes
    _starts: Offsets
    _ends: Offsets

    def as_written(self, row: int) -> str:
        return self._written[self._starts[row] : self._ends[row]].decode()


def split_rows(
    chunks: Iterable[bytes],
    layout: CsvLayout,
    on_second_table: Callable[[int], None],
) -> Iterator[CsvRows]:
    """Cut `chunks` of whole lines into rows. A row may run from one chunk into the next.

    The rows end at any second table, whose line is given to `on_second_table`.
    """
    held, line = b"", layout.first_line
    most_lines = max(MOST_CELLS_IN_A_BATCH // layout.width, 1)
    if layout.separator == b" ":
        chunks = map(squeeze_spaces, chunks)
    for chunk in _with_opening(iter(chunks), min(OPENING_ROWS, most_lines)):
        for part in _bounded(chunk, most_lines) if chunk else ():
            rows, lines_taken, rest = _split(held + part, line, layout, at_end=False)
            line += lines_taken
            if len(rows.lines):
                yield rows
            if rest is None:
                on_second_table(line)
                return
            held = rest
    if held and len((rows := _split(held, line, layout, at_end=True)[0]).lines):
        yield rows


def _start_of_totals(text: bytes, layout: CsvLayout) -> int | None:
    """Find the last line with content, if it looks like a row of totals."""
    tail = text[-_TAIL_BYTES:]
    if not layout.may_end_in_totals or not (content := tail.rstrip(layout.separator + b"\n \t")):
        return None
    start = text.rfind(b"\n", 0, len(text) - len(tail) + len(content)) + 1
    return start if TOTALS.match(text, start) else None


def _with_opening(chunks: Iterator[bytes], lines: int) -> Iterator[bytes]:
    """Regroup the chunks so that the first `lines` come by themselves."""
    first = next(chunks, b"")
    *opening, rest = first.split(b"\n", lines)
    return itertools.chain([b"\n".join([*opening, b""]), rest], chunks)


def _bounded(chunk: bytes, most_lines: int) -> Iterator[bytes]:
    """Cut `chunk` so that short lines in a wide table cannot make a huge block."""
    ends = bits_of(chunk, b"\n")
    is_long = np.bitwise_count(ends).sum() > most_lines
    cuts = (offsets_of(ends)[most_lines - 1 : -1 : most_lines] + 1).tolist() if is_long else []
    return (chunk[a:b] for a, b in itertools.pairwise([0, *cuts, len(chunk)]))


def _split(
    text: bytes, first_line: int, layout: CsvLayout, at_end: bool
) -> tuple[CsvRows, int, bytes | None]:
    """Give the rows of `text`, how many lines they took, and the rest, which needs more text.

    The rest is None if it is another table.
    """
    starts, ends, is_doubtful = find_doubts(text, layout)
    if (totals := _start_of_totals(text, layout)) is not None:
        totals = int(np.searchsorted(starts, totals))
        is_doubtful[totals] = True

    is_row = np.ones(len(ends), dtype=bool)
    spoilt: dict[int, str] = {}
    pieces: list[bytes] = []
    placeholder = write_record([b""] * layout.width, layout.dialect)
    copied, held_from, is_over = 0, len(text), False
    for line in np.flatnonzero(is_doubtful).tolist():
        start = int(starts[line])
        if start < copied:
            continue
        record = _read(text, start, layout, at_end)
        verdict = _ends_table(record, text, start, layout)
        is_over, must_wait = bool(verdict), record.unfinished or line == totals or verdict is None
        if is_over or (must_wait and not at_end):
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
        if line == totals and not isinstance(cells, str):
            cells = "the row holds the totals of the table"
        if isinstance(cells, str):
            spoilt[line] = cells
            pieces.append(placeholder)
        else:
            pieces.append(write_record(cells + [b""] * layout.spare_cells, layout.dialect))
    pieces.append(text[copied:held_from])

    kept = np.flatnonzero(is_row)
    by_row = dict(zip(np.searchsorted(kept, list(spoilt)).tolist(), spoilt.values(), strict=True))
    rows = CsvRows(b"".join(pieces), kept + first_line, by_row, text, starts[kept], ends[kept])
    return rows, len(is_row), None if is_over else text[held_from:]


def _ends_table(record: CsvRecord, text: bytes, start: int, layout: CsvLayout) -> bool | None:
    """Say whether another table starts at `record`. None if only more text can tell."""
    if (table := layout.first_table) is None or record.cells is None:
        return False
    if record.blank:
        return table.ends_at(text, record.end)
    cells = [cell.decode().strip() for cell in record.cells]
    if layout.width > 1 and table.may_be_title(cells):
        return table.ends_at(text, start, may_be_row=len(cells) > 1)
    return table.is_reordered(cells)


def _read(text: bytes, start: int, layout: CsvLayout, at_end: bool) -> CsvRecord:
    """Read the record at `start`. Between tabs, quotes are often plain text."""
    record, width = _read_quoted(text, start, layout), layout.width
    line_end = text.index(b"\n", start) + 1
    if layout.separator != b"\t" or text.count(b"\t", start, line_end) != width - 1:
        return record
    is_row_next = text.count(b"\t", line_end, text.find(b"\n", line_end) + 1) == width - 1
    runs_on = record.end > line_end or record.unfinished
    if (record.cells is not None or (record.unfinished and not at_end)) and not (
        runs_on and is_row_next
    ):
        return record
    return CsvRecord(text[start : line_end - 1].split(b"\t"), line_end)


def _read_quoted(text: bytes, start: int, layout: CsvLayout) -> CsvRecord:
    """Read the record at `start`. It runs over a line end only if that swallows no rows."""
    width = layout.width
    record = read_record(text, start, layout.dialect, most_cells=2 * width)
    line_end = text.index(b"\n", start) + 1
    end = len(text) if record.unfinished else record.end
    if end == line_end:
        return record
    lines = text[start : end - 1].split(b"\n", MOST_LINES_IN_A_ROW)
    too_long = len(lines) > MOST_LINES_IN_A_ROW or end - start > MOST_BYTES_IN_A_LINE
    # Two lines that make one proper row are given the benefit of the doubt.
    proper = len(lines) == 2 and record.cells is not None and len(record.cells) == width
    if too_long or (not proper and _start_like_rows(lines, layout.separator, width)):
        return CsvRecord(None, line_end)
    return record


def _start_like_rows(lines: list[bytes], separator: bytes, width: int) -> bool:
    """Say whether the first `lines` inside a quote are rows, with a number in one column.

    No later line can undo a yes, so the answer is the same however much of a pipe has arrived.
    """
    numbers: Counter[int] = Counter()
    for count, line in enumerate(filter(bytes.strip, lines[:_LINES_EXAMINED]), 1):
        if len(cells := line.split(separator, width)) == width:
            examined = enumerate(cells[:CELLS_EXAMINED] + cells[CELLS_EXAMINED:][-1:])
            numbers.update(
                at for at, cell in examined if kind_of(cell.decode().strip()) == "number"
            )
        if max(numbers.values(), default=0) >= max(0.75 * count, 2):
            return True
    return False


def _fitted(record: CsvRecord, written: bytes, layout: CsvLayout) -> list[bytes] | str:
    """Give the cells of the named columns, or the reason why `record` is no row."""
    if record.cells is None:
        return "the row has a quote that is not closed"
    if written in layout.impostors:
        return layout.impostors[written]
    named, count = len(layout.names), len(record.cells)
    if named <= count <= layout.width and not b"".join(record.cells[named:]).strip():
        return record.cells[:named]
    if count > MOST_COLUMNS:
        return f"the row has more than {MOST_COLUMNS:,} cells where {named} are expected"
    return f"the row has {count} {'cell' if count == 1 else 'cells'} where {named} are expected"
