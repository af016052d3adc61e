"""A model's formulas as a graph of a few operations, which every format can express.

A number is a 64-bit float or a gap, which is NULL in SQL and NaN in ONNX. Arithmetic on a gap gives
a gap, and a comparison with one is false.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Kind = Literal["number", "truth", "time", "text"]

GAP = math.nan
# Databases limit the depth of an expression, so a long sum is a tree of short ones.
_TERMS_IN_A_SUM = 16


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """An operation on its `operands`, with any constant data in `detail`."""

    operation: str
    operands: tuple[Value, ...] = ()
    detail: Any = None

    # NumPy's numbers must leave the arithmetic to this class.
    __array_ufunc__ = None

    def __add__(self, other: Value) -> Value:
        return total([self, other])

    def __sub__(self, other: Value) -> Value:
        return self if other == 0 else Node("subtract", (self, other))

    def __rsub__(self, other: float) -> Node:
        return Node("subtract", (other, self))

    def __mul__(self, other: Value) -> Node:
        return self if other == 1 else Node("multiply", (other, self))

    def __truediv__(self, other: Value) -> Node:
        return Node("divide", (self, other))

    def __rtruediv__(self, other: float) -> Node:
        return Node("divide", (other, self))

    def __floordiv__(self, other: float) -> Node:
        return apply("floor", self / other)

    def __mod__(self, other: float) -> Value:
        return self - self // other * other

    __radd__, __rmul__ = __add__, __mul__


Value = Node | float


class Graph(NamedTuple):
    """The kind of each of the columns that go in, and the formula of each that comes out."""

    inputs: Mapping[str, Kind]
    outputs: Mapping[str, Value]


def column(name: str, kind: Kind) -> Node:
    """Read an input. A time is read as seconds since 1970, and a truth value as 0 or 1."""
    return Node("column", detail=(name, kind))


def apply(function: Literal["exp", "sin", "floor"], number: Value) -> Node:
    return Node(function, (number,))


def total(terms: Iterable[Value]) -> Value:
    """Add up any number of terms."""
    terms = list(terms)
    constant = sum(term for term in terms if not isinstance(term, Node))
    parts: list[Value] = [term for term in terms if isinstance(term, Node)]
    if constant or not parts:
        parts.insert(0, float(constant))
    if len(parts) > _TERMS_IN_A_SUM:
        starts = range(0, len(parts), _TERMS_IN_A_SUM)
        return total(total(parts[start : start + _TERMS_IN_A_SUM]) for start in starts)
    return Node("add", tuple(parts)) if parts[1:] else parts[0]


def if_less(left: Value, right: Value, then: Value, otherwise: Value) -> Value:
    """Give `then` where `left < right`, and `otherwise` elsewhere."""
    if isinstance(left, Node) or isinstance(right, Node):
        return Node("if_less", (left, right, then, otherwise))
    return then if left < right else otherwise


def larger(first: Value, second: Value) -> Value:
    return if_less(first, second, second, first)


def clipped(number: Value, low: float, high: float) -> Value:
    """Keep a number between two limits, which may be infinite. A gap stays one."""
    below_high = if_less(high, number, high, number) if high < math.inf else number
    return if_less(number, low, low, below_high) if low > -math.inf else below_high


def between(number: Value, low: float, high: float) -> Value:
    """Give a number where it lies strictly between two limits, and elsewhere a gap."""
    return if_less(low, number, if_less(number, high, number, GAP), GAP)


def filled(*choices: Value) -> Value:
    """Give the first of some numbers that is not a gap, as SQL's COALESCE does."""
    return functools.reduce(lambda rest, first: _filled(first, rest), reversed(choices))


def interpolated(number: Value, knots: Sequence[float], values: Sequence[float]) -> Node:
    """Read off the straight lines through some points. Beyond the ends they are level.

    The node's detail is the pieces: each has a start, the value there and a slope.
    """
    slopes = [
        (values[at + 1] - values[at]) / (knots[at + 1] - knots[at] or math.inf)
        for at in range(len(knots) - 1)
    ]
    pieces = list(zip(knots, values, [*slopes, 0.0], strict=True))
    return Node("pieces", (clipped(number, knots[0], knots[-1]),), pieces)


def looked_up(key: Value, keys: tuple[Any, ...], values: Iterable[Any]) -> Node:
    """Give the value that goes with a key, or a gap. Either may be numbers or text."""
    return Node("look_up", (key,), (keys, list(values)))


def picked(index: Value, values: Sequence[Any]) -> Node:
    """Give the value at a position, which counts from 0."""
    return looked_up(index, tuple(map(float, range(len(values)))), values)


def single_spaced(text: Node, most_words: int) -> Node:
    """Strip a text, and put one space between its words, at least up to `most_words`."""
    return Node("single_spaced", (text,), most_words)


def lower_case(text: Node) -> Node:
    """Put a text in lower case. Some engines change only the letters of ASCII."""
    return Node("lower_case", (text,))


def whole_number(text: Node) -> Node:
    """Read digits, perhaps followed by `.0`, as a number. Any other text is a gap."""
    return Node("whole_number", (text,))


def nodes_of(outputs: Iterable[Value]) -> list[Node]:
    """List all that some formulas need, each node after its operands."""
    found: dict[Node, None] = {}

    def visit(value: Value) -> None:
        if isinstance(value, Node) and value not in found:
            for operand in value.operands:
                visit(operand)
            found[value] = None

    for output in outputs:
        visit(output)
    return list(found)


def _filled(first: Value, rest: Value) -> Value:
    if isinstance(first, Node):
        return Node("fill", (first, rest))
    return rest if math.isnan(first) else first
