"""Converts a batch from Python, which is a data frame or a matrix, to a block."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats
from streamlearn.contracts import Block, SparseRows, Texts
from streamlearn.contracts.parts import RawLevels, RawTexts
from streamlearn.contracts.records import SplitColumn, split_column, table_of
from streamlearn.errors import DataError
from streamlearn.features.tables import no_targets
from streamlearn.schema import Dates
from streamlearn.schema.values import seconds_in

Columns = dict[Hashable, SplitColumn]

# Looking columns up by number takes memory for each, used or not.
_WIDEST_TABLE = 2**26
# Up to this many texts are read faster as Python strings than through Arrow.
_FEW_TEXTS = 200


def as_table(X: Any) -> Any:
    """Give `X` as a SciPy matrix, a pandas frame, a narwhals frame or else an array."""
    if is_pandas(X) and not X.columns.is_unique:
        name = X.columns[X.columns.duplicated()][0]
        raise DataError(f"Give each column of X a name of its own. It has {name!r} twice.")
    if is_pandas(X) or hasattr(X, "tocsr"):
        return X
    return as_array(X, "X") if (frame := as_frame(X)) is None else frame


def table_block(table: Any) -> Block:
    """Make a block, without targets, of what `as_table` gave. It must have two dimensions."""
    if is_pandas(table):
        numbers, names, others = _split_pandas(table)
    elif hasattr(table, "tocsr"):
        return sparse_block(table)
    elif not isinstance(table, np.ndarray):
        numbers, names, others = _split_arrow(table)
    elif is_numeric(table):
        numbers, names, others = table.astype(float, copy=False), range(table.shape[1]), {}
    else:
        numbers, names = np.empty((len(table), 0)), ()
        others = {at: split_column(at, list(cells)) for at, cells in enumerate(table.T)}
    if not others:
        return Block(target=no_targets(len(table)), numbers=numbers, names=names)
    parts = table_of(others, len(table))
    parts["numbers"] = np.hstack([numbers, parts["numbers"]]) if parts["names"] else numbers
    parts["names"] = [*names, *parts["names"]]
    return Block(target=no_targets(len(table)), **parts)


def sparse_block(matrix: Any, names: Sequence[Hashable] = ()) -> Block:
    """Make a block of a SciPy matrix. Without `names`, features go by their column numbers."""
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


def is_pandas(X: Any) -> bool:
    """Say whether `X` is a pandas frame, without importing pandas."""
    return isinstance(X, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def is_numeric(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "biuf"


def as_array(values: Any, name: str) -> NDArray[Any]:
    """Make an array in which each value keeps its kind, and a masked one is NaN."""
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float if is_numeric(values) else object), np.nan)
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError(f"The rows of {name} differ in length, unlike a 2-D array's.") from None
    if array.dtype.kind in "SUm" and isinstance(values, Sequence):
        # NumPy turns numbers into text or durations, if there is one beside them.
        array = np.array(values, object)
    if array.dtype.kind == "c":
        raise DataError(f"Complex data not supported, and {name} is complex.")
    return array


def as_frame(X: Any) -> Any:
    """Wrap `X` as a narwhals frame, or give None if it is no data frame."""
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


def _split_pandas(frame: Any) -> tuple[Floats, Sequence[Hashable], Columns]:
    """Give the matrix of the numeric columns, their names, and the other columns."""
    names, places, others = frame.columns.tolist(), [], {}
    for at, dtype in enumerate(frame.dtypes.tolist()):
        if dtype.kind in "biuf":
            places.append(at)
        else:
            others[names[at]] = _pandas_column(names[at], frame.iloc[:, at])
    numeric = frame.take(places, axis=1) if others else frame
    return numeric.to_numpy(float, na_value=np.nan), [names[at] for at in places], others


def _pandas_column(name: Hashable, column: Any) -> SplitColumn:
    dtype, cells = column.dtype, column.array
    if dtype.name == "category":
        return _levels(cells.codes, cells.categories)
    is_short_text = dtype.type is str and len(cells) <= _FEW_TEXTS
    if getattr(dtype, "storage", None) == "pyarrow" and not is_short_text:
        import narwhals.stable.v2 as nw

        return _arrow_column(name, nw.from_native(cells.__arrow_array__(), series_only=True))
    if getattr(dtype, "tz", None):
        return _times(cells.tz_convert(None).to_numpy(), cells.tz_localize(None).to_numpy())
    return _times(cells.to_numpy()) if dtype.kind in "mM" else split_column(name, column.tolist())


def _split_arrow(frame: Any) -> tuple[Floats, Sequence[Hashable], Columns]:
    """Split a narwhals frame into its numeric matrix, that one's names, and the other columns."""
    import narwhals.stable.v2 as nw

    schema, places, others = frame.schema, {}, {}
    for at, (name, dtype) in enumerate(schema.items()):
        if dtype.is_numeric() or dtype == nw.Boolean:
            places[name] = at
        else:
            others[name] = _arrow_column(name, frame.get_column(name))
    if not places:
        return np.empty((len(frame), 0)), (), others
    numeric = frame[:, list(places.values())] if others else frame
    # pyarrow refuses to round a large integer, so NumPy converts those.
    if unusual := [n for n in places if schema[n] not in (nw.Float64, nw.Int64, nw.UInt64)]:
        numeric = numeric.with_columns(nw.col(unusual).cast(nw.Float64))
    return numeric.to_numpy().astype(float, copy=False), list(places), others


def _arrow_column(name: Hashable, column: Any) -> SplitColumn:
    import narwhals.stable.v2 as nw

    dtype, is_polars = column.dtype, column.implementation.is_polars()
    if dtype == nw.String and len(column) <= _FEW_TEXTS:
        return split_column(name, column.to_list())
    if column.null_count() == len(column):
        return SplitColumn(np.full(len(column), np.nan))
    if dtype == nw.String:
        return SplitColumn(texts=RawTexts(np.arange(len(column)), _texts(column)))
    if dtype in (nw.Categorical, nw.Enum):
        if is_polars:
            # All of polars' categorical columns share one list of levels, which only grows.
            texts = _texts(column.cast(nw.String))
            return SplitColumn(texts=RawLevels(np.arange(len(column)), texts))
        if column.implementation.is_pyarrow():
            coded = column.to_native().combine_chunks()
            return _levels(coded.indices.cast("int64").fill_null(-1).to_numpy(), coded.dictionary)
    if dtype == nw.Datetime and dtype.time_zone:
        return _times(column.to_numpy(), column.dt.replace_time_zone(None).to_numpy())
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        return _times(column.to_numpy())
    if dtype == nw.Time and is_polars:
        return _times(column.cast(nw.Duration("ns")).to_numpy())._replace(time=Dates(dated=False))
    return split_column(name, column.to_list())


def _texts(column: Any) -> Texts:
    native = column.to_native()
    # Arrow cannot hold every name that polars can.
    return Texts.from_arrow(native.alias("") if column.implementation.is_polars() else native)


def _levels(codes: NDArray[Any], values: Any) -> SplitColumn:
    """Make a column of categories, whatever its `values` are. A gap is an empty text."""
    if len(values) > len(codes):
        used, places = np.unique(np.append(codes, -1), return_inverse=True)
        codes, values = places[:-1] - 1, values.take(used[1:])
    texts = ["" if v is None else v if isinstance(v, str) else str(v) for v in values.tolist()]
    return SplitColumn(texts=RawLevels(codes.astype(np.int64) + 1, Texts.of(["", *texts])))


def _times(times: NDArray[Any], local: NDArray[Any] | None = None) -> SplitColumn:
    """Read durations, or dates in UTC. `local` are the same dates by the clocks of their zone."""
    seconds = seconds_in(times)
    if times.dtype.kind == "m" or np.isnan(seconds).all():
        return SplitColumn(seconds)
    zones = seconds_in((times if local is None else local) - times)
    return SplitColumn(seconds, None, Dates(offset=float(zones[~np.isnan(zones)][0])), zones)
