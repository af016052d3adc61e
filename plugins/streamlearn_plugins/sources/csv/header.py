"""Which line holds the column names, if any does, and what the columns are called."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from streamlearn.schema import is_no_number, is_value
from streamlearn_plugins.sources.tabular.batch import tidy_name

from .options import CsvOptions

_ROWS_EXAMINED = 20
_COLUMNS_EXAMINED = 200
_TIMES_A_LEVEL_RECURS = 3
_MOST_RENAMINGS_LISTED = 3


class HeaderLine(NamedTuple):
    """A record near the top of the file that is not blank, with its offsets."""

    cells: list[str]
    start: int
    end: int

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("# ") and not self.cells[0].startswith("# of ")

    @property
    def is_remark(self) -> bool:
        """Whether it starts as a comment may. So may a name, such as `#id` or `% sold`."""
        return self.cells[0].startswith(("#", "%", "//"))

    @property
    def used(self) -> int:
        """The number of cells up to the last that holds anything."""
        count = len(self.cells)
        while count and not self.cells[count - 1]:
            count -= 1
        return count


def shape(cell: str) -> Literal["missing", "number", "text"]:
    if is_no_number(cell):
        return "missing"
    return "number" if is_value(cell) else "text"


def numeric_columns(lines: Sequence[HeaderLine], width: int) -> list[int]:
    """The columns that hold numbers in the lower lines, which are surely data."""
    full = [line for line in lines if len(line.cells) == width]
    lower = full[len(full) // 2 :][-_ROWS_EXAMINED:]
    # The last is the usual target, so it is named even where the features are just numbered.
    columns = sorted({*range(min(width, _COLUMNS_EXAMINED)), width - 1})
    shapes = {column: Counter(shape(line.cells[column]) for line in lower) for column in columns}
    mostly = [column for column, n in shapes.items() if n["number"] >= max(n["text"], 1)]
    # A word that tops a column and comes again below is a level among numbers, and no name.
    others = [line.cells for line in full[1:] if line.cells != full[0].cells]
    return [
        column
        for column in mostly
        if shape(top := full[0].cells[column]) != "text"
        or sum(cells[column] == top for cells in others) < _TIMES_A_LEVEL_RECURS
    ]


def find_header(
    lines: Sequence[HeaderLine], width: int, numeric: Sequence[int], options: CsvOptions
) -> tuple[HeaderLine | None, int]:
    """The header, and the offset at which the data starts."""
    full = [line for line in lines if len(line.cells) == width]
    if options.skip is not None or not full:
        first = lines[0]
    else:
        rowlike = (line for line in lines if len(line.cells) == width or _has_only_values(line))
        first = next((line for line in rowlike if not line.is_comment), full[0])
    if options.header is False:
        return None, first.start
    if options.skip is not None:
        named = options.header or (
            _has_names(first, numeric) if numeric else not _recurs(first, full)
        )
        header = first if named or _is_unlike(first, full[1:]) else None
    elif not numeric:
        header = next((line for line in full if not line.is_comment and _is_filled(line)), first)
        if options.header is None and _recurs(header, full):
            first, header = header, None
    else:
        header = _best_header(lines, width, numeric)
        if header is None and (options.header or _is_unlike(first, full[1:])):
            header = first
    return header, header.end if header else first.start


def name_columns(
    header: HeaderLine | None, count: int, has_index: bool, notes: list[str]
) -> list[str]:
    """Distinct names: `column3` for a third column without one, `age_2` for a second `age`."""
    if header is None:
        notes.append(f"no header, so the last column is column{count}")
    elif any(shape(cell) == "number" for cell in header.cells[:_COLUMNS_EXAMINED]):
        notes.append("first row taken as the header, although it holds numbers")
    given = header.cells[:count] if header else [""] * count
    given = [tidy_name(name) for name in given]
    if header and header.is_comment:
        given[0] = given[0].removeprefix("# ")
    taken = set(given)
    uses: Counter[str] = Counter()
    names, renamings = [], []
    for position, wanted in enumerate(given, 1):
        stem = name = wanted or f"column{position}"
        uses[stem] += 1
        if not wanted or uses[stem] > 1:
            while name in taken:
                uses[stem] = max(uses[stem], 2) + (name != stem)
                name = f"{stem}_{uses[stem]}"
            taken.add(name)
            if header and not (has_index and position == 1):
                problem = f"repeats {wanted!r}" if wanted else "has no name"
                renamings.append(f"column {position} {problem}, so it is {name!r}")
        names.append(name)
    if (more := len(renamings) - _MOST_RENAMINGS_LISTED) > 1:
        renamings[-more:] = [f"{more} more columns renamed"]
    notes += renamings
    return names


def _best_header(
    lines: Sequence[HeaderLine], width: int, numeric: Sequence[int]
) -> HeaderLine | None:
    """Of the lines above the first row of numbers, the one most like a header."""
    best, best_merit = None, None
    for line, below in zip(lines, [*lines[1:], lines[-1]], strict=True):
        fits = len(line.cells) == width
        if not _has_names(line, numeric):
            if fits and _is_filled(line) and not line.is_comment:
                break
            continue
        adjoins = below.start == line.end
        shapes = [shape(cell) for cell in dict.fromkeys(line.cells[:_COLUMNS_EXAMINED])]
        if fits:
            plausible = _is_filled(line) and (not line.is_comment or not below.is_comment)
        else:
            plausible = "number" not in shapes and not line.is_comment and adjoins
        merit = (fits or line.used == width, not line.is_comment, shapes.count("text"), adjoins)
        if plausible and (best_merit is None or merit > best_merit):
            best, best_merit = line, merit
    return best


def _has_names(line: HeaderLine, numeric: Sequence[int]) -> bool:
    cells = [line.cells[column] for column in numeric if column < len(line.cells)]
    return any(shape(cell) == "text" for cell in cells) or (not cells and len(line.cells) > 1)


def _has_only_values(line: HeaderLine) -> bool:
    return all(shape(cell) != "text" for cell in line.cells[:_COLUMNS_EXAMINED])


def _is_filled(line: HeaderLine) -> bool:
    """Whether it has more in it than a title that a spreadsheet padded with empty cells."""
    filled = sum(map(bool, line.cells))
    if line.cells[-1]:
        return filled > 1 or len(line.cells) <= 2
    return filled > 1 and 2 * filled >= len(line.cells)


def _recurs(line: HeaderLine, lines: Sequence[HeaderLine]) -> bool:
    """Whether `line` is a row of a table of text, as its values come again in their columns."""
    rows = [row.cells for row in lines if row.start > line.start]
    if rows[:1] != [line.cells]:
        # Files that were joined repeat their header.
        rows = [cells for cells in rows if cells != line.cells]
    columns = zip(line.cells[:_COLUMNS_EXAMINED], zip(*rows, strict=True), strict=False)
    # A column of free text or of names says nothing.
    votes = [
        cell in cells for cell, cells in columns if cell and len(set(cells)) < 0.8 * len(cells)
    ]
    return bool(votes) and 2 * sum(votes) >= len(votes)


def _is_unlike(line: HeaderLine, rows: Sequence[HeaderLine]) -> bool:
    """Whether `line` is a header although the numeric columns have numbers for names."""
    counted = [cell for cell in line.cells if cell]
    if len(counted) > 2 and counted == [str(n) for n in range(len(counted))]:
        return True
    texts = [
        i for i, cell in enumerate(line.cells) if not cell[:1].isdigit() and shape(cell) == "text"
    ]
    levels = [{row.cells[i] for row in rows if i < len(row.cells)} for i in texts]
    return bool(texts) and all(
        line.cells[i] not in seen and 10 * len(seen) <= len(rows)
        for i, seen in zip(texts, levels, strict=True)
    )
