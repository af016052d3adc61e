"""The fast way through CSV and JSON Lines: compiled code reads the rows that need no care."""

from __future__ import annotations

import functools
import itertools
import os
import random
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn import load_kernel
from streamlearn_plugins.sources.scanning import table_layout as layout

from .batch import MOST_CELLS_IN_A_BATCH, CellBatch, CodedCells

# A reader is compiled for an input of this size. Once it is cached, it serves any.
WORTH_COMPILING = 2 << 20
# A smaller chunk may come from a live pipe, whose reader must not wait for the compiler.
SMALLEST_CHUNK = 1 << 15
_KERNELS = "streamlearn_plugins.sources.scanning.tables"
# The arrays of a batch are made before its rows are counted.
_MOST_ROWS = 1 << 16


class Columns(NamedTuple):
    """The numeric features; the other numbers, such as the target; and those that get codes."""

    features: list[str]
    essentials: list[str]
    coded: list[str]

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        is_numeric: Callable[[str], bool],
        is_feature: Callable[[str], bool],
    ) -> Columns:
        numeric = list(filter(is_numeric, names))
        # In the learner's own order, which spares it a copy.
        return cls(
            sorted(filter(is_feature, numeric)),
            list(itertools.filterfalse(is_feature, numeric)),
            list(itertools.filterfalse(is_numeric, names)),
        )

    def slots(self, names: Sequence[str]) -> NDArray[np.int64]:
        slots = {name: at for at, name in enumerate([*self.features, *self.essentials])}
        slots |= {name: ~at for at, name in enumerate(self.coded)}
        return np.array([slots[name] for name in names], np.int64)


class ScannedRows(NamedTuple):
    """Row `i` starts at `starts[i]`. A code is the number of a line in its `cells`, or -1."""

    text: bytes
    columns: Columns
    starts: NDArray[np.int64]
    features: NDArray[np.float64]
    essentials: NDArray[np.float64]
    codes: NDArray[np.int32]
    cells: list[bytes]

    def batch(self, first_line: int, coded: Mapping[str, CodedCells]) -> CellBatch:
        text, starts = self.text, self.starts
        essentials = zip(self.columns.essentials, self.essentials, strict=True)
        return CellBatch(
            columns={name: pl.Series(values, nan_to_null=True) for name, values in essentials},
            coded=coded,
            parsed=(self.columns.features, self.features) if self.columns.features else None,
            lines=np.arange(first_line, first_line + len(starts) - 1),
            as_written=lambda row: text[starts[row] : starts[row + 1] - 1].decode(),
        )


class TableScanner:
    """`kernel` is `scan_csv` or `scan_json`. `marks` are CSV's separator and quote."""

    def __init__(self, kernel: str, path: str | None, marks: bytes = b"\0\0"):
        self._kernel, self._marks = kernel, marks
        is_file = path not in (None, "-") and os.path.isfile(path or "")
        self._bytes_known = os.path.getsize(path or "") if is_file else 0
        self._bytes_seen = 0
        self._read_rows: Callable[..., int] | None = None
        # So that no file can be made to collide. The codes do not depend on it.
        self._seed = random.SystemRandom().getrandbits(63)
        self._text = np.empty(0, np.uint8)

    @functools.cached_property
    def _scratch(self) -> list[NDArray[np.int64]]:
        """Every scan uses the same, so only the part that some scan has written takes memory."""
        shapes = (layout.MOST_DISTINCT, layout.ENTRY), (layout.MOST_DOUBTS, 4)
        return [np.empty(shape, np.int64) for shape in shapes]

    def is_worthwhile(self, chunk: bytes) -> bool:
        if self._read_rows is None and len(chunk) >= SMALLEST_CHUNK:
            self._bytes_seen += len(chunk)
            is_large = (self._bytes_known or self._bytes_seen) >= WORTH_COMPILING
            self._read_rows = load_kernel(_KERNELS, self._kernel, is_large)
        return bool(chunk and self._read_rows)

    def scan(
        self,
        text: bytes,
        columns: Columns,
        slots: NDArray[np.int64],
        keys: Sequence[bytes] = (),
        absent: Sequence[float] = (),
    ) -> ScannedRows | None:
        """The plain rows that `text` starts with, if any. Ask first whether it `is_worthwhile`.

        `slots` has an item for each column of CSV, or for each of JSON's `keys`, as they are spelt.
        `absent` has each number's value in an object that lacks it.
        """
        if (
            not (self._read_rows and text.endswith(b"\n"))
            or len(keys) >= layout.MOST_DISTINCT_IN_A_COLUMN
        ):
            return None
        counts, spelt = list(map(len, columns)), b"".join(keys)
        width, size = sum(counts), len(text)
        most = min(max(MOST_CELLS_IN_A_BATCH // width, 1), size // 2, _MOST_ROWS)
        facts = np.array(
            [size, width, *counts[:2], len(keys), most, *self._marks, self._seed, 0, 0]
        )
        if len(self._text) < (room := size + len(spelt) + layout.PADDING):
            self._text = np.zeros(room + room // 4, np.uint8)
        self._text.data[:size], self._text.data[size : size + len(spelt)] = text, spelt
        (entries, unsure), starts = self._scratch, np.empty(most + 1, np.int64)
        bounds = np.cumsum([size, *map(len, keys)])
        entries[: len(keys), 0], entries[: len(keys), 1] = bounds[:-1], bounds[1:]
        features, essentials = np.empty((most, counts[0])), np.empty((counts[1], most))
        codes, table = np.empty((counts[2], most), np.int32), np.zeros(layout.TABLE_SLOTS, np.int32)
        lines, ends = np.empty(size, np.uint8), np.zeros(width, np.int64)
        rows = self._read_rows(
            self._text, facts, slots, np.array(absent, float), starts, features, essentials, codes,
            table, entries, np.zeros(width + 1, np.int64), unsure, lines, ends,
        )  # fmt: skip
        for row, slot, start, end in unsure[: facts[layout.DOUBTS]].tolist():
            try:
                value = float(text[start:end])
            except ValueError:
                return None
            if keys and abs(value) == np.inf:
                return None
            if slot < counts[0]:
                features[row, slot] = value
            else:
                essentials[slot - counts[0], row] = value
        cells = [part.tobytes() for part in np.split(lines, ends[: counts[2]])[:-1]]
        found = starts[: rows + 1], features[:rows], essentials[:, :rows], codes[:, :rows]
        return ScannedRows(text, columns, *found, cells) if rows else None
