"""Cached plans for reading mappings with given keys, valid until a key changes its meaning."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

from streamlearn.schema import Dates, Gaps, Numbers
from streamlearn.schema.values import PLAIN_NUMBERS, TIMES, number_in

Keys = tuple[Hashable, ...]

_MOST_PLANS = 256
_ALL = itemgetter(slice(None))


class NeedsCareError(Exception):
    """A row needs the slow path, as a cell could change what its key means or is ambiguous."""


class RowPlan:
    """Which of some `keys` hold numbers and which text, and what picks those from a row's cells."""

    __slots__ = ("head", "keys", "number_keys", "pack", "pick_numbers", "pick_texts", "text_keys")

    def __init__(
        self, keys: Keys, numbers: list[int] | None = None, texts: list[int] | None = None
    ):
        self.keys = keys
        self.pick_numbers = _ALL if numbers is None else _picker(numbers)
        self.pick_texts = _picker(texts) if texts else None
        self.number_keys: Keys = self.pick_numbers(keys)
        self.text_keys: Keys = self.pick_texts(keys) if self.pick_texts else ()
        # The encoder's: the keys as compiled code reads them, and what adds a row's numbers.
        self.head: bytes = b""
        self.pack: Callable[..., bytes] = bytes


class Meanings:
    """What each key holds. One that is not listed holds plain numbers.

    `spelt` has the numeric columns whose cells may be text or dates. The `doubtful` keys are
    declared to be categories, but have had no level yet. A blend lists its `forecasters`, since
    any other number may be a new one.
    """

    def __init__(
        self,
        texts: Iterable[Hashable],
        unused: set[Hashable],
        doubtful: set[Hashable],
        spelt: Mapping[Hashable, Numbers | Dates],
        gaps: Gaps,
        forecasters: Iterable[Hashable] | None = None,
    ):
        self._texts, self._doubtful, self._spelt, self.gaps = set(texts), doubtful, spelt, gaps
        self._texts -= unused
        self._special = self._texts | unused | doubtful
        self._known = None if forecasters is None else self._special.union(forecasters)
        self._plans: dict[Keys, RowPlan] = {}
        self._latest_plain = RowPlan(())

    def plan_for(self, keys: Keys) -> RowPlan:
        """Give the plan for some keys, in that order."""
        if self._known is not None and not self._known.issuperset(keys):
            raise NeedsCareError
        if not self._special or self._special.isdisjoint(keys):
            if keys != self._latest_plain.keys:
                self._latest_plain = RowPlan(keys)
            return self._latest_plain
        if (plan := self._plans.get(keys)) is None:
            if not self._doubtful.isdisjoint(keys):
                raise NeedsCareError
            if len(self._plans) == _MOST_PLANS:
                self._plans.clear()
            numbers = [at for at, key in enumerate(keys) if key not in self._special]
            texts = [at for at, key in enumerate(keys) if key in self._texts]
            plan = self._plans[keys] = RowPlan(keys, numbers, texts)
        return plan

    def numbers_in(self, keys: Keys, cells: Sequence[Any]) -> list[float]:
        """Read the cells of some numeric keys, with NaN for a gap."""
        numbers = list(cells)
        for at, cell in enumerate(cells):
            if type(cell) is not float:
                numbers[at] = math.nan if cell is None else self._number_in(keys[at], cell)
        if codes := self.gaps.codes:
            return [math.nan if number in codes else number for number in numbers]
        return numbers

    def levels_in(self, cells: Sequence[Any]) -> list[str]:
        """Read the cells of some text columns, with empty text for a gap."""
        level_of = self.gaps.level
        return [level_of(cell) or "" if isinstance(cell, str) else _gap(cell) for cell in cells]

    def _number_in(self, key: Hashable, cell: Any) -> float:
        kind, number = self._spelt.get(key), None
        if type(cell) in PLAIN_NUMBERS or (type(kind) is Dates and isinstance(cell, TIMES)):
            number = number_in(key, cell)
        elif kind and isinstance(cell, str):
            number = math.nan if self.gaps.has(cell) else kind.read(cell)
        if number is None:
            raise NeedsCareError
        return number


def _gap(cell: Any) -> str:
    if cell is None or (type(cell) is float and cell != cell):
        return ""
    raise NeedsCareError


def _picker(places: list[int]) -> Callable[[Any], Any]:
    """Make a function that picks the items at `places` as a tuple, even if under two."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))
