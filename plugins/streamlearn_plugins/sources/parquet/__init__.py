"""Parquet: polars reads a bounded slice at a time, and typed columns are flattened (`columns`)."""

from __future__ import annotations

from typing import Literal

from streamlearn import Request, Source, Stream, UsageError
from streamlearn.schema import Notation

__all__ = ["parquet"]


def parquet(
    start: int = 0,
    stop: int | None = None,
    decimal: Literal["point", "comma"] | None = None,
    dates: Literal["dmy", "mdy"] | None = None,
) -> Source:
    """Apache Parquet, in bounded memory.

    Parameters
    ----------
    start, stop
        Read only the row groups from `start`, counted from 0, up to but not including `stop`.
    decimal
        The decimal mark of numbers that are stored as strings.
    dates
        Whether the string 01/02/2024 starts with the day or with the month.
    """
    if start < 0 or (stop is not None and stop <= start):
        raise UsageError("The row groups of parquet need 0 <= start < stop.")

    def open_file(request: Request) -> Stream:
        # Imported late, because it loads polars and every command discovers this plugin.
        from .stream import open_stream

        wanted = request.part or slice(start, stop)
        return open_stream(request, wanted, Notation("parquet", decimal, dates))

    def split(request: Request, count: int) -> list[slice]:
        from .footer import runs_of_groups

        return runs_of_groups(str(request.path), slice(start, stop), count)

    return Source(
        open=open_file,
        suffixes=(".parquet", ".parq", ".pq"),
        recognises=lambda head: head.startswith((b"PAR1\x15", b"PARE")),
        split=split,
    )
