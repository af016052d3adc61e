"""What every format needs in order to open its input and to report on it."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator

from streamlearn import DataWarning, Request, Stream, UsageError

_LONGEST_VALUE_QUOTED = 40


def chunks_of(request: Request, spec: str) -> Iterator[bytes]:
    """Give the bytes of the input, or refuse a request that has none. `spec` names the format."""
    if request.chunks is None:
        raise UsageError(f"{spec} reads a file. Name one, or - for standard input.")
    return request.chunks


def is_regular_file(path: str | None) -> bool:
    """Say whether `path` is a file on disk, and not standard input or a pipe."""
    return path is not None and path != "-" and os.path.isfile(path)


def empty_stream(header: str | None = None) -> Stream:
    return Stream(blocks=(), target="", rows=0, header=header)


def quoted(text: str) -> str:
    """Quote a value for a message, and cut a long one short."""
    is_short = len(text) <= _LONGEST_VALUE_QUOTED
    return repr(text if is_short else text[:_LONGEST_VALUE_QUOTED] + "...")


def warn(message: str) -> None:
    """Issue a `DataWarning` that points where the caller's own would."""
    warnings.warn(message, DataWarning, stacklevel=3)
