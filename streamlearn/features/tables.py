"""Reads the frames, arrays and sparse matrices that the estimators are given."""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block, SparseRows
from streamlearn.contracts.parts import RawLevels
from streamlearn.contracts.records import split_column, table_of
from streamlearn.errors import DataError
from streamlearn.schema import Category, Dates, Gaps, Kind, Text

Floats = NDArray[np.float64]

# Looking columns up by number takes memory for each, used or not.
_WIDEST_TABLE = 2**26


def is_numeric(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "biuf"


def no_targets(rows: int) -> Floats:
    return repeated(np.nan, rows)


def repeated(value: float, rows: int) -> Floats:
    """It takes no memory, and cannot be written to."""
    return np.ndarray(rows, float, struct.pack("d", value), strides=(0,))


def as_array(values: Any, name: str) -> NDArray[Any]:
    """Each value keeps its kind, and a masked one becomes NaN. `name` is for errors."""
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float if is_numeric(values) else object), np.nan)
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError(f"The rows of {name} differ in length.") from None
    if array.dtype.kind in "SU" and isinstance(values, Sequence):
        # NumPy turns numbers into text if there is any text beside them.
        array = np.array(values, object)
    if array.dtype.kind == "c":
        raise DataError(f"Complex data not supported, and {name} is complex.")
    return array


def as_frame(X: Any) -> Any:
    """A narwhals frame, or None if `X` is no data frame."""
    if isinstance(X, np.ndarray | Sequence) or hasattr(X, "tocsr"):
        return None
    import narwhals.stable.v2 as nw

    try:
        if type(X).__name__ == "RecordBatch":
            return nw.from_arrow(X, backend="pyarrow")
        frame = nw.from_native(X, eager_only=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise DataError(f"Give each column of X a name of its own. {error}") from None
    return frame if isinstance(frame, nw.DataFrame) else None


def frame_block(frame: Any) -> Block:
    """Make a block of a narwhals frame."""
    import narwhals.stable.v2 as nw

    places, others = {}, {}
    for at, (name, dtype) in enumerate(frame.schema.items()):
        if dtype.is_numeric() or dtype == nw.Boolean:
            places[name] = at
            continue
        column = frame.get_column(name)
        cells = column.to_list()
        if dtype in (nw.Categorical, nw.Enum):
            # Its type says that it is a category, whatever the values are.
            pairs = zip(cells, column.is_null().to_list(), strict=True)
            cells = [Category("" if is_gap else cell) for cell, is_gap in pairs]
        others[name] = split_column(name, cells)
    parts = table_of(others, len(frame))
    if places:
        numeric = frame[:, list(places.values())] if others else frame
        if frame.implementation.is_pandas_like():
            numbers = numeric.to_native().to_numpy(dtype=float, na_value=np.nan)
        else:
            numbers = numeric.select(nw.all().cast(nw.Float64)).to_numpy()
        parts["numbers"] = np.hstack([numbers, parts["numbers"]]) if parts["names"] else numbers
        parts["names"] = [*places, *parts["names"]]
    return Block(target=no_targets(len(frame)), **parts)


def mixed_block(array: NDArray[Any]) -> Block:
    """Make a block of a matrix whose cells may be of any type."""
    columns: Any = {at: split_column(at, list(cells)) for at, cells in enumerate(array.T)}
    return Block(target=no_targets(len(array)), **table_of(columns, len(array)))


def read_texts(
    block: Block,
    kinds: Mapping[Hashable, Kind],
    on_stray: Callable[[Hashable, str], None],
    gaps: Gaps,
) -> Block:
    """Read some of a block's text from Python, each distinct cell once, as their `kinds` say."""
    categories, found, zones = dict(block.categories), {}, dict(block.zones)
    for name, kind in kinds.items():
        column = categories[name]
        assert isinstance(column, RawLevels)
        if isinstance(kind, Text):
            categories[name] = column.cleaned(gaps)
            continue
        column = categories.pop(name).distinct()
        values = [np.nan if gaps.has(text) else kind.read(text) for text in column.levels]
        if None in values:
            on_stray(name, column.levels[values.index(None)])
        found[name] = np.array([*values, None], float)[column.codes]
        if isinstance(kind, Dates):
            written = np.array([*map(Dates.zone, column.levels), np.nan])[column.codes]
            zones[name] = np.where(column.codes < 0, zones.get(name, np.nan), written)
    block = replace(block, categories=categories, zones=zones)
    for name, numbers in found.items():
        if (given := block.numbers_of(name)) is not None:
            found[name] = np.where(np.isnan(numbers), given, numbers)
    return with_numbers(block, found)


def with_numbers(block: Block, columns: Mapping[Hashable, Floats]) -> Block:
    """Add some numeric columns, in place of any features of their names."""
    if not columns:
        return block
    block = block.without(columns)
    numbers = np.column_stack([block.numbers, *columns.values()])
    return replace(block, numbers=numbers, names=[*block.names, *columns])


def renamed(block: Block, names: Mapping[Any, Hashable]) -> Block:
    """Give some features other names."""

    def new_name(name: Hashable) -> Hashable:
        return names.get(name, name)

    sparse = block.sparse.distinct()
    return replace(
        block,
        names=list(map(new_name, block.names)),
        categories={new_name(name): column for name, column in block.categories.items()},
        sparse=replace(sparse, names=list(map(new_name, sparse.names))),
        zones={new_name(name): zones for name, zones in block.zones.items()},
        times={new_name(name): kind for name, kind in block.times.items()},
    )


def dense_block(array: NDArray[Any]) -> Block:
    """Of a numeric matrix, which is not copied if it holds float64."""
    numbers = array.astype(float, copy=False)
    return Block(target=no_targets(len(array)), numbers=numbers, names=range(array.shape[1]))


def sparse_block(matrix: Any, names: Sequence[Hashable] = ()) -> Block:
    """Of a SciPy matrix. Without `names`, features go by their column numbers."""
    if matrix.ndim != 2:
        raise DataError(f"X must have two dimensions, not the shape {matrix.shape}.")
    matrix = matrix.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    values = as_array(matrix.data, "X").astype(float, copy=False)
    columns, width = matrix.indices, matrix.shape[1]
    sparse = SparseRows(matrix.indptr, columns, values, width)
    if width > _WIDEST_TABLE:
        sparse = sparse.distinct()
    return Block(target=no_targets(matrix.shape[0]), sparse=sparse, names=names)
