"""Cuts text into words."""

from __future__ import annotations

import functools
import itertools
import re
import unicodedata

import numpy as np

from streamlearn import Texts
from streamlearn_plugins.features.ranges import Integers, bounds_of, ranges

# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_SIGNS = "$£€!?\u2600-\u27bf\U0001f300-\U0001faff"
_MOST_CHARACTERS, _MOST_LETTERS = 100_000, 30
_DIGITS_KEPT = 2
# What `_word` comes to in ASCII, where this is several times as fast.
_PLAIN_WORD = re.compile(rf"[a-z]{{1,{_MOST_LETTERS}}}|[0-9]+|[$!?]")
# The kinds of character. A numeral such as ² joins letters, but is special at a word's start.
_SPACE, _SIGN, _DIGIT, _LETTER, _NUMERAL = range(5)


def length_of(cell: str) -> int:
    """Count a text's words roughly. Where there are no spaces, a word has about two characters."""
    return len(cell.split()) + len(re.findall(f"[{_UNSPACED}]", cell)) // 2


def words_in(cell: str) -> list[str]:
    """List a text's words, in lower case."""
    return _words(_folded(cell))


def words_of_all(cells: Texts) -> tuple[Texts, Integers]:
    """Give the `words_in` each of some texts, one after another, and the text that each is from.

    Most pieces of text are words as they stand. Only the others are read in Python, once each.
    """
    folded = list(map(_folded, cells))
    pieces, places, is_doubtful = _pieces(" ".join(folded))
    bounds = bounds_of(np.fromiter(map(len, folded), np.int64, len(folded)) + 1)
    owners = np.repeat(np.arange(len(cells)), np.diff(places.searchsorted(bounds)))
    if not is_doubtful.any():
        return pieces, owners
    codes, doubtful = pieces.take(is_doubtful).distinct()
    read = list(map(_words, doubtful))
    bounds = len(pieces) + bounds_of(list(map(len, read)))
    firsts, sizes = np.arange(len(pieces)), np.ones(len(pieces), np.int64)
    firsts[is_doubtful], sizes[is_doubtful] = bounds[codes], np.diff(bounds)[codes]
    words = Texts.concat([pieces, Texts.of(itertools.chain.from_iterable(read))])
    return words.take(ranges(firsts, sizes)), np.repeat(owners, sizes)


def _folded(cell: str) -> str:
    return unicodedata.normalize("NFC", cell[:_MOST_CHARACTERS]).casefold()


def _words(text: str) -> list[str]:
    """Cut folded text. A long number is known by its length, so no account or phone is kept."""
    words = (_PLAIN_WORD if text.isascii() else _word()).findall(text)
    return ["#" * min(len(w), 12) if w.isdigit() and len(w) > _DIGITS_KEPT else w for w in words]


@functools.cache
def _word() -> re.Pattern[str]:
    # Vowel signs and accents are no letters to `re`. Those of the living scripts come early.
    marks = "".join(c for c in map(chr, range(0x1E00)) if unicodedata.category(c)[0] == "M")
    letter = rf"(?:[^\W\d_{_UNSPACED}]|[{marks}])"
    return re.compile(rf"[{_UNSPACED}{_SIGNS}]|{letter}{{1,{_MOST_LETTERS}}}|\d+")


@functools.cache
def _kind_of(point: int) -> int:
    """Tell a character's kind by the words that it makes."""
    character = chr(point)
    if not _words(character):
        return _SPACE
    if len(_words(f"a{character}")) > 1:
        return _DIGIT if character.isdigit() else _SIGN
    is_special = character.isdigit() or len(_words(f"{character}a")) > 1
    return _NUMERAL if is_special else _LETTER


def _pieces(text: str) -> tuple[Texts, Integers, np.ndarray]:
    """Find the signs, and the runs of letters or of digits.

    Give them, the character at which each starts, and whether it may be other than one word.
    """
    data = text.encode(errors="surrogatepass")
    kinds = _kinds(text, data)
    runs = np.pad(np.minimum(kinds, _LETTER), 1, constant_values=_SPACE)
    cuts = np.flatnonzero((runs[1:] != runs[:-1]) | (runs[1:] == _SIGN))
    kept = np.flatnonzero(runs[cuts + 1])
    starts, ends = cuts[kept], cuts[kept + 1]
    first = kinds[starts]
    is_doubtful = (first == _DIGIT) | (first == _NUMERAL) | (ends - starts > _MOST_LETTERS)
    if text.isascii():
        return Texts(data, starts, ends), starts, is_doubtful
    # In UTF-8, only a character's later bytes start with the bits 10.
    offsets = np.flatnonzero(np.frombuffer(data + b" ", np.uint8) >> 6 != 0b10)
    return Texts(data, offsets[starts], offsets[ends]), starts, is_doubtful


def _kinds(text: str, data: bytes) -> Integers:
    if text.isascii():
        return np.frombuffer(data.translate(bytes(map(_kind_of, range(128))) * 2), np.uint8)
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.intp)
    kinds = np.zeros(points.max() + 1, np.uint8)
    kinds[points] = 1
    used = np.flatnonzero(kinds)
    kinds[used] = list(map(_kind_of, used.tolist()))
    return kinds[points]
