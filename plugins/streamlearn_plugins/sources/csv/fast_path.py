"""A faster way through large files, for the rows that need none of the usual care."""

from __future__ import annotations

import os

import numpy as np
import polars as pl

from streamlearn_plugins.sources.tabular.batch import CellBatch
from streamlearn_plugins.sources.tabular.blocks import BlockMaker

from .layout import CsvLayout
from .rows import start_of_totals

# Loading the compiler takes about as long as the shortcut saves on this much text.
WORTHWHILE_BYTES = 100 << 20
# A smaller chunk may come from a live pipe, whose reader must not wait for the compiler.
SMALLEST_CHUNK = 1 << 19


class FastPath:
    """Reads the plain rows at the start of a chunk, with the same result as the usual way."""

    def __init__(self, path: str | None, layout: CsvLayout, maker: BlockMaker) -> None:
        self._layout = layout
        self._maker = maker
        is_file = path not in (None, "-") and os.path.isfile(path or "")
        self._bytes_known = os.path.getsize(path or "") if is_file else 0
        self._bytes_seen = 0

    def __call__(self, chunk: bytes, first_line: int) -> tuple[CellBatch, int] | None:
        """The rows, and how many bytes they took."""
        layout, maker = self._layout, self._maker
        self._bytes_seen += len(chunk)
        if (
            max(self._bytes_known, self._bytes_seen) < WORTHWHILE_BYTES
            or len(chunk) < SMALLEST_CHUNK
        ):
            return None
        plain = [name for name in layout.names if maker.is_plain(name)]
        others = [name for name in layout.names if not maker.is_plain(name)]
        # Text is polars' strength, and a number must not be able to run over a separator.
        if len(plain) <= len(others) or layout.spare_cells or layout.separator in b"+-.":
            return None
        if layout.dialect.quote == b"'" or b'"' in chunk[: chunk.index(b"\n")]:
            return None
        from .scanner import AS_TEXT, scan

        # In the learner's own order, which spares it a copy.
        features = sorted(filter(maker.roles.is_feature, plain))
        essentials = [name for name in plain if not maker.roles.is_feature(name)]
        slot_of = {name: slot for slot, name in enumerate([*features, *essentials])}
        slots = np.array([slot_of.get(name, AS_TEXT) for name in layout.names], np.int64)
        totals = start_of_totals(chunk, layout)
        size = len(chunk) if totals is None else totals
        found = scan(chunk, size, layout.separator, slots, len(features))
        if found is None or (others and self._has_impostor(chunk, found.starts)):
            return None

        columns = {
            name: pl.Series(found.essentials[:, at], nan_to_null=True)
            for at, name in enumerate(essentials)
        }
        if others:
            cells = (
                pl.Series([found.others[:-1].decode()]).str.split("\n").explode().replace("", None)
            )
            columns |= {name: cells.gather_every(len(others), at) for at, name in enumerate(others)}
        starts = found.starts
        batch = CellBatch(
            columns=columns,
            parsed=(features, found.features),
            lines=np.arange(first_line, first_line + len(starts) - 1),
            as_written=lambda row: chunk[starts[row] : starts[row + 1] - 1].decode(),
        )
        return batch, int(starts[-1])

    def _has_impostor(self, chunk: bytes, starts: np.ndarray) -> bool:
        lengths = np.diff(starts) - 1
        return any(
            chunk.startswith(impostor, start)
            for impostor in self._layout.impostors
            for start in starts[:-1][lengths == len(impostor)].tolist()
        )
