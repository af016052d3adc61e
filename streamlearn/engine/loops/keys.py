"""What the reader of dictionaries makes of its keys' own text: a quick look-up, and their order."""

from __future__ import annotations

from streamlearn.compiler import cpython
from streamlearn.compiler.calls import big_endian_at, byte_at
from streamlearn.compiler.intrinsics import copy_item, filled, prefetch, tail, where, wide
from streamlearn.compiler.layout import VECTOR_WIDTH, Column
from streamlearn.engine.dictionary_state import Memo, Reader
from streamlearn.engine.stages.basics import out_of_line

_WORD = 8
_NOWHERE = -1
_POSITIVE = 2**63 - 1
ODD = 0x2545F4914F6CDD1D
# A float holds this many of a word's bits exactly.
_HINT_BITS = 53
# Ranking by counting is quadratic, but has no branches and uses vectors.
_MOST_RANKED = 400


def spell(reader: Reader, at: int, key: int) -> None:
    """Note the UTF-8 of a key that is plain text, and send for its entry in the memo."""
    text = 0
    if cpython.type_of(key) == reader.objects.str_type:
        text = cpython.utf8(key, tail(reader.length, at))
        if not text:
            cpython.clear_error()
    text, length = 0 if text % _WORD else text, reader.length[at]
    reader.text[at], reader.place[at] = text, _NOWHERE
    if text and length < 2 * _WORD:
        start, end = _word_of(text, length, 0), _word_of(text, length, 1) | length
        mixed = (start ^ start >> 32 ^ end * ODD) * ODD
        place = (mixed >> 40 ^ mixed >> 24) & reader.memo.mask & -2
        reader.start[at], reader.end[at], reader.place[at] = start, end, place
        prefetch(reader.memo.start, place)


def recall(reader: Reader, at: int) -> int:
    """The feature that was noted for a key, or 0."""
    memo, place = reader.memo, reader.place[at]
    if place == _NOWHERE:
        return 0
    start, end = reader.start[at], reader.end[at]
    return _feature_if(memo, place, start, end) or _feature_if(memo, place + 1, start, end)


def _feature_if(memo: Memo, place: int, start: int, end: int) -> int:
    differences = memo.start[place] ^ start | memo.end[place] ^ end | memo.era[place] ^ memo.latest
    return memo.feature[place] * (differences == 0)


def note(reader: Reader, at: int) -> None:
    memo, place = reader.memo, reader.place[at]
    if place != _NOWHERE:
        copy_item(memo, place, memo, place + 1)
        memo.start[place], memo.end[place] = reader.start[at], reader.end[at]
        memo.feature[place], memo.era[place] = reader.feature[at], memo.latest


def _word_of(text: int, length: int, index: int) -> int:
    """With zeros past the end. It reads no word that lies wholly beyond the text's last zero."""
    spare = _WORD * (index + 1) - length
    spare = 0 if spare < 0 else _WORD if spare > _WORD else spare
    word = big_endian_at(text + _WORD * index * (spare < _WORD))
    # In two steps, because a shift by 64 is undefined.
    return int(word & -(1 << 4 * spare << 4 * spare))


@out_of_line
def sort_by_key(reader: Reader, places: Column[int], count: int) -> bool:
    """False if the keys cannot be compared. Python is asked only where their hints tie."""
    if count < 2:
        return True
    _find_hints(reader, places, count)
    if count > _MOST_RANKED:
        return _merge_sort(reader, places, count)
    hints, ties, unsorted = reader.listed_hints, reader.ties, reader.spare
    for at in range(count):
        hints[at], ties[at], unsorted[at] = reader.hint[places[at]], 0, places[at]
    _rank(hints, count, reader.ranks)
    for at in range(count):
        rank = int(reader.ranks[at])
        places[rank + ties[rank]] = unsorted[at]
        ties[rank] += 1
    for at in range(count):
        if ties[at] > 1 and not _merge_sort(reader, tail(places, at), ties[at]):
            return False
    return True


def _rank(hints: Column[float], count: int, ranks: Column[float]) -> None:
    """For each, how many are less. Four vectors go at once, so that no sum waits for the last."""
    for at in range(0, count, 4 * VECTOR_WIDTH):
        some, own = wide(tail(hints, at)), wide(tail(ranks, at))
        a = b = c = d = filled(0.0)
        for other in range(count):
            hint = hints[other]
            a = where(hint < some[0], a + 1.0, a)
            b = where(hint < some[VECTOR_WIDTH], b + 1.0, b)
            c = where(hint < some[2 * VECTOR_WIDTH], c + 1.0, c)
            d = where(hint < some[3 * VECTOR_WIDTH], d + 1.0, d)
        own[0], own[VECTOR_WIDTH], own[2 * VECTOR_WIDTH], own[3 * VECTOR_WIDTH] = a, b, c, d


@out_of_line
def _merge_sort(reader: Reader, places: Column[int], count: int) -> bool:
    source, target, hints, width = places, reader.spare, reader.hint, 1
    while width < count:
        for start in range(0, count, 2 * width):
            middle = start + width if start + width < count else count
            end = middle + width if middle + width < count else count
            left, right = start, middle
            while left < middle and right < end:
                first, second = source[left], source[right]
                turns = int(hints[second] < hints[first])
                if hints[second] == hints[first]:
                    turns = cpython.compare(reader.key[second], reader.key[first], cpython.LESS)
                    if turns < 0:
                        cpython.clear_error()
                        return False
                target[left + right - middle] = first + turns * (second - first)
                left, right = left + 1 - turns, right + turns
            rest = left if left < middle else right
            for at in range(left + right - middle, end):
                target[at] = source[rest]
                rest += 1
        source, target, width = target, source, 2 * width
    for at in range(count):
        places[at] = source[at]
    return True


def _find_hints(reader: Reader, places: Column[int], count: int) -> None:
    """An integer's value, or the bits of a text after what all share. Other keys all tie."""
    shared = _shared_bytes(reader, places, count)
    if shared >= 0:
        for at in range(count):
            reader.hint[places[at]] = _bits_after(reader, places[at], shared)
        return
    are_integers = True
    for at in range(count):
        key = reader.key[places[at]]
        are_integers = are_integers and cpython.type_of(key) == reader.objects.int_type
        reader.hint[places[at]] = cpython.integer_as_float(key) if are_integers else 0.0
        if reader.hint[places[at]] == -1.0 and cpython.has_error():
            cpython.clear_error()
            are_integers = False
    for at in range(0 if are_integers else count):
        reader.hint[places[at]] = 0.0


def _shared_bytes(reader: Reader, places: Column[int], count: int) -> int:
    """How many start every key. It is negative unless all are text."""
    first, shared = reader.text[places[0]], reader.length[places[0]]
    for at in range(count):
        text, length, same = reader.text[places[at]], reader.length[places[at]], 0
        if not text:
            return -1
        while same < shared and same < length and byte_at(text + same) == byte_at(first + same):
            same += 1
        shared = same
    return shared


def _bits_after(reader: Reader, at: int, skipped: int) -> float:
    text, length, shift = reader.text[at], reader.length[at], 8 * (skipped % _WORD)
    bits = _word_of(text, length, skipped // _WORD) << shift
    if shift:
        bits |= (_word_of(text, length, skipped // _WORD + 1) >> 1 & _POSITIVE) >> 63 - shift
    return float((bits >> 1 & _POSITIVE) >> 63 - _HINT_BITS)
