"""Looks for every bookmark anywhere in an input, and joins what it finds."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np

from streamlearn.array_types import Integers
from streamlearn.contracts import Block
from streamlearn.features.times import times_in
from streamlearn.inputs.bookmarks import Bookmark
from streamlearn.inputs.digest import NAMED_ROWS, row_hashes, window_digests
from streamlearn.inputs.fingerprints import FINGERPRINT, fingerprints
from streamlearn.inputs.overlap import TELLING_ROWS, MixedRowsError, Overlap, Search

_NO_HASHES, _NO_TIMES = np.zeros(0, np.uint64), np.zeros(0)


class Scan:
    """Which rows of the input `name` are among those of some bookmarks.

    A row `is_read` if one of them had it, and `is_filled` if it then had no target and now has.
    """

    def __init__(
        self,
        name: str,
        blocks: Iterable[Block],
        marks: list[Bookmark],
        has_dates: bool,
        sorts_by: Hashable | None,
    ):
        self._name, self._marks = name, marks
        has_format_2 = any(mark.ending for mark in marks)
        parts, size = [(np.zeros(0, FINGERPRINT), _NO_TIMES, _NO_HASHES, _NO_HASHES)], 0
        for block in blocks:
            times = times_in(block, sorts_by) if sorts_by else _NO_TIMES
            # Format 2 hashed the names of sparse features only near the top of an input.
            top, rest = (row_hashes(block, n) if has_format_2 else _NO_HASHES for n in (size, None))
            parts.append((fingerprints(block), times, top, rest))
            size += len(block)
        self._rows, self.times, *hashes = map(np.concatenate, zip(*parts, strict=True))
        self._hashes = [(own, window_digests(own[:-1], TELLING_ROWS)) for own in hashes]
        self.search = Search(name, self._rows, has_dates)
        self.overlaps: list[Overlap] = []
        self.is_read, self.is_filled = np.zeros(size, bool), np.zeros(size, bool)

    def add_start(self, mark: Bookmark, rows: int) -> None:
        """Note that the input starts with so many `rows` of a bookmark, exactly as they were."""
        unmoved = np.zeros(1, np.int64)
        filled = self.search.filled(mark, unmoved, unmoved, rows)
        self._add(Overlap(mark, 0, rows, filled, repeats_last_row=rows < mark.rows))

    def find_others(self) -> None:
        """Look for the other bookmarks. Raise if one has rows here that cannot be placed."""
        found = [overlap.mark for overlap in self.overlaps]
        marks = [*(m for m in self._marks if m.ending), *self.search.candidates(self._marks)]
        errors = []
        for mark in (mark for mark in marks if mark not in found):
            try:
                self._find(mark)
            except MixedRowsError as error:
                errors.append(error)
        if not self.overlaps:
            errors += [MixedRowsError(self._name, m) for m in marks if self.search.is_reordering(m)]
        if errors and not self.is_read.all():
            raise errors[-1]

    def _find(self, mark: Bookmark) -> None:
        if len(self.times) and mark.latest_time is not None:
            # Without its later rows, a file that has grown anywhere is what it was before.
            old = np.flatnonzero(~(self.times > mark.latest_time))
            search = Search(self._name, self._rows[old], has_dates=True)
            if len(old) and (found := search.overlap(mark, are_all_old=True)):
                self._add(replace(found, is_by_time=True), old)
                return
        if mark.ending:
            found = self.search.overlap_of_format_2(mark, *self._hashes[mark.rows > NAMED_ROWS])
        else:
            found = self.search.overlap(mark)
        if found:
            self._add(found)

    def _add(self, found: Overlap, among: Integers | None = None) -> None:
        """Add an overlap that was found in all the input's rows, or `among` some."""
        read, filled = np.arange(found.start, found.stop), found.filled
        if among is not None:
            read, filled = among[read], among[filled]
        self.overlaps.append(found)
        self.is_read[np.setdiff1d(read, filled, assume_unique=True)] = True
        self.is_filled[filled] = True
        self.is_filled &= ~self.is_read
