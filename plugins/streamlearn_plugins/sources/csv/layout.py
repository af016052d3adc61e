"""The shape of the table, from the top of the file: separator, header and what lies above it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from streamlearn import DataError, Stream
from streamlearn_plugins.sources.tabular.batch import MOST_COLUMNS

from .header import HeaderLine, find_header, name_columns, numeric_columns, shape
from .options import SEPARATORS, CsvOptions
from .records import read_record, squeeze_spaces

TOTALS = re.compile(rb'"?((grand )?totals?|sum):?"? *[^\w ]', re.IGNORECASE)

_SAMPLE_LINES = 300
_SAMPLE_BYTES = 1 << 18
_FEWEST_SAMPLE_LINES = 5
_MOST_SPOILT_LINES = 20
_SEPARATOR_LINE = re.compile(rb'"?sep=([^\w"\n\x80-\xff])"?[,;\t]*\n', re.IGNORECASE)
_JSON = re.compile(rb'\s*(\[\s*)?\{\s*"')
_NUMERIC_CELL = re.compile(rb"(?:^|[,;\t|]) *-?[0-9.]+ *(?:[,;\t|]|$)|^[-+0-9.e ]+$")


@dataclass(frozen=True, kw_only=True)
class CsvLayout:
    separator: bytes
    names: Sequence[str]
    # How many empty cells end each row, beyond the named ones.
    spare_cells: int
    # The first column has no name and numbers the rows, as pandas and R write it.
    has_index: bool
    header: str | None
    first_line: int
    # Lines that have the right number of cells but are not data, each with the reason.
    impostors: dict[bytes, str]
    may_end_in_totals: bool

    @property
    def width(self) -> int:
        return len(self.names) + self.spare_cells


def find_layout(
    chunks: Iterator[bytes], options: CsvOptions, origin: str, notes: list[str]
) -> tuple[CsvLayout, bytes] | Stream:
    """The layout, and the text below the header that was read to find it.

    If there are no rows, a stream that says so.
    """
    top, skipped = _top(chunks, options.skip or 0)
    if _JSON.match(top):
        raise DataError(f"{origin} is JSON, not CSV. Use --format jsonl.")
    separator = options.separator
    if declared := _SEPARATOR_LINE.match(top):
        separator = separator or declared[1]
        top, skipped = top[declared.end() :], skipped + 1
    separator = separator or _guess_separator(top)
    if separator == b" ":
        top = squeeze_spaces(top)
    lines = _sample(top, separator)
    if not lines and b'"' in top.replace(b'""', b""):
        raise DataError(f"{origin} starts with a quote that is not closed.")
    if not lines and options.skip:
        raise DataError(f"{origin} has no rows below line {options.skip}.")
    if not lines:
        return Stream(blocks=(), target="", rows=0)
    width = _usual_width(lines)
    if width > MOST_COLUMNS:
        raise DataError(f"{origin} has too many columns; the limit for CSV is {MOST_COLUMNS:,}.")

    numeric = numeric_columns(lines, width)
    header, start = find_header(lines, width, numeric, options)
    if header is None and top[: lines[0].start].count(b'"') % 2:
        # A spoilt first line is reported like any other, since it may be a row or the header.
        start = 0
    above = top.count(b"\n", 0, header.start if header else start) + skipped
    rows = [line for line in lines if line.start >= start]
    if not top[start:].strip():
        return Stream(blocks=(), target="", rows=0, header=top.decode().strip())
    named, spare_cells = _widths(header, rows, width)
    if (
        header
        and len(rows) > 1
        and not any(named <= len(r.cells) <= named + spare_cells for r in rows)
    ):
        raise DataError(
            f"{origin} has a header of width {named} on line {above + 1} but rows of width "
            f"{width}. Mend it, or give separator=, skip= or header= in --format csv:..."
        )

    notes.append(f"separator {separator.decode()!r}")
    if header is not lines[0] and start > lines[0].start:
        notes.append(f"table starts on line {above + 1}")
    has_index = header is not None and _has_index(header, rows, named)
    header_text = top[header.start : header.end - 1] if header else None
    impostors = {}
    if (
        header_text
        and header
        and any(shape(header.cells[i]) == "text" for i in numeric if i < named)
    ):
        impostors[header_text] = "the row repeats the header"
        if rows and _holds_units(rows[0], numeric):
            impostors.setdefault(
                top[rows[0].start : rows[0].end - 1], "the row holds units or names, not values"
            )
    layout = CsvLayout(
        separator=separator,
        names=name_columns(header, named, has_index, notes),
        spare_cells=spare_cells,
        has_index=has_index,
        header=None if header_text is None else header_text.decode(),
        first_line=skipped + top.count(b"\n", 0, start) + 1,
        impostors=impostors,
        may_end_in_totals=not any(TOTALS.match(top, row.start) for row in rows[:-1]),
    )
    return layout, top[start:]


def _top(chunks: Iterator[bytes], skip: int) -> tuple[bytes, int]:
    """The first chunk after `skip` lines. From a slow pipe, as many as it takes to see a row."""
    top, skipped = b"", 0
    for chunk in chunks:
        *above, chunk = chunk.split(b"\n", skip - skipped)
        skipped += len(above)
        if not top.strip():
            skipped, top = skipped + top.count(b"\n"), b""
            skip = max(skip, skipped)
        top += chunk
        *earlier, last = top.rstrip().rsplit(b"\n", _SAMPLE_LINES)
        if len(earlier) == _SAMPLE_LINES or (earlier and len(top) > _SAMPLE_BYTES):
            break
        if _NUMERIC_CELL.search(last):
            break
        if earlier and any(0 < last.count(s) == earlier[-1].count(s) for s in b",;\t|"):
            break
    return top, skipped


def _sample(top: bytes, separator: bytes) -> list[HeaderLine]:
    lines: list[HeaderLine] = []
    start = spoilt = 0
    while start < len(top) and len(lines) < _SAMPLE_LINES and spoilt < _MOST_SPOILT_LINES:
        if len(lines) >= _FEWEST_SAMPLE_LINES and start - lines[0].start > _SAMPLE_BYTES:
            break
        record = read_record(top, start, separator, MOST_COLUMNS)
        if record.cells is not None and not record.blank:
            lines.append(
                HeaderLine([cell.decode().strip() for cell in record.cells], start, record.end)
            )
        start = record.end
        spoilt += record.cells is None
    return lines


def _usual_width(lines: Sequence[HeaderLine]) -> int:
    widths = Counter(len(line.cells) for line in lines if not line.is_comment)
    # A table outweighs as many narrow lines of description, but one long line outweighs nothing.
    return max(widths, key=lambda width: (widths[width] - 1) * min(width, 4), default=1)


def _guess_separator(top: bytes) -> bytes:
    """The separator that gives the most even rows and the most numbers."""

    def merit(separator: bytes) -> float:
        if separator not in top:
            return 0
        lines = _sample(squeeze_spaces(top[:end]) if separator == b" " else top, separator)
        width = _usual_width(lines)
        even = [line for line in lines if len(line.cells) == width]
        if width == 1:
            return 0
        shapes = [shape(cell) for line in even[-10:] for cell in line.cells[:50]]
        return len(even) / len(lines) + shapes.count("number") / len(shapes)

    end = top.find(b"\n", _SAMPLE_BYTES) + 1 or len(top)
    # Commas also occur within numbers, so they lose a tie; spaces occur anywhere.
    merits = {
        s: merit(s) for s in map(SEPARATORS.__getitem__, ("tab", "semicolon", "pipe", "comma"))
    }
    if any(merits.values()):
        return max(merits, key=merits.__getitem__)
    return b" " if merit(b" ") > 1 else b","


def _widths(header: HeaderLine | None, rows: Sequence[HeaderLine], width: int) -> tuple[int, int]:
    """The number of columns, and of the empty cells that trailing separators add to each row."""
    full = [row for row in rows if len(row.cells) == width]
    used = Counter(row.used for row in full)
    if header is None:
        named = max(used, default=width)
        # Only the last cell: more than one may be columns that have no values yet.
        return (width - 1, 1) if named < width else (width, 0)
    if len(header.cells) == width:
        # A few values beyond the last name make their rows ragged; more make a column.
        common = [count for count, times in used.items() if times > len(full) / 10]
        named = max([header.used, *common])
        return named, width - named
    if width > header.used and sum(row.used <= header.used for row in full) > len(full) / 2:
        return header.used, width - header.used
    return header.used, 0


def _has_index(header: HeaderLine, rows: Sequence[HeaderLine], named: int) -> bool:
    labels = [row.cells[0] for row in rows]
    return (
        named > 1
        and header.cells[0] in ("", "Unnamed: 0")
        and all(label.isdecimal() for label in labels)
        and len(set(labels)) == len(labels)
    )


def _holds_units(row: HeaderLine, numeric: Sequence[int]) -> bool:
    shapes = [shape(row.cells[column]) for column in numeric if column < len(row.cells)]
    # One word beside a last cell that has a value is more likely a stray.
    return "number" not in shapes and shapes.count("text") > (shape(row.cells[-1]) != "missing")
