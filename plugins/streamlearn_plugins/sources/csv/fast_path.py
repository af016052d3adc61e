"""A faster way through the rows that need none of the usual care."""

from __future__ import annotations

import numpy as np

from streamlearn_plugins.sources.tabular.batch import CellBatch, CodedCells
from streamlearn_plugins.sources.tabular.blocks import BlockMaker
from streamlearn_plugins.sources.tabular.scanning import Columns, TableScanner

from .layout import CsvLayout
from .rows import start_of_totals


class FastPath:
    """Reads the plain rows at the start of a chunk, with the same result as the usual way."""

    def __init__(self, path: str | None, layout: CsvLayout, maker: BlockMaker) -> None:
        self._layout = layout
        self._maker = maker
        self._scanner = TableScanner("scan_csv", path, b"".join(layout.dialect))

    def __call__(self, chunk: bytes, first_line: int) -> tuple[CellBatch, int] | None:
        """The rows, and how many bytes they took."""
        layout, maker = self._layout, self._maker
        # A number must not be able to run over a separator.
        if (
            not self._scanner.is_worthwhile(chunk)
            or layout.spare_cells
            or layout.separator in b"+-."
        ):
            return None
        columns = Columns.of(layout.names, maker.is_plain, maker.roles.is_feature)
        if len(columns.coded) == len(layout.names):
            return None
        text = chunk[: start_of_totals(chunk, layout)]
        found = self._scanner.scan(text, columns, columns.slots(layout.names))
        if found is None or (columns.coded and self._has_impostor(chunk, found.starts)):
            return None
        coded = {
            name: CodedCells(codes, self._unquoted(cells))
            for name, codes, cells in zip(columns.coded, found.codes, found.cells, strict=True)
        }
        return found.batch(first_line, coded), int(found.starts[-1])

    def _unquoted(self, cells: bytes) -> list[str | None]:
        """All at once. They are distinct, one to a line, and have no stray quote."""
        quote, text = self._layout.dialect.quote, b"\n" + cells
        empty = text.find(b"\n\n")
        if quote in text:
            text = text.replace(b"\n" + quote, b"\n").replace(quote + b"\n", b"\n")
            text = text.replace(2 * quote, quote)
        texts: list[str | None] = [*text.decode().split("\n")[1:-1]]
        if empty >= 0:
            texts[cells.count(b"\n", 0, empty)] = None
        return texts

    def _has_impostor(self, chunk: bytes, starts: np.ndarray) -> bool:
        sizes, data = np.diff(starts), np.frombuffer(chunk, np.uint8)
        for impostor in self._layout.impostors:
            alike = starts[np.flatnonzero(sizes == len(impostor) + 1)]
            if any(chunk.startswith(impostor, at) for at in alike[data[alike] == impostor[0]]):
                return True
        return False
