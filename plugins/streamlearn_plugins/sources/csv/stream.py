"""Opens a CSV file as a stream."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from streamlearn import Block, DataError, Request, Stream, UsageError
from streamlearn_plugins.sources.common import empty_stream, warn
from streamlearn_plugins.sources.lines import whole_lines
from streamlearn_plugins.sources.tabular.batch import CellBatch
from streamlearn_plugins.sources.tabular.blocks import BlockMaker
from streamlearn_plugins.sources.tabular.reading_ahead import results_of
from streamlearn_plugins.sources.tabular.roles import assign_roles

from .layout import CsvLayout, find_layout
from .options import CsvOptions
from .parser import CsvParser
from .splitting import split_rows


def open_stream(request: Request, options: CsvOptions) -> Stream:
    origin, spec = request.origin, options.notation.spec
    notes: list[str] = []
    chunks = whole_lines(request, options.encoding, notes, "csv")
    if {"column1", "column2"} <= {*request.schema.kinds, request.schema.target, *request.drop}:
        options = replace(options, numbers_may_be_names=False)
    found = find_layout(chunks, options, origin, notes)
    if isinstance(found, Stream):
        return found
    layout, top = found
    index = layout.names[:1] if layout.has_index else []
    try:
        roles = assign_roles(request, layout.names, notes, index)
    except UsageError as error:
        if layout.header is None and str(error).startswith("Unknown column"):
            advice = f"If the first row is a header, give --format {spec}:header=true."
        elif re.match(r"Unknown column 'column[0-9]+'", str(error)):
            advice = f"If the first row is not a header, give --format {spec}:header=false."
        else:
            raise
        raise UsageError(f"{error} {advice}") from None
    maker = BlockMaker(request, roles, options.notation, notes, layout.separator.decode())
    blocks = _blocks(itertools.chain([top], chunks), layout, maker, request, spec)
    # The first block settles the columns' kinds, which may add notes or refuse the file.
    try:
        first = next(blocks, None)
    except DataError as error:
        if layout.separator != b"|" or not re.search(rb" \||\| ", top):
            raise
        raise DataError(f"{error} For Vowpal Wabbit text, give --format vw.") from None
    if first is None:
        return empty_stream(layout.header)
    return Stream(
        blocks=itertools.chain([first], blocks),
        target=roles.target or "",
        notes=tuple(notes),
        header=layout.header,
    )


def _blocks(
    texts: Iterator[bytes], layout: CsvLayout, maker: BlockMaker, request: Request, spec: str
) -> Iterator[Block]:
    parser = CsvParser(layout)
    second_table: list[int] = []
    # The target and the weight stay text, so that a fault can quote them as they were written.
    features = [(at, name) for at, name in enumerate(layout.names) if maker.roles.is_feature(name)]

    def jobs() -> Iterator[Callable[[], CellBatch]]:
        for rows in split_rows(texts, layout, second_table.append):
            plain = [at for at, name in features if maker.is_plain(name)]
            yield functools.partial(parser.parse, rows, plain)

    yield from map(maker.block, results_of(jobs(), request.path))
    for line in second_table:
        warn(
            f"{request.origin} has a second table from line {line}, which was not read. To read "
            f"that one, give --format {spec}:skip={line - 1}."
        )
