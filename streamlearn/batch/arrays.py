"""Converts scikit-learn's `X`, `y` and `sample_weight`, with errors worded as it expects."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.batch.conventions import sklearn_class
from streamlearn.contracts import Block, Texts
from streamlearn.contracts.parts import RawLevels, RawTexts
from streamlearn.contracts.records import split_column
from streamlearn.errors import DataError, DataWarning
from streamlearn.features import tables
from streamlearn.features.frames import as_array, as_table, is_numeric, table_block
from streamlearn.features.reading import warn_of_stray
from streamlearn.schema import Judge, Numbers, Schema, Text


class CellError(DataError, TypeError):
    """A cell that is neither a number nor text."""


def features_of(X: Any) -> tuple[Block, Sequence[Hashable]]:
    """Convert `X` to a block without targets. Also return its column names, or else positions."""
    _check_shape(table := as_table(X))
    try:
        block = table_block(table)
    except DataError as error:
        raise CellError(
            f"{error} Each cell of the argument must be a string, a number, a date or None."
        ) from None
    return block, list(table.columns) if hasattr(table, "columns") else range(table.shape[1])


def read_block(block: Block, schema: Schema, learning: bool) -> Block:
    """Parse the text columns as `schema` says. If `learning`, infer their kinds first."""
    raw = {name: c for name, c in block.categories.items() if isinstance(c, RawTexts)}
    kinds = {}
    for name, column in raw.items():
        kind = schema.kinds.get(name)
        if learning or kind == Numbers(unit=None):
            held = np.flatnonzero(column.cleaned(schema.gaps).codes >= 0)[: Judge.sample_size]
            cells = Texts.of(column.levels).take(column.codes[held]).tolist()
            kind = schema._judge_cells(name, cells, not learning, is_typed=bool(block.names))
        kinds[name] = kind or Text()
    schema.kinds |= kinds
    levels = {name: Text() for name, c in block.categories.items() if isinstance(c, RawLevels)}
    return tables.read_texts(block, levels | kinds, warn_of_stray, schema.gaps)


def targets_of(y: Any, rows: int) -> Floats:
    if y is None:
        raise DataError("BatchRegressor requires y to be passed, but the target y is None.")
    return _finite_numbers(_flat(y, rows), "y", rows)


def _flat(y: Any, rows: int) -> Any:
    values = as_array(y, "y")
    if values.shape == (rows, 1):
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warnings.warn(message, sklearn_class("DataConversionWarning", DataWarning), stacklevel=4)
        values = values.ravel()
    return values


def weights_of(sample_weight: Any, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    values = as_array(sample_weight, "sample_weight")
    weights = _finite_numbers(values if values.ndim else values.repeat(rows), "sample_weight", rows)
    if weights.min() < 0:
        raise DataError(f"Row {weights.argmin()} has a negative sample_weight.")
    if not weights.any():
        raise DataError("Every sample weight is zero, so there is nothing to fit.")
    return weights


def _finite_numbers(values: Any, name: str, rows: int) -> Floats:
    if values.shape != (rows,):
        raise DataError(f"X has {rows} rows, but {name} has the shape {values.shape}.")
    if is_numeric(values):
        numbers = values.astype(float, copy=False)
    else:
        found = split_column(name, list(values)).numbers
        numbers = np.full(rows, np.nan) if found is None else found
    if not (finite := np.isfinite(numbers)).all():
        row = int(finite.argmin())
        raise DataError(
            f"Row {row} of {name} holds {values[row : row + 1].tolist()[0]!r}. It must be a "
            "number, and not NaN or infinity."
        )
    return np.asarray(numbers)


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


def r_squared(predictions: Floats, y: Any, sample_weight: Any) -> float:
    targets, weights = targets_of(y, len(predictions)), weights_of(sample_weight, len(predictions))
    error = np.average((targets - predictions) ** 2, weights=weights)
    variance = np.average((targets - np.average(targets, weights=weights)) ** 2, weights=weights)
    return float(1 - error / variance if variance else error == 0)


def labels_of(y: Any, rows: int) -> Any:
    values = _flat(y, rows)
    if values.shape != (rows,):
        raise DataError(f"X has {rows} rows, but y has the shape {values.shape}.")
    if values.dtype.kind == "f" and (_finite_numbers(values, "y", rows) % 1).any():
        raise DataError("Unknown label type: continuous. For numbers, use SMDRegressor.")
    return values


def require_alike(columns: Sequence[Hashable], fitted: Sequence[Hashable], owner: str) -> None:
    """Raise unless `columns` match those that the estimator named `owner` was fitted to."""
    if are_text(columns) and are_text(fitted) and columns != fitted:
        raise DataError(_mismatch(columns, fitted))
    if len(columns) != len(fitted):
        raise DataError(
            f"X has {len(columns)} features, but {owner} is expecting {len(fitted)} "
            "features as input."
        )


def are_text(names: Sequence[Hashable]) -> bool:
    return all(isinstance(name, str) for name in names)


def _mismatch(given: Sequence[Hashable], fitted: Sequence[Hashable]) -> str:
    """Describe how column names differ, in the words that scikit-learn's checks require."""
    lines = []
    for kind, names in (
        ("unseen at fit time", set(given) - set(fitted)),
        ("seen at fit time, yet now missing", set(fitted) - set(given)),
    ):
        if names:
            lines += [f"Feature names {kind}:", *(f"- {n}" for n in sorted(map(str, names))[:5])]
    lines = lines or ["Feature names must be in the same order as they were in fit."]
    lines.insert(0, "The feature names should match those that were passed during fit.")
    return "".join(f"{line}\n" for line in lines)
