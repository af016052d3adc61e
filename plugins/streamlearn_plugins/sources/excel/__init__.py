"""Excel workbooks. polars reads a sheet's cells, and the rules for CSV then find its table."""

from __future__ import annotations

import re
from typing import Literal

from streamlearn import Request, Source, Stream
from streamlearn.schema import Notation
from streamlearn_plugins.sources.csv.options import CsvOptions

__all__ = ["excel"]

# A zip archive with a workbook's parts, or the container of an `.xls` file.
_START = re.compile(rb"(?s)PK\x03\x04.*?xl/(?:workbook|worksheets|_rels)|\xd0\xcf\x11\xe0")


def excel(
    sheet: str | None = None,
    header: bool | None = None,
    skip: int | None = None,
    decimal: Literal["point", "comma"] | None = None,
    dates: Literal["dmy", "mdy"] | None = None,
) -> Source:
    """One sheet of an Excel workbook.

    Parameters
    ----------
    sheet
        Its name, or its number from 1. If not given, it is the first that holds a table.
    header
        Whether a row of names precedes the data.
    skip
        How many rows lie above the table.
    decimal
        The decimal mark of numbers that are stored as text.
    dates
        Whether the text 01/02/2024 starts with the day or with the month.
    """
    options = CsvOptions(
        separator=b",",
        quote=b'"',
        header=header,
        skip=skip,
        encoding="utf-8",
        notation=Notation("excel", decimal, dates),
    )

    def open_file(request: Request) -> Stream:
        # Imported late, because it loads polars and every command discovers this plugin.
        from .stream import open_stream

        return open_stream(request, sheet, options)

    return Source(
        open=open_file,
        suffixes=(".xlsx", ".xlsm"),
        recognises=lambda head: _START.match(head) is not None,
    )
