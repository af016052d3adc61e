"""The first records of a file, from which its layout is judged."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from streamlearn_plugins.sources.tabular.batch import MOST_COLUMNS

from .header import HeaderLine
from .options import Dialect
from .records import read_record

SAMPLE_LINES = 300
SAMPLE_BYTES = 1 << 18
_FEWEST_LINES = 5
_MOST_SPOILT_LINES = 20


def sample_lines(top: bytes, dialect: Dialect) -> list[HeaderLine]:
    """Those that are not blank. However many comments come first, some rows follow."""
    lines: list[HeaderLine] = []
    start = spoilt = remarks = 0
    while start < len(top) and len(lines) - remarks < SAMPLE_LINES and spoilt < _MOST_SPOILT_LINES:
        if len(lines) >= _FEWEST_LINES and start - lines[0].start > SAMPLE_BYTES:
            break
        record = read_record(top, start, dialect, MOST_COLUMNS)
        if record.cells is not None and not record.blank:
            cells = list(map(str.strip, map(bytes.decode, record.cells)))
            lines.append(HeaderLine(cells, start, record.end))
            remarks += len(lines) == remarks + 1 and lines[-1].is_remark
        start = record.end
        spoilt += record.cells is None
    return lines


def usual_width(lines: Sequence[HeaderLine]) -> int:
    rows = [line.cells for line in lines if not line.is_remark]
    widths = Counter(map(len, rows or [line.cells for line in lines if not line.is_comment]))
    # A table outweighs as many narrow lines of description, but one long line outweighs nothing.
    return max(widths, key=lambda width: (widths[width] - 1) * min(width, 4), default=1)


def without_remarks(lines: Sequence[HeaderLine]) -> list[HeaderLine]:
    """Leave out the comments at the top, other than any that could be the header."""
    width, count = usual_width(lines), 0
    while count < len(lines) and lines[count].is_remark:
        count += 1
    if count == len(lines):
        return list(lines)
    above = list(lines[:count])
    if above and above[-1].cells[0] == "#" and len(above[-1].cells) == width + 1:
        # NumPy's header, where spaces part the names.
        _, first, *others = above[-1].cells
        above[-1] = above[-1]._replace(cells=[f"# {first}", *others])
    return [*(line for line in above if len(line.cells) == width), *lines[count:]]
