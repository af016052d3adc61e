"""JSON Lines, and JSON that holds the same rows in an array or spread over lines.

Text is cut into one message for each row (`framing`). Python reads the first ones (`messages`),
and polars those that have the same `shape` (`parser`). The `reader` makes blocks of both.
"""

from __future__ import annotations

import re
from typing import Literal

from streamlearn import Request, Source, Stream
from streamlearn.schema import Notation
from streamlearn_plugins.sources.lines import check_encoding
from streamlearn_plugins.sources.pieces import in_pieces

from .recognition import is_json

__all__ = ["jsonl"]

_WHOLE_ROW = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{[^\n]*\}[ \t\r]*\n")


def jsonl(
    decimal: Literal["point", "comma"] | None = None,
    dates: Literal["dmy", "mdy"] | None = None,
    encoding: str | None = None,
) -> Source:
    """JSON Lines: one object for each row. An array of objects will do too.

    Parameters
    ----------
    decimal
        The decimal mark of numbers that are written as strings.
    dates
        Whether 01/02/2024 starts with the day or with the month.
    encoding
        Any text encoding that Python knows, such as `cp1251`.
    """
    check_encoding(encoding)

    def open_file(request: Request) -> Stream:
        # Imported late, because it loads polars and every command discovers this plugin.
        from .stream import open_stream

        return open_stream(request, Notation("jsonl", decimal, dates), encoding)

    source = Source(open=open_file, suffixes=(".jsonl", ".ndjson", ".json"), recognises=is_json)
    return in_pieces(
        source, is_by_line=lambda head: bool(_WHOLE_ROW.match(head)), whole_ends=(b"}", b"]")
    )
