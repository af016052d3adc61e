"""Looks at many items of an array at once. Each function reads its full width, wanted or not."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from .sparse_layout import KEYS_COUNTED

BYTES_SEARCHED = 16
_SPACE, _MINUS, _NINE = b" -9"


def _load(builder: Any, array: Any, at: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(array, [at]), kind.as_pointer()), align=1)


def _repeated(builder: Any, item: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(None), item, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, kind.count)(None))


def _word_at(_: Any, text: Any, at: Any) -> Any:
    """Eight bytes, the first highest."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = _load(builder, values[0], values[1], ir.IntType(64))
        return builder.bswap(word) if sys.byteorder == "little" else word

    return types.uint64(text, types.int64), generate


def _bytes_before(_: Any, text: Any, at: Any, one: Any, other: Any) -> Any:
    """How many bytes precede `one`, `other`, a space or a control. At most `BYTES_SEARCHED`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(cgutils.int8_t, BYTES_SEARCHED)
        data = _load(builder, values[0], values[1], kind)
        found = builder.icmp_unsigned("<=", data, kind([_SPACE] * BYTES_SEARCHED))
        for byte in values[2:]:
            matches = builder.icmp_unsigned("==", data, _repeated(builder, byte, kind))
            found = builder.or_(found, matches)
        return _first_of(builder, found)

    return types.int64(text, types.int64, types.uint8, types.uint8), generate


def _numeral_bytes(_: Any, text: Any, at: Any) -> Any:
    """How many bytes running are digits or among `-./`. At most `BYTES_SEARCHED`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(cgutils.int8_t, BYTES_SEARCHED)
        data = builder.sub(
            _load(builder, values[0], values[1], kind), kind([_MINUS] * BYTES_SEARCHED)
        )
        others = builder.icmp_unsigned(">", data, kind([_NINE - _MINUS] * BYTES_SEARCHED))
        return _first_of(builder, others)

    return types.int64(text, types.int64), generate


def _first_of(builder: Any, found: Any) -> Any:
    bits = builder.bitcast(found, ir.IntType(BYTES_SEARCHED))
    count = builder.cttz if sys.byteorder == "little" else builder.ctlz
    return builder.zext(count(bits, cgutils.false_bit), ir.IntType(64))


def _count_below(_: Any, keys: Any, at: Any, limit: Any) -> Any:
    """How many of `KEYS_COUNTED` keys, of 32 bits and no sign, are less than `limit`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(cgutils.int32_t, KEYS_COUNTED)
        data = _load(builder, values[0], values[1], kind)
        below = builder.icmp_unsigned("<", data, _repeated(builder, values[2], kind))
        return builder.ctpop(builder.bitcast(below, ir.IntType(KEYS_COUNTED)))

    return types.int64(keys, types.int64, types.uint32), generate


word_at: Callable[[Any, int], Any] = extending.intrinsic(_word_at)
bytes_before: Callable[[Any, int, int, int], int] = extending.intrinsic(_bytes_before)
numeral_bytes: Callable[[Any, int], int] = extending.intrinsic(_numeral_bytes)
count_below: Callable[[Any, int, Any], int] = extending.intrinsic(_count_below)
