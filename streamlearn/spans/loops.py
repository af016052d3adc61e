"""The compiled loops. Text i of `count` lies from `data + starts[i]` to `data + ends[i]`."""

from __future__ import annotations

from streamlearn.compiler.calls import byte_at, copy_bytes, put_word, word_at
from streamlearn.compiler.intrinsics import tail
from streamlearn.compiler.layout import Column
from streamlearn.spans.hashing import first_bytes, hash_of, mask_of

_LOW_HALF = 0xFFFFFFFF
_EACH_BYTE = 0x0101010101010101
_HIGH_BITS = _EACH_BYTE * 0x80 - 2**64
_SPACE = 0x20
# The first byte of UTF-8 for the no-break space, and for the first of the combining accents.
_LEAD_OF_SPACES, _LEAD_OF_ACCENTS = 0xC2, 0xCC
# Arrow keeps a text of up to this many bytes within its view.
_INLINE = 12


def copy_spans(count: int, data: int, starts: Column[int], ends: Column[int], to: int) -> int:
    """Copy the texts end to end, to the address `to`."""
    for at in range(count):
        size = ends[at] - starts[at]
        copy_bytes(data + starts[at], to, size)
        to += size
    return 0


def measure_views(count: int, views: int, validity: int, first: int, bounds: Column[int]) -> int:
    """Find where each text of Arrow's string views would end, were they laid end to end.

    A null is empty. `validity` has a bit for each from `first` on, or is 0 if there is no null.
    """
    end = 0
    for at in range(count):
        bit = first + at
        is_valid = byte_at(validity + (bit >> 3)) >> (bit & 7) & 1 if validity else 1
        end += is_valid * (word_at(views + 16 * at) & _LOW_HALF)
        bounds[at + 1] = end
    return end


def copy_views(count: int, views: int, buffers: Column[int], bounds: Column[int], to: int) -> int:
    """Copy the texts of Arrow's string views to their `bounds`."""
    for at in range(count):
        view, size = views + 16 * at, bounds[at + 1] - bounds[at]
        rest = word_at(view + 8)
        if size <= _INLINE:
            put_word(to + bounds[at], word_at(view + 4))
            put_word(to + bounds[at] + 8, rest >> 32)
        else:
            copy_bytes(buffers[rest & _LOW_HALF] + (rest >> 32), to + bounds[at], size)
    return 0


def hash_spans(
    count: int, data: int, starts: Column[int], ends: Column[int], hashes: Column[int]
) -> int:
    """Write the hash of each text."""
    for at in range(count):
        hashes[at] = hash_of(data + starts[at], ends[at] - starts[at], 0)
    return 0


def number_distinct(
    count: int,
    data: int,
    starts: Column[int],
    ends: Column[int],
    mask: int,
    table: Column[int],
    codes: Column[int],
    firsts: Column[int],
) -> int:
    """Number the distinct texts, note where each comes first, and return how many there are.

    `table` has `mask + 1` pairs of zeros, each for a hash and for 1 more than its number.
    """
    found = 0
    for at in range(count):
        key = hash_of(data + starts[at], ends[at] - starts[at], 0)
        slot = key & mask
        while table[2 * slot + 1] and table[2 * slot] != key:
            slot = (slot + 1) & mask
        if not table[2 * slot + 1]:
            firsts[found] = at
            found += 1
            table[2 * slot], table[2 * slot + 1] = key, found
        codes[at] = table[2 * slot + 1] - 1
    return found


def code_plain(
    count: int,
    data: int,
    starts: Column[int],
    ends: Column[int],
    gaps: Column[int],
    codes: Column[int],
) -> int:
    """Code each text: its position if it is a clean level, -1 if it is empty, or else -2.

    Return how many texts got -2.
    """
    doubtful = 0
    for at in range(count):
        address, size = data + starts[at], ends[at] - starts[at]
        codes[at] = at if size else -1
        if size and is_doubtful(address, size, gaps):
            codes[at] = -2
            doubtful += 1
    return doubtful


def is_doubtful(address: int, size: int, gaps: Column[int]) -> bool:
    """Say whether a text may be a gap, or need cleaning. `gaps` is `GAP_WORDS`."""
    return _may_change(address, size) or _is_among(address, size, gaps[0], tail(gaps, 1))


def _may_change(address: int, size: int) -> bool:
    """Say whether a text may have padding, a NUL, or letters that Unicode would normalise."""
    if byte_at(address) <= _SPACE or byte_at(address + size - 1) <= _SPACE:
        return True
    unusual = 0
    for done in range(0, size, 8):
        word = word_at(address + done)
        # Every printable character of ASCII has one of the two bits below the highest.
        is_printable = (word << 1 | word << 2) & (word ^ _HIGH_BITS)
        unusual |= (is_printable ^ _HIGH_BITS) & _HIGH_BITS & mask_of(size - done)
    for done in range(size if unusual else 0):
        byte = byte_at(address + done)
        if not byte or byte == _LEAD_OF_SPACES or byte >= _LEAD_OF_ACCENTS:
            return True
    return False


def _is_among(address: int, size: int, count: int, words: Column[int]) -> bool:
    """Compare a short text with some words, in either case."""
    any_case = _EACH_BYTE * _SPACE
    word, matches = first_bytes(address, size) | any_case, 0
    for at in range(count if size <= 4 else 0):
        matches += word == words[at] | any_case
    return matches > 0


def checksums(
    count: int,
    data: int,
    starts: Column[int],
    ends: Column[int],
    tables: Column[int],
    sums: Column[int],
) -> int:
    """Find each text's CRC-32. `tables[256 k + b]` is the effect of byte b with k bytes to come."""
    for at in range(count):
        state = _LOW_HALF
        for start in range(starts[at], ends[at], 8):
            size = 8 if ends[at] - start > 8 else ends[at] - start
            # Moved to the end of the word, a short piece is preceded by zeros, which add nothing.
            word = (word_at(data + start) ^ state) << 64 - 8 * size
            state = state >> 4 * size >> 4 * size
            for place in range(8):
                state ^= tables[256 * (7 - place) + (word >> 8 * place & 0xFF)]
        sums[at] = state ^ _LOW_HALF
    return 0
