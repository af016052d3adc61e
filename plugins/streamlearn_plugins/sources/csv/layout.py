"""The shape of the table, from the top of the file: separator, header and what lies above it."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from streamlearn import DataError, Stream
from streamlearn_plugins.sources.common import empty_stream
from streamlearn_plugins.sources.tabular.batch import MOST_COLUMNS

from .header import SampleLine, find_header, kind_of, name_columns, numeric_columns
from .options import CsvOptions, Dialect
from .records import squeeze_spaces
from .sample import SAMPLE_BYTES, SAMPLE_LINES, sample_lines, usual_width, without_prose
from .second_table import FirstTable, first_table
from .separators import guess_separator

TOTALS = re.compile(rb'"?((grand )?totals?|sum):?"? *[^\w ]', re.IGNORECASE)

_SEPARATOR_LINE = re.compile(rb'"?sep=([^\w"\n\x80-\xff])"?[,;\t]*\n', re.IGNORECASE)
_UNIT = re.compile(
    r"[\[(].+[\])]|[%$€£¥]|°.?|\w{1,3}/\w{1,3}|[kcmµ]?[gmlsWV][23²³]?|lbs?|ft|min|kWh|[hk]?Pa|USD|EUR"
)
_CONTENT = re.compile(rb"\S")
_JSON = re.compile(rb'\s*(\[\s*)?\{\s*"')
_NUMERIC_CELL = re.compile(rb"(?:^|[,;\t|]) *-?[0-9.]+ *(?:[,;\t|]|$)|^[-+0-9.e ]+$")


@dataclass(frozen=True, kw_only=True)
class CsvLayout:
    """How a file's table is laid out, as its first lines show."""

    dialect: Dialect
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
    first_table: FirstTable | None

    @property
    def separator(self) -> bytes:
        return self.dialect.separator

    @property
    def width(self) -> int:
        return len(self.names) + self.spare_cells


def find_layout(
    chunks: Iterator[bytes], options: CsvOptions, origin: str, notes: list[str]
) -> tuple[CsvLayout, bytes] | Stream:
    """Find the layout, and also give the text below the header that was read for that.

    If there are no rows, a stream that says so.
    """
    top, skipped = _top(chunks, options.skip or 0)
    if _JSON.match(top):
        raise DataError(f"{origin} is JSON, not CSV. Use --format jsonl.")
    separator = options.separator
    if declared := _SEPARATOR_LINE.match(top):
        separator = separator or declared[1]
        top, skipped = top[declared.end() :], skipped + 1
    separator = separator or guess_separator(top, options.quote)
    dialect = Dialect(separator, options.quote)
    if separator == b" ":
        top = squeeze_spaces(top)
    lines = sample_lines(top, dialect)
    if not lines and options.quote in top.replace(2 * options.quote, b""):
        raise DataError(f"{origin} starts with a quote that is not closed. See quote= in --format.")
    if not lines and options.skip:
        raise DataError(f"{origin} has no rows below line {options.skip}.")
    if not lines:
        return empty_stream()
    top_line = lines[0]
    lines = first_table(
        top, without_prose(top, lines, separator) if options.skip is None else lines, dialect
    )
    width = usual_width(lines)
    if width > MOST_COLUMNS:
        raise DataError(f"{origin} has too many columns; the limit for CSV is {MOST_COLUMNS:,}.")

    numeric = numeric_columns(lines, width)
    header = None if options.header is False else _above_row_names(top, lines, width, dialect)
    if has_row_names := header is not None:
        header, start = header._replace(cells=["", *header.cells]), header.end
    else:
        header, start = find_header(lines, width, numeric, options)
    if header is None and top[: top_line.start].count(options.quote) % 2:
        # A spoilt first line is reported like any other, since it may be a row or the header.
        start = 0
    above = top.count(b"\n", 0, header.start if header else start) + skipped
    rows = [line for line in lines if line.start >= start]
    if not _CONTENT.search(top, start):
        return empty_stream(top.decode().strip())
    named, spare_cells = _widths(header, rows, width)
    if (
        header
        and len(rows) > 1
        and not any(named <= len(r.cells) <= named + spare_cells for r in rows)
    ):
        raise DataError(
            f"{origin} has a header of width {named} on line {above + 1} but rows of width "
            f"{width}. Mend it, or give separator=, skip= or header= in --format."
        )

    notes.append(f"separator {separator.decode()!r}")
    if (header.start if header else start) > top_line.start:
        notes.append(f"table starts on line {above + 1}")
    has_index = header is not None and (has_row_names or _has_index(header, rows, named))
    header_text = top[header.start : header.end - 1] if header else None
    impostors = {}
    if (
        header_text
        and header
        and any(kind_of(header.cells[i]) == "text" for i in numeric if i < named)
    ):
        impostors[header_text] = "the row repeats the header"
        if rows and _holds_units(rows[0], numeric):
            impostors.setdefault(
                top[rows[0].start : rows[0].end - 1], "the row holds units or names, not values"
            )
    layout = CsvLayout(
        dialect=dialect,
        names=name_columns(header, named, has_index, notes),
        spare_cells=spare_cells,
        has_index=has_index,
        header=None if header_text is None else header_text.decode(),
        first_line=skipped + top.count(b"\n", 0, start) + 1,
        impostors=impostors,
        may_end_in_totals=not any(TOTALS.match(top, row.start) for row in rows[:-1]),
        first_table=FirstTable.of(header, rows, dialect, top[: header.start if header else 0]),
    )
    return layout, top[start:]


def _top(chunks: Iterator[bytes], skip: int) -> tuple[bytes, int]:
    """Read the first chunk after `skip` lines; from a slow pipe, enough to see a row."""
    top, skipped = b"", 0
    for chunk in chunks:
        *above, chunk = chunk.split(b"\n", skip - skipped)
        skipped += len(above)
        if not top.strip():
            skipped, top = skipped + top.count(b"\n"), b""
            skip = max(skip, skipped)
        top += chunk
        *earlier, last = top.rstrip().rsplit(b"\n", SAMPLE_LINES)
        if len(earlier) == SAMPLE_LINES or (earlier and len(top) > SAMPLE_BYTES):
            break
        if _NUMERIC_CELL.search(last):
            break
        if earlier and any(0 < last.count(s) == earlier[-1].count(s) for s in b",;\t|"):
            break
    return top, skipped


def _above_row_names(
    top: bytes, lines: Sequence[SampleLine], width: int, dialect: Dialect
) -> SampleLine | None:
    """Find a header that is one name short, as R writes it above rows that have names."""
    first = next((at for at, line in enumerate(lines) if len(line.cells) == width), 0)
    header, rows = lines[first - 1], [line for line in lines[first:] if len(line.cells) == width]
    if not first or len(header.cells) != width - 1 or header.end != rows[0].start:
        return None
    labels = [row.cells[0] for row in rows]
    if header.is_comment or len(set(labels)) < len(labels) or not any(r.cells[-1] for r in rows):
        return None
    # If the full line below is a header, this one is a title.
    if any(kind_of(rows[0].cells[at]) == "text" for at in numeric_columns(rows, width)):
        return None
    if all(top.startswith(dialect.quote, line.start) for line in (header, rows[0])):
        return header
    # A decimal comma also gives each row one cell too many.
    if dialect.separator == b",":
        columns = list(zip(*(row.cells for row in rows), strict=True))
        has_points = any("." in cell for column in columns[1:] for cell in column)
        is_whole = [all(cell.lstrip("-").isdecimal() for cell in column) for column in columns]
        if not has_points and any(map(all, itertools.pairwise(is_whole))):
            return None
    are_names = all(map(str.isdecimal, labels)) or all(kind_of(name) == "text" for name in labels)
    return header if are_names and width > 2 and kind_of(header.cells[-1]) == "text" else None


def _widths(header: SampleLine | None, rows: Sequence[SampleLine], width: int) -> tuple[int, int]:
    """Count the columns, and the empty cells that trailing separators add to each row."""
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


def _has_index(header: SampleLine, rows: Sequence[SampleLine], named: int) -> bool:
    labels = [row.cells[0] for row in rows]
    return (
        named > 1
        and header.cells[0] in ("", "Unnamed: 0")
        and all(label.isdecimal() for label in labels)
        and len(set(labels)) == len(labels)
    )


def _holds_units(row: SampleLine, numeric: Sequence[int]) -> bool:
    words = [row.cells[column] for column in numeric if column < len(row.cells)]
    kinds = list(map(kind_of, words))
    # One word beside a last cell that has a value is a stray, unless it looks like a unit.
    is_sure = kind_of(row.cells[-1]) == "missing" or all(map(_UNIT.fullmatch, words))
    return "number" not in kinds and kinds.count("text") >= (1 if is_sure else 2)
