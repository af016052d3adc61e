"""Which character parts the cells, judged from the top of the file."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .header import SampleLine, kind_of
from .options import SEPARATORS, Dialect
from .records import squeeze_spaces
from .sample import CELLS_EXAMINED, SAMPLE_BYTES, sample_lines, usual_width

# Commas also occur within numbers, so they lose a tie; spaces occur anywhere.
_NAMED = [SEPARATORS[name] for name in ("tab", "semicolon", "pipe", "comma")]
_ROWS_EXAMINED = 10
_FEWEST_ROWS = 5
_UNIT = re.compile(r"\s([^\W\d]\S*|[%$€£¥]|°\w)$")


def guess_separator(top: bytes, quote: bytes) -> bytes:
    """Choose the separator that gives the most even rows and the most numbers."""
    top = top[: top.find(b"\n", SAMPLE_BYTES) + 1 or len(top)]

    def split_by(separator: bytes) -> list[SampleLine]:
        if separator not in top and (separator != b" " or b"\t" not in top):
            return []
        text = squeeze_spaces(top) if separator == b" " else top
        lines = sample_lines(text, Dialect(separator, quote))
        return [line for line in lines if not line.is_remark] or lines

    tables = {separator: split_by(separator) for separator in _NAMED}
    merits = {separator: _merit(lines) for separator, lines in tables.items()}
    best = max(merits, key=merits.__getitem__)
    if best == b",":
        # Decimal commas can give more numbers than the true separator, but not more cells.
        others = (s for s in _NAMED if s != best and tables[s])
        best = next((s for s in others if _covers(tables[s], tables[best])), best)
    if not merits[best]:
        # Without numbers, it takes a header that fits, or one that is quoted as R's is.
        spaced = split_by(b" ")
        words = spaced[1:] if top.startswith(quote) else spaced
        is_table = _merit(spaced) > 1 or (_evenness(words) == 1 and len(words) > _FEWEST_ROWS)
        return b" " if is_table and not _is_one_column(spaced, " ") else b","
    if best == b"," and _is_one_column(tables[best], ","):
        return b";"
    # Columns that are lined up with spaces may have a tab, or a comma in a name, as well.
    if _evenness(tables[best]) == 1 and not _is_crowded(tables[best]):
        return best
    spaced = split_by(b" ")
    return b" " if _evenness(spaced) == 1 and _merit(spaced) > merits[best] else best


def _even(lines: Sequence[SampleLine]) -> list[SampleLine]:
    width = usual_width(lines)
    return [line for line in lines if len(line.cells) == width > 1]


def _evenness(lines: Sequence[SampleLine]) -> float:
    return len(_even(lines)) / max(len(lines), 1)


def _covers(lines: Sequence[SampleLine], others: Sequence[SampleLine]) -> bool:
    return _evenness(lines) >= _evenness(others) > 0 and usual_width(lines) >= usual_width(others)


def _examined(lines: Sequence[SampleLine]) -> list[str]:
    return [c for line in _even(lines)[-_ROWS_EXAMINED:] for c in line.cells[:CELLS_EXAMINED]]


def _merit(lines: Sequence[SampleLine]) -> float:
    kinds = list(map(kind_of, _examined(lines)))
    return _evenness(lines) + kinds.count("number") / max(len(kinds), 1)


def _is_crowded(lines: Sequence[SampleLine]) -> bool:
    """Say whether some cell holds several numbers."""
    texts = (cell for cell in _examined(lines) if kind_of(cell) == "text")
    return any(
        list(map(kind_of, text.split()[:CELLS_EXAMINED])).count("number") > 1 for text in texts
    )


def _is_one_column(lines: Sequence[SampleLine], separator: str) -> bool:
    """Say whether the `separator` lies within values, such as 5 kg or 1,5 or 12 High Street."""
    first, rows = lines[0], lines[1:]
    if separator != " " and len(first.cells) > 1:
        return False
    whole = [separator.join(row.cells) for row in rows]
    whole = [text for text in whole if kind_of(text) != "missing"]
    numbers = [text for text in whole if kind_of(text) == "number"]
    are_values = bool(whole) and len(numbers) >= 0.9 * len(whole)
    # Under a title, the header would follow; R numbers its rows under a header of one name.
    if len(first.cells) == 1 and rows and first.end == lines[1].start:
        is_numbered = [row.cells[0] for row in lines[1:3]] == ["1", "2"] and separator == " "
        wordy = sum(any(kind_of(cell) == "text" for cell in row.cells[1:]) for row in rows)
        has_words = 2 * wordy >= len(rows)
        is_prose = separator == " " and has_words and any(map(str.isdecimal, lines[1].cells))
        return are_values or (is_prose and not is_numbered)
    units = {(unit := _UNIT.search(text)) and unit[1] for text in numbers}
    are_times = all(":" in text for text in whole)
    return (
        separator == " " and are_values and (are_times or (len(units) == 1 and None not in units))
    )
