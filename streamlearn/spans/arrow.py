"""Copies a column of text out of any library that has Arrow's C stream interface."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn import spans
from streamlearn.array_types import Integers
from streamlearn.errors import UsageError

Bytes = NDArray[np.uint8]

_RELEASE = CFUNCTYPE(None, c_void_p)
_FETCH = CFUNCTYPE(c_int, c_void_p, c_void_p)
_VIEWS = b"vu"
_OFFSETS = {b"u": np.int32, b"U": np.int64}
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Stream(ctypes.Structure):
    _fields_ = (("get_schema", _FETCH), ("get_next", _FETCH))


class _Schema(ctypes.Structure):
    _fields_ = (
        ("format", c_char_p),
        ("unused", c_void_p * 6),
        ("release", _RELEASE),
        ("private", c_void_p),
    )


class _Array(ctypes.Structure):
    _fields_ = (
        *((name, c_int64) for name in ("length", "nulls", "offset", "buffer_count", "children")),
        ("buffers", POINTER(c_void_p)),
        ("unused", c_void_p * 2),
        ("release", _RELEASE),
        ("private", c_void_p),
    )


def chunks_of(column: Any) -> Iterator[tuple[Bytes, Integers, Integers]]:
    """Give the padded bytes, the starts and the ends of each chunk's texts. A null is empty."""
    capsule, schema, array = column.__arrow_c_stream__(), _Schema(), _Array()
    address = _capsule_pointer(capsule, b"arrow_array_stream")
    stream = _Stream.from_address(address)
    _require_success(stream.get_schema(address, ctypes.addressof(schema)))
    layout = schema.format
    schema.release(ctypes.addressof(schema))
    if layout != _VIEWS and layout not in _OFFSETS:
        raise UsageError(f"The column holds no plain text. Its Arrow type is {layout.decode()!r}.")
    while True:
        _require_success(stream.get_next(address, ctypes.addressof(array)))
        if not array.release:
            return
        try:
            if array.length:
                yield _from_views(array) if layout == _VIEWS else _from_offsets(array, layout)
        finally:
            array.release(ctypes.addressof(array))


def _from_views(array: _Array) -> tuple[Bytes, Integers, Integers]:
    views, bounds = array.buffers[1] + 16 * array.offset, np.zeros(array.length + 1, np.int64)
    validity = array.buffers[0] or 0 if array.nulls else 0
    size = spans.run("measure_views", array.length, views, validity, array.offset, bounds)
    data = np.empty(size + spans.PADDING, np.uint8)
    buffers = np.array([array.buffers[at] or 0 for at in range(2, array.buffer_count)], np.int64)
    spans.run("copy_views", array.length, views, buffers, bounds, data)
    return data, bounds[:-1], bounds[1:]


def _from_offsets(array: _Array, layout: bytes) -> tuple[Bytes, Integers, Integers]:
    bounds = _items(array.buffers[1], _OFFSETS[layout], array.offset, array.length + 1)
    text = _items(array.buffers[2], np.uint8, int(bounds[0]), int(bounds[-1] - bounds[0]))
    starts = bounds[:-1].astype(np.int64) - bounds[0]
    return np.pad(text, (0, spans.PADDING)), starts, starts + _unless_null(array, np.diff(bounds))


def _unless_null(array: _Array, sizes: NDArray[Any]) -> NDArray[Any]:
    if not (array.nulls and array.buffers[0]):
        return sizes
    skipped = array.offset % 8
    bits = _items(array.buffers[0], np.uint8, array.offset // 8, (skipped + array.length + 7) // 8)
    return np.where(np.unpackbits(bits, bitorder="little")[skipped:][: array.length], sizes, 0)


def _items(address: int | None, kind: Any, first: int, count: int) -> NDArray[Any]:
    """View some items of a buffer, which may be absent if it has none."""
    size = np.dtype(kind).itemsize
    # One type serves for all, as ctypes would keep a class for each length.
    whole: Any = (ctypes.c_char * 2**46).from_address(address or 0)
    return np.frombuffer(whole, kind, count, first * size) if count else np.empty(0, kind)


def _require_success(code: int) -> None:
    if code:
        raise OSError(code, "A column could not be read through Arrow's stream interface")
