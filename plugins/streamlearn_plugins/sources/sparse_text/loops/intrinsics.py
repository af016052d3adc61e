"""What numba cannot say of bits and pointers. Each access touches its full width, wanted or not."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

BYTES_SEARCHED = 64
_SPACE = ord(" ")


def _pointer(builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.bitcast(builder.gep(array, [at]), kind.as_pointer())


def _record_at(_: Any, records: Any, at: Any) -> Any:
    """Give `records[at]` without copying it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(values[0], [values[1]])

    return records.dtype(records, types.int64), generate


def _word_at(_: Any, text: Any, at: Any) -> Any:
    """Read eight bytes, the first lowest."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(builder, ir.IntType(64), *values), align=1)

    return types.uint64(text, types.int64), generate


def _set_word(_: Any, text: Any, at: Any, word: Any) -> Any:
    """Write eight bytes, the lowest first."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(builder, ir.IntType(64), *values[:2]), align=1)

    return types.void(text, types.int64, types.uint64), generate


def _breaks_at(_: Any, text: Any, at: Any, mark: Any) -> Any:
    """Give a bit for each of `BYTES_SEARCHED` bytes, set for a space, a control or `mark`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(ir.IntType(8), BYTES_SEARCHED)
        data = builder.load(_pointer(builder, kind, *values[:2]), align=1)
        first = builder.insert_element(kind(None), values[2], ir.IntType(32)(0))
        marks = builder.shuffle_vector(
            first, first, ir.VectorType(ir.IntType(32), kind.count)(None)
        )
        is_space = builder.icmp_unsigned("<=", data, kind([_SPACE] * kind.count))
        is_break = builder.or_(is_space, builder.icmp_unsigned("==", data, marks))
        return builder.bitcast(is_break, ir.IntType(kind.count))

    return types.uint64(text, types.int64, types.uint8), generate


def _leading_zeros(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, _, values: builder.ctlz(*values, ir.IntType(1)(0))


def _trailing_zeros(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, _, values: builder.cttz(*values, ir.IntType(1)(0))


leading_zeros: Callable[[Any], Any] = extending.intrinsic(_leading_zeros)
trailing_zeros: Callable[[Any], Any] = extending.intrinsic(_trailing_zeros)
record_at: Callable[[Any, int], Any] = extending.intrinsic(_record_at)
word_at: Callable[[Any, int], Any] = extending.intrinsic(_word_at)
set_word: Callable[[Any, int, Any], None] = extending.intrinsic(_set_word)
breaks_at: Callable[[Any, int, int], Any] = extending.intrinsic(_breaks_at)
