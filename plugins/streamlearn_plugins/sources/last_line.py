"""Holds back the last line of a file that is being written."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from dataclasses import replace

from streamlearn import Request
from streamlearn_plugins.sources.common import warn
from streamlearn_plugins.sources.lines import MOST_BYTES_IN_A_LINE

# What may follow a file's last line end without being a row.
_PADDING = b" \t\0\x1a"


def with_finished_lines(request: Request, whole_ends: tuple[bytes, ...] = ()) -> Request:
    """Leave out a last line with no line end, if the file is `growing`.

    A line that has one of `whole_ends`, such as JSON's closing brace, is finished all the same.
    """
    if not request.growing or request.chunks is None:
        return request
    return replace(request, chunks=_finished(request.chunks, request.origin, whole_ends))


def _finished(
    chunks: Iterator[bytes], origin: str, whole_ends: tuple[bytes, ...]
) -> Iterator[bytes]:
    chunk = next(chunks, b"")
    # In UTF-16 a zero byte follows each line end.
    zeros = int(chunk.startswith(codecs.BOM_UTF16_LE))
    for later in chunks:
        if _last_line_start(later) or len(chunk) > MOST_BYTES_IN_A_LINE:
            yield chunk
            chunk = later
        else:
            chunk += later
    cut = _last_line_start(chunk)
    line = chunk[cut:].strip(_PADDING)
    if cut and line and not line.endswith(whole_ends):
        chunk = chunk[: cut + zeros]
        warn(
            f"{origin} changed a moment ago, and its last line has no line end, so that line waits "
            "for the next run. If the file is complete, end the line, or run again in 10 seconds."
        )
    yield chunk


def _last_line_start(text: bytes) -> int:
    return max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
