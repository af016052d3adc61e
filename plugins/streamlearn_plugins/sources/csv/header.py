"""Which line holds the column names, if any does, and what the columns are called."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from streamlearn.schema import Numbers, is_no_number, is_value
from streamlearn_plugins.sources.tabular.batch import tidy_name

from .options import CsvOptions

_ROWS_EXAMINED = 20
_COLUMNS_EXAMINED = 200
_TIMES_A_LEVEL_RECURS = 3
_MOST_RENAMINGS_LISTED = 3
_REMARKS = ("#", "%", "//", "/*", "*", "!", ";", "--")
_YEARS = range(1700, 2201)
# Fewer numbers than these may be evenly spaced, or in order, by chance.
_FEWEST_EVEN, _FEWEST_IN_ORDER = 5, 9
_NUMBERS = Numbers()


class SampleLine(NamedTuple):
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
        return self.cells[0].startswith(_REMARKS)

    @property
    def used(self) -> int:
        """The number of cells up to the last that holds anything."""
        count = len(self.cells)
        while count and not self.cells[count - 1]:
            count -= 1
        return count


def kind_of(cell: str) -> Literal["missing", "number", "text"]:
    """Classify a cell. Dates and truth values count as numbers."""
    if is_no_number(cell):
        return "missing"
    return "number" if is_value(cell) else "text"


def numeric_columns(lines: Sequence[SampleLine], width: int) -> list[int]:
    """Find the columns that hold numbers in the lower lines, which are surely data."""
    full = [line for line in lines if len(line.cells) == width]
    lower = full[len(full) // 2 :][-_ROWS_EXAMINED:]
    # The last is the usual target, so it is named even where the features are just numbered.
    columns = sorted({*range(min(width, _COLUMNS_EXAMINED)), width - 1})
    kinds = {column: Counter(kind_of(line.cells[column]) for line in lower) for column in columns}
    mostly = [column for column, n in kinds.items() if n["number"] >= max(n["text"], 1)]
    # A word that tops a column and comes again below is a level among numbers, and no name.
    others = [line.cells for line in full[1:] if line.cells != full[0].cells]
    return [
        column
        for column in mostly
        if kind_of(top := full[0].cells[column]) != "text"
        or sum(cells[column] == top for cells in others) < _TIMES_A_LEVEL_RECURS
    ]


def find_header(
    lines: Sequence[SampleLine], width: int, numeric: Sequence[int], options: CsvOptions
) -> tuple[SampleLine | None, int]:
    """Find the header, if there is one, and the offset at which the data starts."""
    full = [line for line in lines if len(line.cells) == width]
    if not full:
        first = lines[0]
    elif options.skip is not None:
        first = next((line for line in lines if line.used > 1), lines[0])
    else:
        rowlike = (line for line in lines if len(line.cells) == width or _has_only_values(line))
        first = next((line for line in rowlike if not line.is_comment), full[0])
    if options.header is False:
        return None, first.start
    if options.skip is not None:
        named = options.header or (
            _has_names(first, numeric) if numeric else not _recurs(first, full)
        )
        named = named or (options.numbers_may_be_names and _is_scale(first, full[1:], numeric))
        header = first if named or _is_unlike(first, full[1:]) else None
    elif not numeric:
        header = next((line for line in full if not line.is_comment and _is_filled(line)), first)
        if options.header is None and _recurs(header, full):
            first, header = header, None
    else:
        header = _best_header(lines, width, numeric, options.numbers_may_be_names)
        if header is None and (options.header or _is_unlike(first, full[1:])):
            header = first
    return header, header.end if header else first.start


def name_columns(
    header: SampleLine | None, count: int, has_index: bool, notes: list[str]
) -> list[str]:
    """Make distinct names: `column3` for a nameless third column, `age_2` for a second `age`."""
    if header is None:
        notes.append(f"no header, so the last column is column{count}")
    elif any(kind_of(cell) == "number" for cell in header.cells[:_COLUMNS_EXAMINED]):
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
                uses[stem] = max(uses[stem], 2) + (0 if name == stem else 1)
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
    lines: Sequence[SampleLine], width: int, numeric: Sequence[int], numbers_may_be_names: bool
) -> SampleLine | None:
    """Choose the line most like a header, of those above the first row of numbers."""
    best: SampleLine | None = None
    best_merit = None
    for at, (line, below) in enumerate(zip(lines, [*lines[1:], lines[-1]], strict=True)):
        fits = len(line.cells) == width
        if not _has_names(line, numeric):
            # A header may lack the separator that ends the rows.
            is_wide = 0 <= width - len(line.cells) <= 1 and _is_filled(line)
            is_named = best is not None and best.used >= line.used and _is_full(best)
            may_be_names = numbers_may_be_names and is_wide and not is_named
            if may_be_names and _is_scale(line, lines[at + 1 :], numeric):
                return line
            is_detail = not line.cells[-1] and below.start != line.end and at < len(lines) / 2
            if fits and _is_filled(line) and not (line.is_comment or is_detail):
                break
            continue
        adjoins = below.start == line.end
        kinds = [kind_of(cell) for cell in dict.fromkeys(line.cells[:_COLUMNS_EXAMINED])]
        if fits:
            plausible = _is_filled(line) and (not line.is_comment or not below.is_comment)
        else:
            plausible = "number" not in kinds and not line.is_comment and adjoins
        merit = (fits or line.used == width, not line.is_comment, kinds.count("text"), adjoins)
        if plausible and (best_merit is None or merit > best_merit):
            best, best_merit = line, merit
    return best


def _has_names(line: SampleLine, numeric: Sequence[int]) -> bool:
    cells = [line.cells[column] for column in numeric if column < len(line.cells)]
    return any(kind_of(cell) == "text" for cell in cells) or (not cells and len(line.cells) > 1)


def _is_full(line: SampleLine) -> bool:
    """Say whether a line names each column after the first, as no row of group names does."""
    names = line.cells[1:] if line.cells[-1] else line.cells[1:-1]
    return all(names) and len(set(names)) == len(names)


def _is_scale(line: SampleLine, below: Sequence[SampleLine], numeric: Sequence[int]) -> bool:
    """Say whether a line's values are names, such as years: they have a pattern that rows lack."""
    rows = [row for row in below if len(row.cells) >= len(line.cells)][:_ROWS_EXAMINED]
    columns = [at for at in numeric if at < line.used and kind_of(line.cells[at]) == "number"]
    if len(columns) == 1:
        return _is_lone_year(line, columns[0], below)
    patterns = _patterns_in([line.cells[at] for at in columns])
    for row in rows if patterns else ():
        patterns -= _patterns_in([row.cells[at] for at in columns])
    return bool(rows and patterns)


def _is_lone_year(line: SampleLine, column: int, below: Sequence[SampleLine]) -> bool:
    """Say whether a line is like `Country,2020`: new words, and a year unlike the numbers below."""
    rows = [row.cells for row in below if len(row.cells) >= len(line.cells)]
    words = [at for at in range(line.used) if kind_of(line.cells[at]) == "text"]
    year = line.cells[column]
    if not (words and len(year) == 4 and year.isdecimal() and int(year) in _YEARS):
        return False
    values = [value for cells in rows if (value := _NUMBERS.read(cells[column])) is not None]
    return (
        len(values) >= _FEWEST_EVEN
        and not any(value.is_integer() and 0.5 <= value / int(year) <= 2 for value in values)
        and not any(cells[at] == line.cells[at] for cells in rows for at in words)
    )


def _patterns_in(cells: Sequence[str]) -> set[str]:
    """Name the patterns that some cells of one line have, and that few rows of data would."""
    values = [value for value in map(_NUMBERS.read, cells) if value is not None and value == value]
    if len(cells) > 1 and all(_NUMBERS.read(cell) is None for cell in cells):
        return {"dates"}
    steps = [b - a for a, b in itertools.pairwise(values)]
    if not steps or len(values) < len(cells) or min(steps) <= 0 <= max(steps):
        return set()
    patterns = {
        "years": all(value.is_integer() and int(value) in _YEARS for value in values),
        "even": len(values) >= _FEWEST_EVEN and max(steps) - min(steps) < 1e-6 * abs(steps[0]),
        "in order": len(values) >= _FEWEST_IN_ORDER,
    }
    return {name for name, is_found in patterns.items() if is_found}


def _has_only_values(line: SampleLine) -> bool:
    return all(kind_of(cell) != "text" for cell in line.cells[:_COLUMNS_EXAMINED])


def _is_filled(line: SampleLine) -> bool:
    """Say whether a line has more in it than a title that was padded with empty cells."""
    filled = sum(map(bool, line.cells))
    if line.cells[-1]:
        return filled > 1 or len(line.cells) <= 2
    return filled > 1 and 2 * filled >= len(line.cells)


def _recurs(line: SampleLine, lines: Sequence[SampleLine]) -> bool:
    """Say whether a line's values come again in their columns, so that it is no header."""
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


def _is_unlike(line: SampleLine, rows: Sequence[SampleLine]) -> bool:
    """Say whether `line` is a header although the numeric columns have numbers for names."""
    counted = [cell for cell in line.cells if cell]
    if len(counted) > 2 and counted == [str(n) for n in range(len(counted))]:
        return True
    texts = [
        i for i, cell in enumerate(line.cells) if not cell[:1].isdigit() and kind_of(cell) == "text"
    ]
    levels = [{row.cells[i] for row in rows if i < len(row.cells)} for i in texts]
    return bool(texts) and all(
        line.cells[i] not in seen and 10 * len(seen) <= len(rows)
        for i, seen in zip(texts, levels, strict=True)
    )
