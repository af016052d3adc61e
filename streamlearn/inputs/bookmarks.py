"""How far each input has been read, and how to know it again.

An input is known by its rows, not by its name or its bytes. So it may be moved, compressed, piped
or written again with more rows, and no format needs to be able to seek.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.contracts import Block
from streamlearn.errors import DataError
from streamlearn.inputs.digest import Words, joined, row_hashes, running_digests, window_digests

# Rows are held back until this many have matched, so that a pipe need not be rewound.
_ROWS_HELD = 1024
# So many rows in a row are the same only in the same data. Under another name it takes more.
TELLING_ROWS = 16


@dataclass(eq=False)
class Bookmark:
    """`digests` are those of the first 1, 2, 4... rows, and of all `rows` and all but the last.

    The `ending` holds the digest of the rows before the last, and the last's own hash. It finds the
    place again in a file whose earlier rows were edited or removed.
    """

    name: str
    rows: int = 0
    digests: dict[int, int] = field(default_factory=dict)
    is_partial: bool = False  # it starts in the middle of its input
    ending: list[int] | None = None
    latest_time: float | None = None  # of an input that was sorted by time
    _latest: Words = field(default_factory=lambda: np.zeros(0, np.uint64))

    def advance(self, block: Block) -> tuple[Words, Words]:
        """Return the running digests of the block's rows, and their hashes after the latest's."""
        first, hashes = self.rows, row_hashes(block, None if self.is_partial else self.rows)
        digests = running_digests(hashes, first, self.digests.get(first, 0))
        self.rows += len(block)
        wanted = [2**power for power in range(self.rows.bit_length())] + [self.rows - 1, self.rows]
        self.digests = {
            rows: int(digests[rows - first - 1]) if rows > first else self.digests[rows]
            for rows in wanted
            if rows > first or rows in self.digests
        }
        hashes = np.concatenate([self._latest, hashes])
        self._latest = latest = hashes[-TELLING_ROWS - 1 :].copy()
        is_telling = len(latest) > TELLING_ROWS and 2 * len(set(latest.tolist())) > TELLING_ROWS
        window = window_digests(latest[:-1], TELLING_ROWS)
        self.ending = [int(window[0]), int(latest[-1])] if is_telling else None
        return digests, hashes

    def note_times(self, times: Floats) -> None:
        """Take in the times of some of its rows."""
        if len(times := times[~np.isnan(times)]):
            known = -np.inf if self.latest_time is None else self.latest_time
            self.latest_time = float(times.max(initial=known))

    def extend(self, rest: Bookmark) -> None:
        """Take in the rows that follow, which were read elsewhere."""
        own = self.digests[self.rows]
        self.digests |= {self.rows + n: joined(own, self.rows, d) for n, d in rest.digests.items()}
        self.rows, self.ending = self.rows + rest.rows, rest.ending

    def copy(self) -> Bookmark:
        return Bookmark(**{**vars(self), "digests": dict(self.digests)})


@dataclass(frozen=True)
class Resumption:
    """Where to go on in an input: after the rows that were `passed`.

    `blocks` are the rest, which follow `bookmark`. They are None if the input must be opened again.
    """

    bookmark: Bookmark
    blocks: Iterator[Block] | None
    passed: int = 0
    repeats_last_row: bool = False  # it has changed since it was read
    is_edited: bool = False
    is_replaced: bool = False  # an input of this name was read, with other rows
    is_whole: bool = False  # the bookmark has the `blocks` in it already


class Comparison:
    """Of one bookmark with an input, whose rows come block by block."""

    def __init__(self, mark: Bookmark, name: str):
        self.mark, self.has_name = mark, mark.name == name
        self.same_rows, self.differs_at = 0, 0
        # Where its ending is: the rows up to its last, and whether that last has changed.
        self.endings: list[tuple[int, bool]] = []

    def see(self, before: int, digests: Words, hashes: Words, can_search: bool) -> None:
        for rows, digest in sorted(self.mark.digests.items()):
            if not self.differs_at and 0 < rows - before <= len(digests):
                is_same = digest == int(digests[rows - before - 1])
                self.same_rows, self.differs_at = (rows, 0) if is_same else (self.same_rows, rows)
        if can_search and (ending := self.mark.ending):
            found = np.flatnonzero(window_digests(hashes[:-1], TELLING_ROWS) == ending[0])
            for last in (found[:3] + TELLING_ROWS).tolist():
                if (rows := before + len(digests) - len(hashes) + last + 1) > before:
                    self.endings.append((rows, int(hashes[last]) != ending[1]))

    @property
    def place(self) -> tuple[int, bool] | None:
        """As one of `endings`, once it is sure."""
        rows = self.mark.rows
        # The last line of a file that is being written may have been read unfinished.
        is_finished_line = self.differs_at == rows > (1 if self.has_name else TELLING_ROWS)
        if self.same_rows == rows or is_finished_line:
            return rows, is_finished_line
        return next((ending for ending in self.endings if ending[0] == rows), None)


class Bookmarks:
    """Every input that a model has read, oldest first."""

    def __init__(self, saved: Iterable[Mapping[str, Any]] = ()):
        self._marks: dict[Bookmark, None] = {}
        # Those from before this session, by name and by their first row.
        self._earlier: defaultdict[object, list[Bookmark]] = defaultdict(list)
        for mark in saved:
            own = Bookmark(mark["name"], mark["rows"], dict(mark["digests"]), ending=mark["ending"])
            self.add(own).latest_time = mark.get("latest_time")

    def __iter__(self) -> Iterator[Bookmark]:
        return (mark for mark in self._marks if mark.rows)

    def export(self) -> list[dict[str, Any]]:
        return [
            {"name": m.name, "rows": m.rows, "digests": [*map(list, m.digests.items())]}
            | {"ending": m.ending, "latest_time": m.latest_time}
            for m in self
        ]

    def digest(self) -> int:
        """The same for the same rows, under any names."""
        return sum(mark.digests[mark.rows] for mark in self) % 2**63

    def add(self, mark: Bookmark) -> Bookmark:
        self._marks[mark] = None
        return mark

    def begin_session(self) -> None:
        """Two inputs of one session are never taken for each other, however alike."""
        self._earlier.clear()
        for mark in self:
            self._earlier[mark.name].append(mark)
            self._earlier[mark.digests.get(1)].append(mark)

    def find(
        self, name: str, blocks: Iterator[Block], is_file: bool, is_source: bool
    ) -> Resumption:
        """Read past the rows that have been learnt already, if this is an input that was read.

        A file can be searched and opened again. A source may be asked for fewer rows than before.
        """
        new, comparisons = Bookmark(name), self._comparisons(name, name)
        held: list[Block] | None = []
        for block in filter(len, blocks) if self._earlier else ():
            start = new.copy()
            digests, hashes = new.advance(block)
            if not start.rows:
                comparisons = self._comparisons(name, name, int(digests[0]))
            for comparison in comparisons:
                comparison.see(start.rows, digests, hashes, is_file)
            if sure := _surest(comparisons):
                rows, repeats = sure.place or (0, False)
                start.advance(block[: rows - repeats - start.rows])
                rest = itertools.chain([block[len(block) - (new.rows - start.rows) :]], blocks)
                is_edited = 0 < sure.differs_at < rows
                return self.replacing(
                    sure.mark, Resumption(start, rest, start.rows, repeats, is_edited)
                )
            held = None if held is None or start.rows >= _ROWS_HELD else [*held, block]
            if all(c.differs_at and not (is_file and c.mark.ending) for c in comparisons):
                break
        for comparison in comparisons:
            mark, endings = comparison.mark, comparison.endings
            if is_source and comparison.has_name and not comparison.differs_at:
                return Resumption(mark.copy(), iter(()), mark.rows)
            if len(endings) == 1 and endings[0][0] <= mark.rows:
                rows, repeats = endings[0]
                return self.replacing(
                    mark, Resumption(Bookmark(name), None, rows - repeats, repeats, True)
                )
        for comparison in () if is_source else comparisons:
            telling = TELLING_ROWS if is_file and comparison.has_name else TELLING_ROWS**2
            if comparison.endings or comparison.same_rows >= telling:
                raise mixed_up(name, comparison.mark)
        again = None if held is None else itertools.chain(held, blocks)
        is_replaced = any(comparison.has_name for comparison in comparisons)
        return Resumption(self.add(Bookmark(name)), again, is_replaced=is_replaced)

    def earlier(self) -> list[Bookmark]:
        """List those from before this session that no input has carried on, oldest first."""
        known = {mark for marks in self._earlier.values() for mark in marks}
        return [mark for mark in self._marks if mark in known]

    def _comparisons(self, name: str, *keys: object) -> list[Comparison]:
        marks = dict.fromkeys(mark for key in keys for mark in self._earlier.get(key, ()))
        return [Comparison(mark, name) for mark in marks if mark in self._marks]

    def replacing(self, old: Bookmark, place: Resumption) -> Resumption:
        """Put the bookmark of an input in the place of that which it carries on."""
        del self._marks[old]
        if not place.is_whole:
            place.bookmark.latest_time = old.latest_time
        self.add(place.bookmark)
        return place


def mixed_up(name: str, mark: Bookmark) -> DataError:
    """Make the error for an input whose new rows cannot be told from those of a bookmark."""
    return DataError(
        f"{name} holds rows that the model has learnt, from {mark.name}, but it has changed so "
        "that the new ones cannot be told from them. Put the new rows in a file of their own, or "
        "start a new model."
    )


def _surest(comparisons: list[Comparison]) -> Comparison | None:
    """The one to carry on from, unless it may be only the start of a longer one."""
    found = [c for c in comparisons if c.place]
    best = max(found, key=lambda c: (c.has_name, c.mark.rows), default=None)
    is_open = any(c.has_name and not (c.differs_at or c.place) for c in comparisons)
    return None if best is None or (is_open and not best.has_name) else best
