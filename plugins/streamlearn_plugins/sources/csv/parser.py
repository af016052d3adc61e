"""From well-formed rows to columns, by polars."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from streamlearn_plugins.sources.tabular.batch import CellBatch

from .layout import CsvLayout
from .splitting import CsvRows


class CsvParser:
    """Parses the rows of one file. It may run on a thread of its own."""

    def __init__(self, layout: CsvLayout) -> None:
        self._layout = layout
        self._has_met_text = False

    def parse(self, rows: CsvRows, plain: Sequence[int]) -> CellBatch:
        """Parse the columns at the positions `plain` as numbers, until some cell is not one.

        From then on every column is left as text, which is converted nearly as fast.
        """
        try:
            frame = self._read(rows.table, () if self._has_met_text else plain)
        except pl.exceptions.ComputeError:
            self._has_met_text = True
            frame = self._read(rows.table, ())
        return CellBatch(
            columns=dict(zip(self._layout.names, frame.get_columns(), strict=False)),
            lines=rows.lines,
            as_written=rows.as_written,
            spoilt=rows.spoilt,
        )

    def _read(self, table: bytes, plain: Sequence[int]) -> pl.DataFrame:
        separator, quote = self._layout.dialect
        # polars gives meanings to some names, such as `*`, so it knows the columns by number.
        as_text = {str(at): pl.String() for at in range(self._layout.width)}
        return pl.read_csv(
            # Without a first line of ours, polars takes a cell such as `x^2` for compressed data.
            b"-\n" + table,
            skip_lines=1,
            has_header=False,
            separator=separator.decode(),
            quote_char=quote.decode() if quote in table else None,
            schema=as_text | {str(at): pl.Float64() for at in plain},
        )
