"""ARFF, the format of Weka, MOA and OpenML: a `header`, then dense or sparse rows (`reader`)."""

from __future__ import annotations

import re

from streamlearn import Request, Source, Stream
from streamlearn_plugins.sources.last_line import with_finished_lines
from streamlearn_plugins.sources.lines import check_encoding

__all__ = ["arff"]

_START = re.compile(rb"[\xef\xbb\xbf\xfe\xff]*+(?:\s++|%[^\r\n]*+)*+@relation\b", re.IGNORECASE)


def arff(encoding: str | None = None) -> Source:
    """Weka's attribute-relation file format, dense or sparse.

    Parameters
    ----------
    encoding
        Any text encoding that Python knows, such as `cp1251`.
    """
    check_encoding(encoding)

    def open_file(request: Request) -> Stream:
        # Imported late, because it loads polars and every command discovers this plugin.
        from .stream import open_stream

        return open_stream(with_finished_lines(request), encoding)

    return Source(
        open=open_file,
        suffixes=(".arff",),
        recognises=lambda head: _START.match(head.replace(b"\0", b"")) is not None,
    )
