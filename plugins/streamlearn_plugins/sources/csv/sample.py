"""The first records of a file, from which its layout is judged."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence

from streamlearn_plugins.sources.tabular.batch import MOST_COLUMNS

from .header import SampleLine, kind_of
from .options import Dialect
from .records import read_record

SAMPLE_LINES = 300
SAMPLE_BYTES = 1 << 18
_FEWEST_LINES = 5
_MOST_SPOILT_LINES = 20
CELLS_EXAMINED = 50


def sample_lines(top: bytes, dialect: Dialect) -> list[SampleLine]:
    """Read the first records that are not blank. Leading comments do not count to the limit."""
    lines: list[SampleLine] = []
    start = spoilt = remarks = 0
    while start < len(top) and len(lines) - remarks < SAMPLE_LINES and spoilt < _MOST_SPOILT_LINES:
        if len(lines) >= _FEWEST_LINES and start - lines[0].start > SAMPLE_BYTES:
            break
        record = read_record(top, start, dialect, MOST_COLUMNS)
        if record.cells is not None and not record.blank:
            cells = list(map(str.strip, map(bytes.decode, record.cells)))
            lines.append(SampleLine(cells, start, record.end))
            if len(lines) == remarks + 1 and lines[-1].is_remark:
                remarks += 1
        start = record.end
        spoilt += record.cells is None
    return lines


def usual_width(lines: Sequence[SampleLine]) -> int:
    """Give the number of cells that the table's rows most likely have."""
    rows = [line.cells for line in lines if not line.is_remark]
    widths = Counter(map(len, rows or [line.cells for line in lines if not line.is_comment]))
    # A table outweighs as many narrow lines of description, but one long line outweighs nothing.
    return max(widths, key=lambda width: (widths[width] - 1) * min(width, 4), default=1)


def without_prose(top: bytes, lines: Sequence[SampleLine], separator: bytes) -> list[SampleLine]:
    """Leave out the comments and the prose at the top, other than what could be the header."""
    if lines[0].cells[0].startswith("/*"):
        lines = [line for line in lines if line.start > top.find(b"*/")] or lines
    width = usual_width(lines)
    count = next((at for at, line in enumerate(lines) if not line.is_remark), 0)
    if separator == b" ":
        pairs = enumerate(itertools.pairwise(lines))
        count = next((at for at, pair in pairs if _are_rows(*pair, width)), count)
        return [*_just_above_rows(lines[:count], width), *lines[count:]]
    # A comment with a space after a comma is a sentence, unless it is the last.
    sentences = [line for line in lines[:count][:-1] if b", " in top[line.start : line.end]]
    above = [line for line in lines[:count] if len(line.cells) == width and line not in sentences]
    return [*above, *lines[count:]]


def _just_above_rows(lines: Sequence[SampleLine], width: int) -> list[SampleLine]:
    """Keep the lines below any prose. A sentence may have as many words as there are columns."""
    kept: list[SampleLine] = []
    worded = [line for line in lines if any(map(str.isalnum, "".join(line.cells)))]
    for line in (_without_mark(line, width) for line in worded):
        words = sum(kind_of(cell) == "text" for cell in line.cells[:CELLS_EXAMINED])
        is_prose = len(line.cells) != width and 2 * words > len(line.cells[:CELLS_EXAMINED])
        if line.is_remark and (is_prose or line.cells[-1].endswith((".", ":"))):
            kept = [above for above in kept if not above.is_remark]
        # The lowest line may be the units of some columns, or a header that does not fit.
        elif is_prose and line.start != worded[-1].start:
            kept = []
        else:
            kept.append(line)
    return kept


def _are_rows(line: SampleLine, below: SampleLine, width: int) -> bool:
    """Say whether two lines fit the table, and have a number in the same column."""
    if any(len(own.cells) != width or own.is_remark for own in (line, below)):
        return False
    pairs = zip(line.cells[:CELLS_EXAMINED], below.cells, strict=False)
    return any(kind_of(upper) == kind_of(lower) == "number" for upper, lower in pairs)


def _without_mark(line: SampleLine, width: int) -> SampleLine:
    """Join a comment's mark to its first word, as in NumPy's header."""
    mark, *words = line.cells
    if line.is_remark and len(words) == width and not any(map(str.isalnum, mark)):
        return line._replace(cells=[f"# {words[0]}", *words[1:]])
    return line
