"""Finds the new rows of a file that has grown at its top, or inside each of its series."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from streamlearn.contracts import Block
from streamlearn.features.times import times_in
from streamlearn.inputs.bookmarks import (
    TELLING_ROWS,
    Bookmark,
    Bookmarks,
    Comparison,
    Resumption,
    mixed_up,
)

# Besides its namesake, a file is compared with so many of the latest inputs.
_OTHERS_TRIED = 4


class Growth:
    """Without its rows that are later than all that was read, such a file is what it was before."""

    def __init__(self, bookmarks: Bookmarks, name: str, column: str):
        self._bookmarks, self._column, self._whole = bookmarks, column, Bookmark(name)
        marks = [mark for mark in bookmarks.earlier()[::-1] if mark.latest_time is not None]
        tried = dict.fromkeys([*(m for m in marks if m.name == name), *marks[:_OTHERS_TRIED]])
        # Each bookmark's comparison, with a bookmark of the rows that are not later than it.
        self._olds = [(Comparison(mark, name), Bookmark(name)) for mark in tried]

    @property
    def is_possible(self) -> bool:
        """Whether any earlier input was sorted by time."""
        return bool(self._olds)

    @property
    def overlap(self) -> int:
        """The rows that are not later than some earlier input."""
        return max(old.rows for _, old in self._olds)

    def see(self, block: Block) -> None:
        """Take in the file's next rows."""
        self._whole.advance(block)
        self._whole.note_times(times_in(block, self._column))
        for comparison, old in self._olds:
            if len(rows := np.flatnonzero(~self._are_new(block, comparison.mark))):
                before = old.rows
                comparison.see(before, *old.advance(block.take(rows)), can_search=True)

    def resumption(self, blocks: Iterator[Block]) -> Resumption | None:
        """Give the new rows among the file's `blocks`, or None if it has not grown in that way."""
        for comparison, old in self._olds:
            mark, same = comparison.mark, comparison.same_rows
            is_same = same == old.rows == mark.rows
            # A window on the latest rows has lost its oldest, and old rows may have been revised.
            has_start = not comparison.differs_at and same >= TELLING_ROWS
            has_end = (old.rows, False) in comparison.endings
            if is_same or (old.rows <= mark.rows and (has_start or has_end)):
                new = (b.take(np.flatnonzero(self._are_new(b, mark))) for b in blocks)
                place = Resumption(self._whole, new, old.rows, is_edited=not is_same, is_whole=True)
                if is_same or comparison.has_name:
                    return self._bookmarks.replacing(mark, place)
                self._bookmarks.add(self._whole)
                return place
            if comparison.endings and same < mark.rows - 1:
                raise mixed_up(self._whole.name, mark)
        return None

    def _are_new(self, block: Block, mark: Bookmark) -> np.ndarray:
        assert mark.latest_time is not None
        return times_in(block, self._column) > mark.latest_time
