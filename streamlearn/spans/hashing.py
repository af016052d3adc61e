"""The 64-bit hash by which a text is known. It is part of the model format, and must not change.

Each step keeps 64 bits of a 128-bit product, so a text cannot be computed back from its hash.
"""

from __future__ import annotations

from streamlearn.compiler.calls import word_at
from streamlearn.compiler.intrinsics import folded_product

# From the fractions of the square roots of 2, 5, 11 and 17.
_A, _B = 0x6A09E667F3BCC909, 0x3C6EF372FE94F82B
_C, _D = 0x510E527FADE682D1, 0x1F83D9ABFB41BD6B


def mask_of(size: int) -> int:
    """Give the bits of a word's first `size` bytes."""
    half = 4 * (0 if size < 0 else 8 if size > 8 else size)
    # One shift by all 64 bits would be undefined.
    return (1 << half << half) - 1


def first_bytes(address: int, size: int) -> int:
    """Read up to eight bytes as a word, whose other bytes are 0."""
    return int(word_at(address)) & mask_of(size)


def mixed(state: int, word: int) -> int:
    """Give the hash of one more word."""
    return int(folded_product(folded_product(word ^ _A, state ^ _B) ^ _C, _D))


def hash_of(address: int, size: int, seed: int) -> int:
    """Give the hash of a text. Sixteen bytes after it must be readable."""
    state = folded_product(seed ^ _A, size ^ _C)
    while size > 16:
        state = folded_product(word_at(address) ^ _A, word_at(address + 8) ^ state ^ _B)
        address += 16
        size -= 16
    return mixed(state ^ first_bytes(address + 8, size - 8), first_bytes(address, size))
