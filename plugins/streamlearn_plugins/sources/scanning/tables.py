"""Compiled readers of plain CSV and of flat JSON Lines. `tabular/scanning.py` calls them.

Numbers go straight into a matrix. Any other cell gets a code, which its column gives to each
distinct text. A reader stops at the first row that needs more care.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .compiling import helper, kernel
from .hashing import mix
from .numerals import read_number
from .table_layout import (
    DISTINCT,
    DOUBTS,
    ENTRY,
    ESSENTIALS,
    FEATURES,
    KEYS,
    MOST_DISTINCT,
    MOST_DISTINCT_IN_A_COLUMN,
    MOST_DOUBTS,
    MOST_ROWS,
    QUOTE,
    SEED,
    SEPARATOR,
    SIZE,
    TABLE_SLOTS,
    WIDTH,
    Bytes,
)
from .vectors import BYTES_SEARCHED, bytes_before, word_at

_LINE_FEED, _SPACE, _TAB, _QUOTE, _BACKSLASH, _COMMA, _COLON = b'\n \t"\\,:'
_OPEN, _CLOSE, _MINUS, _POINT, _ZERO, _NINE, _N, _A = b"{}-.09NA"
_NULL, _TRUE, _FALSE, _NAN = (int.from_bytes(word) for word in (b"null", b"true", b"false", b"NaN"))
_STOP = -1


class _Scan(NamedTuple):
    text: Bytes
    facts: Any
    slots: Any  # of each column or key: a number's place, or the complement of a coded column's
    absent: Any
    starts: Any
    features: Any  # by row
    essentials: Any  # by column, as are the codes
    codes: Any
    table: Any
    entries: Any
    levels: Any  # how many codes each column has given; last, the keys
    unsure: Any


def scan_csv() -> Any:
    return _compiled(_read_csv_row)


def scan_json() -> Any:
    return _compiled(_read_json_row)


def _compiled(read_row: Callable[[_Scan, int, int], int]) -> Any:
    def read_rows(  # type: ignore[no-untyped-def]
        text, facts, slots, absent, starts, x, y, codes, table, entries, levels, unsure, lines, ends
    ):
        scan = _Scan(
            text, facts, slots, absent, starts, x, y, codes, table, entries, levels, unsure
        )
        # The spellings of the keys come in the first entries, and take the first codes.
        for key in range(facts[KEYS]):
            _code_of(scan, facts[WIDTH], entries[key * ENTRY], entries[key * ENTRY + 1])
        at = row = 0
        while at < facts[SIZE] and row < facts[MOST_ROWS]:
            starts[row], distinct, doubts = at, facts[DISTINCT], facts[DOUBTS]
            end = read_row(scan, row, at)
            if end == _STOP:
                facts[DISTINCT], facts[DOUBTS] = distinct, doubts
                break
            at, row = end, row + 1
        starts[row] = at
        _list_texts(scan, lines, ends)
        return row

    items = "u1", "i8", "i8", "f8", "i8", "f8", "f8", "i4", "i4", "i8", "i8", "i8", "u1", "i8"
    return kernel(read_rows, *items)


@helper
def _list_texts(scan: _Scan, lines: Bytes, ends: Any) -> None:
    """Copy out the distinct texts, one to a line, column by column. `ends` start as zeros."""
    entries, first, last = scan.entries, scan.facts[KEYS] * ENTRY, scan.facts[DISTINCT] * ENTRY
    for entry in range(first, last, ENTRY):
        ends[entries[entry + 2]] += entries[entry + 1] - entries[entry] + 1
    at = 0
    for column in range(scan.facts[WIDTH]):
        ends[column], at = at, at + ends[column]
    for entry in range(first, last, ENTRY):
        start, at = entries[entry], ends[entries[entry + 2]]
        size = entries[entry + 1] - start
        for byte in range(size):
            lines[at + byte] = scan.text[start + byte]
        lines[at + size], ends[entries[entry + 2]] = _LINE_FEED, at + size + 1


@helper
def _read_csv_row(scan: _Scan, row: int, at: int) -> int:
    """It has a cell for each column, on one line; at least one number; and no stray quote."""
    text, width, has_number = scan.text, scan.facts[WIDTH], False
    separator, quote = np.uint8(scan.facts[SEPARATOR]), np.uint8(scan.facts[QUOTE])
    for column in range(width):
        slot, start, is_quoted = scan.slots[column], at, text[at] == quote
        if slot >= 0:
            start += is_quoted
            value, at = read_number(text, start)
            if value == value:
                has_number = True
            elif at > start:
                if not _doubt(scan, row, slot, start, at):
                    return _STOP
            elif text[at] == _N and text[at + 1] == _A:
                at += 2
            _store(scan, row, slot, value)
            if is_quoted and text[at] != quote:
                return _STOP
            at += is_quoted
        else:
            while text[at] == quote:
                at = _find(text, at + 1, quote, quote)
                if text[at] != quote:
                    return _STOP
                at += 1
            if not is_quoted:
                at = _find(text, at, separator, quote)
            if not _store_code(scan, row, ~slot, start, at):
                return _STOP
        if text[at] != (separator if column < width - 1 else _LINE_FEED):
            return _STOP
        at += 1
    return at if has_number else _STOP


@helper
def _read_json_row(scan: _Scan, row: int, at: int) -> int:
    """It is one object, whose keys are known. Python checks the cells that get codes."""
    text, numbers = scan.text, scan.facts[FEATURES] + scan.facts[ESSENTIALS]
    for slot in range(numbers):
        _store(scan, row, slot, scan.absent[slot])
    for column in range(scan.facts[WIDTH] - numbers):
        scan.codes[column * scan.facts[MOST_ROWS] + row] = -1
    mark = _OPEN
    while text[at] == mark:
        start, mark = _skip_spaces(text, at + 1), _COMMA
        at = _end_of_string(text, start)
        key = _STOP if at == _STOP else _code_of(scan, scan.facts[WIDTH], start, at)
        if not 0 <= key < scan.facts[KEYS] or text[at] != _COLON:
            return _STOP
        slot, start = scan.slots[key], _skip_spaces(text, at + 1)
        if slot >= 0:
            at = _read_json_number(scan, row, slot, start)
        else:
            is_string = text[start] == _QUOTE
            marks = np.uint8(_COMMA), np.uint8(_CLOSE)
            at = _end_of_string(text, start) if is_string else _find(text, start, *marks)
            if at != _STOP and not _store_code(scan, row, ~slot, start, at):
                return _STOP
        if at == _STOP:
            return _STOP
        at = _skip_spaces(text, at)
    is_whole = mark == _COMMA and text[at] == _CLOSE and text[at + 1] == _LINE_FEED
    return at + 2 if is_whole else _STOP


@helper
def _read_json_number(scan: _Scan, row: int, slot: int, start: int) -> int:
    text = scan.text
    first = at = start + (text[start] == _MINUS)
    while _ZERO <= text[at] <= _NINE:
        at += 1
    if at > first:
        has_no_fraction = text[at] == _POINT and not _ZERO <= text[at + 1] <= _NINE
        if has_no_fraction or (text[first] == _ZERO and at > first + 1):
            return _STOP
        value, end = read_number(text, start)
        if value != value and not _doubt(scan, row, slot, start, end):
            return _STOP
        # An integer has no negative zero.
        value, at = 0.0 if value == 0.0 and end == at else value, end
    elif _head(text, start, 4) == _NULL:
        value, at = math.nan, start + 4
    elif _head(text, start, 4) == _TRUE:
        value, at = 1.0, start + 4
    elif _head(text, start, 5) == _FALSE:
        value, at = 0.0, start + 5
    elif _head(text, start, 3) == _NAN and slot < scan.facts[FEATURES]:
        value, at = math.nan, start + 3
    else:
        return _STOP
    _store(scan, row, slot, value)
    return at


@helper
def _end_of_string(text: Bytes, at: int) -> int:
    if text[at] != _QUOTE:
        return _STOP
    while True:
        at = _find(text, at + 1, np.uint8(_QUOTE), np.uint8(_BACKSLASH))
        if text[at] != _BACKSLASH or text[at + 1] == _LINE_FEED:
            return at + 1 if text[at] == _QUOTE else _STOP
        at += 1


@helper
def _skip_spaces(text: Bytes, at: int) -> int:
    while text[at] == _SPACE or text[at] == _TAB:
        at += 1
    return at


@helper
def _find(text: Bytes, at: int, one: Any, other: Any) -> int:
    """The first of `one`, `other` and the end of the line."""
    while True:
        count = bytes_before(text, at, one, other)
        at += count
        if count < BYTES_SEARCHED:
            if (text[at] == one) | (text[at] == other) | (text[at] == _LINE_FEED):
                return at
            at += 1


@helper
def _head(text: Bytes, at: int, size: int) -> Any:
    """Up to seven bytes as a number. It takes two steps, because a shift by 64 is undefined."""
    return np.int64(word_at(text, at) >> np.uint64(8) >> np.uint64(56 - 8 * size))


@helper
def _store(scan: _Scan, row: int, slot: int, value: float) -> None:
    features = scan.facts[FEATURES]
    if slot < features:
        scan.features[row * features + slot] = value
    else:
        scan.essentials[(slot - features) * scan.facts[MOST_ROWS] + row] = value


@helper
def _doubt(scan: _Scan, row: int, slot: int, start: int, end: int) -> bool:
    """Leave a number to Python, if there is room to."""
    at = 4 * scan.facts[DOUBTS]
    scan.unsure[at], scan.unsure[at + 1] = row, slot
    scan.unsure[at + 2], scan.unsure[at + 3] = start, end
    scan.facts[DOUBTS] += 1
    return scan.facts[DOUBTS] < MOST_DOUBTS  # type: ignore[no-any-return]


@helper
def _store_code(scan: _Scan, row: int, column: int, start: int, end: int) -> bool:
    code = _code_of(scan, column, start, end)
    scan.codes[column * scan.facts[MOST_ROWS] + row] = code
    return code != _STOP


@helper
def _code_of(scan: _Scan, column: int, start: int, end: int) -> int:
    """A new text takes its column's next code, if there is room."""
    text, entries, at = scan.text, scan.entries, start
    mixed = np.uint64(scan.facts[SEED]) ^ np.uint64(column) << np.uint64(40)
    while end - at > 7:
        mixed, at = mix(mixed, word_at(text, at)), at + 8
    hashed = np.int64(mix(mixed, np.uint64(_head(text, at, end - at) << 3 | (end - at))))
    place = hashed & (TABLE_SLOTS - 1)
    while scan.table[place]:
        entry = (scan.table[place] - 1) * ENTRY
        other = entries[entry]
        is_alike = entries[entry + 4] == hashed and entries[entry + 2] == column
        if is_alike and entries[entry + 1] - other == end - start:
            # Each step of the hash can be undone, so the last few bytes need no comparing.
            same = 0
            while start + same < at and word_at(text, start + same) == word_at(text, other + same):
                same += 8
            if start + same == at:
                return entries[entry + 3]  # type: ignore[no-any-return]
        place = (place + 1) & (TABLE_SLOTS - 1)
    if scan.facts[DISTINCT] == MOST_DISTINCT or scan.levels[column] == MOST_DISTINCT_IN_A_COLUMN:
        return _STOP
    entry, code = scan.facts[DISTINCT] * ENTRY, scan.levels[column]
    entries[entry], entries[entry + 1], entries[entry + 2] = start, end, column
    entries[entry + 3], entries[entry + 4] = code, hashed
    scan.levels[column] += 1
    scan.facts[DISTINCT] += 1
    scan.table[place] = scan.facts[DISTINCT]
    return code  # type: ignore[no-any-return]
