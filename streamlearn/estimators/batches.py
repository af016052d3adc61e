"""Frames, arrays and sparse matrices as blocks, and answers in the form that the question had."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block, Categories, SparseRows, is_missing
from streamlearn.errors import DataError
from streamlearn.features import split_row
from streamlearn.learner.linear import checked_target, checked_weight

Floats = NDArray[np.float64]

_NUMERIC_KINDS = "biuf"
# Looking columns up by number takes memory for each, used or not.
_WIDEST_TABLE = 2**26


def block_of(X: Any) -> Block:
    """The rows of `X`, with no targets."""
    if hasattr(X, "tocsr"):
        return _from_sparse(X)
    if (frame := _frame(X)) is not None:
        return _from_frame(frame)
    if isinstance(X, Sequence) and all(isinstance(x, Mapping) for x in X):
        return _from_records(X)
    array = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if array.ndim != 2:
        raise DataError(
            "X must be a data frame, a 2-D array, a sparse matrix or a list of dictionaries, "
            f"not a {type(X).__name__} of shape {array.shape}."
        )
    if array.dtype.kind not in _NUMERIC_KINDS:
        return _from_records([dict(enumerate(row)) for row in array])
    numbers: Any = array.astype(float, copy=False)
    # A masked array's hidden values are missing.
    numbers = np.asarray(numbers.filled(np.nan) if hasattr(numbers, "filled") else numbers)
    return Block(target=_no_targets(len(array)), numbers=numbers, names=range(array.shape[1]))


def targets_of(y: Any, rows: int) -> Floats:
    values = _one_for_each_row("y", y, rows)
    if values.dtype.kind in _NUMERIC_KINDS and np.isfinite(values).all():
        return values.astype(float, copy=False)
    return _checked_each(checked_target, values)


def weights_of(w: Any, rows: int) -> Floats:
    if np.ndim(w) == 0:
        return np.full(rows, checked_weight(w))
    values = _one_for_each_row("w", w, rows)
    if values.dtype.kind in _NUMERIC_KINDS and ((values >= 0) & np.isfinite(values)).all():
        return values.astype(float, copy=False)
    return _checked_each(checked_weight, values)


def labels_of(y: Any, rows: int) -> Categories:
    values = _one_for_each_row("y", y, rows)
    if values.dtype.kind in _NUMERIC_KINDS:
        levels, codes = np.unique(values, return_inverse=True)
        return Categories(codes, levels.tolist())
    return _factorised(values.tolist())


def series_like(X: Any, values: NDArray[Any]) -> Any:
    """A series of the library that `X` comes from, with its index; for an array, an array."""
    if (frame := _frame(X)) is None:
        return values
    from river.utils import dataframe

    native = values.tolist() if values.dtype == object else values
    return dataframe.to_native_series(native, name=None, like=frame)


def frame_like(X: Any, columns: Mapping[Any, Floats]) -> Any:
    if (frame := _frame(X)) is None:
        return np.column_stack(list(columns.values()))
    from river.utils import dataframe

    return dataframe.to_native_frame(columns, like=frame)


def _frame(X: Any) -> Any:
    if isinstance(X, np.ndarray | Sequence) or hasattr(X, "tocsr"):
        return None
    import narwhals.stable.v2 as nw

    try:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise DataError(f"Give each column of X a name of its own. {error}") from None
    return frame if isinstance(frame, nw.DataFrame) else None


def _from_frame(frame: Any) -> Block:
    import narwhals.stable.v2 as nw
    from river.utils import dataframe

    if frame.implementation.is_pandas_like() and _is_sparse(native := frame.to_native()):
        return _from_sparse(_stored_values(native), list(native.columns))

    numeric, categories = [], {}
    for name, dtype in frame.schema.items():
        if dtype.is_numeric() or dtype == nw.Boolean:
            numeric.append(name)
            continue
        values = frame.get_column(name).to_list()
        if dtype == nw.Categorical:
            # Its type says so, whatever the values are.
            values = [None if value is None or value != value else str(value) for value in values]
        cells = [split_row({name: value}) for value in _distinct(values)]
        if any(np.isfinite(list(numbers.values())).any() for numbers, _ in cells):
            # Dates, or numbers mixed with text: each cell says what it is.
            return _from_records(list(frame.iter_rows(named=True)))
        categories[name] = _factorised(
            [None if not isinstance(text, str) or is_missing(text) else text for text in values],
            missing=(None,),
        )
    numbers = None
    if numeric:
        position = {name: at for at, name in enumerate(frame.columns)}
        selected = frame[:, [position[name] for name in numeric]]
        if not frame.implementation.is_pandas_like():
            selected = selected.select(nw.all().cast(nw.Float64))
        numbers = dataframe.to_numpy(selected)
    return Block(
        target=_no_targets(len(frame)),
        numbers=numbers,
        names=numeric,
        categories=categories,
    )


def _is_sparse(frame: Any) -> bool:
    """river's transformers may leave NaN as the fill of their sparse frames, and mean zero."""
    is_all_sparse = len(frame.columns) > 0 and hasattr(frame, "sparse")
    return is_all_sparse and not any(abs(dtype.fill_value) > 0 for dtype in frame.dtypes)


def _stored_values(frame: Any) -> Any:
    import scipy.sparse

    columns = [column.array for _, column in frame.items()]
    starts = np.cumsum([0, *(column.npoints for column in columns)])
    rows = np.concatenate([column.sp_index.indices for column in columns])
    values = np.concatenate([column.sp_values for column in columns])
    return scipy.sparse.csc_array((values, rows, starts), frame.shape)


def _distinct(values: list[Any]) -> Any:
    try:
        return set(values)
    except TypeError:
        return values


def _from_sparse(matrix: Any, names: Sequence[Hashable] = ()) -> Block:
    if matrix.ndim != 2:
        raise DataError(f"X must have two dimensions, not the shape {matrix.shape}.")
    matrix = matrix.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    values = matrix.data.astype(float, copy=False)
    columns, width = matrix.indices, matrix.shape[1]
    if width > _WIDEST_TABLE and len(values):
        used, columns = np.unique(columns, return_inverse=True)
        names, width = used.tolist(), len(used)
    sparse = SparseRows(
        matrix.indptr, columns, values, width if len(values) else min(width, _WIDEST_TABLE)
    )
    return Block(target=_no_targets(matrix.shape[0]), sparse=sparse, names=names)


def _from_records(records: Sequence[Mapping[Any, Any]]) -> Block:
    # A batch with a bad value is refused whole, before any of it is learnt.
    for record in records:
        split_row(record)
    return Block(target=_no_targets(len(records)), records=records)


def _factorised(values: list[Any], missing: tuple[Any, ...] = ()) -> Categories:
    levels = [value for value in dict.fromkeys(values) if not any(value is m for m in missing)]
    code_of = dict.fromkeys(missing, -1) | {level: code for code, level in enumerate(levels)}
    return Categories(np.fromiter(map(code_of.__getitem__, values), np.int64, len(values)), levels)


def _no_targets(rows: int) -> Floats:
    return np.broadcast_to(np.nan, rows)


def _one_for_each_row(name: str, values: Any, rows: int) -> NDArray[Any]:
    if hasattr(values, "filled"):
        values = values.tolist()  # A masked value becomes None.
    # NumPy would turn a list of numbers with one text among them into text.
    array = np.array(values, object) if isinstance(values, Sequence) else np.asarray(values)
    if array.shape not in ((rows,), (rows, 1)):
        raise DataError(f"X has {rows} rows, but {name} has the shape {array.shape}.")
    return array.ravel()


def _checked_each(check: Any, values: NDArray[Any]) -> Floats:
    numbers = np.empty(len(values))
    for row, value in enumerate(values.tolist()):
        try:
            numbers[row] = check(value)
        except DataError as error:
            raise DataError(f"Row {row} of the batch: {error} Nothing was learnt.") from None
    return numbers
