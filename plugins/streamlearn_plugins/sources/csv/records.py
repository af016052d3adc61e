"""One record at a time, in Python: for the top of the file, and for lines that are not plain."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from streamlearn_plugins.sources.tabular.batch import MOST_COLUMNS

from .options import Dialect


class CsvRecord(NamedTuple):
    """The cells of a record, or None if a quote spoils it, and the offset just past it."""

    cells: list[bytes] | None
    end: int
    # The text ran out inside quotes, so more of it might complete the record.
    unfinished: bool = False

    @property
    def blank(self) -> bool:
        # Backticks are the fence around a table that was copied from Markdown.
        return self.cells is not None and not b"".join(self.cells).strip(b" \t\f`")


def read_record(text: bytes, start: int, dialect: Dialect, most_cells: int) -> CsvRecord:
    """Read the record at `text[start:]`. One that a quote spoils ends with its first line.

    A record that has run over a line end is spoilt by a cell beyond `most_cells`. No record is
    split further than it takes to see that it has too many cells for any table.
    """
    separator, quote = dialect
    line_end = text.index(b"\n", start)
    if text.find(quote, start, line_end) < 0:
        return CsvRecord(text[start:line_end].split(separator, MOST_COLUMNS), line_end + 1)
    cells: list[bytes] = []
    pattern, never_closed = _patterns(dialect)
    while match := pattern.match(text, start):
        quoted, bare = match.groups()
        if quoted is not None:
            cells.append(quoted.replace(2 * quote, quote))
        elif bare.lstrip().startswith(quote) and bare.count(quote) % 2:
            return CsvRecord(None, line_end + 1, bool(never_closed.match(text, start)))
        else:
            cells.append(bare)
        start = match.end()
        if start > line_end + 1 and len(cells) > most_cells:
            break
        if text[start - 1 : start] == b"\n":
            return CsvRecord(cells, start)
        if len(cells) > MOST_COLUMNS:
            return CsvRecord(cells, line_end + 1)
    return CsvRecord(None, line_end + 1)


def write_record(cells: list[bytes], dialect: Dialect) -> bytes:
    """Quote each cell that is not empty. The line is never blank."""
    separator, quote = dialect
    quoted = (cell and quote + cell.replace(quote, 2 * quote) + quote for cell in cells)
    return (separator.join(quoted) or 2 * quote) + b"\n"


def squeeze_spaces(text: bytes) -> bytes:
    """Reduce columns aligned with spaces and tabs to cells separated by one space."""
    text = re.sub(rb"  +", b" ", text.replace(b"\t", b" "))
    return text.replace(b"\n ", b"\n").replace(b" \n", b"\n").lstrip(b" ")


@functools.cache
def _patterns(dialect: Dialect) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    """Compile the patterns of a cell, and of a quote that the text never closes."""
    separator, quote = dialect
    padding = b"[%s]*+" % b" \t".replace(separator, b"")
    stop = re.escape(separator) + rb"\n"
    quoted = padding + b'"((?:[^"]++|"")*+)'.replace(b'"', quote)
    cell = b"(?:%s%s%s|([^%s]*+))[%s]" % (quoted, quote, padding, stop, stop)
    return re.compile(cell), re.compile(quoted + rb"\Z")
