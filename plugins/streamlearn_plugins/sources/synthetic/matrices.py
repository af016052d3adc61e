"""Reads a user's transition matrix."""

from __future__ import annotations

import json
import os
import re

import numpy as np

from streamlearn_plugins.sources.synthetic.distributions import Floats

_MOST_STATES = 500
_MOST_BYTES = 2**23
# Thirds written to three places still pass.
_SUM_TOLERANCE = 0.0015
_FORMS = "Give a file with a line of chances for each state, or write it as '0.9 0.1/0.2 0.8'."


def read_matrix(given: str) -> Floats:
    """Read the matrix in the file `given`, or written out in it with `/` between the rows."""
    is_written_out = re.fullmatch(r"[\d\s.eE+\-/;]+", given) and not os.path.exists(given)
    lines = re.split("[/;]", given) if is_written_out else _lines_of(given)
    rows = [cells for cells in map(_cells, lines) if cells]
    if len(rows) > _MOST_STATES:
        raise ValueError(f"the matrix has {len(rows):,} rows, and the limit is {_MOST_STATES}.")
    if not rows:
        raise ValueError(f"the matrix is empty. {_FORMS}")
    matrix = [[_chance(cell, number) for cell in row] for number, row in enumerate(rows, 1)]
    for number, row in enumerate(matrix, 1):
        if len(row) != len(rows):
            raise ValueError(
                f"the matrix must be square, but row {number} of {len(rows)} has a length of "
                f"{len(row)}. {_FORMS}"
            )
        if abs(sum(row) - 1) > _SUM_TOLERANCE:
            raise ValueError(
                f"row {number} of the matrix sums to {sum(row):.6g}, not 1. A row holds the "
                "chances of moving from that state to each."
            )
    chances: Floats = np.array(matrix) / np.sum(matrix, axis=1, keepdims=True)
    return chances


def _lines_of(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read the matrix {path}: {error.strerror}. {_FORMS}") from None
    if len(content) > _MOST_BYTES:
        raise ValueError(f"{path} is too large for a matrix of at most {_MOST_STATES} states.")
    text = content.decode(json.detect_encoding(content), errors="replace")
    if "[" in text:
        return " ".join(text.replace("[", " ").split()).split("]")
    if ";" in text or "\t" in text:
        # Where commas do not part the cells, they are decimal marks.
        text = text.replace(",", ".")
    return [line.partition("#")[0] for line in text.splitlines()]


def _cells(line: str) -> list[str]:
    return re.findall(r'[^\s,;"]+', line)


def _chance(cell: str, row: int) -> float:
    try:
        if 0 <= (chance := float(cell)) <= 1:
            return chance
    except ValueError:
        pass
    raise ValueError(
        f"{cell[:40]!r} in row {row} of the matrix is not a chance from 0 to 1. "
        "The matrix holds chances alone, with no header or labels."
    )
