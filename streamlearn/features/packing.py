"""Packs one mapping into the bytes that `loops/mappings.py` reads."""

from __future__ import annotations

import functools
import struct
from array import array
from collections.abc import Callable
from typing import Any

from streamlearn import spans
from streamlearn.contracts.texts import UNPAIRED
from streamlearn.features.plans import NeedsCareError, RowPlan
from streamlearn.features.reading import SplitRow
from streamlearn.features.space import FeatureSpace

# The table's address, and how many numbers, levels and words of names there are.
_HEAD = struct.Struct("4q")
_END = ("\0" * spans.PADDING,)
_NO_PLAN = RowPlan((object(),))


class Packer:
    """Packs mappings into bytes, and caches the latest, as a row is predicted and then learnt."""

    def __init__(self, space: FeatureSpace):
        self._space = space
        self.expire()

    def expire(self) -> None:
        """Drop the cached mapping, after a key has changed its meaning."""
        self._latest: tuple[RowPlan, Any, bytes] = _NO_PLAN, None, b""

    def packed(self, x: Any) -> bytes:
        """Pack a mapping or a `SplitRow`. Return no bytes if the row needs the slow path."""
        plan, latest_cells, packed = self._latest
        try:
            keys, cells = tuple(x), tuple(x.values())
            if keys != plan.keys:
                self._meanings = self._space.reader.meanings()
                return self._packed_cells(self._meanings.plan_for(keys), cells)
            return packed if cells == latest_cells else self._packed_cells(plan, cells)
        except (NeedsCareError, AttributeError, TypeError, ValueError):
            return self._packed_split(x) if type(x) is SplitRow else b""

    def cleaned(self) -> bytes:
        """Pack the latest mapping again, with its levels cleaned."""
        return self._packed_cells(*self._latest[:2], cleans=True)

    def _packed_cells(self, plan: RowPlan, cells: tuple[Any, ...], cleans: bool = False) -> bytes:
        """Pack a mapping. Plain numbers and text go as they are, with no loop in Python."""
        meanings, numbers = self._meanings, plan.pick_numbers(cells)
        is_usual = meanings.gaps.is_usual
        try:
            # Only Python's own numbers add up to a float.
            is_plain = is_usual and type(sum(numbers, 0.0)) is float
        except (TypeError, OverflowError):
            is_plain = False
        if not is_plain:
            numbers = meanings.numbers_in(plan.number_keys, numbers)
        if not plan.head:
            self._add_head(plan)
        if not plan.pick_texts:
            packed = plan.head + plan.pack(True, *numbers)
        else:
            levels = plan.pick_texts(cells)
            try:
                text = "\0".join(levels + _END) if is_usual and not cleans else ""
            except TypeError:
                text = ""
            if is_clean := text.count("\0") != len(levels) + spans.PADDING:
                text = "\0".join((*meanings.levels_in(levels), *_END))
            packed = plan.head + plan.pack(is_clean, *numbers) + text.encode("utf-8", UNPAIRED)
        self._latest = plan, cells, packed
        return packed

    def _packed_split(self, row: SplitRow) -> bytes:
        plan = RowPlan(tuple(row.numbers))
        plan.text_keys = tuple(row.texts)
        self._add_head(plan)
        text = "\0".join((*row.texts.values(), *_END)).encode("utf-8", UNPAIRED)
        return plan.head + plan.pack(True, *row.numbers.values()) + text

    def _add_head(self, plan: RowPlan) -> None:
        """Lay a plan's keys out as `loops/mappings.py` reads them."""
        keys, vocabulary = plan.number_keys, self._space.vocabulary
        try:
            names = "\0".join(keys + _END)  # type: ignore[arg-type]
        except TypeError:
            names = ""
        if names.count("\0") != len(keys) + spans.PADDING:
            names = "\0".join((*vocabulary.spellings(keys), *_END))
        spelt = names.encode("utf-8", UNPAIRED)
        head = _HEAD.pack(vocabulary.address, len(keys), len(plan.text_keys), len(spelt) // 8)
        if plan.text_keys:
            head += array("q", map(self._space.texts.__getitem__, plan.text_keys)).tobytes()
        plan.head = head + spelt[: len(spelt) // 8 * 8]
        plan.pack = _packer(len(keys))


def cells_in(packed: bytes) -> int:
    """Count the numbers and the levels of a packed mapping."""
    return sum(_HEAD.unpack_from(packed)[1:3])


@functools.lru_cache(maxsize=4096)
def _packer(numbers: int) -> Callable[..., bytes]:
    """Make a function that packs whether the levels are clean, and then `numbers` floats."""
    return struct.Struct(f"q{numbers}d").pack
