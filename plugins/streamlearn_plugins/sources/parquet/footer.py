"""The sizes of a Parquet file's row groups, which polars does not tell.

The footer is a `FileMetaData` structure in Thrift's compact protocol.
"""

from __future__ import annotations

import itertools
import os
from typing import Any, NamedTuple

from streamlearn import DataError

MAGIC = b"PAR1"
MOST_FOOTER_BYTES = 256 << 20

_ENCRYPTED = b"PARE"
_TRAILER_BYTES = 8
# Thrift's types.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)
# Field numbers, in `FileMetaData` and in `RowGroup`.
_ROW_GROUPS = 4
_TOTAL_BYTE_SIZE, _NUM_ROWS = 2, 3
_DEEPEST_KEPT = 2


class RowGroup(NamedTuple):
    rows: int
    size: int


def is_plain_parquet(path: str) -> bool:
    """Say whether a file is Parquet as it lies on disk, neither compressed nor encrypted."""
    with open(path, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def row_groups(path: str, origin: str) -> list[RowGroup]:
    """Give the row groups of the uncompressed file at `path`, which messages call `origin`."""
    with open(path, "rb") as file:
        start = file.read(len(MAGIC))
        if start == _ENCRYPTED:
            raise DataError(f"{origin} is an encrypted Parquet file. Decrypt it first.")
        if start != MAGIC:
            raise DataError(f"{origin} is not a Parquet file. Name its format with --format.")
        end = file.seek(max(os.path.getsize(path) - _TRAILER_BYTES, len(MAGIC)))
        trailer = file.read()
        length = int.from_bytes(trailer[:4], "little")
        if trailer[4:] != MAGIC or length > end:
            raise DataError(
                f"{origin} is truncated, or still being written: its Parquet footer is missing."
            )
        if length > MOST_FOOTER_BYTES:
            raise DataError(
                f"{origin} has a footer of more than {MOST_FOOTER_BYTES >> 20} MB, which is the "
                "limit. Write it with larger row groups."
            )
        file.seek(end - length)
        footer = file.read(length)
    try:
        groups = _Thrift(footer).value(_STRUCT, 0)[_ROW_GROUPS]
        found = [RowGroup(group[_NUM_ROWS], group[_TOTAL_BYTE_SIZE]) for group in groups]
        if all(group.rows >= 0 <= group.size for group in found):
            return found
    except (LookupError, TypeError, ValueError, RecursionError):
        pass
    raise DataError(f"{origin} is damaged: its Parquet footer cannot be read.")


class _Thrift:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    def value(self, kind: int, depth: int) -> Any:
        """Read an integer, a list, or a structure's fields by number. Skip anything else."""
        if _I16 <= kind <= _I64:
            zigzag = self._varint()
            return (zigzag >> 1) ^ -(zigzag & 1)
        if kind == _STRUCT:
            return self._fields(depth)
        if kind in (_LIST, _SET):
            size, kind = divmod(self._byte(), 16)
            size = self._varint() if size == 15 else size
            if size > len(self._data) - self._at:
                raise ValueError("a list is longer than the footer")
            # Only as a field is a boolean held in its type.
            return [self.value(max(kind, _BYTE), depth + 1) for _ in range(size)]
        length = self._varint() if kind == _BINARY else {_BYTE: 1, _DOUBLE: 8}[kind]
        self._at += length
        return None

    def _fields(self, depth: int) -> dict[int, Any] | None:
        fields, number = {}, 0
        while header := self._byte():
            step, kind = divmod(header, 16)
            number = number + step if step else self.value(_I16, depth)
            if kind not in (_TRUE, _FALSE):
                fields[number] = self.value(kind, depth + 1)
        return fields if depth <= _DEEPEST_KEPT else None

    def _varint(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            byte = self._byte()
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise ValueError("an integer has more than 64 bits")

    def _byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]


def runs_of_groups(path: str, wanted: slice, count: int) -> list[slice]:
    """Cut the `wanted` row groups of a plain file into up to `count` runs of like size."""
    if not is_plain_parquet(path):
        return []
    rows = [group.rows for group in row_groups(path, path)[wanted]]
    firsts: dict[int, int] = {}
    total = sum(rows)
    for at, (size, end) in enumerate(zip(rows, itertools.accumulate(rows), strict=True)):
        if size:
            firsts.setdefault((2 * end - size) * count // (2 * total), wanted.start + at)
    bounds = [*firsts.values(), wanted.start + len(rows)]
    return [slice(*pair) for pair in itertools.pairwise(bounds)]
