"""JSON Lines, and JSON that holds the same rows in an array or spread over lines.

Text is cut into one message for each row (`framing`), which is parsed (`messages`) and joins a
block (`rows`).
"""

from __future__ import annotations

import re
from typing import Literal

from streamlearn import Request, Source, Stream
from streamlearn_plugins.sources.lines import check_encoding
from streamlearn_plugins.sources.tabular.notation import Notation

from .framing import REMARKS

__all__ = ["jsonl"]

_START = re.compile(
    rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?"
    + REMARKS
    + rb"""(?:(?:\[\s*)?\{\s*(?:["'}]|\Z)|\[\s*(?:\[|\]?\s*\Z)|\[[-\d.,\s]+\]\s*\n)"""
)
_INDENTED_MEMBER = re.compile(rb'^[ \t]*\{\r?\n[ \t]+"[^"\n]*": ', re.MULTILINE)
_ANOTHER_ROW = re.compile(rb'^\{\s*"[^\n]*\}\s*$', re.MULTILINE)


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

    return Source(open=open_file, suffixes=(".jsonl", ".ndjson", ".json"), recognises=_is_json)


def _is_json(head: bytes) -> bool:
    # Without its zero bytes, UTF-16 looks like ASCII.
    head = head[: 1 << 16].replace(b"\0", b"")
    if _START.match(head) or _INDENTED_MEMBER.search(head, 0, 1000):
        return True
    # A log that is joined in the middle starts with part of a line.
    first_lines = b"\n".join(head.split(b"\n", 4)[:4])
    return len(_ANOTHER_ROW.findall(first_lines)) >= max(min(head.count(b"\n"), 4) - 1, 1)
