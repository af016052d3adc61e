"""Delimited text: CSV and its relatives, as people really save them.

Bytes become whole lines, whose first few show the table's shape (`layout`).
Those in `doubts` are read in Python and rewritten (`splitting`, `records`), and polars then makes
columns of them all (`parser`).
"""

from __future__ import annotations

from typing import Literal

from streamlearn import Request, Source, Stream
from streamlearn.schema import Notation
from streamlearn_plugins.sources.lines import check_encoding
from streamlearn_plugins.sources.pieces import in_pieces

from .options import CsvOptions, quote_named, separator_named

__all__ = ["csv"]


def csv(
    separator: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    header: bool | None = None,
    skip: int | None = None,
    encoding: str | None = None,
    dates: Literal["dmy", "mdy"] | None = None,
    quote: str = "double",
) -> Source:
    """Comma-separated or otherwise delimited text, plain or compressed.

    Whatever is not given is worked out from the start of the file.

    Parameters
    ----------
    separator
        `comma`, `semicolon`, `tab`, `pipe`, `space` (any run of spaces and tabs), or a character.
    decimal
        The decimal mark. The other of the two may then group thousands.
    header
        Whether a row of names precedes the data. If not, the columns are `column1`, `column2`...
    skip
        How many lines lie above the table.
    encoding
        Any text encoding that Python knows, such as `cp1251`.
    dates
        Whether 01/02/2024 starts with the day or with the month.
    quote
        What encloses a cell: `double` or `single` quotes, or `none` if they are plain text.
    """
    check_encoding(encoding)
    options = CsvOptions(
        separator=None if separator is None else separator_named(separator),
        quote=quote_named(quote),
        header=header,
        skip=skip,
        encoding=encoding,
        notation=Notation("csv", decimal, dates),
    )

    def open_file(request: Request) -> Stream:
        # Imported late, because it loads polars and every command discovers this plugin.
        from .stream import open_stream

        return open_stream(request, options)

    source = Source(open=open_file, suffixes=(".csv", ".tsv", ".txt", "*"))
    return in_pieces(source, quote=options.quote)
