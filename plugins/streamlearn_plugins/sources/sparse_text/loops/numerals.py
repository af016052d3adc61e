"""Reads decimal numbers in compiled code, exactly as Python's `float` does or not at all."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .compiling import helper
from .intrinsics import leading_zeros, trailing_zeros, word_at
from .layout import Bytes

_POINT, _PLUS, _MINUS, _ZERO, _E = b".+-0e"
_LOWER_CASE = 0x20
_POINT_AS_DIGIT, _SEVEN = np.uint64(_POINT ^ _ZERO), np.uint64(7)
_DIGITS_IN_A_WORD = 19
_EXACT_INTEGERS = np.uint64(2**53)
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])
_DIVISORS = np.concatenate([_EXACT_POWERS[:8], -_EXACT_POWERS[:8]])
# Within these powers of ten, no result is subnormal or infinite.
_GREATEST_POWER = 280
_TEN, _HALF_WORD, _LOW_HALF = np.uint64(10), np.uint64(32), np.uint64(2**32 - 1)
_SMALL_POWERS = np.array([10**power for power in range(9)], np.uint64)
# In each byte of a word: the digit 0, what takes 10 or more to the top bit, and that bit.
_ZEROS, _PAST_NINE, _TOP_BITS = (np.uint64(int(byte * 8, 16)) for byte in ("30", "76", "80"))
_PAIRS, _FOURS = np.uint64(0x00FF00FF00FF00FF), np.uint64(0x0000FFFF0000FFFF)


def _power_of_ten(power: int) -> tuple[int, float]:
    """Its first 63 bits, rounded down, and the worth of a unit in the high word of a product."""
    shift = 62 - math.floor(power * math.log2(10))
    numerator = 10 ** max(power, 0) << max(shift, 0)
    return numerator // (10 ** max(-power, 0) << max(-shift, 0)), math.ldexp(1.0, 64 - shift)


_POWERS = [_power_of_ten(power) for power in range(-_GREATEST_POWER, _GREATEST_POWER + 1)]
_POWER_BITS = np.array([bits for bits, _ in _POWERS], np.uint64)
_POWER_UNITS = np.array([unit for _, unit in _POWERS])


@helper
def read_number(text: Bytes, start: int, end: int) -> float:
    """Read the word from `start` to `end`. Give NaN unless the answer is sure to be Python's."""
    is_minus = text[start] == _MINUS
    size = end - start - is_minus
    # Most numbers fit in eight bytes, which are read together.
    if 0 < size <= 8:
        word = (word_at(text, start + is_minus) ^ _ZEROS) << np.uint64(64 - 8 * size)
        point = _non_digits(word) >> np.uint64(7)
        has_point, in_point = np.uint64(point != 0), point * np.uint64(0xFF)
        before = point - has_point
        strays = point & before | word & in_point ^ point * _POINT_AS_DIGIT
        if strays == 0 and size > np.int64(has_point):
            digits = _value_of(word & ~(before | in_point) | (word & before) << np.uint64(8))
            places = leading_zeros(point) >> np.uint64(3) & _SEVEN
            divisor: float = _DIVISORS[places + np.uint64(8 * is_minus)]
            return float(np.int64(digits)) / divisor
    number, at = _any_number(text, start)
    return number if at == end else math.nan


@helper
def read_index(text: Bytes, start: int, end: int) -> tuple[Any, bool]:
    """Read the word from `start` to `end` as a whole number, and tell whether it surely is one."""
    index, at = _read_digits(text, start, np.uint64(0))
    return index, at == end and 0 < end - start <= _DIGITS_IN_A_WORD


@helper
def _any_number(text: Bytes, at: int) -> tuple[float, int]:
    sign, start = _read_sign(text, at)
    digits, at = _read_digits(text, start, np.uint64(0))
    count, power = at - start, 0
    if text[at] == _POINT:
        digits, end = _read_digits(text, at + 1, digits)
        count, power, at = count + end - at - 1, at + 1 - end, end
    if count == 0:
        return math.nan, at
    while count > _DIGITS_IN_A_WORD and (text[start] == _ZERO or text[start] == _POINT):
        count -= text[start] == _ZERO
        start += 1
    if text[at] | _LOWER_CASE == _E:
        direction, start = _read_sign(text, at + 1)
        exponent, at = _read_digits(text, start, np.uint64(0))
        if not 0 < at - start < 5:
            return math.nan, at
        power += direction * int(np.int64(exponent))
    if count > _DIGITS_IN_A_WORD or abs(power) > _GREATEST_POWER:
        return math.nan, at
    if digits > _EXACT_INTEGERS or abs(power) >= len(_EXACT_POWERS):
        return sign * _long_number(digits, power), at
    # Both operands are exact, so the one rounding is the right one.
    exact, scale = float(np.int64(digits)), _EXACT_POWERS[abs(power)]
    return sign * (exact / scale if power < 0 else exact * scale), at


@helper
def _long_number(digits: Any, power: int) -> float:
    """Bracket `digits * 10**power` between integers. If both round alike, that is the answer."""
    if digits == 0:
        return 0.0
    shift = leading_zeros(digits)
    digits <<= shift
    unit: float = _POWER_UNITS[power + _GREATEST_POWER] / float(np.uint64(1) << shift)
    bits = _POWER_BITS[power + _GREATEST_POWER]
    high, low = digits >> _HALF_WORD, digits & _LOW_HALF
    upper, lower = bits >> _HALF_WORD, bits & _LOW_HALF
    # The product's high word. Each of four parts that were left out is less than 1.
    least = np.int64(high * upper + (high * lower >> _HALF_WORD) + (low * upper >> _HALF_WORD))
    return float(least) * unit if float(least) == float(least + 4) else math.nan


@helper
def _read_sign(text: Bytes, at: int) -> tuple[int, int]:
    is_minus = text[at] == _MINUS
    return 1 - 2 * is_minus, at + (is_minus | (text[at] == _PLUS))


@helper
def _read_digits(text: Bytes, at: int, number: Any) -> tuple[Any, int]:
    """Append a run of digits to `number`, eight at a time, and give the end of the run."""
    count = 8
    while count == 8:
        word = word_at(text, at) ^ _ZEROS
        count = int(np.int64(trailing_zeros(_non_digits(word)))) >> 3
        if count == 0:
            break
        more = _value_of(word << np.uint64(64 - 8 * count))
        number, at = number * _SMALL_POWERS[np.uint64(count)] + more, at + count
    return number, at


@helper
def _non_digits(word: Any) -> Any:
    """The top bit of each such byte. It is sure up to the first that is not ASCII."""
    return (word + _PAST_NINE | word) & _TOP_BITS


@helper
def _value_of(word: Any) -> Any:
    word = (word * _TEN + (word >> np.uint64(8))) & _PAIRS
    word = (word * np.uint64(100) + (word >> np.uint64(16))) & _FOURS
    return (word * np.uint64(10_000) + (word >> _HALF_WORD)) & _LOW_HALF
