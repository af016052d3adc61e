"""Cuts lines of libsvm or Vowpal Wabbit text into tokens, and reads their numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .compiling import helper, prefetch, record_at
from .numerals import DIGITS_IN_A_WORD, read_many_digits, read_number
from .sparse_layout import (
    CATEGORY,
    MOST_BYTES_IN_A_NAME,
    MOST_FEATURES_IN_A_LINE,
    MOST_NAME_BYTES_IN_A_LINE,
    NAMESPACE,
    NUMBER,
    ROWS_IN_A_BLOCK,
    UNSURE,
    Records,
)
from .table_layout import Bytes
from .vectors import BYTES_SEARCHED, bytes_before

_NAME_BYTES_IN_A_BLOCK = 8 << 20
_LINE_FEED, _SPACE, _BAR, _HASH, _COLON = b"\n |#:"
# A block does not fit the cache, so what lies this far ahead is sent for.
TOKENS_AHEAD, BYTES_AHEAD = 64, 1024
_QID = tuple(b"qid:")
# How the numbers that only Python reads can start, and the short words for "missing" or infinity.
_STARTS_NUMBER = np.isin(np.arange(256), list(b"0123456789+-."))
_STARTS_WORD = np.isin(np.arange(256), list(b"nNiI#<"))
_LONGEST_WORD = len("infinity")


def read_tokens(
    text: Bytes, length: int, is_vw: int, rows: Records, tokens: Records, totals: Any
) -> int:
    """Give the number of rows. `totals` receives the tokens, and then the rest of a `Scan`."""
    mark = _BAR if is_vw else _HASH
    at = row_count = count = line = name_bytes = 0
    is_plain = True
    while at < length and row_count < ROWS_IN_A_BLOCK and name_bytes < _NAME_BYTES_IN_A_BLOCK:
        row, first = record_at(rows, row_count), count
        row["start"], row["line"] = at, line
        at = start = _skip_spaces(text, at)
        at = _skip_to(text, at, _BAR) if is_vw else _skip_libsvm_head(text, at)
        is_row = text[start] != _LINE_FEED and (text[start] != _HASH or text[at] == _BAR)
        # A word that touches the bar is the tag, so the head has to show it.
        row["head_end"] = at + (text[at] == _BAR and at > start and text[at - 1] > _SPACE)
        label, end = read_number(text, row["start"])
        is_alone = end <= row["head_end"] <= end + (text[end] == _SPACE)
        row["label"] = label if is_alone else math.nan

        prefix = spelt = longest = 0
        while count - first <= MOST_FEATURES_IN_A_LINE:
            at = _skip_spaces(text, at)
            byte = text[at]
            if byte == _LINE_FEED or (byte == mark and not is_vw):
                break
            prefetch(tokens, count + TOKENS_AHEAD)
            prefetch(text, at + BYTES_AHEAD)
            token = record_at(tokens, count)
            count += 1
            at = _read_token(text, at + (byte == mark), mark, token)
            size = at - token["start"]
            is_plain &= token["kind"] != UNSURE
            if byte == mark:
                is_plain &= token["kind"] == NUMBER
                token["kind"], prefix = NAMESPACE, size
            else:
                spelt += prefix + size
                longest = max(longest, prefix + size)

        is_too_big = (
            count - first > MOST_FEATURES_IN_A_LINE
            or spelt > MOST_NAME_BYTES_IN_A_LINE
            or longest > MOST_BYTES_IN_A_NAME
        )
        if is_too_big:
            count, spelt = first, 0
        at = _skip_to(text, at, _LINE_FEED)
        row["end"], row["stop"], row["is_too_big"] = at, count, is_too_big
        row_count += is_row
        name_bytes += spelt
        at, line = at + 1, line + 1
    totals[0], totals[1], totals[2], totals[3], totals[4] = count, at, line, name_bytes, is_plain
    return row_count


@helper
def _read_token(text: Bytes, at: int, mark: int, token: Any) -> int:
    start, index, is_index = at, np.uint64(0), False
    if mark != _BAR:
        index, at = read_many_digits(text, at, index)
        is_index = 0 < at - start <= DIGITS_IN_A_WORD and text[at] == _COLON
    count = 0 if is_index else BYTES_SEARCHED
    while count == BYTES_SEARCHED:
        count = bytes_before(text, at, mark, _COLON)
        at += count
    colon, value, kind = at, 1.0, NUMBER
    if text[at] == _COLON:
        first = _start_of_value(text, at + 1) if mark == _BAR else at + 1
        value, at = read_number(text, first)
        while _is_within_token(text, at, mark):
            value, at = math.nan, at + 1
        if value != value:
            size, initial = at - first, text[first]
            is_short = size <= _LONGEST_WORD and _STARTS_WORD[initial]
            is_text = mark == _BAR and size > 0 and not (is_short or _STARTS_NUMBER[initial])
            kind = CATEGORY if is_text else UNSURE
    token["start"], token["colon"], token["end"] = start, colon, at
    token["kind"] = kind if mark == _BAR or is_index else UNSURE
    token["index"], token["value"] = index, value
    return at


@helper
def _start_of_value(text: Bytes, start: int) -> int:
    """Vowpal Wabbit lets spaces follow a colon. A word with a colon of its own is no value."""
    if text[start] > _SPACE:
        return start
    at = word = _skip_spaces(text, start)
    while _is_within_token(text, at, _BAR):
        if text[at] == _COLON:
            return start
        at += 1
    return word if at > word else start


@helper
def _skip_libsvm_head(text: Bytes, start: int) -> int:
    at = start
    while _is_within_token(text, at, _HASH):
        if text[at] == _COLON:
            at = start  # There is no label.
            break
        at += 1
    end, at = at, _skip_spaces(text, at)
    for byte in _QID:
        if text[at] != byte:
            return end
        at += 1
    while _is_within_token(text, at, _HASH):
        at += 1
    return at


@helper
def _skip_spaces(text: Bytes, at: int) -> int:
    while text[at] <= _SPACE and text[at] != _LINE_FEED:
        at += 1
    return at


@helper
def _skip_to(text: Bytes, at: int, byte: int) -> int:
    while text[at] != byte and text[at] != _LINE_FEED:
        at += 1
    return at


@helper
def _is_within_token(text: Bytes, at: int, mark: int) -> Any:
    return text[at] > _SPACE and text[at] != mark
