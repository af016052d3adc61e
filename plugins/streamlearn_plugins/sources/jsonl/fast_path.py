"""A faster way through lines that each hold a flat object of known keys."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import replace

from streamlearn import Block
from streamlearn_plugins.sources.tabular.batch import CodedCells, tidy_name
from streamlearn_plugins.sources.tabular.blocks import BlockMaker
from streamlearn_plugins.sources.tabular.keyed_rows import KeyColumns
from streamlearn_plugins.sources.tabular.scanning import Columns, TableScanner

from .messages import read_plain_values


def scan_flat_rows(
    scanner: TableScanner,
    chunk: bytes,
    first_line: int,
    maker: BlockMaker,
    keyed: KeyColumns,
    first_names: Sequence[str],
) -> tuple[Block, int] | None:
    """The same block as the usual way would give, and how many bytes its rows took."""
    unused = [n for n in first_names if n not in keyed.names and not maker.roles.is_feature(n)]
    if not (names := [*keyed.names, *unused]):
        return None
    columns = Columns.of(names, maker.is_stored, maker.roles.is_feature)
    keys = {
        json.dumps(name, ensure_ascii=is_escaped).encode(errors="replace"): name
        for name in names
        for is_escaped in (False, True)
        if tidy_name(name) == name
    }
    numeric = [*columns.features, *columns.essentials]
    absent = [0.0 if name in keyed.kinds else math.nan for name in numeric]
    slots = columns.slots(list(keys.values()))
    if not keys or (found := scanner.scan(chunk, columns, slots, list(keys), absent)) is None:
        return None
    distinct = [values for values in map(read_plain_values, found.cells) if values is not None]
    if len(distinct) < len(found.cells):
        return None
    coded, numbers = {}, {}
    for name, codes, values in zip(columns.coded, found.codes, distinct, strict=True):
        if name not in keyed.names:
            continue
        cells = keyed.column(name, values, maker.takes_numbers(name))
        codes[codes < 0] = len(values)
        if isinstance(cells, list):
            coded[name] = CodedCells(codes, cells)
        else:
            numbers[name] = cells.gather(codes)
    batch = found.batch(first_line, coded)
    batch = replace(batch, columns={**batch.columns, **numbers}, kinds=keyed.kinds)
    return maker.block(batch), int(found.starts[-1])
