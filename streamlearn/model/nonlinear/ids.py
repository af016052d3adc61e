"""Finds the columns of whole numbers that are ids: each value has an effect of its own.

A quantity's targets are alike at neighbouring values. An id's, and the errors that they leave,
recur at the same value alone.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.engine.memory import Memory
from streamlearn.engine.term_state import MOST_KNOTS

_MOST_CHECKS, _LAST_ROW = 32, 2**17
# The terms can give a knot to each of fewer values. They are counted after so many rows.
_FEWEST_VALUES, _ROWS_TO_COUNT = MOST_KNOTS + 1, 8192
# In standard errors: what one value may count for, and what all must add up to.
_GREATEST_SCORE, _TELLING_SCORE = 3.0, 5.0
# The share of the squared gradients that levels must be expected to save.
_LEAST_GAIN = 0.01
# At least this share of what a value says of its targets must be news beside its neighbours'.
_LEAST_OWN_SHARE = 0.6
# A value's mean is shrunk as if it had so many more rows.
_DOUBT = 8.0
_TINY = 1e-300


def start_checks(stage: Memory, columns: Collection[int]) -> None:
    """Start to check whether some dense columns are ids. Only those with axes are checked."""
    axes = np.flatnonzero(np.isin(stage.parts["axes"]["axis"]["source"], list(columns)))
    checks = stage.parts["ids"]
    checks.reserve(count := min(len(axes), _MOST_CHECKS))
    checks["count"], checks["check"]["axis"] = count, axes[:count]


def judge_checks(stage: Memory, rows: int) -> list[int]:
    """List the dense columns that have turned out to be ids, and end the finished checks."""
    checks, sources = stage.parts["ids"], stage.parts["axes"]["axis"]["source"]
    found, over = [], []
    for at, check in enumerate(checks["check"]):
        has_few = np.count_nonzero(check["rows"]) < _FEWEST_VALUES
        if check["is_void"] or rows > _LAST_ROW or (has_few and rows > _ROWS_TO_COUNT):
            over.append(at)
        elif not has_few and sources[check["axis"]] >= 0 and _is_id(check):
            found.append(int(sources[check["axis"]]))
            over.append(at)
    if over:
        checks.remove(over)
        checks["count"] = checks.size
    return found


def _is_id(check: np.void) -> bool:
    order = np.flatnonzero(check["rows"])
    order = order[np.argsort(check["ranks"][order], kind="stable")]
    rows, errors, targets = (check[name][order] for name in ("rows", "errors", "targets"))
    squares = check["error_squares"][order]
    own, near = _products(rows, errors, squares)
    others = rows - 1
    near_variance = others * _beside(squares) / _beside(rows) ** 2
    standard_errors = np.sqrt(others * squares * (2 * squares / rows + near_variance))
    scores = np.clip((own - near) / (standard_errors + _TINY), -_GREATEST_SCORE, _GREATEST_SCORE)
    weights = np.sqrt(others / (others + _DOUBT))
    score = weights @ scores / np.sqrt(weights @ weights + _TINY)
    gain = (own - near) @ (1 / (rows + _DOUBT)) / (squares.sum() + _TINY)

    mean = targets.sum() / rows.sum()
    squares = check["target_squares"][order] - mean * (2 * targets - mean * rows)
    own, near = _products(rows, targets - mean * rows, squares) @ (1 / (rows + _DOUBT))
    is_own = own > 0 and own - near > _LEAST_OWN_SHARE * own
    return bool(score > _TELLING_SCORE and gain > _LEAST_GAIN and is_own)


def _products(rows: Floats, sums: Floats, squares: Floats) -> Floats:
    """Add up the products of each value's pairs of rows, and what its neighbours' would give."""
    return np.array([sums * sums - squares, (rows - 1) * sums * _beside(sums) / _beside(rows)])


def _beside(values: Floats) -> Floats:
    """Give the sum of each item's two neighbours."""
    padded: Floats = np.pad(values, 1)
    return padded[:-2] + padded[2:]
