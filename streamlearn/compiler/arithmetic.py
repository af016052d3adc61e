"""Python's operators and a few of its functions, on the numbers of a stage.

They mean what they do in Python, except that integers have 64 bits and nothing raises. Fusing a
multiplication with an addition is the only liberty taken, so sums keep their order and a model does
not depend on how its rows were batched.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Callable
from typing import Any

from streamlearn.compiler.values import (
    BIT,
    DOUBLE,
    I64,
    call_symbol,
    common_kind,
    convert,
    width_of,
)

_ON_FLOATS: dict[type, str] = {ast.Add: "fadd", ast.Sub: "fsub", ast.Mult: "fmul", ast.Div: "fdiv"}
_ON_BITS: dict[type, str] = {ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor"}
_ON_WORDS = {**_ON_BITS, ast.Mult: "mul", ast.LShift: "shl", ast.RShift: "ashr"}
# Only these may be assumed not to overflow, since hashes multiply.
_COUNTING: dict[type, str] = {ast.Add: "add", ast.Sub: "sub"}
COMPARISONS = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}


def alike(builder: Any, *values: Any, least: Any = I64) -> list[Any]:
    """Convert values to one common type, which is at least as wide as `least`."""
    kind = common_kind(*values, least(None))
    return [convert(builder, value, kind) for value in values]


def binary(builder: Any, operator: type, left: Any, right: Any) -> Any:
    """Emit a binary operator, given as its `ast` class."""
    least = DOUBLE if operator is ast.Div else BIT if operator in _ON_BITS else I64
    left, right = alike(builder, left, right, least=least)
    if left.type not in (BIT, I64):
        return getattr(builder, _ON_FLOATS[operator])(left, right, flags=("contract",))
    if operator in _COUNTING:
        return getattr(builder, _COUNTING[operator])(left, right, flags=("nsw",))
    if operator in (ast.FloorDiv, ast.Mod):
        quotient, rest = _divide(builder, left, right)
        return rest if operator is ast.Mod else quotient
    return getattr(builder, _ON_WORDS[operator])(left, right)


def _divide(builder: Any, left: Any, right: Any) -> tuple[Any, Any]:
    """Emit `divmod`. The processor rounds towards zero, and Python rounds down."""
    quotient, rest = builder.sdiv(left, right), builder.srem(left, right)
    is_over = builder.and_(
        truth(builder, rest), compare(builder, "<", builder.xor(rest, right), I64(0))
    )
    return (
        builder.sub(quotient, builder.zext(is_over, I64)),
        builder.select(is_over, builder.add(rest, right), rest),
    )


def compare(builder: Any, symbol: str, left: Any, right: Any) -> Any:
    left, right = alike(builder, left, right)
    if left.type == I64:
        return builder.icmp_signed(symbol, left, right)
    return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, left, right)


def truth(builder: Any, value: Any) -> Any:
    return value if value.type == BIT else compare(builder, "!=", value, I64(0))


def negative(builder: Any, value: Any) -> Any:
    (value,) = alike(builder, value)
    return builder.neg(value) if value.type == I64 else builder.fneg(value, flags=("contract",))


def llvm_function(name: str) -> Callable[..., Any]:
    """Make the emitter of one of LLVM's own functions of floats."""

    def emit(builder: Any, *values: Any) -> Any:
        values = tuple(alike(builder, *values, least=DOUBLE))
        kind = values[0].type
        suffix = "f64" if kind == DOUBLE else f"v{width_of(kind)}f64"
        return call_symbol(builder, f"llvm.{name}.{suffix}", kind, *values)

    return emit


def _absolute(builder: Any, value: Any) -> Any:
    if value.type == I64:
        return builder.select(compare(builder, "<", value, I64(0)), builder.neg(value), value)
    return llvm_function("fabs")(builder, value)


def _integer(builder: Any, value: Any) -> Any:
    return builder.fptosi(value, I64) if value.type == DOUBLE else convert(builder, value, I64)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    abs: _absolute,
    bool: truth,
    int: _integer,
    float: lambda builder, value: convert(builder, value, DOUBLE),
    math.ceil: lambda builder, value: _integer(builder, llvm_function("ceil")(builder, value)),
    math.cos: llvm_function("cos"),
    math.sin: llvm_function("sin"),
    math.log10: llvm_function("log10"),
    math.pow: llvm_function("pow"),
}
