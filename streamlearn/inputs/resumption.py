"""Decides which rows of an input a model has read before."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

import numpy as np

from streamlearn.contracts import Block
from streamlearn.errors import warn
from streamlearn.inputs.blocks import size_of
from streamlearn.inputs.bookmarks import Bookmark, Bookmarks
from streamlearn.inputs.digest import Words
from streamlearn.inputs.overlap import TELLING_ROWS, Flags, MixedRowsError, Overlap
from streamlearn.inputs.scan import Scan
from streamlearn.phrases import counted

# So much of an input is held in memory, which saves a pipe from being rewound.
_BYTES_HELD = 2**26


@dataclass(frozen=True)
class Resumption:
    """Where to go on in an input.

    The `blocks` follow the rows of `bookmark`, and are None if the input must be opened again.
    `is_read` says which of their first rows were read before.
    """

    bookmark: Bookmark
    blocks: Iterator[Block] | None
    is_read: Flags = field(default_factory=lambda: np.zeros(0, bool))
    replaced: list[Bookmark] = field(default_factory=list)  # those whose rows are all in this input
    filled: int = 0  # how many of the unread rows had no target when they were read
    repeats_last_row: bool = False  # it has changed since it was read


@dataclass(frozen=True)
class Input:
    """An open input. Only a file can be read `again`, and only a source has no path."""

    name: str
    blocks: Iterator[Block]
    again: Callable[[], AbstractContextManager[Iterator[Block]]] | None
    is_source: bool
    has_dates: bool
    sorts_by: Hashable | None


class _Start:
    """Compares the start of an input with a bookmark's digests."""

    def __init__(self, mark: Bookmark, name: str):
        self.mark, self.has_name = mark, mark.name == name
        self.same_rows, self.differs_at = 0, 0

    def see(self, before: int, digests: Words) -> None:
        for rows, digest in sorted(self.mark.digests.items()):
            if not self.differs_at and 0 < rows - before <= len(digests):
                is_same = digest == int(digests[rows - before - 1])
                self.same_rows, self.differs_at = (rows, 0) if is_same else (self.same_rows, rows)

    @property
    def is_found(self) -> bool:
        """Whether all rows are the same, or all but the last, which may have been half written."""
        rows = self.mark.rows
        if not self.has_name and rows > 1 and len(set(self.mark.sample.values())) == 1:
            return False  # Any idle sensor's file starts so.
        is_finished_line = self.differs_at == rows > (1 if self.has_name else TELLING_ROWS)
        return self.same_rows == rows or is_finished_line


class Finder:
    """Reads as much of an input as it takes to find the rows that were read before."""

    def __init__(self, bookmarks: Bookmarks, given: Input):
        self._bookmarks, self._input, self._name = bookmarks, given, given.name
        self._rest = filter(len, given.blocks)
        self._held: list[Block] | None = []
        self._size = self._rows = 0
        self._starts = self._starts_like(given.name)

    def resumption(self) -> Resumption:
        """Find the place. An input that starts with a bookmark's rows is read only once."""
        given, name = self._input, self._name
        if not self._bookmarks.earlier:
            return Resumption(Bookmark(name), given.blocks)
        if (exact := self._after_start()) and not self._may_hold_more(exact):
            _tell_of_last_row(name, exact.repeats_last_row)
            return exact
        if given.is_source:
            # A source may be asked for fewer rows than before.
            for start in self._starts:
                if start.has_name and not start.differs_at:
                    return Resumption(start.mark.copy(), iter(()), replaced=[start.mark])
            return Resumption(Bookmark(name), self._from_top())
        if given.again and not (self._held is not None and self._hold_all()):
            with given.again() as blocks:
                return self._searched(filter(len, blocks), exact)
        while True:
            try:
                return self._searched(iter(self._held or ()), exact)
            except MixedRowsError:
                # The rest of the old rows may be further down a pipe.
                if given.again or not self._hold_more():
                    raise

    def _starts_like(self, *keys: object) -> list[_Start]:
        return [_Start(mark, self._name) for mark in self._bookmarks.starting_like(*keys)]

    def _next(self) -> Block | None:
        """Read a block, and hold it if there is room."""
        if (block := next(self._rest, None)) is None:
            return None
        self._rows += len(block)
        if self._held is not None:
            if self._size > _BYTES_HELD:
                self._held = None
            else:
                self._held.append(block)
                self._size += size_of(block)
        return block

    def _hold_more(self) -> bool:
        return self._held is not None and self._size <= _BYTES_HELD and self._next() is not None

    def _hold_all(self) -> bool:
        while self._hold_more():
            pass
        return self._size <= _BYTES_HELD

    def _from_top(self) -> Iterator[Block] | None:
        return None if self._held is None else itertools.chain(self._held, self._rest)

    def _after_start(self) -> Resumption | None:
        """Read past the rows of a bookmark, if the input starts with exactly those."""
        new = Bookmark(self._name)
        while (block := self._next()) is not None:
            mark = new.copy()
            digests = new.advance(block)
            if not mark.rows:
                self._starts = self._starts_like(self._name, int(digests[0]))
            for start in self._starts:
                start.see(mark.rows, digests)
            if sure := _surest(self._starts):
                repeats = bool(sure.differs_at)
                mark.advance(block[: sure.mark.rows - repeats - mark.rows])
                mark.latest_time = sure.mark.latest_time
                rest = itertools.chain([block[len(block) - (new.rows - mark.rows) :]], self._rest)
                return Resumption(mark, rest, replaced=[sure.mark], repeats_last_row=repeats)
            if all(start.differs_at for start in self._starts):
                break
        return None

    def _may_hold_more(self, exact: Resumption) -> bool:
        """Say whether a run stopped among filled rows, or the rest may be from other inputs."""
        [mark] = exact.replaced
        if mark.sample and (mark.gaps < exact.bookmark.rows).sum() > len(exact.bookmark.gaps):
            return True
        earlier = self._bookmarks.earlier
        is_latest = mark is earlier[-1] and (mark.name == self._name or len(earlier) == 1)
        if is_latest or not self._input.again:
            return False
        return self._rows > exact.bookmark.rows or self._next() is not None

    def _searched(self, blocks: Iterator[Block], exact: Resumption | None) -> Resumption:
        """Look for every bookmark, anywhere in some blocks."""
        name, given = self._name, self._input
        scan = Scan(name, blocks, self._bookmarks.earlier, given.has_dates, given.sorts_by)
        if not len(scan.is_read):
            return Resumption(Bookmark(name), self._from_top())
        if exact:
            scan.add_start(exact.replaced[0], exact.bookmark.rows)
        scan.find_others()
        if not (overlaps := scan.overlaps):
            self._check_all_new(scan)
        stop = int(np.flatnonzero(scan.is_read | scan.is_filled).max(initial=-1)) + 1
        repeats = any(found.repeats_last_row and found.stop == stop for found in overlaps)
        _tell_of_last_row(name, repeats)
        if any(map(self._is_edited, overlaps)):
            warn(f"{name}: earlier rows were changed or removed since. What they taught stays.")
        # A file of another name may be given again, so its bookmark stays.
        replaced = [found.mark for found in overlaps if found.is_whole and found.mark.name == name]
        is_read, filled = scan.is_read[:stop], int(scan.is_filled.sum())
        return Resumption(Bookmark(name), self._from_top(), is_read, replaced, filled, repeats)

    def _is_edited(self, found: Overlap) -> bool:
        """Say whether rows have changed. The digests also cover those that were not sampled."""
        differs = any(s.mark is found.mark and s.same_rows and s.differs_at for s in self._starts)
        is_explained = found.is_by_time or found.repeats_last_row or len(found.filled)
        return found.is_edited or (differs and not is_explained)

    def _check_all_new(self, scan: Scan) -> None:
        """Refuse, or warn of, an input in which no bookmark was found but some rows may be old."""
        name, earlier = self._name, self._bookmarks.earlier
        for start in self._starts:
            # A bookmark of an earlier format has no sample, so its digests are all the evidence.
            least = TELLING_ROWS if start.has_name and self._input.again else TELLING_ROWS**2
            same = start.same_rows
            if not start.mark.sample and same >= least and scan.search.is_varied(same):
                raise MixedRowsError(name, start.mark)
        latest = max((m.latest_time for m in earlier if m.latest_time is not None), default=-np.inf)
        if self._input.again and any(start.has_name for start in self._starts):
            warn(
                f"{name} has other rows than when it was last read, or other options make them "
                "differ, so all of it is learnt."
            )
        elif old := int((scan.times <= latest).sum()):
            warn(
                f"{name}: {counted(old, 'row')} came no later than the latest time learnt. They "
                "are not known to the model, so they are learnt now."
            )


def _tell_of_last_row(name: str, has_changed: bool) -> None:
    if has_changed:
        warn(f"{name}: the last row read has changed since, so it is read again.")


def _surest(starts: list[_Start]) -> _Start | None:
    """Choose the bookmark to carry on from, unless it may be only the start of a longer one."""
    found = [start for start in starts if start.is_found]
    best = max(found, key=lambda start: (start.has_name, start.mark.rows), default=None)
    is_open = any(s.has_name and not (s.differs_at or s.is_found) for s in starts)
    return None if best is None or (is_open and not best.has_name) else best
