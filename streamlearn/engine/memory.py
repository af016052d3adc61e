"""The NumPy arrays that hold a model's records."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import itertools
import mmap
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.compiler.layout import (
    CACHE_LINE,
    VECTOR_WIDTH,
    Field,
    is_record,
    layout,
    offset_of,
)

# Numbers and arrays by their fields' names. A record within, or a column of records, is a `State`.
State = dict[str, Any]

# Processors fetch cache lines in aligned pairs.
_ALIGNMENT = 2 * CACHE_LINE
_WORD = 8
# With room for a multiple of this many items, each group of columns is aligned as the first is.
_ROOM_STEP = _ALIGNMENT // _WORD
# Below this, moving a table costs more than its spare room does.
_SMALL = 4096
_OWN_PAGES_FROM, _HUGE_PAGES_FROM = 128 << 10, 4 << 20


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

    @property
    def fields(self) -> Mapping[str, Field]:
        return self._plan.fields

    def __getitem__(self, name: str) -> Any:
        view = self._view(name)
        return view[: self.size] if name in self._plan.columns else view[0]

    def __setitem__(self, name: str, value: Any) -> None:
        self._view(name)[: self.size if name in self._plan.columns else 1] = value

    def cell(self, name: str) -> memoryview:
        """View an integer field as a sequence of one item, which is very quick to read."""
        return self._view(name).view(np.uint8).data.cast("q")

    def size_in_bytes(self) -> int:
        """Count the bytes of the features that have room, and of the record itself."""
        return len(self._header) + self._column_bytes()

    def reserve(self, size: int, room: int = 0) -> None:
        """Make room for `size` features, which start as zeros. A move leaves at least `room`."""
        if size + VECTOR_WIDTH > self._capacity and self._plan.columns:
            room = max(size, room, self._capacity * (4 if size < _SMALL else 2))
            self._reallocate((room + VECTOR_WIDTH) // _ROOM_STEP * _ROOM_STEP + _ROOM_STEP)
        self.size = max(self.size, size)

    def remove(self, features: Any) -> None:
        """Delete some features from every column. The later ones move up."""
        self.close_up(features, self.size)
        self.size -= len(features)

    def truncate(self, size: int) -> None:
        """Drop the features from `size` on."""
        for words in self._groups():
            words[size : self.size] = 0
        self.size = min(self.size, size)

    def close_up(self, features: Any, end: int) -> None:
        """Move the items before `end` up over `features`, and leave zeros behind them."""
        kept = np.delete(np.arange(end), features)
        for words in self._groups():
            words[: len(kept)], words[len(kept) : end] = words[kept], 0

    def clear(self, features: NDArray[np.int64]) -> None:
        """Set some features to zeros in every column."""
        for words in self._groups():
            # Pages that are never written cost no memory.
            words[features[words[features].any(axis=1)]] = 0

    def state(self, with_derived: bool = False, is_stored: bool = False) -> State:
        """Give the saved fields, as views that are valid until the next change.

        If the state `is_stored` in a file, private values that are no longer needed are zeroed.
        """
        state: State = {}
        for name, field in self._plan.lasting[with_derived].items():
            if name in self.parts:
                state[name] = self.parts[name].state(with_derived, is_stored)
            elif is_record(field.item):
                state[name] = _fields_of(self[name], field.item, is_stored)
            else:
                state[name] = self[name] if self[name].ndim else self[name].item()
        return _without_private(state, self._plan.fields) if is_stored else state

    def restore(self, state: Mapping[str, Any], with_derived: bool = False) -> None:
        """Load a `state`, or raise ValueError. A part that is None is left as it is."""
        for name in self._plan.lasting[with_derived]:
            if name in self.parts:
                if state[name] is not None:
                    self.parts[name].restore(state[name], with_derived)
            elif name in self._plan.columns:
                self.reserve(size := _length(state[name]))
                _fill(self[name][:size], state[name], name)
            else:
                _fill(self._view(name)[0, ...], state[name], name)

    def reset(self) -> None:
        """Drop all the items, and set the lasting fields to zeros."""
        self.truncate(0)
        for name in self._plan.lasting[True]:
            if name in self.parts:
                self.parts[name].reset()
            elif name not in self._plan.columns:
                self[name] = 0

    def erase(self) -> None:
        """Set the lasting columns to zeros, with the padding that whole-vector passes read."""
        for words in self._groups():
            words[: self.size + VECTOR_WIDTH] = 0
        for name in self.parts.keys() & self._plan.lasting[True]:
            self.parts[name].erase()

    def _column_bytes(self) -> int:
        return self.size * self._plan.item_size + sum(
            p._column_bytes() for p in self.parts.values()
        )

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
        """View each group of columns as a matrix of words, with a row for each item."""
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
            if self.size < _SMALL or old.view(np.uint64).max():
                items[start * capacity :][: len(old)] = old
        # In this order, no pointer outlives its array.
        self._header.view(np.int64)[plan.pointers] = plan.places @ (capacity, 1) + address
        self._items, self._capacity, self._views = items, capacity, {}


def copied(state: Any) -> Any:
    """Copy the arrays in nested dictionaries and lists. Large ones of zeros take no memory."""
    if isinstance(state, np.ndarray):
        is_blank = state.nbytes > _OWN_PAGES_FROM and not state.any()
        return np.zeros(state.shape, state.dtype) if is_blank else state.copy()
    if isinstance(state, dict):
        return {name: copied(value) for name, value in state.items()}
    if isinstance(state, list) and state and isinstance(state[0], dict):
        return list(map(copied, state))
    return state


def _fields_of(records: NDArray[Any], record: Any, is_stored: bool) -> State:
    """Give a column of records field by field."""
    fields = layout(record, 1).fields
    state = {
        name: _fields_of(records[name], field.item, is_stored)
        if is_record(field.item)
        else records[name]
        for name, field in fields.items()
    }
    return _without_private(state, fields) if is_stored else state


def _without_private(state: State, fields: Mapping[str, Field]) -> State:
    for name in (name for name, field in fields.items() if "private" in field.marks):
        is_needed = np.array(state["count"])[..., None] < state[name].shape[-1]
        state[name] = np.where(is_needed, state[name], 0.0)
    return state


def _length(column: Any) -> int:
    return _length(next(iter(column.values()), ())) if isinstance(column, dict) else len(column)


def _fill(view: NDArray[Any], saved: Any, name: str) -> None:
    if view.dtype.names:
        for field in view.dtype.names:
            _fill(view[field], saved[field], f"{name}.{field}")
        return
    values = np.asarray(saved)
    if values.shape != view.shape or values.dtype.kind not in ("i", view.dtype.kind):
        raise ValueError(f"{name} does not fit")
    # Pages that are never written cost no memory.
    if len(view.shape) == 0 or len(view) < _SMALL or values.any() or view.any():
        view[...] = values


class _Plan(NamedTuple):
    """A record's layout, as `Memory` needs it. A group starts at its `start` times the capacity."""

    dtype: np.dtype[np.void]
    fields: dict[str, Field]
    lasting: dict[bool, dict[str, Field]]  # without those that are derived, and with them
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
    lasting = {name: field for name, field in laid.fields.items() if "scratch" not in field.marks}
    return _Plan(
        laid.dtype,
        laid.fields,
        {False: {n: f for n, f in lasting.items() if "derived" not in f.marks}, True: lasting},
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
    """Allocate `size` zero bytes. A large array takes memory only where it is written."""
    if size < _OWN_PAGES_FROM:
        return np.zeros(size, np.uint8)
    try:
        pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError(f"There is no room for a table of {size >> 20:,} MB.") from error
    if is_read_at_random and size >= _HUGE_PAGES_FROM:
        with contextlib.suppress(AttributeError, OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, np.uint8)


def _aligned_zeros(size: int) -> tuple[NDArray[np.uint8], int]:
    """Allocate aligned zero bytes, and give them with their address."""
    raw = zeros(size + _ALIGNMENT, is_read_at_random=True)
    address = ctypes.addressof(ctypes.c_char.from_buffer(raw.data))
    start = -address % _ALIGNMENT
    return raw[start : start + size], address + start
