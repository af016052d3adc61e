"""From well-formed rows to columns, by polars."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from streamlearn_plugins.sources.tabular.batch import CellBatch

from .layout import CsvLayout
from .rows import CsvRows


def parse(rows: CsvRows, layout: CsvLayout, is_plain: Callable[[str], bool]) -> CellBatch:
    """The columns that are expected to hold plain numbers are parsed as such, which is faster."""
    separator, quote = map(bytes.decode, layout.dialect)
    # polars gives meanings to some names, such as `*`, so it knows the columns by number.
    keys = [str(n) for n in range(layout.width)]
    # Without a header of ours, polars takes a first cell such as `x^2` for compressed data.
    source = separator.join(keys).encode() + b"\n" + rows.table
    as_text: dict[str, type[pl.DataType]] = dict.fromkeys(keys, pl.String)
    plain = [key for key, name in zip(keys, layout.names, strict=False) if is_plain(name)]
    try:
        frame = pl.read_csv(
            source,
            separator=separator,
            quote_char=quote,
            schema=as_text | dict.fromkeys(plain, pl.Float64),
            # R's spelling is common enough to deserve the fast path.
            null_values=dict.fromkeys(plain, "NA") if b"N" in rows.table else None,
        )
    except pl.exceptions.ComputeError:
        frame = pl.read_csv(source, separator=separator, quote_char=quote, schema=as_text)
    return CellBatch(
        columns=dict(zip(layout.names, frame.get_columns(), strict=False)),
        lines=rows.lines,
        as_written=rows.as_written,
        spoilt=rows.spoilt,
    )
