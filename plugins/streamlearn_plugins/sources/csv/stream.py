"""Opening a file: the stages, joined."""

from __future__ import annotations

import itertools
import re
import warnings

from streamlearn import DataError, DataWarning, Request, Stream, UsageError
from streamlearn_plugins.sources.lines import whole_lines
from streamlearn_plugins.sources.tabular.blocks import BlockMaker
from streamlearn_plugins.sources.tabular.roles import assign_roles

from .fast_path import FastPath
from .layout import find_layout
from .options import CsvOptions
from .parser import parse
from .rows import CsvRows, split_rows


def open_stream(request: Request, options: CsvOptions) -> Stream:
    if request.chunks is None:
        raise UsageError("csv reads a file. Name one, or - for standard input.")
    origin = request.origin
    notes: list[str] = []
    chunks = whole_lines(request.chunks, options.encoding, origin, notes, "csv")
    found = find_layout(chunks, options, origin, notes)
    if isinstance(found, Stream):
        return found
    layout, top = found
    try:
        roles = assign_roles(request, layout.names, notes, layout.names[: layout.has_index])
    except UsageError as error:
        if layout.header is None or not re.match(r"Unknown column 'column[0-9]+'", str(error)):
            raise
        advice = "If the first row is not a header, give --format csv:header=false."
        raise UsageError(f"{error} {advice}") from None
    maker = BlockMaker(request, roles, options.notation, notes, layout.separator.decode())
    fast_path = FastPath(request.path, layout, maker)

    def on_second_table(line: int) -> None:
        warnings.warn(
            f"{origin} has a second table from line {line}, which was not read. To read that one, "
            f"give --format csv:skip={line - 1}.",
            DataWarning,
            stacklevel=2,
        )

    texts = itertools.chain([top], chunks)
    blocks = (
        maker.block(parse(rows, layout, maker.is_plain) if isinstance(rows, CsvRows) else rows)
        for rows in split_rows(texts, layout, on_second_table, fast_path)
    )
    # The first block settles the columns' kinds, which may add notes or refuse the file.
    try:
        first = next(blocks, None)
    except DataError as error:
        if layout.separator != b"|" or not re.search(rb" \||\| ", top):
            raise
        raise DataError(f"{error} For Vowpal Wabbit text, give --format vw.") from None
    if first is None:
        return Stream(blocks=(), target="", rows=0, header=layout.header)
    return Stream(
        blocks=itertools.chain([first], blocks),
        target=roles.target or "",
        notes=tuple(notes),
        header=layout.header,
    )
