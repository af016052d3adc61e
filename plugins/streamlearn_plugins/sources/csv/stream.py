"""Opening a file: the stages, joined."""

from __future__ import annotations

import itertools

from streamlearn import Request, Stream, UsageError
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
    roles = assign_roles(request, layout.names, notes, layout.names[: layout.has_index])
    maker = BlockMaker(request, roles, options.notation, notes, layout.separator.decode())
    fast_path = FastPath(request.path, layout, maker)
    blocks = (
        maker.block(parse(rows, layout, maker.is_plain) if isinstance(rows, CsvRows) else rows)
        for rows in split_rows(itertools.chain([top], chunks), layout, fast_path)
    )
    # The first block settles the columns' kinds, which may add notes or refuse the file.
    first = next(blocks, None)
    if first is None:
        return Stream(blocks=(), target="", rows=0, header=layout.header)
    return Stream(
        blocks=itertools.chain([first], blocks),
        target=roles.target or "",
        notes=tuple(notes),
        header=layout.header,
    )
