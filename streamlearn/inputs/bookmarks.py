"""How far each input has been read, and how to know it again.

An input is known by its rows, not by its name or its bytes. So it may be moved, compressed, piped
or written again with more rows, and no format needs to be able to seek.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.inputs.blocks import is_unlearnt
from streamlearn.inputs.digest import Words, joined, row_hashes, running_digests
from streamlearn.inputs.fingerprints import fingerprints

_SPACED_ROWS, LAST_ROWS = 64, 32
_MOST_GAPS = 100_000


@dataclass(eq=False)
class Bookmark:
    """What is remembered of the first `rows` rows of an input. Rows are numbered from 0."""

    name: str
    rows: int = 0
    # Of the first 1, 2, 4... rows, of all, and of all but the last. They prove an exact match.
    digests: dict[int, int] = field(default_factory=dict)
    # The fingerprints of some evenly spaced rows and of the last ones. They find a changed file.
    sample: dict[int, int] = field(default_factory=dict)
    # The latest rows that taught nothing, for want of a target; and how many such came earlier.
    gaps: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    earlier_gaps: int = 0
    # Format 2 has no sample, but the digest of the 16 rows before the last, and the last's hash.
    ending: list[int] | None = None
    latest_time: float | None = None  # of an input that was sorted by time
    is_partial: bool = False  # it starts in the middle of its input

    def advance(self, block: Block) -> Words:
        """Take in the next rows, and return the running digest at each."""
        first, hashes = self.rows, row_hashes(block, None if self.is_partial else self.rows)
        digests = running_digests(hashes, first, self.digests.get(first, 0))
        self.rows += len(block)
        wanted = [2**power for power in range(self.rows.bit_length())] + [self.rows - 1, self.rows]
        self.digests = {
            rows: int(digests[rows - first - 1]) if rows > first else self.digests[rows]
            for rows in wanted
            if rows > first or rows in self.digests
        }
        spaced = np.arange(-first % self._spacing, len(block), self._spacing)
        chosen = np.union1d(spaced, np.arange(max(len(block) - LAST_ROWS, 0), len(block)))
        found = fingerprints(block.take(chosen))["row"]
        sample = dict(zip((first + chosen).tolist(), found.tolist(), strict=True))
        self._add(sample, first + np.flatnonzero(is_unlearnt(block)))
        return digests

    def note_times(self, times: Floats) -> None:
        """Take in the times of some of its rows."""
        if len(times := times[~np.isnan(times)]):
            known = -np.inf if self.latest_time is None else self.latest_time
            self.latest_time = float(times.max(initial=known))

    def extend(self, rest: Bookmark) -> None:
        """Take in the rows that follow, which were read elsewhere."""
        first, own = self.rows, self.digests[self.rows]
        self.digests |= {first + n: joined(own, first, d) for n, d in rest.digests.items()}
        self.rows += rest.rows
        self.earlier_gaps += rest.earlier_gaps
        self._add({first + row: found for row, found in rest.sample.items()}, first + rest.gaps)

    def copy(self) -> Bookmark:
        return replace(self, digests=dict(self.digests))

    @property
    def gap_count(self) -> int:
        return self.earlier_gaps + len(self.gaps)

    @property
    def _spacing(self) -> int:
        return 1 << (max(self.rows - 1, 0) // _SPACED_ROWS).bit_length()

    def _add(self, sample: Mapping[int, int], gaps: Integers) -> None:
        """Add to the sample and to the gaps, and keep both within their limits."""
        sample, spacing = {**self.sample, **sample}, self._spacing
        firsts = set({row // spacing: row for row in reversed(sample)}.values())
        last = self.rows - LAST_ROWS
        self.sample = {row: found for row, found in sample.items() if row in firsts or row >= last}
        if len(gaps):
            gaps = np.concatenate([self.gaps, gaps])
            self.earlier_gaps += max(len(gaps) - _MOST_GAPS, 0)
            self.gaps = gaps[-_MOST_GAPS:]


class Bookmarks:
    """Every input that a model has read, oldest first."""

    def __init__(self, saved: Iterable[Mapping[str, Any]] = ()):
        self._marks: dict[Bookmark, None] = {}
        # Those from before this session, and the same by name and by their first row.
        self.earlier: list[Bookmark] = []
        self._by_start: defaultdict[object, list[Bookmark]] = defaultdict(list)
        for mark in saved:
            parts = {"digests": dict(mark["digests"]), "sample": dict(mark.get("sample", ()))}
            gaps = np.cumsum(mark.get("gaps", ()), dtype=np.int64)
            self.add(Bookmark(**{**mark, **parts, "gaps": gaps}))

    def __iter__(self) -> Iterator[Bookmark]:
        return (mark for mark in self._marks if mark.rows)

    def export(self) -> list[dict[str, Any]]:
        return [
            {
                "name": mark.name,
                "rows": mark.rows,
                "digests": list(map(list, mark.digests.items())),
                "sample": list(map(list, mark.sample.items())),
                "gaps": np.diff(mark.gaps, prepend=0).tolist(),
                "earlier_gaps": mark.earlier_gaps,
                "ending": mark.ending,
                "latest_time": mark.latest_time,
            }
            for mark in self
        ]

    def digest(self) -> int:
        """Give a number that is the same for the same rows, under any names."""
        return sum(mark.digests[mark.rows] for mark in self) % 2**63

    def add(self, mark: Bookmark, replaced: Iterable[Bookmark] = ()) -> None:
        """Add a bookmark, in place of any whose rows it holds."""
        for old in replaced:
            self._marks.pop(old, None)
        self._marks[mark] = None

    def begin_session(self) -> None:
        """Note which bookmarks are earlier. Two inputs of one session are never compared."""
        self.earlier = list(self)
        self._by_start.clear()
        for mark in self:
            self._by_start[mark.name].append(mark)
            self._by_start[mark.digests.get(1)].append(mark)

    def starting_like(self, *keys: object) -> list[Bookmark]:
        """List the earlier ones with such a name or first digest that no input has carried on."""
        marks = dict.fromkeys(mark for key in keys for mark in self._by_start.get(key, ()))
        return [mark for mark in marks if mark in self._marks]
