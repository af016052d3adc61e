"""Picks rows out of blocks, and joins blocks, for whatever learns rows out of their order."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block, Categories, SparseRows
from streamlearn.features import records_in, split_row
from streamlearn.schema import Category, Schema

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def pick(block: Block, rows: Integers) -> Block:
    """Those rows, which may repeat. They share no memory with the rest."""
    sparse, names, faults = block.sparse, block.names, []
    if sparse is not None:
        sizes = sparse.starts[rows + 1] - sparse.starts[rows]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        entries = np.repeat(sparse.starts[rows] - starts[:-1], sizes) + np.arange(starts[-1])
        sparse = SparseRows(starts, sparse.columns[entries], sparse.values[entries], sparse.width)
    if by_row := {row: list(f) for row, f in itertools.groupby(block.faults, lambda f: f.row)}:
        for at in np.flatnonzero(np.isin(rows, list(by_row))).tolist():
            faults += [replace(fault, row=at) for fault in by_row[rows[at]]]
    target, listed = block.target, rows.tolist() if block.records or block.carried else []
    return replace(
        block,
        target=_picked(target, rows) if isinstance(target, Categories) else target[rows],
        numbers=None if block.numbers is None else block.numbers.take(rows, axis=0),
        names=names,
        categories={name: _picked(column, rows) for name, column in block.categories.items()},
        sparse=sparse,
        records=None if block.records is None else [block.records[row] for row in listed],
        weight=None if block.weight is None else block.weight[rows],
        carried={name: [cells[row] for row in listed] for name, cells in block.carried.items()},
        zones={name: zones[rows] for name, zones in block.zones.items()},
        faults=faults,
        lines=None if block.lines is None else block.lines[rows],
    )


def join(blocks: Sequence[Block], schema: Schema) -> Block:
    """One after the other. A column that some lack is missing there, or 0 if it is a flag."""
    blocks = [block for block in blocks if len(block)] or blocks[:1]
    if len(blocks) == 1:
        return blocks[0]
    firsts = list(itertools.accumulate(map(len, blocks), initial=0))
    features: dict[str, Any]
    if all(block.sparse is not None for block in blocks):
        features = _joined_matrices(blocks)
    elif all(block.sparse is None and block.records is None for block in blocks):
        features = _joined_tables(blocks, firsts, schema)
    else:
        features = {"records": [record for block in blocks for record in records_in(block)]}
    targets: list[Any] = [block.target for block in blocks]
    weights = [np.ones(len(b)) if b.weight is None else b.weight for b in blocks]
    lines = [b.lines for b in blocks if b.lines is not None and b.origin == blocks[0].origin]
    carried = [name for name in blocks[0].carried if all(name in b.carried for b in blocks)]
    return Block(
        target=_joined(targets) if isinstance(targets[0], Categories) else np.concatenate(targets),
        weight=np.concatenate(weights) if any(b.weight is not None for b in blocks) else None,
        carried={name: [cell for b in blocks for cell in b.carried[name]] for name in carried},
        zones={
            name: np.concatenate([b.zones.get(name, np.full(len(b), np.nan)) for b in blocks])
            for name in dict.fromkeys(name for b in blocks for name in b.zones)
        },
        faults=[
            replace(fault, row=fault.row + first)
            for block, first in zip(blocks, firsts, strict=False)
            for fault in block.faults
        ],
        origin=blocks[0].origin,
        lines=np.concatenate(lines) if len(lines) == len(blocks) else None,
        **features,
    )


def detached(block: Block) -> Block:
    """Without the names of sparse features that it does not use, of which there may be millions."""
    if block.sparse is None or not block.names:
        return block
    used, columns = np.unique(block.sparse.columns, return_inverse=True)
    sparse = replace(block.sparse, columns=columns, width=len(used))
    names = vocabulary_of(block) or block.names
    return replace(block, sparse=sparse, names=list(map(names.__getitem__, used.tolist())))


def vocabulary_of(block: Block) -> list[Hashable] | None:
    """The list that its source only ever appends to, if the block's names are the start of one."""
    return getattr(block.names, "growing", None)


def has_target(block: Block) -> NDArray[np.bool_]:
    target = block.target
    return target.codes >= 0 if isinstance(target, Categories) else np.isfinite(target)


def without_targets(block: Block, rows: Any) -> Block:
    if isinstance(block.target, Categories):
        codes = block.target.codes.astype(int)
        codes[rows] = -1
        return replace(block, target=Categories(codes, block.target.levels))
    target = block.target.copy()
    target[rows] = np.nan
    return replace(block, target=target)


def numbers_in(block: Block, name: Hashable) -> Floats | None:
    """A numeric column, if the block has it."""
    if block.numbers is not None:
        return block.numbers[:, list(block.names).index(name)] if name in block.names else None
    cells = [split_row({name: x.get(name)})[0].get(name, np.nan) for x in records_in(block)]
    return np.array(cells, float) if any(name in x for x in records_in(block)) else None


def size_of(block: Block) -> int:
    """Roughly, in bytes."""
    cells = 3 + len(block.categories) + 8 * len(block.carried)
    cells += 0 if block.numbers is None else block.numbers.shape[1]
    entries = sum(map(len, block.records or ())) * 12
    entries += 0 if block.sparse is None else 2 * len(block.sparse.values)
    texts = sum(sum(map(len, c.levels)) + 60 * len(c.levels) for c in block.categories.values())
    return 8 * (len(block) * cells + entries) + texts


def export_block(block: Block) -> dict[str, Any]:
    """Its features, targets and weights, as plain containers."""

    def coded(column: Categories) -> dict[str, Any]:
        return {"codes": column.codes.astype(np.int64), "levels": list(column.levels)}

    def cell(key: Hashable, value: Any) -> list[Any]:
        numbers, texts = split_row({key: value})
        return [key, texts.get(key, numbers.get(key)), type(value) is Category]

    block = detached(block)
    return {
        "target": coded(block.target) if isinstance(block.target, Categories) else block.target,
        "weight": block.weight,
        "numbers": block.numbers,
        "names": list(block.names),
        "categories": [[name, coded(column)] for name, column in block.categories.items()],
        "sparse": block.sparse and dict(vars(block.sparse)),
        "records": [[cell(*item) for item in x.items()] for x in block.records or ()] or None,
    }


def restored_block(state: Mapping[str, Any]) -> Block:
    target, sparse, records = state["target"], state["sparse"], state["records"]
    return Block(
        target=Categories(**target) if isinstance(target, dict) else np.array(target, float),
        weight=None if state["weight"] is None else np.array(state["weight"], float),
        numbers=None if state["numbers"] is None else np.array(state["numbers"], float),
        names=state["names"],
        categories={name: Categories(**column) for name, column in state["categories"]},
        sparse=sparse and SparseRows(**sparse),
        records=records and [{k: Category(v) if is_ else v for k, v, is_ in x} for x in records],
    )


def _picked(column: Categories, rows: Integers) -> Categories:
    codes = column.codes[rows]
    is_used = np.zeros(len(column.levels) + 1, bool)
    is_used[codes] = True
    if is_used[:-1].all():
        return replace(column, codes=codes)
    places = np.append(np.cumsum(is_used[:-1]) - 1, -1)
    levels = list(map(column.levels.__getitem__, np.flatnonzero(is_used[:-1]).tolist()))
    return replace(column, codes=places[codes], levels=levels)


def _joined(columns: Sequence[Categories]) -> Categories:
    levels: dict[Any, int] = {}
    parts = []
    for column in columns:
        places = [levels.setdefault(level, len(levels)) for level in column.levels]
        parts.append(np.array([*places, -1], np.int32)[column.codes])
    return Categories(np.concatenate(parts), list(levels))


def _joined_tables(blocks: Sequence[Block], firsts: list[int], schema: Schema) -> dict[str, Any]:
    names = list(dict.fromkeys(name for block in blocks for name in block.names))
    places = {name: at for at, name in enumerate(names)}
    absent = [0.0 if getattr(schema.kinds.get(n), "is_flag", False) else np.nan for n in names]
    numbers = np.empty((firsts[-1], len(names)))
    for block, first in zip(blocks, firsts, strict=False):
        part = numbers[first : first + len(block)]
        if names and list(block.names) == names:
            part[:] = block.numbers
        else:
            part[:] = absent
            if block.numbers is not None:
                part[:, [places[name] for name in block.names]] = block.numbers
    categories = {
        name: _joined(
            [b.categories.get(name) or Categories(np.full(len(b), -1), []) for b in blocks]
        )
        for name in dict.fromkeys(name for block in blocks for name in block.categories)
    }
    return {"numbers": numbers, "names": names, "categories": categories}


def _joined_matrices(blocks: Sequence[Block]) -> dict[str, Any]:
    is_named = any(len(block.names) for block in blocks)
    vocabulary = vocabulary_of(blocks[0])
    is_shared = vocabulary is not None and all(vocabulary_of(b) is vocabulary for b in blocks)
    is_named &= not is_shared
    names: dict[Hashable, int] = {}
    sizes, columns, values, width = [], [], [], 0
    for block in blocks if is_shared else map(detached, blocks):
        matrix = block.sparse
        assert matrix is not None
        own = (block.names or range(matrix.width)) if is_named else ()
        places = np.array([names.setdefault(name, len(names)) for name in own], np.int64)
        columns.append(places[matrix.columns] if is_named else matrix.columns)
        sizes.append(np.diff(matrix.starts))
        values.append(matrix.values)
        width = len(names) if is_named else max(width, matrix.width)
    starts = np.cumsum(np.concatenate([[0], *sizes]))
    matrix = SparseRows(starts, np.concatenate(columns), np.concatenate(values), width)
    longest = max((block.names for block in blocks), key=len)
    return {"sparse": matrix, "names": longest if is_shared else list(names)}
