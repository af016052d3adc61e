"""Hashes of rows, which do not depend on their format or on how they were batched."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block, Categories, SparseRows, Texts
from streamlearn.contracts.parts import RawLevels
from streamlearn.inputs.blocks import has_target
from streamlearn.schema import Gaps

Words = NDArray[np.uint64]

# Sparse names are many and slow to hash. Later rows are told apart by their values alone.
NAMED_ROWS = 256
_ODD = np.uint64(0x9E3779B97F4A7C15)
_WORD = 2**64
_TARGET = ("target",)


def row_hashes(block: Block, rows_before: int | None) -> Words:
    """Hash each row. `rows_before` is None for a piece from the middle of an input."""
    hashes = _column(_TARGET, block.target) + _column_sums(block)
    named = len(block)
    if block.is_sparse:
        hashes += _row_sums(block.sparse, _bits(block.sparse.values))
        named = 0 if rows_before is None else max(NAMED_ROWS - rows_before, 0)
    if len((sparse := block.sparse[:named]).values):
        sparse = sparse.distinct()
        keys = np.array(list(map(_key, sparse.names)), np.uint64)
        hashes[:named] += _row_sums(sparse, _bits(sparse.values) * keys[sparse.columns])
    # A skipped row's values mean nothing.
    hashes[[fault.row for fault in block.faults if fault.skipped]] = 0
    return _stirred(_stirred(hashes + _ODD) * _ODD)


def feature_hashes(block: Block) -> NDArray[np.uint32]:
    """Hash each row's features, with the names of the sparse ones."""
    sums, sparse = _column_sums(block), block.sparse
    if len(sparse.values) and not block.is_sparse:
        # A JSON key is a column in one block, and a sparse feature in another.
        sparse = sparse.distinct()
        keys = np.array(list(map(_key, sparse.names)), np.uint64)
        sums += _row_sums(sparse, _bits(sparse.values) * keys[sparse.columns])
    elif len(sparse.values):
        names = sparse.columns
        if len(sparse.names):
            is_packed = isinstance(sparse.names, Texts)
            texts = sparse.names if is_packed else Texts.of(map(str, sparse.names))
            names = texts._checksums()[names]  # type: ignore[attr-defined]
        keys = _stirred((names.astype(np.uint64) + _ODD) * _ODD)
        sums += _row_sums(sparse, _bits(sparse.values) * keys)
    return _short(sums + _ODD)


def target_hashes(block: Block) -> NDArray[np.uint32]:
    """Hash each row's target. A gap gives 0, and a target of 0 does not."""
    # Adding 0 makes -0 into 0.
    target = block.target if isinstance(block.target, Categories) else block.target + 0.0
    return _short(_column(_TARGET, target) + _ODD) * has_target(block)


def running_digests(hashes: Words, rows_before: int, digest_before: int) -> Words:
    """Give, for each row, a digest of the rows up to and including it.

    It is a polynomial in the rows' hashes, so that those of a file's pieces can be joined.
    """
    powers = np.cumprod(np.full(len(hashes), _ODD)) * np.uint64(pow(int(_ODD), rows_before, _WORD))
    digests: Words = np.cumsum(hashes * powers) + np.uint64(digest_before)
    return digests


def window_digests(hashes: Words, rows: int) -> Words:
    """Give each run of so many rows the digest that it would have at the top of an input."""
    sums = np.concatenate([np.zeros(1, np.uint64), running_digests(hashes, 0, 0)])
    inverse = np.uint64(pow(int(_ODD), -1, _WORD))
    windows = sums[rows:] - sums[: max(len(sums) - rows, 0)]
    digests: Words = windows * np.cumprod(np.full(len(windows), inverse)) * _ODD
    return digests


def joined(first: int, rows_in_first: int, second: int) -> int:
    """Give the digest of one run of rows followed by another."""
    return (first + second * pow(int(_ODD), rows_in_first, _WORD)) % _WORD


def _column_sums(block: Block) -> Words:
    sums: Words = _bits(block.numbers) @ np.array(list(map(_key, block.names)), np.uint64)
    # Beside tags, stored digests take a level such as `NA` for a gap, even under `--missing`.
    has_tags = not block.is_sparse and len(block.sparse.values) > 0
    for name, column in block.categories.items():
        sums += _column(name, RawLevels(column.codes, column.levels) if has_tags else column)
    return sums


def _short(words: Words) -> NDArray[np.uint32]:
    return (_stirred(_stirred(words) * _ODD) * _ODD >> np.uint64(32)).astype(np.uint32)


def _column(name: Hashable, column: NDArray[np.float64] | Categories) -> Words:
    if not isinstance(column, Categories):
        return _bits(column) * np.uint64(_key(name))
    codes, levels = column.codes, column.levels
    if isinstance(column, RawLevels):
        codes = np.where(column.cleaned(Gaps()).codes < 0, -1, codes)
    texts = levels if isinstance(levels, Texts) else Texts.of(map(str, levels))
    sums = np.append(texts._checksums() + 1, 0).view(np.uint64)
    return sums.take(codes) * np.uint64(_key(name))


def _row_sums(sparse: SparseRows, words: Words) -> Words:
    return np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(words)])[sparse.starts])


def _bits(numbers: NDArray[np.float64]) -> Words:
    """Hash numbers. A gap gives 0, so it does not matter what kind its column was taken for."""
    return _stirred(
        np.where(np.isfinite(numbers), numbers, 0.0).astype(float, copy=False).view(np.uint64)
    )


def _stirred(words: Words) -> Words:
    words ^= words >> np.uint64(32)
    return words


@functools.lru_cache(maxsize=2**16)
def _key(name: Hashable) -> int:
    digest = hashlib.blake2b(str(name).encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "little") | 1
