"""Predictions as users get them: labels for margins, and CSV that no spreadsheet runs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.model import BinaryLearner, Model

Columns = dict[str, Sequence[Any]]

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_ESCAPE_CODES = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def answer_names(model: Model | None) -> list[str]:
    has_probability = isinstance(model, BinaryLearner) and model.learner.settings.loss.probability
    return ["prediction", "probability"] if has_probability else ["prediction"]


def answer_columns(model: Model | None, predictions: NDArray[np.float64]) -> Columns:
    """A list under each of `answer_names`, with None for a skipped row."""
    columns = [predictions.tolist()]
    if isinstance(model, BinaryLearner):
        negative, positive = model.label_at(-1.0), model.label_at(1.0)
        labels = [positive if margin > 0 else negative for margin in columns[0]]
        columns = [labels, model.learner.loss.probabilities(predictions).tolist()]
    for row in np.flatnonzero(np.isnan(predictions)).tolist():
        for column in columns:
            column[row] = None
    return dict(zip(answer_names(model), columns, strict=False))


def csv_text(columns: Mapping[str, Sequence[Any]] | Sequence[Sequence[Any]]) -> str:
    parts = columns.values() if isinstance(columns, Mapping) else columns
    cells = [[repr(v) if type(v) is float else _cell(v) for v in column] for column in parts]
    # Most readers would pass over a blank line, and lose count of the rows.
    lines = [line or '""' for line in map(",".join, zip(*cells, strict=True))]
    return "\n".join([*lines, ""])


def csv_header(names: Sequence[str]) -> str:
    return csv_text([[name] for name in names])


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    if text.isalnum():
        return text
    # The cell may be headed for a terminal.
    text = _ESCAPE_CODES.sub(lambda code: repr(code[0])[1:-1], text)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
