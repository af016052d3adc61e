"""Converts frames, arrays and sparse matrices to blocks, and answers back to the same types."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats
from streamlearn.contracts import Block, Categories
from streamlearn.errors import DataError
from streamlearn.features import frames
from streamlearn.features.frames import as_frame, is_numeric, is_pandas
from streamlearn.features.tables import no_targets, repeated
from streamlearn.model.row_values import checked_target, checked_weight


def block_of(X: Any) -> Block:
    """Make a block of the rows of `X`, with no targets."""
    if isinstance(X, Sequence) and all(isinstance(x, Mapping) for x in X):
        return Block(target=no_targets(len(X)), records=X)
    table = frames.as_table(X)
    if is_pandas(X) and _is_sparse(X):
        return frames.sparse_block(_stored_values(X), list(X.columns))
    if len(table.shape) != 2:
        raise DataError(
            "X must be a data frame, a 2-D array, a sparse matrix or a list of dictionaries, "
            f"not a {type(X).__name__} of shape {table.shape}."
        )
    return frames.table_block(table)


def targets_of(y: Any, rows: int) -> Floats:
    values = _one_for_each_row("y", y, rows)
    if is_numeric(values) and np.isfinite(values).all():
        return values.astype(float, copy=False)
    return _checked_each(checked_target, values)


def weights_of(w: Any, rows: int) -> Floats:
    if np.ndim(w) == 0:
        return repeated(checked_weight(w), rows)
    values = _one_for_each_row("w", w, rows)
    if is_numeric(values) and ((values >= 0) & np.isfinite(values)).all():
        return values.astype(float, copy=False)
    return _checked_each(checked_weight, values)


def labels_of(y: Any, rows: int) -> Categories:
    values = _one_for_each_row("y", y, rows)
    if is_numeric(values):
        levels, codes = np.unique(values, return_inverse=True)
        return Categories(codes, levels.tolist())
    return _factorised(values.tolist())


def series_like(X: Any, values: NDArray[Any]) -> Any:
    """Make a series of the library that `X` comes from, with its index; for an array, an array."""
    if is_pandas(X) and is_numeric(values):
        return sys.modules["pandas"].Series(values, X.index)
    if (frame := as_frame(X)) is None:
        return values
    import narwhals.stable.v2 as nw

    cells = values.tolist() if values.dtype == object else values
    series = nw.new_series("", cells, backend=frame.implementation).to_native()
    if frame.implementation.is_pandas_like():
        series.name, series.index = None, X.index
    return series


def frame_like(X: Any, columns: Mapping[Any, Floats]) -> Any:
    """Make a frame of the library that `X` comes from, with its index; for an array, an array."""
    if (frame := as_frame(X)) is None:
        return np.column_stack(list(columns.values()))
    import narwhals.stable.v2 as nw

    if frame.implementation.is_pandas_like():
        # Only these take names that are no text, such as the labels False and True.
        return nw.get_native_namespace(frame).DataFrame(dict(columns), index=X.index)
    named = {str(name): column for name, column in columns.items()}
    return nw.from_dict(named, backend=frame.implementation).to_native()


def named_frame(X: Any, columns: Mapping[Any, Floats]) -> Any:
    """Make a frame of the library of `X`, or of the default library if `X` is no frame."""
    import narwhals as nw

    if as_frame(X) is not None:
        return frame_like(X, columns)
    return nw.from_dict(columns, backend=usual_library()).to_native()


def usual_library() -> Any:
    """Name the default library for frames: pandas if it is installed, or else polars."""
    return "pandas" if importlib.util.find_spec("pandas") else "polars"


def _is_sparse(frame: Any) -> bool:
    """Say whether all of a pandas frame is sparse. A fill of NaN, as river leaves, means 0."""
    dtypes = frame.dtypes.tolist()
    is_all_sparse = bool(dtypes) and all(hasattr(dtype, "fill_value") for dtype in dtypes)
    return is_all_sparse and not any(abs(dtype.fill_value) > 0 for dtype in dtypes)


def _stored_values(frame: Any) -> Any:
    import scipy.sparse

    columns = [column.array for _, column in frame.items()]
    starts = np.cumsum([0, *(column.npoints for column in columns)])
    rows = np.concatenate([column.sp_index.indices for column in columns])
    values = np.concatenate([column.sp_values for column in columns])
    return scipy.sparse.csc_array((values, rows, starts), frame.shape)


def _factorised(values: list[Any]) -> Categories:
    codes = {level: code for code, level in enumerate(dict.fromkeys(values))}
    return Categories(np.fromiter(map(codes.__getitem__, values), np.int64), list(codes))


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
