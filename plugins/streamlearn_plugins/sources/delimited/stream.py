"""Opening a file: the stages, joined."""

from __future__ import annotations

import itertools

from streamlearn import DataError, Request, Stream, UsageError
from streamlearn_plugins.sources.lines import whole_lines

from .blocks import BlockMaker
from .kinds import Judge
from .layout import find_layout
from .options import Options
from .roles import assign_roles
from .rows import split_rows


def open_stream(request: Request, options: Options) -> Stream:
    if request.chunks is None:
        raise UsageError("csv reads a file. Name one, or - for standard input.")
    origin = request.origin
    notes: list[str] = []
    chunks = whole_lines(request.chunks, options.encoding, origin, notes, "csv")
    layout, top = find_layout(chunks, options, origin, notes)
    roles = assign_roles(request, layout, notes)
    judge = Judge(options, layout.separator, origin, notes)
    maker = BlockMaker(request, layout, roles, judge, origin)
    blocks = map(maker.block, split_rows(itertools.chain([top], chunks), layout))
    # The first block settles the columns' kinds, which may add notes or refuse the file.
    first = next(blocks, None)
    if first is None:
        raise DataError(f"{origin} has a header but no rows.")
    return Stream(
        blocks=itertools.chain([first], blocks),
        target=roles.target,
        notes=tuple(notes),
        header=layout.header,
    )
