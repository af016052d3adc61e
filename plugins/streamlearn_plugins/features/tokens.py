"""Cuts text into words."""

from __future__ import annotations

import functools
import itertools
import re
import unicodedata

import numpy as np

from streamlearn import Texts
from streamlearn_plugins.features.ranges import Integers, bounds_of, ranges

# Version 1 had no emoticons and no pairs of characters. A model keeps the one that it began with.
FIRST_VERSION, LATEST_VERSION = 1, 2

# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
# So are Thai, Lao, Burmese and Khmer, whose characters are letters.
_UNSPACED_LETTERS = "\u0e01-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3"
_IN_RUNS = f"{_UNSPACED}{_UNSPACED_LETTERS}\uff66-\uff9f\U00020000-\U0003134f"
_RUN = re.compile(f"[{_IN_RUNS}]")
_FLAG_HALF = "\U0001f1e6-\U0001f1ff"
# What may follow each first character: in emoticons, flags, further emoji, and runs without spaces.
_SPECIALS = {
    ":;=": r"['-]?(?:[()\[\]]|[dpo/\\|*](?![\w/]))",
    "<": r"/?3(?![\w.])",
    r"\^": r"[_.-]?\^",
    r"\-": "_-",
    _FLAG_HALF: f"[{_FLAG_HALF}]",
    "\u2190-\u21ff\u2300-\u23ff\u25a0-\u25ff\u2b00-\u2bff\U0001f000-\U0001f2ff": "",
    _IN_RUNS: f"[{_IN_RUNS}]*",
}
# `re` searches several times as fast for a pattern that starts with one set of characters.
_RESTS = "|".join(f"(?<=[{first}]){rest}" for first, rest in _SPECIALS.items())
_SPECIAL = re.compile(f"([{''.join(_SPECIALS)}](?:{_RESTS}))")
_SIGNS = "$£€!?\u2600-\u27bf\U0001f300-\U0001faff"
_MOST_CHARACTERS, _MOST_LETTERS = 100_000, 30
_DIGITS_KEPT = 2
# What `_word` comes to in ASCII, where this is several times as fast.
_PLAIN_WORD = re.compile(rf"[a-z]{{1,{_MOST_LETTERS}}}|[0-9]+|[$!?]")
# The kinds of character. A numeral such as ² joins letters, but is special at a word's start.
_SPACE, _SIGN, _DIGIT, _LETTER, _NUMERAL = range(5)


def length_of(cell: str) -> int:
    """Count a text's words roughly. Without spaces, a word has two characters or four letters."""
    characters, letters = (len(re.findall(f"[{s}]", cell)) for s in (_UNSPACED, _UNSPACED_LETTERS))
    return len(cell.split()) + characters // 2 + letters // 4


def words_in(cell: str, version: int = LATEST_VERSION) -> list[str]:
    """List a text's words, in lower case."""
    parts = _split_at_specials(_folded(cell), version)
    words = _words(parts[0])
    for at in range(1, len(parts), 2):
        words += _special_words(parts[at]) + _words(parts[at + 1])
    return words


def words_of_all(cells: Texts, version: int = LATEST_VERSION) -> tuple[Texts, Integers]:
    """Give the `words_in` each of some texts, one after another, and the text that each is from."""
    folded = list(map(_folded, cells))
    parts = _split_at_specials(" ".join(folded), version)
    specials = parts[1::2]
    parts[1::2] = [" " * len(special) for special in specials]
    words, places = _plain_words("".join(parts))
    if specials:
        others, at = _words_of_specials(specials, bounds_of(list(map(len, parts)))[1:-1:2])
        order = np.argsort(places := np.append(places, at), kind="stable")
        words, places = Texts.concat([words, others]).take(order), places[order]
    bounds = bounds_of(np.fromiter(map(len, folded), np.int64, len(folded)) + 1)
    return words, np.repeat(np.arange(len(cells)), np.diff(places.searchsorted(bounds)))


def _split_at_specials(text: str, version: int) -> list[str]:
    """Cut a text into plain and special parts, in turn. The first and the last are plain."""
    return [text] if version == FIRST_VERSION else _SPECIAL.split(text)


def _special_words(text: str) -> list[str]:
    """Give each character and pair of a run without spaces. An emoticon is one word."""
    if not _RUN.match(text):
        return [text]
    # The last character starts no pair.
    return [text[at : at + size] for at in range(len(text)) for size in (1, 2)][:-1]


def _words_of_specials(specials: list[str], places: Integers) -> tuple[Texts, Integers]:
    """Give the `_special_words` of texts that start at `places`, and where each word starts."""
    data, bounds = "".join(specials).encode(), bounds_of(list(map(len, specials)))
    firsts, sizes = bounds[:-1], np.diff(bounds)
    is_run = np.array([_RUN.match(special) is not None for special in specials])
    singles, pairs = (ranges(firsts[is_run], sizes[is_run] - less) for less in (0, 1))
    starts = np.concatenate([firsts[~is_run], singles, pairs])
    ends = np.concatenate([bounds[1:][~is_run], singles + 1, pairs + 2])
    offsets, shifts = _offsets_of_characters(data), np.repeat(places - firsts, sizes)
    return Texts(data, offsets[starts], offsets[ends]), starts + shifts[starts]


def _offsets_of_characters(data: bytes) -> Integers:
    """Find each character of UTF-8, and the end. Only later bytes start with the bits 10."""
    return np.flatnonzero(np.frombuffer(data + b" ", np.uint8) >> 6 != 0b10)


def _plain_words(text: str) -> tuple[Texts, Integers]:
    """Give the `_words` of a long text, and where the piece that holds each starts.

    Most pieces of text are words as they stand. Only the others are read in Python, once each.
    """
    pieces, places, is_doubtful = _pieces(text)
    if not is_doubtful.any():
        return pieces, places
    codes, doubtful = pieces.take(is_doubtful).distinct()
    read = list(map(_words, doubtful))
    bounds = len(pieces) + bounds_of(list(map(len, read)))
    firsts, sizes = np.arange(len(pieces)), np.ones(len(pieces), np.int64)
    firsts[is_doubtful], sizes[is_doubtful] = bounds[codes], np.diff(bounds)[codes]
    words = Texts.concat([pieces, Texts.of(itertools.chain.from_iterable(read))])
    return words.take(ranges(firsts, sizes)), np.repeat(places, sizes)


def _folded(cell: str) -> str:
    return unicodedata.normalize("NFC", cell[:_MOST_CHARACTERS]).casefold()


def _words(text: str) -> list[str]:
    """Cut folded text into words. A long number keeps only its length, for privacy."""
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
    offsets = _offsets_of_characters(data)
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
