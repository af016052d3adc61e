"""The NumPy arrays that hold a model's records."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import itertools
import mmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.compiler.layout import (
    CACHE_LINE,
    VECTOR_WIDTH,
    declared,
    is_record,
    layout,
    offset_of,
)

# Processors fetch cache lines in aligned pairs.
_ALIGNMENT = 2 * CACHE_LINE
_WORD = 8
# With room for a multiple of this many items, each group of columns is aligned as the first is.
_ROOM_STEP = _ALIGNMENT // _WORD
# Moving a large table needs its memory twice, and room that is never written needs none.
_LEAP_FROM, _LEAP_TO = 2**19, 2**20 + 2**18
# Below this, moving a table costs more than its spare room does.
_SMALL = 4096
_OWN_PAGES_FROM = 4 << 20


class Memory:
    """One record's memory. Indexing by a field's name gives a view of it.

    A column's view has one item for each of the `size` features that have room.
    """

    def __init__(self, record: Any, lanes: int, header: NDArray[np.uint8] | None = None):
        self._plan = plan = _plan_for(record, lanes)
        self._header = _aligned_zeros(plan.dtype.itemsize)[0] if header is None else header
        self.parts = {
            name: Memory(part, lanes, self._header[start:end])
            for name, part, start, end in plan.parts
        }
        self.size = self._capacity = 0
        # The groups of columns, one after another.
        self._items = self._header[:0]
        # Each is made when it is first asked for, as most never are.
        self._views: dict[str, NDArray[Any]] = {}
        if plan.columns:
            self._reallocate(_ROOM_STEP)

    @property
    def address(self) -> int:
        return int(self._header.ctypes.data)

    def __getitem__(self, name: str) -> Any:
        view = self._view(name)
        return view[: self.size] if name in self._plan.columns else view[0]

    def __setitem__(self, name: str, value: Any) -> None:
        self._view(name)[: self.size if name in self._plan.columns else 1] = value

    def cell(self, name: str) -> memoryview:
        """An integer field as a sequence of one, which is far quicker to read than a view."""
        return self._view(name).view(np.uint8).data.cast("q")

    def reserve(self, size: int) -> None:
        """Make room for `size` features. New ones start as zeros."""
        if size + VECTOR_WIDTH > self._capacity and self._plan.columns:
            room = max(size, self._capacity * (4 if size < _SMALL else 2))
            room = _LEAP_TO if room > _LEAP_FROM and size < _LEAP_TO else room
            self._reallocate((room + VECTOR_WIDTH) // _ROOM_STEP * _ROOM_STEP + _ROOM_STEP)
        self.size = max(self.size, size)

    def remove(self, features: list[int]) -> None:
        """Close up the columns over `features`."""
        kept = np.delete(np.arange(self.size), features)
        for words in self._groups():
            words[: len(kept)], words[len(kept) : self.size] = words[kept], 0
        self.size -= len(features)

    def clear(self, features: NDArray[np.int64]) -> None:
        """Set some features to zeros in every column."""
        for words in self._groups():
            # Pages that are never written cost no memory.
            words[features[words[features].any(axis=1)]] = 0

    def export(self) -> dict[str, NDArray[Any]]:
        """Copy out all lasting state, keyed by dotted field names."""
        return {name: view.copy() for name, view in self.views().items()}

    def restore(self, state: dict[str, NDArray[Any]]) -> None:
        """Take on the state that `export` gave."""
        self._reserve_for(state)
        self._fill(state)

    def rewind(self, state: dict[str, NDArray[Any]]) -> None:
        """Go back to what `export` gave earlier. Room that was made since stays, as zeros."""
        self._clear_columns()
        self._fill(state)

    def _fill(self, state: dict[str, NDArray[Any]]) -> None:
        for name, view in self.views().items():
            view[: len(state[name])] = state[name]

    def _clear_columns(self) -> None:
        """Whole-vector passes also read the padding after the last item."""
        for words in self._groups():
            words[: self.size + VECTOR_WIDTH] = 0
        for name in self.parts.keys() & self._plan.lasting:
            self.parts[name]._clear_columns()

    def _reserve_for(self, state: dict[str, NDArray[Any]]) -> None:
        inner: dict[str, dict[str, NDArray[Any]]] = {name: {} for name in self.parts}
        size = 0
        for name, values in state.items():
            # A column of records is saved field by field.
            first, _, rest = name.partition(".")
            if first in self._plan.columns:
                size = max(size, len(values))
            elif first in inner:
                inner[first][rest] = values
        self.reserve(size)
        for name, part in self.parts.items():
            part._reserve_for(inner[name])

    def views(self) -> dict[str, NDArray[Any]]:
        """What `export` copies."""
        views = {}
        for name in self._plan.lasting:
            if name in self.parts:
                inner = self.parts[name].views()
            else:
                view = self[name] if name in self._plan.columns else self._view(name)
                if not view.dtype.names:
                    views[name] = view
                inner = _leaves(view)
            views.update({f"{name}.{field}": view for field, view in inner.items()})
        return views

    def _view(self, name: str) -> NDArray[Any]:
        # Should another thread move the columns meanwhile, this dictionary is dropped with them.
        views = self._views
        if (view := views.get(name)) is None:
            if name in self._plan.columns:
                group, start = self._plan.columns[name]
                records = np.ndarray(self._capacity, group, self._items, start * self._capacity)
            else:
                records = self._header.view(self._plan.dtype)
            view = views[name] = records[name]
        return view

    def _groups(self) -> list[NDArray[np.int64]]:
        """For each group of columns, a row of words for each item."""
        return [
            np.ndarray(
                (self._capacity, size // _WORD), np.int64, self._items, start * self._capacity
            )
            for start, size in self._plan.groups
        ]

    def _reallocate(self, capacity: int) -> None:
        plan = self._plan
        items, address = _aligned_zeros(capacity * plan.item_size)
        for start, size in plan.groups if self.size else ():
            old = self._items[start * self._capacity :][: size * self.size]
            # Pages that are never written cost no memory.
            if self.size < _SMALL or old.view(np.int64).any():
                items[start * capacity :][: len(old)] = old
        # In this order, no pointer outlives its array.
        self._header.view(np.int64)[plan.pointers] = plan.places @ (capacity, 1) + address
        self._items, self._capacity, self._views = items, capacity, {}


def _leaves(records: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Give a view of each field that is no record itself, by its dotted name."""
    leaves = {}
    for name in records.dtype.names or ():
        inner = {f"{name}.{field}": view for field, view in _leaves(records[name]).items()}
        leaves.update(inner or {name: records[name]})
    return leaves


class _Plan(NamedTuple):
    """A record's layout, as `Memory` needs it. A group starts at its `start` times the capacity."""

    dtype: np.dtype[np.void]
    lasting: list[str]
    parts: list[tuple[str, Any, int, int]]  # name, record, first byte, end
    item_size: int  # of all the groups together
    groups: list[tuple[int, int]]  # start, size of an item
    columns: dict[str, tuple[np.dtype[np.void], int]]  # its group's type and start
    # For each column: the word that points to it; its group's start, and its offset in an item.
    pointers: NDArray[np.int64]
    places: NDArray[np.int64]


@functools.cache
def _plan_for(record: Any, lanes: int) -> _Plan:
    laid = layout(record, lanes)
    sizes = [group.itemsize for group in laid.groups]
    *starts, item_size = itertools.accumulate(sizes, initial=0)
    groups = zip(laid.groups, starts, strict=True)
    columns = {name: (group, start) for group, start in groups for name in group.names or ()}
    return _Plan(
        laid.dtype,
        [name for name in laid.fields if name not in declared(record, "scratch")],
        [
            (name, field.item, field.offset, field.offset + laid.dtype[name].itemsize)
            for name, field in laid.fields.items()
            if field.stride is None and is_record(field.item)
        ],
        item_size,
        list(zip(starts, sizes, strict=True)),
        columns,
        np.array([laid.fields[name].offset // _WORD for name in columns]),
        np.array([(start, offset_of(group, name)) for name, (group, start) in columns.items()]),
    )


def zeros(size: int, is_read_at_random: bool = False) -> NDArray[np.uint8]:
    """Very many bytes get pages of their own, which take memory only from use until release."""
    if size < _OWN_PAGES_FROM:
        return np.zeros(size, np.uint8)
    try:
        pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError(f"There is no room for a table of {size >> 20:,} MB.") from error
    if is_read_at_random:
        with contextlib.suppress(AttributeError, OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, np.uint8)


def _aligned_zeros(size: int) -> tuple[NDArray[np.uint8], int]:
    """So many bytes, and their address."""
    raw = zeros(size + _ALIGNMENT, is_read_at_random=True)
    address = ctypes.addressof(ctypes.c_char.from_buffer(raw.data))
    start = -address % _ALIGNMENT
    return raw[start : start + size], address + start
