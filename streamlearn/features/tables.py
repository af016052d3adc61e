"""Reads the frames, arrays and sparse matrices that the estimators are given."""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block, Categories, SparseRows
from streamlearn.errors import DataError
from streamlearn.features.values import split_row
from streamlearn.schema import Category, Gaps, Kind, Text

Floats = NDArray[np.float64]

# Looking columns up by number takes memory for each, used or not.
_WIDEST_TABLE = 2**26


@dataclass(frozen=True)
class FrameTexts(Categories):
    """A frame's text. `written` still has the likes of NA, which some models take for levels."""

    written: Categories | None = None

    def __getitem__(self, rows: slice) -> FrameTexts:
        written = None if self.written is None else self.written[rows]
        return replace(self, codes=self.codes[rows], written=written)


class RawTexts(FrameTexts):
    """A column of text from Python, which may yet prove to hold numbers or dates."""


class SplitColumn(NamedTuple):
    """A column's numbers and its text. Each is missing in the rows that hold the other."""

    numbers: Floats
    texts: Categories

    @property
    def has_numbers(self) -> bool:
        return bool(np.isfinite(self.numbers).any())


class SplitTable(NamedTuple):
    """The columns whose type is numeric, with their `names`, and the `others` by name."""

    numbers: Floats
    names: Sequence[Hashable]
    others: dict[Hashable, SplitColumn]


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


def split_frame(frame: Any) -> SplitTable:
    import narwhals.stable.v2 as nw

    places, others = {}, {}
    for at, (name, dtype) in enumerate(frame.schema.items()):
        if dtype.is_numeric() or dtype == nw.Boolean:
            places[name] = at
            continue
        column = frame.get_column(name)
        cells = column.to_list()
        is_category = dtype in (nw.Categorical, nw.Enum)
        if is_category:
            # Its type says that it is a category, whatever the values are.
            pairs = zip(cells, column.is_null().to_list(), strict=True)
            cells = [None if is_gap else str(cell) for cell, is_gap in pairs]
        others[name] = split_column(name, cells, is_category)
    if not places:
        return SplitTable(np.empty((len(frame), 0)), [], others)
    numeric = frame[:, list(places.values())] if others else frame
    if frame.implementation.is_pandas_like():
        numbers = numeric.to_native().to_numpy(dtype=float, na_value=np.nan)
    else:
        numbers = numeric.select(nw.all().cast(nw.Float64)).to_numpy()
    return SplitTable(numbers, list(places), others)


def split_column(name: Hashable, cells: Sequence[Any], is_category: bool = False) -> SplitColumn:
    """Each distinct cell is read once, as `split_row` reads it."""
    try:
        distinct: Any = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
        places = np.fromiter(map(distinct.__getitem__, cells), np.intp, len(cells))
    except TypeError:
        distinct, places = cells, np.arange(len(cells))
    parts = [split_row({name: cell}) for cell in distinct]
    levels: dict[str, int] = {}
    codes = [levels.setdefault(str(text[name]), len(levels)) if text else -1 for _, text in parts]
    numbers = np.array([number.get(name, np.nan) for number, _ in parts], float)
    is_category = is_category or any(type(cell) is Category for cell in distinct)
    spelt = [str(cell) if isinstance(cell, str) else "" for cell in distinct]
    texts = (FrameTexts if is_category else RawTexts)(
        np.array(codes, int)[places], list(levels), Categories(places, spelt)
    )
    return SplitColumn(numbers[places], texts)


def as_written(block: Block) -> Block:
    """With the usual spellings of "no value" put back in a frame's text."""
    categories = {
        name: type(column)(column.written.codes, column.written.levels)
        for name, column in block.categories.items()
        if isinstance(column, FrameTexts) and column.written is not None
    }
    return replace(block, categories={**block.categories, **categories})


def read_texts(
    block: Block,
    kinds: Mapping[Hashable, Kind],
    on_stray: Callable[[Hashable, str], None],
    gaps: Gaps | None = None,
) -> Block:
    """Read some of a table's `RawTexts`, each distinct cell once, as their `kinds` say."""
    categories, found = dict(block.categories), {}
    for name, kind in kinds.items():
        column = categories[name]
        if isinstance(kind, Text):
            levels: dict[str, int] = {}
            cleaned = map((gaps or Gaps()).level, column.levels)
            codes = [-1 if c is None else levels.setdefault(c, len(levels)) for c in cleaned]
            categories[name] = Categories(np.array([*codes, -1])[column.codes], list(levels))
            continue
        values = [kind.read(text) for text in categories.pop(name).levels]
        if None in values:
            on_stray(name, column.levels[values.index(None)])
        found[name] = np.array([*values, None], float)[column.codes]
    if not found:
        return replace(block, categories=categories)
    columns = dict(zip(block.names, () if block.numbers is None else block.numbers.T, strict=True))
    for name, numbers in found.items():
        columns[name] = np.where(np.isnan(numbers), columns.get(name, np.nan), numbers)
    table = np.column_stack(list(columns.values()))
    return replace(block, numbers=table, names=list(columns), categories=categories)


def renamed(block: Block, names: Mapping[Any, Hashable]) -> Block:
    categories = {names.get(name, name): column for name, column in block.categories.items()}
    # The columns of a sparse matrix have no names but their numbers.
    given = names if block.sparse is not None and not block.names else block.names
    return replace(block, names=[names.get(name, name) for name in given], categories=categories)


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
    if width > _WIDEST_TABLE and len(values):
        used, columns = np.unique(columns, return_inverse=True)
        names, width = used.tolist(), len(used)
    sparse = SparseRows(
        matrix.indptr, columns, values, width if len(values) else min(width, _WIDEST_TABLE)
    )
    return Block(target=no_targets(matrix.shape[0]), sparse=sparse, names=names)
