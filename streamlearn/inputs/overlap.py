"""Finds the rows of a bookmark in an input that does not simply start with them.

The input may be a window on the same log, or have had rows corrected, removed or filled in. Rows
can also be equal by chance, as an idle sensor's are, so each match is weighed by how rare it is.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Integers
from streamlearn.errors import DataError
from streamlearn.inputs.bookmarks import Bookmark
from streamlearn.inputs.digest import Words
from streamlearn.inputs.fingerprints import Fingerprints

Flags = NDArray[np.bool_]

# Evidence is counted in bits: a match that has one chance in a thousand gives 10.
_PROOF, _MISMATCH = 30, 2
# A row that no other equals gives at least and at most so many, unless it has a date.
_LEAST_BITS, _MOST_BITS = 8, 16
# So many rows in a row are unlikely to be equal by chance, if over half of them differ.
TELLING_ROWS = 16
_MOST_SHIFTS = 8
# Where few rows are possible, every input has them all, so only the latest are searched for.
_MOST_SEARCHED = 64
# A file in which a greater share of the rows has changed is not the same one, corrected.
_MOST_CHANGED = 0.25
_MOST_IDLE_TARGETS = 3


@dataclass(frozen=True)
class Overlap:
    """An input's rows from `start` to `stop` were read under `mark`, but for the `filled` ones."""

    mark: Bookmark
    start: int
    stop: int
    filled: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    is_whole: bool = True  # the input has all the bookmark's rows
    is_edited: bool = False
    is_by_time: bool = False  # it was found among the rows that are no later than the bookmark's
    repeats_last_row: bool = False  # the row at `stop` has changed since it was read


class MixedRowsError(DataError):
    """An input holds rows that were learnt, and the new ones cannot be told from them."""

    def __init__(self, name: str, mark: Bookmark):
        super().__init__(
            f"{name} holds rows that the model has learnt, from {mark.name}, but it has changed so "
            "that the new ones cannot be told from them. Put the new rows in a file of their own, "
            "or start a new model."
        )


class Search:
    """Looks for bookmarks among the `rows` of the input `name`."""

    def __init__(self, name: str, rows: Fingerprints, has_dates: bool):
        self._name, self._rows = name, rows
        self._sorted = np.sort(rows["row"])
        # Skipped rows all hash to 0.
        counts = np.unique(self._sorted[self._sorted > 0], return_counts=True)[1].astype(float)
        equal_pairs, pairs = (counts * (counts - 1)).sum() / 2, len(rows) ** 2 / 2 + 1
        self._bits = min(math.log2(pairs / (equal_pairs + 1)), _MOST_BITS)
        if not equal_pairs:
            self._bits = _PROOF if has_dates else max(self._bits, _LEAST_BITS)

    def candidates(self, marks: list[Bookmark]) -> list[Bookmark]:
        """List the bookmarks that have a sampled row in the input, with or without its target."""
        sampled = np.array([found for mark in marks for found in mark.sample.values()], np.uint32)
        known = {*sampled[self._counts(sampled) > 0].tolist()}
        known.update(sampled[np.isin(sampled, self._rows["features"])].tolist())
        known.discard(0)
        found = [mark for mark in marks if not known.isdisjoint(mark.sample.values())]
        return found if self._bits >= _LEAST_BITS else found[-_MOST_SEARCHED:]

    def overlap(self, mark: Bookmark, are_all_old: bool = False) -> Overlap | None:
        """Find a bookmark's rows. If they `are_all_old` by their times, it need not end here."""
        places = np.array([row for row, found in mark.sample.items() if found], np.int64)
        sample = np.array([found for found in mark.sample.values() if found], np.uint32)
        size, lone = len(self._rows), self._lone_rows(sample)
        # A shift is how many rows higher up the input has a row than the bookmark has.
        shifts = self._shifts(places, sample, lone)
        shifts = [s for s in shifts if self._proves(places - s, sample, lone)]
        at_end = [s for s in shifts if self._has_end(mark.rows - s, places - s, sample)]
        if len(at_end) > 1 and self._bits < _LEAST_BITS:
            return None  # The rows repeat in a cycle.
        if not shifts:
            return None
        shift = (at_end or shifts)[0]
        is_same = self._match(places - shift, sample)
        is_inside = (places >= shift) & (places - shift < size)
        is_edited = bool((is_inside & ~is_same).any())
        found = np.where(is_same, places - shift, lone if self._bits >= _LEAST_BITS else -1)
        is_unlike = (is_inside & (found < 0)).sum() > _MOST_CHANGED * is_inside.sum() + 1
        places, moved = places[found >= 0], (places - found)[found >= 0]
        has_more_rows = (np.diff(moved) < 0).any() or (shift < 0 and is_edited)
        if are_all_old:
            if has_more_rows or size > mark.rows:
                return None
            start, stop, repeats = 0, size, False
        elif not at_end and min(size + shift, mark.rows) - max(shift, 0) < TELLING_ROWS:
            return None
        elif has_more_rows or is_unlike or not at_end:
            raise MixedRowsError(self._name, mark)
        else:
            repeats = places[-1] < mark.rows - 1 and mark.sample[mark.rows - 1] > 0
            start, stop = max(-shift, 0), min(mark.rows - shift - repeats, size)
        is_whole = moved[0] <= 0 and bool(at_end)
        filled = self.filled(mark, places, moved, stop)
        is_edited = bool((is_inside & ~is_same).sum() > repeats)
        return Overlap(mark, start, stop, filled, is_whole, is_edited, bool(repeats))

    def filled(self, mark: Bookmark, places: Integers, moved: Integers, stop: int) -> Integers:
        """Find the gaps that have targets now, given how far some rows' `places` have `moved`."""
        is_gap = self._rows["is_gap"]
        after = places.searchsorted(mark.gaps, "right")
        least, most = moved[(after - 1).clip(0)], moved[after.clip(max=len(moved) - 1)]
        is_sure = (least == most) | np.isin(mark.gaps, places)
        rows = mark.gaps - least
        has_target = (rows >= 0) & (rows < stop) & ~is_gap.take(rows, mode="clip")
        # Between two sampled rows that have moved unequally, a gap may be among the removed rows.
        is_doubtful = has_target & ~is_sure & ~is_gap.take(mark.gaps - most, mode="clip")
        is_lost = (
            np.bincount(after[is_doubtful])[after[is_doubtful]] > (most - least)[is_doubtful]
        ).any()
        earlier = is_gap[: mark.gaps[0] if len(mark.gaps) else mark.rows]
        if is_lost or (not moved.any() and earlier.sum() < mark.earlier_gaps):
            raise DataError(
                f"{self._name} has targets in rows that had none when they were read, and the "
                "model cannot tell which rows those are. Put them and any new rows in a file of "
                "their own, or start a new model."
            )
        return np.asarray(rows[has_target & is_sure])

    def overlap_of_format_2(self, mark: Bookmark, hashes: Words, windows: Words) -> Overlap | None:
        """Find a bookmark that has only an `ending`, by the hashes of rows and of their runs."""
        assert mark.ending
        lasts = np.flatnonzero(windows == mark.ending[0]) + TELLING_ROWS
        if not len(lasts):
            return None
        if len(lasts) > 1 or lasts[0] >= mark.rows:
            raise MixedRowsError(self._name, mark)
        last = int(lasts[0])
        repeats, shift = int(hashes[last]) != mark.ending[1], mark.rows - 1 - last
        self.filled(mark, np.array([mark.rows - 1]), np.array([shift]), last)
        stop = last + 1 - repeats
        return Overlap(mark, 0, stop, is_edited=not shift, repeats_last_row=repeats)

    def is_varied(self, rows: int) -> bool:
        """Say whether the first rows differ enough for a match with them to be no accident."""
        return 2 * len(np.unique(self._rows["row"][:rows])) > TELLING_ROWS

    def is_reordering(self, mark: Bookmark) -> bool:
        """Say whether all of a bookmark's sampled rows are in the input, and nearly all once."""
        counts = self._counts(np.array([*filter(None, mark.sample.values())], np.uint32))
        is_rare = self._bits >= _LEAST_BITS and (counts == 1).sum() > 0.9 * max(len(counts), 8)
        return bool(is_rare and counts.all())

    def _counts(self, sample: Fingerprints) -> Integers:
        return self._sorted.searchsorted(sample, "right") - self._sorted.searchsorted(sample)

    def _match(self, rows: Integers, sample: Fingerprints) -> Flags:
        """Say which rows are as sampled, or were so before their targets were filled in."""
        own = self._rows.take(rows, mode="clip")
        is_same = (own["row"] == sample) | (own["features"] == sample)
        return (rows >= 0) & (rows < len(self._rows)) & is_same  # type: ignore[no-any-return]

    def _lone_rows(self, sample: Fingerprints) -> Integers:
        """Give the only row that matches each of a sample, or else -1."""
        own = self._rows
        rows = np.flatnonzero(np.isin(own["row"], sample) | np.isin(own["features"], sample))
        whole, bare = own["row"][rows], own["features"][rows]
        matches = (rows[(whole == found) | (bare == found)] for found in sample)
        return np.array([match[0] if len(match) == 1 else -1 for match in matches], np.int64)

    def _shifts(self, places: Integers, sample: Fingerprints, lone: Integers) -> list[int]:
        """List the likeliest shifts: none, those of lone rows, and those of the last rows."""
        shifts, votes = np.unique((places - lone)[lone >= 0], return_counts=True)
        likely = shifts[np.argsort(-votes, kind="stable")[:_MOST_SHIFTS]]
        # The very last row may have been half written.
        run = slice(-TELLING_ROWS - 1, -1)
        fitting = places[run][-1:] - np.arange(len(self._rows)) if len(places) > 1 else likely
        for place, found in zip(places[run], sample[run], strict=True):
            fitting = fitting[self._match(place - fitting, found)]
        last = (places - lone)[lone >= 0][-2:]
        found = np.concatenate([[0], last, likely, fitting[:_MOST_SHIFTS]])
        return list(dict.fromkeys(found.tolist()))

    def _proves(self, rows: Integers, sample: Fingerprints, lone: Integers) -> bool:
        """Say whether some rows match a sample too well for chance."""
        is_same = self._match(rows, sample)
        is_differing = ~is_same & (rows >= 0) & (rows < len(self._rows))
        own, others = self._rows[rows[is_same]], self._rows[rows[is_differing & (lone < 0)]]
        idle = set((own["row"] - own["features"]).tolist())
        busy = set((others["row"] - others["features"]).tolist()) - idle
        if len(others) > 1 and len(idle) <= min(len(busy), _MOST_IDLE_TARGETS):
            return False  # Only the rows with a resting target match, as two nights would.
        # A run of equal rows counts once.
        found = sample[is_same]
        firsts = np.unique(np.column_stack([np.roll(found, 1), found]), axis=0)[:, 1]
        shares = (self._counts(firsts) - 1).clip(0) / len(self._rows)
        bits = -np.log2(shares.clip(2.0**-self._bits)).sum()
        return bool(bits - _MISMATCH * is_differing.sum() >= _PROOF)

    def _has_end(self, stop: int, rows: Integers, sample: Fingerprints) -> bool:
        """Say whether the input reaches `stop`, with at most one of the last four rows changed."""
        is_same = self._match(rows[-4:], sample[-4:]) | (rows[-4:] < 0)
        return stop <= len(self._rows) and rows[-1] >= 0 and (~is_same).sum() <= 1
