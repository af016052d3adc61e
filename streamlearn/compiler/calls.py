"""Intrinsics that reach outside a unit: what the linker supplies, and what lies at an address."""

from __future__ import annotations

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from streamlearn.compiler.intrinsics import (
    BIT,
    DOUBLE,
    I32,
    I64,
    Intrinsic,
    broadcast,
    call_symbol,
    define,
    widest,
    width_of,
)
from streamlearn.compiler.layout import Column
from streamlearn.compiler.types import POINTER, Vector, type_of


def constant(symbol: str, index: int = 0) -> Intrinsic:
    """Reads one float of a table that never changes while compiled code runs."""

    def emit(builder: Any, _: Any) -> Any:
        table = builder.module.globals.get(symbol)
        if table is None:
            table = ir.GlobalVariable(builder.module, DOUBLE, symbol)
            table.global_constant = True
        value = builder.load(builder.gep(table, [I64(index)]))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    return define(lambda: types.float64, emit)


def condition(symbol: str) -> Intrinsic:
    """Asks a question whose answer is linked in, so that the other branch costs nothing."""
    return define(lambda: types.boolean, lambda builder, _: call_symbol(builder, symbol, BIT))


def procedure(symbol: str) -> Intrinsic:
    """Calls a function of another unit, for its effect."""

    def emit(builder: Any, _: Any, *values: Any) -> None:
        call_symbol(builder, symbol, ir.VoidType(), *values)

    return define(lambda *_: types.none, emit)


def foreign(symbol: str, result: Any) -> Intrinsic:
    """Calls a function of C. Its `result` is `float`, `int` for a word, "int" for C's, or None."""
    held = {float: DOUBLE, int: I64, "int": I32, None: ir.VoidType()}[result]

    def emit(builder: Any, _: Any, *values: Any) -> Any:
        value = call_symbol(builder, symbol, held, *values)
        return result and (builder.sext(value, I64) if held == I32 else value)

    return define(
        lambda *_: {float: types.float64, None: types.none}.get(result, types.int64), emit
    )


def _call_at(builder: Any, _: Any, address: Any, *values: Any) -> Any:
    signature = ir.FunctionType(DOUBLE, [value.type for value in values])
    return builder.call(builder.inttoptr(address, signature.as_pointer()), values)


def pointer_to(target: Any) -> Intrinsic:
    """Takes an address for that of a record, or of a column."""
    return define(lambda _: type_of(target, 1), lambda b, _, at: b.inttoptr(at, POINTER))


# call_at(address, *arguments): calls a function that gives a float.
call_at = define(lambda *_: types.float64, _call_at)
words_at = pointer_to(Column[int])
byte_at = define(
    lambda _: types.int64, lambda b, _, at: b.zext(b.load(b.inttoptr(at, POINTER)), I64)
)


def _big_endian_at(builder: Any, _: Any, address: Any) -> Any:
    word = builder.load(builder.inttoptr(address, I64.as_pointer()))
    return builder.bswap(word) if sys.byteorder == "little" else word


# big_endian_at(address): an aligned word, with its first byte highest.
big_endian_at = define(lambda _: types.int64, _big_endian_at)


def lifted(symbol: str, results: int = 1) -> Intrinsic:
    """Calls a function of floats on every lane of its arguments."""
    returned = DOUBLE if results == 1 else ir.LiteralStructType([DOUBLE] * results)

    def on_floats(builder: Any, *values: Any) -> list[Any]:
        value = call_symbol(builder, symbol, returned, *values)
        return [value] if results == 1 else cgutils.unpack_tuple(builder, value, results)

    def emit(builder: Any, operands: Any, *values: Any) -> Any:
        values = tuple(v if v.type != I64 else builder.sitofp(v, DOUBLE) for v in values)
        if width_of(*operands) == 1:
            answers = on_floats(builder, *values)
        else:
            answers = _on_each_lane(builder, on_floats, values, widest(*operands), results)
        return answers[0] if results == 1 else answers

    def result(*operands: Any) -> Any:
        return widest(*operands) if results == 1 else types.UniTuple(widest(*operands), results)

    return define(result, emit)


def _on_each_lane(builder: Any, body: Any, values: Any, vector: Vector, results: int) -> list[Any]:
    """Emit a loop over the lanes, which LLVM turns into straight vector code once it is inlined."""

    def lane_of(slot: Any) -> Any:
        return builder.gep(builder.bitcast(slot, DOUBLE.as_pointer()), [lane], inbounds=True)

    inputs = [
        cgutils.alloca_once_value(builder, broadcast(builder, value, vector.width))
        if isinstance(value.type, ir.VectorType)
        else value
        for value in values
    ]
    outputs = [cgutils.alloca_once(builder, vector.llvm) for _ in range(results)]
    before = builder.block
    loop, after = builder.append_basic_block("lane"), builder.append_basic_block("lanes.done")
    builder.branch(loop)
    builder.position_at_end(loop)
    lane = builder.phi(I64)
    arguments = [x if x.type == DOUBLE else builder.load(lane_of(x)) for x in inputs]
    for answer, output in zip(body(builder, *arguments), outputs, strict=True):
        builder.store(answer, lane_of(output))
    following = builder.add(lane, I64(1))
    lane.add_incoming(I64(0), before)
    lane.add_incoming(following, loop)
    repeat = builder.cbranch(builder.icmp_signed("<", following, I64(vector.width)), loop, after)
    repeat.set_metadata("llvm.loop", _vectorise_whole(builder.module, vector.width))
    builder.position_at_end(after)
    return [builder.load(output) for output in outputs]


def _vectorise_whole(module: Any, width: int) -> Any:
    settings = {"unroll.disable": [], "vectorize.width": [width], "interleave.count": [1]}
    hints = [
        module.add_metadata([f"llvm.loop.{name}", *map(I32, values)])
        for name, values in settings.items()
    ]
    # LLVM identifies a loop by a node that lists itself first.
    node = ir.values.MDValue(module, hints, name=str(len(module.metadata)))
    node.operands = (node, *hints)
    return node
