"""What a stage's expressions stand for while it is translated, and how they reach memory.

A number is an LLVM value, whose type says all: a bit, a word, a float, or a vector of floats or of
bits. A record or a column is an address with a description.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, get_args, get_origin

from llvmlite import ir

from streamlearn.compiler.layout import VECTOR_WIDTH, Column, Lanes, is_record, layout

BIT, I8, I32, I64 = map(ir.IntType, (1, 8, 32, 64))
DOUBLE, POINTER = ir.DoubleType(), ir.PointerType()
WIDE = ir.VectorType(DOUBLE, VECTOR_WIDTH)
_WORD = 8
_IN_COLUMN = "an item of a column"


@dataclass(frozen=True)
class RecordAt:
    record: Any
    lanes: int
    address: Any = None


@dataclass(frozen=True)
class ColumnAt:
    item: Any  # a kind
    stride: int = _WORD
    address: Any = None


Address = RecordAt | ColumnAt


@dataclass(frozen=True)
class Intrinsic:
    """A function that only stages can call. Its code is `emit(builder, *values)`."""

    emit: Callable[..., Any]

    def __call__(self, *values: Any) -> Any:
        raise NotImplementedError


def floats(width: int) -> Any:
    return DOUBLE if width == 1 else ir.VectorType(DOUBLE, width)


def width_of(*kinds: Any) -> int:
    return max(getattr(kind, "count", 1) for kind in kinds)


def kind_for(hint: Any, lanes: int) -> Any:
    """Give an annotation's kind: an LLVM type, or a record or column with no address."""
    if hint == Lanes:
        return floats(lanes)
    if is_record(hint):
        return RecordAt(hint, lanes)
    if get_origin(hint) is Column:
        return ColumnAt(kind_for(get_args(hint)[0], lanes))
    return {float: DOUBLE, int: I64, bool: BIT, type(None): ir.VoidType()}[hint]


def kind_of(value: Any) -> Any:
    return replace(value, address=None) if isinstance(value, Address) else value.type


def common_kind(*values: Any) -> Any:
    """Give the narrowest of a bit, a word, a float and the vectors that holds all `values`."""
    return max(map(kind_of, values), key=lambda kind: (width_of(kind), kind == DOUBLE, kind == I64))


def held_as(kind: Any) -> Any:
    """Give the LLVM type in which a value of some kind is held."""
    return POINTER if isinstance(kind, Address) else kind


def bare(value: Any) -> Any:
    """Give a value as LLVM holds it: for a record or a column, its address."""
    return value.address if isinstance(value, Address) else value


def described(kind: Any, value: Any) -> Any:
    """Wrap an address as a record or a column of some kind. A number stays as it is."""
    return replace(kind, address=value) if isinstance(kind, Address) else value


def shuffle(builder: Any, vector: Any, positions: list[int]) -> Any:
    if len(positions) == 1:
        return builder.extract_element(vector, I32(positions[0]))
    return builder.shuffle_vector(vector, vector, ir.VectorType(I32, len(positions))(positions))


def convert(builder: Any, value: Any, kind: Any) -> Any:
    """Widen a number, which never loses a fraction. A vector repeats what is narrower."""
    have = kind_of(value)
    if have == kind:
        return value
    if have == BIT:
        return convert(builder, builder.zext(value, I64), kind)
    if have == I64 and kind == floats(width_of(kind)):
        return convert(builder, builder.sitofp(value, DOUBLE), kind)
    count, width = width_of(have), width_of(kind)
    if have != floats(count) or kind != floats(width) or count > width:
        raise TypeError(f"{have} is given where {kind} is needed")
    if count == 1:
        value = builder.insert_element(ir.VectorType(DOUBLE, 1)(ir.Undefined), value, I32(0))
    return shuffle(builder, value, [*range(count)] * (width // count))


def call_symbol(builder: Any, name: str, result: Any, *values: Any) -> Any:
    values = tuple(map(bare, values))
    function = builder.module.globals.get(name) or ir.Function(
        builder.module, ir.FunctionType(result, [value.type for value in values]), name
    )
    return builder.call(function, values)


def offset(builder: Any, address: Any, size: Any) -> Any:
    return builder.gep(address, [size], source_etype=I8)


def item_address(builder: Any, column: ColumnAt, index: Any) -> Any:
    size = builder.mul(convert(builder, index, I64), I64(column.stride))
    return offset(builder, column.address, size)


def get_item(builder: Any, column: ColumnAt, index: Any) -> Any:
    return _load(builder, item_address(builder, column, index), column.item, _IN_COLUMN)


def set_item(builder: Any, column: ColumnAt, index: Any, value: Any) -> None:
    _store(builder, item_address(builder, column, index), column.item, _IN_COLUMN, value)


def get_field(builder: Any, record: RecordAt, name: str) -> Any:
    field, address, kind = _field(builder, record, name)
    if field.stride and field.in_place:
        return described(kind, address)
    return _load(builder, address, kind, name)


def set_field(builder: Any, record: RecordAt, name: str, value: Any) -> None:
    _store(builder, *_field(builder, record, name)[1:], name, value)


def _field(builder: Any, record: RecordAt, name: str) -> tuple[Any, Any, Any]:
    field = layout(record.record, record.lanes).fields[name]
    item = kind_for(field.item, record.lanes)
    address = builder.gep(record.address, [I64(field.offset)], inbounds=True, source_etype=I8)
    return field, address, item if field.stride is None else ColumnAt(item, field.stride)


def _load(builder: Any, address: Any, kind: Any, place: str) -> Any:
    if isinstance(kind, RecordAt):
        return described(kind, address)
    value = builder.load(address, align=_WORD, typ=held_as(kind))
    _mark(builder, value, place)
    return described(kind, value)


def _store(builder: Any, address: Any, kind: Any, place: str, value: Any) -> None:
    _mark(builder, builder.store(bare(convert(builder, value, kind)), address, align=_WORD), place)


def _mark(builder: Any, access: Any, place: str) -> None:
    """Tell LLVM that fields of different names never overlap, nor any field with a column."""
    tags, node = vars(builder.module).setdefault("tags", {}), builder.module.add_metadata
    if place not in tags:
        kind = node([place, node(["streamlearn"]), I64(0)])
        tags[place] = node([kind, kind, I64(0)])
    access.set_metadata("tbaa", tags[place])
