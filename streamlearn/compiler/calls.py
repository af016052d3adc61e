"""Intrinsics that reach outside a unit: what the linker supplies, and what lies at an address."""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from streamlearn.compiler.arithmetic import alike
from streamlearn.compiler.layout import Column
from streamlearn.compiler.values import (
    BIT,
    DOUBLE,
    I8,
    I32,
    I64,
    POINTER,
    Intrinsic,
    bare,
    call_symbol,
    common_kind,
    described,
    kind_for,
)


def condition(symbol: str) -> Intrinsic:
    """Make a test of a constant that is linked in, so that the other branch costs nothing."""
    return Intrinsic(lambda builder: call_symbol(builder, symbol, BIT))


def foreign(symbol: str) -> Intrinsic:
    """Make a call to a function that is linked in, and returns nothing."""
    return Intrinsic(lambda builder, *values: call_symbol(builder, symbol, ir.VoidType(), *values))


@Intrinsic
def call_at(builder: Any, address: Any, *values: Any) -> Any:
    """Call the function at an address, which returns a float."""
    values = tuple(map(bare, values))
    signature = ir.FunctionType(DOUBLE, [value.type for value in values])
    return builder.call(builder.inttoptr(address, signature.as_pointer()), values)


def pointer_to(target: Any) -> Intrinsic:
    """Make a cast from an address to a record or a column."""
    return Intrinsic(lambda b, at: described(kind_for(target, 1), b.inttoptr(at, POINTER)))


words_at, floats_at = pointer_to(Column[int]), pointer_to(Column[float])
address_of = Intrinsic(lambda b, column: b.ptrtoint(column.address, I64))
byte_at = Intrinsic(lambda b, at: b.zext(b.load(b.inttoptr(at, POINTER), typ=I8), I64))

# These need no alignment.
word_at = Intrinsic(lambda b, at: b.load(b.inttoptr(at, POINTER), align=1, typ=I64))


@Intrinsic
def put_word(builder: Any, address: Any, word: Any) -> None:
    builder.store(word, builder.inttoptr(address, POINTER), align=1)


@Intrinsic
def copy_bytes(builder: Any, source: Any, target: Any, size: Any) -> None:
    pointers = (builder.inttoptr(address, POINTER) for address in (target, source))
    call_symbol(builder, "llvm.memcpy.p0.p0.i64", ir.VoidType(), *pointers, size, BIT(0))


def lifted(symbol: str, results: int = 1) -> Intrinsic:
    """Make a call that applies a linked function of floats to every lane of its arguments."""
    returned = DOUBLE if results == 1 else ir.LiteralStructType([DOUBLE] * results)

    def on_floats(builder: Any, *values: Any) -> list[Any]:
        value = call_symbol(builder, symbol, returned, *values)
        if results == 1:
            return [value]
        return [builder.extract_value(value, n) for n in range(results)]

    def emit(builder: Any, *values: Any) -> Any:
        if common_kind(*values, DOUBLE(None)) == DOUBLE:
            answers = on_floats(builder, *alike(builder, *values, least=DOUBLE))
        else:
            answers = _on_each_lane(builder, on_floats, values, results)
        return answers[0] if results == 1 else tuple(answers)

    return Intrinsic(emit)


def _on_each_lane(builder: Any, body: Any, values: Any, results: int) -> list[Any]:
    """Emit a loop over the lanes, which LLVM turns into straight vector code once it is inlined."""
    vector = common_kind(*values)

    def new_slot(value: Any = None) -> Any:
        slot = ir.IRBuilder()
        slot.position_at_start(builder.function.entry_basic_block)
        made = slot.alloca(vector)
        builder.position_at_end(builder.block)
        made.type = POINTER
        if value is not None:
            builder.store(*alike(builder, value, least=vector), made)
        return made

    def lane_of(slot: Any) -> Any:
        return builder.gep(slot, [lane], inbounds=True, source_etype=DOUBLE)

    inputs = [value if value.type == DOUBLE else new_slot(value) for value in values]
    outputs = [new_slot() for _ in range(results)]
    before = builder.block
    loop, after = builder.append_basic_block("lane"), builder.append_basic_block("lanes.done")
    builder.branch(loop)
    builder.position_at_end(loop)
    lane = builder.phi(I64)
    arguments = [x if x.type == DOUBLE else builder.load(lane_of(x), typ=DOUBLE) for x in inputs]
    for answer, output in zip(body(builder, *arguments), outputs, strict=True):
        builder.store(answer, lane_of(output))
    following = builder.add(lane, I64(1))
    lane.add_incoming(I64(0), before)
    lane.add_incoming(following, loop)
    repeat = builder.cbranch(builder.icmp_signed("<", following, I64(vector.count)), loop, after)
    repeat.set_metadata("llvm.loop", _vectorise_whole(builder.module, vector.count))
    builder.position_at_end(after)
    return [builder.load(output, typ=vector) for output in outputs]


def _vectorise_whole(module: Any, width: int) -> Any:
    # A forced width would make LLVM print a remark on each plugin that it cannot vectorise.
    settings = {"unroll.disable": [], "interleave.count": [max(width // 4, 1)]}
    hints = [
        module.add_metadata([f"llvm.loop.{name}", *map(I32, values)])
        for name, values in settings.items()
    ]
    # LLVM identifies a loop by a node that lists itself first.
    node = ir.values.MDValue(module, hints, name=str(len(module.metadata)))
    node.operands = (node, *hints)
    return node
