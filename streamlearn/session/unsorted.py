"""The file in which predictions wait while the rows are learnt out of their order.

Each line has its row's place and its number of answers, each with a space after it, and then the
CSV. That holds no NUL, so NUL stands for any line end within quotes.
"""

from __future__ import annotations

import mmap
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import polars as pl

from streamlearn.array_types import Integers
from streamlearn.session.csv_text import csv_text

_LINES_AT_ONCE, _BYTES_AT_ONCE = 2**14, 2**20


def unsorted_text(frame: pl.DataFrame, places: Integers, answers: int) -> str:
    """Write the lines of a `csv_frame`, each under its place."""
    cells = (column.cast(pl.String).fill_null("") for column in frame)
    line = pl.concat_str(*cells, separator=",").str.replace_all("\n", "\0")
    line = line.replace("", '""')
    return csv_text(pl.select(pl.format(f"{{}} {answers} {{}}", pl.Series(places), line)))


def sorted_texts(path: str, names: Sequence[str]) -> Iterator[str]:
    """Give the file's CSV in order, some lines at a time, with an answer for each of `names`."""
    with open(path, "rb") as file, tempfile.TemporaryFile() as room:
        index = _index_of(file, room)
        for first in range(0, len(index), _LINES_AT_ONCE):
            starts, ends, widths = index[first : first + _LINES_AT_ONCE].T
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
                lines = list(map(text.__getitem__, map(slice, starts.tolist(), ends.tolist())))
            for at in np.flatnonzero(widths != len(names)):
                lines[at] = padded(lines[at].decode(), int(widths[at]), names).encode()
            yield b"\n".join([*lines, b""]).decode().replace("\0", "\n")


def padded(line: str, answers: int, names: Sequence[str]) -> str:
    """Widen a line that was written before some labels came, and so gave them no chance."""
    wanted = len(names)
    if answers == wanted or not (last := line.rpartition(",")[2]):
        return line + "," * (wanted - answers)
    # With two labels, only the positive one's probability was written.
    more = [repr(1 - float(last))] if answers == 2 else []
    if answers == 2 and "probability" in names:
        more.insert(0, last)
    return ",".join([line, *more, *["0.0"] * (wanted - answers - len(more))])


def _index_of(file: IO[bytes], room: IO[bytes]) -> Integers:
    """For each place, give where its CSV starts and ends in the file, and its number of answers."""
    count = sum(chunk.count(b"\n") for chunk in iter(lambda: file.read(_BYTES_AT_ONCE), b""))
    index, done = np.memmap(room, np.int64, "w+", shape=(max(count, 1), 3)), file.seek(0)
    while chunk := file.read(_BYTES_AT_ONCE) + file.readline():
        ends = done + np.flatnonzero(np.frombuffer(chunk, np.uint8) == ord("\n"))
        lines = pl.Series(chunk.decode().split("\n")[:-1])
        places, widths, rest = lines.str.splitn(" ", 3).struct.unnest()
        found = ends - rest.str.len_bytes().to_numpy(), ends, widths.cast(int).to_numpy()
        index[places.cast(int).to_numpy().clip(max=count - 1)] = np.column_stack(found)
        done += len(chunk)
    return index[:count]
