"""The types that the engine adds to numba's: vectors, and pointers to records and columns."""

from __future__ import annotations

from typing import Any, get_args, get_origin

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from streamlearn.compiler.layout import Column, Lanes, Record, is_record

POINTER = ir.IntType(8).as_pointer()


class Vector(types.Type):
    """`width` floats in one register."""

    def __init__(self, width: int):
        self.width = width
        self.llvm = ir.VectorType(ir.DoubleType(), width)
        super().__init__(f"Vector{width}")


class Mask(types.Type):
    """The result of comparing two vectors."""

    def __init__(self, width: int):
        self.width = width
        self.llvm = ir.VectorType(ir.IntType(1), width)
        super().__init__(f"Mask{width}")


class RecordPointer(types.Type):
    llvm = POINTER

    def __init__(self, record: type[Record], lanes: int):
        self.record: Any = record
        self.lanes = lanes
        super().__init__(f"{record.__name__}{lanes}")


class ColumnPointer(types.Type):
    llvm = POINTER

    def __init__(self, item: Any, stride: int = 8):
        self.item = item
        self.stride = stride
        super().__init__(f"Column({item}, {stride})")


@register_model(Vector)
@register_model(Mask)
@register_model(RecordPointer)
@register_model(ColumnPointer)
class _HeldInRegister(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any):
        super().__init__(manager, numba_type, numba_type.llvm)


def of_width(width: int) -> Any:
    return types.float64 if width == 1 else Vector(width)


def type_of(hint: Any, lanes: int) -> Any:
    """The numba type that an annotation stands for."""
    if hint == Lanes:
        return of_width(lanes)
    if is_record(hint):
        return RecordPointer(hint, lanes)
    if get_origin(hint) is Column:
        return ColumnPointer(type_of(get_args(hint)[0], lanes))
    return {float: types.float64, int: types.int64, type(None): types.none}[hint]
