"""Cuts lines of libsvm or Vowpal Wabbit text into tokens, and reads their numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .compiling import helper, kernel
from .intrinsics import BYTES_SEARCHED, breaks_at, record_at, trailing_zeros, word_at
from .layout import (
    CATEGORY,
    MOST_BYTES_IN_A_NAME,
    MOST_FEATURES_IN_A_LINE,
    MOST_NAME_BYTES_IN_A_LINE,
    NAME_BYTES_IN_A_BLOCK,
    NAMESPACE,
    NUMBER,
    ROW,
    ROWS_IN_A_BLOCK,
    TOKEN,
    TOKENS_IN_A_BLOCK,
    UNSURE,
    Bytes,
    Integers,
    Records,
)
from .numerals import read_index, read_number

_TAB, _LINE_FEED, _SPACE, _BAR, _HASH, _COLON, _APOSTROPHE = b"\t\n |#:'"
_QID, _FOUR_BYTES = np.uint64(int.from_bytes(b"qid:", "little")), np.uint64(2**32 - 1)
_NOT_ASCII = bytes(range(0x80, 0x100))
# The bytes of whatever Python may read as a number, and of the words for infinity and "missing".
_IN_NUMBER = np.isin(np.arange(256), list(b"0123456789+-.,_eE" + _NOT_ASCII))
_IN_WORD = np.isin(np.arange(256), list(b"+-#/<>aefilnotuyAEFILNOTUY" + _NOT_ASCII))
_STARTS_EITHER = np.isin(np.arange(256), list(b"0123456789+-.#<inIN"))


def cut_lines() -> Any:
    return kernel(_cut_lines, "u1", int, int, int, int, ROW, TOKEN, "i8")


def _cut_lines(
    text: Bytes,
    at: int,
    size: int,
    is_vw: int,
    has_weights: int,
    rows: Records,
    tokens: Records,
    totals: Integers,
) -> int:
    """Cut a block's worth of lines, and give the number of rows. `totals` receives the rest."""
    mark = _BAR if is_vw else _HASH
    row_count = count = line = name_bytes = doubts = 0
    while at < size and row_count < ROWS_IN_A_BLOCK:
        row, first = record_at(rows, row_count), count
        row["start"], row["line"] = at, line
        start = _skip_spaces(text, at)
        at = (
            _cut_vw_head(text, at, row)
            if is_vw
            else _cut_libsvm_head(text, start, has_weights, row)
        )
        is_row = text[start] != _LINE_FEED and (text[start] != _HASH or text[at] == _BAR)
        _read_head_numbers(text, _COLON if has_weights else _SPACE, row)

        # The ends of words are found many at a time, so that no word waits for the one before.
        window, breaks = at, breaks_at(text, at, mark)
        prefix = spelt = longest = 0
        is_namespace = False
        while count - first <= MOST_FEATURES_IN_A_LINE:
            while not breaks:
                window += BYTES_SEARCHED
                breaks = breaks_at(text, window, mark)
            end = window + int(np.int64(trailing_zeros(breaks)))
            breaks &= breaks - np.uint64(1)
            if end > at or is_namespace:
                token = record_at(tokens, count)
                count += 1
                _read_token(text, at, end, is_vw, token)
                at = token["end"]
                if is_namespace:
                    doubts += token["kind"] != NUMBER
                    token["kind"], prefix = NAMESPACE, at - token["start"]
                else:
                    doubts += token["kind"] == UNSURE
                    spelt += prefix + at - token["start"]
                    longest = max(longest, prefix + at - token["start"])
            if text[end] == _LINE_FEED or (text[end] == _HASH and not is_vw):
                break
            at, is_namespace = max(at, end + 1), text[end] == _BAR

        row["is_too_big"] = (
            count - first > MOST_FEATURES_IN_A_LINE
            or spelt > MOST_NAME_BYTES_IN_A_LINE
            or longest > MOST_BYTES_IN_A_NAME
        )
        if row["is_too_big"]:
            count, spelt = first, 0
        at = _skip_to(text, at, _LINE_FEED)
        row["end"], row["stop"] = at, count
        row_count += is_row
        name_bytes += spelt
        at, line = at + 1, line + 1
        if count >= TOKENS_IN_A_BLOCK or name_bytes >= NAME_BYTES_IN_A_BLOCK:
            break
    totals[0], totals[1], totals[2], totals[3], totals[4] = count, at, line, name_bytes, doubts
    return row_count


@helper
def _cut_vw_head(text: Bytes, start: int, row: Any) -> int:
    """Find the label and the tag, and give the place where the features start."""
    stop = _skip_to(text, start, _BAR)
    tab = start
    while tab < stop and text[tab] != _TAB:
        tab += 1
    row["ignored_end"] = tab if _skip_spaces(text, start) < tab < stop else start
    start = _skip_spaces(text, tab if tab < stop else start)
    end = stop
    while end > start and text[end - 1] <= _SPACE:
        end -= 1
    last = end
    while last > start and text[last - 1] > _SPACE:
        last -= 1
    is_quoted = text[last] == _APOSTROPHE
    if not (is_quoted or text[end] == _BAR):
        last = end
    row["label_start"], row["numbers_end"] = start, last
    row["tag_start"], row["tag_end"] = last + is_quoted, end
    return stop


@helper
def _cut_libsvm_head(text: Bytes, start: int, has_weights: int, row: Any) -> int:
    """Find the label and the query, and give the place where the features start."""
    end = _end_of_word(text, start, _HASH)
    if word_at(text, start) & _FOUR_BYTES == _QID or (
        not has_weights and _colon_in(text, start, end) < end
    ):
        end = start  # There is no label.
    row["ignored_end"], row["label_start"], row["numbers_end"] = row["start"], start, end
    query = _skip_spaces(text, end)
    row["tag_start"] = row["tag_end"] = query
    if word_at(text, query) & _FOUR_BYTES == _QID:
        row["tag_start"], row["tag_end"] = query + len("qid:"), _end_of_word(text, query, _HASH)
    return int(row["tag_end"])


@helper
def _read_head_numbers(text: Bytes, mark: int, row: Any) -> None:
    """Read the label and what follows it, which spaces or a `mark` part."""
    at, count = row["label_start"], 0
    row["label_end"], row["label"], row["weight"], row["initial"] = at, math.nan, 1.0, 0.0
    while at < row["numbers_end"]:
        end = at
        while end < row["numbers_end"] and text[end] > _SPACE and text[end] != mark:
            end += 1
        number = read_number(text, at, end)
        if count == 0:
            row["label_end"], row["label"] = end, number
        elif count == 1:
            row["weight"] = number
        else:
            row["initial"] = number if count == 2 else math.nan
        at, count = _skip_spaces(text, end + int(text[end] == _COLON)), count + 1


@helper
def _read_token(text: Bytes, start: int, end: int, is_vw: int, token: Any) -> None:
    colon, value, kind = _colon_in(text, start, end), 1.0, NUMBER
    if colon < end:
        first = colon + 1
        if first == end and is_vw:
            first, end = _value_after_spaces(text, end)
        value = read_number(text, first, end)
        if math.isnan(value):
            kind = CATEGORY if is_vw and _is_surely_text(text, first, end) else UNSURE
    if not is_vw:
        token["index"], is_index = read_index(text, start, colon)
        if colon == end or not is_index:
            kind = UNSURE
    token["start"], token["colon"], token["end"] = start, colon, end
    token["kind"], token["value"] = kind, value


@helper
def _value_after_spaces(text: Bytes, at: int) -> tuple[int, int]:
    """Find a value that spaces part from its colon. A word with a colon of its own is none."""
    start = _skip_spaces(text, at)
    end = _end_of_word(text, start, _BAR)
    return (start, end) if start < end == _colon_in(text, start, end) else (at, at)


@helper
def _is_surely_text(text: Bytes, start: int, end: int) -> bool:
    may_be_number = may_be_word = start == end or _STARTS_EITHER[text[start]]
    for at in range(start, end):
        may_be_number &= _IN_NUMBER[text[at]]
        may_be_word &= _IN_WORD[text[at]]
    return not (may_be_number or may_be_word)


@helper
def _colon_in(text: Bytes, start: int, end: int) -> int:
    """Find the first colon of a word, or else its end."""
    while start < end:
        breaks = breaks_at(text, start, _COLON)
        if breaks:
            return min(start + int(np.int64(trailing_zeros(breaks))), end)
        start += BYTES_SEARCHED
    return end


@helper
def _end_of_word(text: Bytes, at: int, mark: int) -> int:
    while text[at] > _SPACE and text[at] != mark:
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
