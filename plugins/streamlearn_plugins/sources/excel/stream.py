"""Opens a workbook, by handing a sheet to the reader of CSV."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from streamlearn import Block, Request, Stream
from streamlearn_plugins.sources.common import empty_stream
from streamlearn_plugins.sources.csv.options import CsvOptions
from streamlearn_plugins.sources.csv.stream import open_stream as open_csv

from .sheets import read_sheet

_CELLS_IN_A_CHUNK = 1 << 18


def open_stream(request: Request, sheet: str | None, options: CsvOptions) -> Stream:
    name, cells = read_sheet(request, sheet)
    if cells.is_empty():
        return empty_stream()
    parts = cells.iter_slices(_CELLS_IN_A_CHUNK // cells.width)
    chunks = (part.write_csv(include_header=False).encode() for part in parts)
    stream = open_csv(replace(request, chunks=chunks), options)
    # A cell may hold line ends, but messages should give the numbers of the sheet's rows.
    breaks = cells.select(pl.sum_horizontal(pl.all().str.count_matches("\r\n?|\n")))
    last_lines, done = np.cumsum(breaks.to_series().to_numpy() + 1), 0

    def numbered(block: Block) -> Block:
        nonlocal done
        assert block.lines is not None
        rows = last_lines.searchsorted(block.lines) + 1
        done = int(rows.max(initial=done))
        return replace(block, lines=rows)

    notes = [note for note in stream.notes if not note.startswith("separator")]
    return replace(
        stream,
        blocks=map(numbered, stream.blocks),
        notes=(f"sheet {name!r}", *notes),
        progress=lambda: done / len(cells),
    )
