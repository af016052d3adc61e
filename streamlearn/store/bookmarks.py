"""How far each input has been read, and how to know it again.

An input is known by its rows, not by its name or its bytes. So it may be moved, compressed, piped
or written again with more rows, and no format needs to be able to seek.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from streamlearn.contracts import Block
from streamlearn.store.digest import Words, joined, running_digests

# Rows are held back until this many have matched, so that a pipe need not be rewound.
_ROWS_HELD = 1024
_MOST_BOOKMARKS = 10_000


@dataclass
class Bookmark:
    """`digests` are those of the first 1, 2, 4... rows, and of all `rows` and all but the last."""

    name: str
    rows: int = 0
    digests: dict[int, int] = field(default_factory=dict)
    is_partial: bool = False  # it starts in the middle of its input

    def advance(self, block: Block) -> None:
        if not len(block):
            return
        first = self.rows
        digests = running_digests(block, first, self.digests.get(first, 0), not self.is_partial)
        self.rows += len(block)
        wanted = [2**power for power in range(self.rows.bit_length())] + [self.rows - 1, self.rows]
        self.digests = {
            rows: int(digests[rows - first - 1]) if rows > first else self.digests[rows]
            for rows in wanted
            if rows > first or rows in self.digests
        }

    def extend(self, rest: Bookmark) -> None:
        """Take in the rows that follow, which were read elsewhere."""
        own = self.digests[self.rows]
        self.digests |= {self.rows + n: joined(own, self.rows, d) for n, d in rest.digests.items()}
        self.rows += rest.rows

    def first_difference(self, rows_before: int, digests: Words) -> int | None:
        """The fewest rows whose digest is known to differ from these."""
        return min(
            (
                rows
                for rows, digest in self.digests.items()
                if 0 < rows - rows_before <= len(digests)
                and digest != int(digests[rows - rows_before - 1])
            ),
            default=None,
        )


@dataclass(frozen=True)
class Place:
    """Where to go on in an input: the `blocks` after its `bookmark`.

    `blocks` is None if it turned out to be another input only after rows had been let go.
    """

    bookmark: Bookmark
    blocks: Iterator[Block] | None
    has_changed: bool = False  # an input of this name was read, with other rows
    last_row_has_changed: bool = False


class Bookmarks:
    """Every input that a model has read, oldest first."""

    def __init__(self, saved: Iterable[Mapping[str, Any]] = ()):
        self._unmatched = [Bookmark(b["name"], b["rows"], dict(b["digests"])) for b in saved]
        self._current: list[Bookmark] = []

    @classmethod
    def of(cls, marks: Iterable[Bookmark]) -> Bookmarks:
        bookmarks = cls()
        bookmarks._current += marks
        return bookmarks

    def export(self) -> list[dict[str, Any]]:
        return [
            {"name": mark.name, "rows": mark.rows, "digests": [*map(list, mark.digests.items())]}
            for mark in (self._unmatched + self._current)[-_MOST_BOOKMARKS:]
            if mark.rows
        ]

    def begin(self, name: str) -> Bookmark:
        """Read an input from its top."""
        self._current.append(Bookmark(name))
        return self._current[-1]

    def find(self, name: str, blocks: Iterator[Block], may_be_shorter: bool) -> Place:
        """Read past the rows that have been learnt already, if this is an input that was read."""
        candidates = sorted(self._unmatched, key=lambda mark: (mark.name != name, mark.rows))
        held: list[Block] | None = []
        rows = digest = 0
        while candidates and (block := next(blocks, None)) is not None:
            digests = running_digests(block, rows, digest)
            for mark in list(candidates):
                differs = mark.first_difference(rows, digests)
                # The last line of a file that is being written may have been read unfinished.
                is_finished_line = differs == mark.rows > 1 and mark.name == name
                if mark.name != name and any(other.name == name for other in candidates):
                    # It may be only the start of the input that has this very name.
                    if differs is not None or mark.rows <= rows + len(block):
                        candidates.remove(mark)
                    continue
                if is_finished_line or (differs is None and mark.rows <= rows + len(block)):
                    done = mark.rows - is_finished_line
                    rest = itertools.chain([block[done - rows :]], blocks)
                    return self._continue(mark, name, rest, is_finished_line)
                if differs is not None:
                    candidates.remove(mark)
            held = None if held is None or rows >= _ROWS_HELD else [*held, block]
            rows, digest = rows + len(block), int(digests[-1]) if len(block) else digest
        for mark in candidates:
            if may_be_shorter and mark.name == name:
                return self._continue(mark, name, iter(()), False)
        has_changed = any(mark.name == name for mark in self._unmatched)
        again = None if held is None else itertools.chain(held, blocks)
        return Place(self.begin(name), again, has_changed)

    def _continue(self, mark: Bookmark, name: str, rest: Iterator[Block], redo_last: bool) -> Place:
        self._unmatched = [other for other in self._unmatched if other is not mark]
        self._current.append(mark)
        mark.name = name
        if redo_last:
            del mark.digests[mark.rows]
            mark.rows -= 1
        return Place(mark, rest, last_row_has_changed=redo_last)
