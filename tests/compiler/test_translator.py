"""A stage means what it would in Python, or is refused."""

import ctypes
import itertools
import math

import numpy as np
import pytest

from streamlearn.compiler import backend
from streamlearn.compiler.translator import translate
from streamlearn.engine.stages.basics import out_of_line

VALUES = {
    int: (-7, -2, -1, 0, 1, 3, 8),
    float: (-2.5, -0.0, 0.0, 1.0, 3.75, math.inf, math.nan),
}
C_TYPES = {int: ctypes.c_int64, float: ctypes.c_double}


def compiled(function):
    code = backend.assemble([translate({"probe": function}, 1)], ["probe"])
    library = backend.load(code, {}, ["probe"])
    *arguments, result = map(C_TYPES.get, function.__annotations__.values())
    entry = ctypes.CFUNCTYPE(result, *arguments)(library["probe"])
    entry.library = library
    return entry


def division(a: int, b: int) -> float:
    return 1000 * (a // b) + 10 * (a % b) + a / b if b else 0.5


def bits(a: int, b: int) -> int:
    return (a >> 1 ^ b << 3) & (a | -b) + ((a > 0) | (b > 0)) - abs(a) * -(b < a)


def comparisons(x: float, y: float) -> int:
    return (x < y) + 2 * (x <= y) + 4 * (x == y) + 8 * (x != y) + 16 * (0 < x <= y) + 32 * (not x)


def operands_of_logic(a: int, x: float) -> float:
    return (a and x) + 10 * (x or a) + 100 * (a > 0 and a < 5 and a or -1)  # noqa: RUF021


def conversions(a: int, x: float) -> float:
    if not abs(x) < math.inf or (a and not x):
        return float(a > 0)
    return int(x) + 10 * math.ceil(x) + 100 * bool(x) + math.pow(2.0, a)


def ranges(start: int, stop: int, step: int) -> int:
    seen = last = 0
    for last in range(start, stop, step or 2):
        seen = (seen * 3 + last) % 1009
        stop += 1
    for _ in range(stop):
        seen += 1
    return seen * 100 + last


def leaving_loops(a: int, b: int) -> int:
    total = 0
    while True:
        for at in range(a, 9):
            if at == b:
                break
            if at % 2:
                continue
            total += at
            if total > 15:
                return -total
        a += 4
        doubled = 2 * total
        if a > 6:
            break
    return doubled


def _ordered(a, b):
    if a < b:
        return a, b
    return b, a


@out_of_line
def _scaled(value: float, factor: int) -> float:
    return value * factor


def calls(a: int, x: float) -> float:
    low, high = _ordered(a, x)
    low, high = high, low
    return _scaled(low, 2) - _scaled(a, a) + _ordered(high, 1)[1]


@pytest.mark.parametrize(
    "function",
    [division, bits, comparisons, operands_of_logic, conversions, ranges, leaving_loops, calls],
)
def test_it_gives_what_python_gives(function):
    *kinds, _ = function.__annotations__.values()
    cases = list(itertools.product(*map(VALUES.get, kinds)))
    found = list(itertools.starmap(compiled(function), cases))
    np.testing.assert_allclose(found, list(itertools.starmap(function, cases)), rtol=1e-15)


def unset(a: int) -> int:
    if a:
        b = 1
    return b


def changes_type(a: int) -> float:
    total = 0
    for _ in range(a):
        total += 0.5
    return total


def drops_a_fraction(a: int) -> int:
    return a / 2


def makes_a_list(a: int) -> int:
    return [a][0]


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (unset, "`b` is not set on every path"),
        (changes_type, "double is given where i64 is needed"),
        (drops_a_fraction, "double is given where i64 is needed"),
        (makes_a_list, r"(?s)a stage cannot use `\[a\]`.*test_translator.py:\d+"),
    ],
)
def test_the_rest_is_refused(function, reason):
    with pytest.raises((TypeError, NameError, NotImplementedError), match=reason):
        compiled(function)
