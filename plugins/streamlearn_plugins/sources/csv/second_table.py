"""Finds where another table starts below the first, whose rows are not to be learnt with it."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from streamlearn_plugins.sources.tabular.batch import MOST_COLUMNS

from .header import SampleLine, kind_of, numeric_columns
from .options import Dialect
from .records import read_record
from .sample import CELLS_EXAMINED, usual_width

_MOST_TITLE_LINES = 4
# Fewer rows of another width are the details of an export, above the table itself.
_FEWEST_ROWS = 5
# In two columns, a padded title is just like a row that awaits its target.
FEWEST_PADDED = 3


@dataclass(frozen=True)
class FirstTable:
    """The `names` in its header, the `words` in its first rows, and the `titles` above it.

    None of them starts a new table, since files that were joined repeat them.
    """

    dialect: Dialect
    names: Sequence[str]
    words: frozenset[str]
    titles: bytes

    @classmethod
    def of(
        cls, header: SampleLine | None, rows: Sequence[SampleLine], dialect: Dialect, titles: bytes
    ) -> FirstTable | None:
        """Describe a table, or give None if its end could not be recognised.

        That is so if it has no numbers, or if blank lines part its rows.
        """
        gaps = sum(above.end != below.start for above, below in itertools.pairwise(rows))
        if 2 * gaps >= max(len(rows) - 1, 1) or not numeric_columns(rows, usual_width(rows)):
            return None
        names = header.cells[: header.used] if header else []
        words = {cell for row in rows for cell in row.cells[:CELLS_EXAMINED]}
        return cls(dialect, names, frozenset(words.difference(names, [""])), titles)

    def is_reordered(self, cells: Sequence[str]) -> bool:
        """Say whether `cells` are the header of a file with the same columns in another order."""
        return cells != self.names and sorted(cells) == sorted(self.names)

    def may_be_title(self, cells: Sequence[str]) -> bool:
        """Say whether `cells` are one new text, alone or padded as a spreadsheet writes it."""
        if any(cells[1:]) or kind_of(cells[0]) != "text":
            return False
        return len(cells) == 1 or (len(cells) >= FEWEST_PADDED and cells[0] not in self.words)

    def ends_at(self, text: bytes, start: int, may_be_row: bool = False) -> bool | None:
        """Say whether titles, names and a row follow `start`. None if the text ends first.

        A line that `may_be_row` is no title for the same names, unless the first table has one.
        """
        above: list[str] = []
        has_new_title, written = False, b""
        for _ in range(_MOST_TITLE_LINES + 2):
            record = None
            while start < len(text) and (record is None or record.blank):
                record = read_record(text, start, self.dialect, MOST_COLUMNS)
                written, start = text[start : record.end], record.end
            if record is None or record.blank:
                return None
            if record.cells is None:
                return False
            line = SampleLine([cell.decode().strip() for cell in record.cells], 0, 0)
            cells = line.cells[: line.used]
            if cells == self.names:
                return has_new_title and (bool(self.titles) or not may_be_row)
            if len(list(filter(None, cells))) > 1 and _has_a_number(cells):
                return self._are_new_names(above) and 0 <= len(above) - len(cells) <= 1
            above, has_new_title = cells, has_new_title or written not in self.titles
        return False

    def _are_new_names(self, cells: Sequence[str]) -> bool:
        return (
            len(set(cells)) == len(cells) > 1
            and self.words.isdisjoint(cells)
            and all(kind_of(cell) == "text" for cell in cells[:CELLS_EXAMINED] if cell)
        )


def first_table(top: bytes, lines: Sequence[SampleLine], dialect: Dialect) -> list[SampleLine]:
    """Give the `lines` above any second table."""
    for count, (above, below) in enumerate(itertools.pairwise(lines), 1):
        adjoins = above.end == below.start
        if (adjoins and below.used != 1) or count < 3:
            continue
        width = usual_width(lines[:count])
        full = [line for line in lines[:count] if len(line.cells) == width]
        if len(full) < (3 if width == usual_width(lines) else _FEWEST_ROWS + 1) or width < 2:
            continue
        table = FirstTable.of(full[0], full[1:], dialect, top[: full[0].start])
        if table is None or (adjoins and not table.may_be_title(below.cells)):
            continue
        if not table.ends_at(top, above.end, may_be_row=adjoins and len(below.cells) > 1):
            continue
        # Export details have no header, and mix numbers with words.
        for column in numeric_columns(full, width):
            if all(kind_of(line.cells[column]) != "text" for line in full[1:]):
                return list(lines[:count])
    return list(lines)


def _has_a_number(cells: Sequence[str]) -> bool:
    return any(kind_of(cell) == "number" for cell in [*cells[:CELLS_EXAMINED], cells[-1]])
