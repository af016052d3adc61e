"""From what scikit-learn's users pass to a block, with errors in the words that it expects."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.batch.cells import Floats
from streamlearn.batch.conventions import sklearn_class
from streamlearn.contracts import Block, Categories, SparseRows
from streamlearn.errors import DataError, DataWarning
from streamlearn.features import split_row

_NUMERIC_KINDS = "biuf"


class CellError(DataError, TypeError):
    """A cell that is neither a number nor text."""


def features_of(X: Any) -> tuple[Block, Sequence[Hashable]]:
    """The rows, with no targets, and the columns' names: a frame's own, or else positions."""
    if hasattr(X, "tocsr"):
        _check_shape(X)
        return _from_sparse(X), range(X.shape[1])
    if (frame := _frame(X)) is not None:
        _check_shape(frame)
        columns = {name: _cells(frame.get_column(name)) for name in frame.columns}
        return _from_columns(columns, len(frame)), frame.columns
    array = _as_array(X, "X")
    _check_shape(array)
    names = range(array.shape[1])
    if array.dtype.kind not in _NUMERIC_KINDS:
        return _from_columns(dict(enumerate(array.T)), len(array)), names
    numbers = array.astype(float, copy=False)
    return Block(target=np.full(len(array), np.nan), numbers=numbers, names=names), names


def renamed(block: Block, names: Mapping[Hashable, Hashable]) -> Block:
    categories = {names[name]: column for name, column in block.categories.items()}
    return replace(block, names=[names[name] for name in block.names], categories=categories)


def targets_of(y: Any, rows: int) -> Floats:
    if y is None:
        raise DataError("BatchRegressor requires y to be passed, but the target y is None.")
    values = _as_array(y, "y")
    if values.shape == (rows, 1):
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warnings.warn(message, sklearn_class("DataConversionWarning", DataWarning), stacklevel=3)
        values = values.ravel()
    return _finite_numbers(values, "y", rows)


def weights_of(sample_weight: Any, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    values = _as_array(sample_weight, "sample_weight")
    weights = _finite_numbers(values if values.ndim else values.repeat(rows), "sample_weight", rows)
    if weights.min() < 0:
        raise DataError(f"Row {weights.argmin()} has a negative sample_weight.")
    if not weights.any():
        raise DataError("Every sample weight is zero, so there is nothing to fit.")
    return weights


def _finite_numbers(values: Any, name: str, rows: int) -> Floats:
    if values.shape != (rows,):
        raise DataError(f"X has {rows} rows, but {name} has the shape {values.shape}.")
    is_numeric = values.dtype.kind in _NUMERIC_KINDS
    numbers = values.astype(float, copy=False) if is_numeric else _split(name, values)[0]
    if not (finite := np.isfinite(numbers)).all():
        row = int(finite.argmin())
        raise DataError(
            f"Row {row} of {name} holds {values[row : row + 1].tolist()[0]!r}. It must be a "
            "number, and not NaN or infinity."
        )
    return np.asarray(numbers)


def _as_array(values: Any, name: str) -> Any:
    if isinstance(values, np.ma.MaskedArray):
        values = values.astype(float if values.dtype.kind in _NUMERIC_KINDS else object)
        values = values.filled(np.nan)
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


def _check_shape(X: Any) -> None:
    if len(X.shape) != 2:
        raise DataError(
            f"X must be a data frame, a sparse matrix or a 2-D array, not of the shape {X.shape}. "
            "Reshape your data with X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for "
            "one row."
        )
    for size, noun in zip(X.shape, ("sample", "feature"), strict=True):
        if not size:
            raise DataError(
                f"X has 0 {noun}(s) (shape={X.shape}) while a minimum of 1 is required."
            )


def _frame(X: Any) -> Any:
    if isinstance(X, np.ndarray | Sequence):
        return None
    import narwhals.stable.v2 as nw

    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise DataError(f"Give each column of X a name of its own. {error}") from None
    return frame if isinstance(frame, nw.DataFrame) else None


def _cells(column: Any) -> Any:
    import narwhals.stable.v2 as nw

    if column.dtype in (nw.Categorical, nw.Enum):
        # Its type says that it is a category, whatever the values are.
        cells = zip(column.to_list(), column.is_null().to_list(), strict=True)
        return np.array([None if is_gap else str(cell) for cell, is_gap in cells], object)
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return column.cast(nw.Float64).to_numpy()
    return np.fromiter(column.to_list(), object, len(column))


def _from_columns(columns: Mapping[Any, Any], rows: int) -> Block:
    numeric, categories = {}, {}
    for name, cells in columns.items():
        if cells.dtype.kind in _NUMERIC_KINDS:
            numeric[name] = cells
            continue
        numbers, texts = _split(name, cells)
        if texts.levels:
            categories[name] = texts
        if not texts.levels or np.isfinite(numbers).any():
            numeric[name] = numbers
    table = np.array(list(numeric.values()), float).reshape(len(numeric), rows).T
    target = np.full(rows, np.nan)
    return Block(target=target, numbers=table, names=list(numeric), categories=categories)


def _split(name: Hashable, cells: Iterable[Any]) -> tuple[Floats, Categories]:
    """A column's numbers and its text. Each is missing in the rows that hold the other."""
    distinct: dict[Any, int] = {}
    try:
        places = np.array([distinct.setdefault(cell, len(distinct)) for cell in cells])
        parts = [split_row({name: cell}) for cell in distinct]
    except (TypeError, DataError) as error:
        raise CellError(
            f"Each cell of the argument must be a string, a number, a date or None, and one in "
            f"{name!r} is not. {error}"
        ) from None
    numbers = np.array([number.get(name, np.nan) for number, _ in parts])
    is_text = np.array([bool(text) for _, text in parts])
    codes = np.where(is_text, np.cumsum(is_text) - 1, -1)
    return numbers[places], Categories(codes[places], [str(t[name]) for _, t in parts if t])


def _from_sparse(matrix: Any) -> Block:
    matrix = matrix.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    values = _as_array(matrix.data, "X").astype(float, copy=False)
    rows, width = matrix.shape
    sparse = SparseRows(matrix.indptr, matrix.indices, values, width)
    return Block(target=np.full(rows, np.nan), sparse=sparse, names=range(width))
