"""The NumPy arrays that hold a model's records."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.compiler.layout import CACHE_LINE, VECTOR_WIDTH, declared, is_record, layout

# Processors fetch cache lines in aligned pairs.
_ALIGNMENT = 2 * CACHE_LINE
# Moving a large table needs its memory twice, and room that is never written needs none.
_LEAP_FROM, _LEAP_TO = 2**19, 2**20 + 2**18
# A small table's columns are allocated together, which is quicker; a large one's move one by one.
_SMALL = 1024


class Memory:
    """One record's memory. Indexing by a field's name gives a view of it.

    A column's view has one item for each of the `size` features that have room.
    """

    def __init__(self, record: Any, lanes: int, header: NDArray[np.void] | None = None):
        self._layout = layout(record, lanes)
        self._scratch = declared(record, "scratch")
        self._header = (
            next(_aligned_zeros(1, [self._layout.dtype]))[0] if header is None else header
        )
        self._fields = {name: self._header[name] for name in self._layout.fields}
        self.parts = {
            name: Memory(field.item, lanes, self._fields[name])
            for name, field in self._layout.fields.items()
            if field.stride is None and is_record(field.item)
        }
        self.size = 0
        self._capacity = 0
        self._columns: dict[str, NDArray[Any]] = {}
        # The memory of each group of columns, under the name of its first.
        self._blocks: dict[str, NDArray[np.void]] = {}
        self._reallocate(VECTOR_WIDTH)

    @property
    def address(self) -> int:
        return int(self._header.ctypes.data)

    def __getitem__(self, name: str) -> Any:
        if name in self._columns:
            return self._columns[name][: self.size]
        return self._fields[name][0]

    def __setitem__(self, name: str, value: Any) -> None:
        (self[name] if name in self._columns else self._fields[name])[:] = value

    def cell(self, name: str) -> memoryview:
        """An integer field as a sequence of one, which is far quicker to read than a view."""
        return self._header.view(np.uint8)[self._layout.fields[name].offset :][:8].data.cast("q")

    def reserve(self, size: int) -> None:
        """Make room for `size` features. New ones start as zeros."""
        if size > self._capacity:
            room = max(size, 2 * self._capacity)
            room = _LEAP_TO if room > _LEAP_FROM and size < _LEAP_TO else room
            self._reallocate(room // VECTOR_WIDTH * VECTOR_WIDTH + VECTOR_WIDTH)
        self.size = max(self.size, size)

    def remove(self, features: list[int]) -> None:
        """Close up the columns over `features`."""
        kept = np.delete(np.arange(self.size), features)
        for block in self._blocks.values():
            words = block.view(np.int64).reshape(len(block), -1)
            words[: len(kept)], words[len(kept) : self.size] = words[kept], 0
        self.size -= len(features)

    def export(self) -> dict[str, NDArray[Any]]:
        """Copy out all lasting state, keyed by dotted field names."""
        return {name: view.copy() for name, view in self.views().items()}

    def restore(self, state: dict[str, NDArray[Any]]) -> None:
        """Take on the state that `export` gave."""
        self._reserve_for(state, "")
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
        for column in self._columns.values():
            column[: self.size + VECTOR_WIDTH] = 0
        for name in self.parts.keys() - self._scratch:
            self.parts[name]._clear_columns()

    def _reserve_for(self, state: dict[str, NDArray[Any]], prefix: str) -> None:
        sizes = [len(state[prefix + name]) for name in self._columns if prefix + name in state]
        self.reserve(max(sizes, default=0))
        for name, part in self.parts.items():
            part._reserve_for(state, f"{prefix}{name}.")

    def views(self) -> dict[str, NDArray[Any]]:
        """What `export` copies."""
        views = {}
        for name in self._layout.fields:
            if name in self._scratch:
                continue
            if name in self.parts:
                inner = self.parts[name].views()
            else:
                view = self[name] if name in self._columns else self._header[name]
                if not view.dtype.names:
                    views[name] = view
                inner = {field: view[field] for field in view.dtype.names or ()}
            views.update({f"{name}.{field}": view for field, view in inner.items()})
        return views

    def _reallocate(self, capacity: int) -> None:
        groups = self._layout.groups
        batches = [groups] if capacity <= _SMALL else [[group] for group in groups]
        for block, address in (made for b in batches if b for made in _aligned_zeros(capacity, b)):
            fields: Any = block.dtype.fields
            old = self._blocks.get(first := next(iter(fields)), block)[: self.size].view(np.int64)
            # Pages that are never written cost no memory.
            if self.size and old.any():
                block[: self.size].view(np.int64)[:] = old
            self._blocks[first] = block
            for name, (_, offset, *_) in fields.items():
                # In this order, the pointer never outlives the array.
                self._fields[name][0] = address + offset
                self._columns[name] = block[name]
        self._capacity = capacity


def _aligned_zeros(
    count: int, dtypes: list[np.dtype[np.void]]
) -> Iterator[tuple[NDArray[np.void], int]]:
    """An array of each type, and its address, from one allocation."""
    sizes = [count * dtype.itemsize for dtype in dtypes]
    raw = np.zeros(sum(sizes) + _ALIGNMENT * len(sizes), np.uint8)
    address, start = raw.ctypes.data, 0
    for dtype, size in zip(dtypes, sizes, strict=True):
        start += -(address + start) % _ALIGNMENT
        yield np.ndarray(count, dtype, raw, start), address + start
        start += size
