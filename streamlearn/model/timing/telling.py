"""Finds the columns that the time stage should weigh, beside the clock and the plugins' lags.

Where columns wander with the target, steps on their values are slow to tell which one matters, and
the intercept takes the credit. The time stage judges by changes, and so is given these.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.engine.memory import Memory
from streamlearn.engine.stages.clues import SETTLING_ROWS

_LEAST_ROWS = 100
# The stage adds nothing to a row that lacks one of its columns, so they must seldom be missing.
_LEAST_PRESENCE = 0.95
# A column is telling if its moves explain the most of the error's moves, and over this share.
_MOVING_SHARE = 0.25
# Or if it explains this share of the last row's target, as a lag or a rolling mean does.
_ECHOING_SHARE = 0.5


def telling_columns(clues: Memory) -> list[int]:
    """List the columns that move with the target, best first, after judging any new rows."""
    if clues["rows"] > _LEAST_ROWS and clues.size:
        _judge(clues)
    merits = clues["column"]["merit"]
    found: list[int] = np.argsort(-merits, kind="stable")[: np.count_nonzero(merits)].tolist()
    return found


def _judge(clues: Memory) -> None:
    """Record which columns moved with the target in the latest rows, and empty the sums."""
    columns = clues["column"]
    is_usual = columns["rows"] > _LEAST_PRESENCE * clues["rows"]
    pairs = columns["rows"] - SETTLING_ROWS
    moves = _explained(columns["moves"], pairs) * is_usual
    echoes = _explained(columns["echoes"], pairs) * is_usual
    is_telling = (echoes > _ECHOING_SHARE) | ((moves > _MOVING_SHARE) & (moves == moves.max()))
    merits = np.maximum(columns["merit"], np.maximum(moves, echoes) * is_telling)
    clues.erase()
    clues["rows"], columns["merit"] = 0, merits


def _explained(sums: Any, pairs: Any) -> Floats:
    """Give the squared correlations, or 0 for a column that is constant."""
    xx = sums["xx"] - sums["x"] * sums["x"] / pairs
    xy = sums["xy"] - sums["x"] * sums["y"] / pairs
    yy = sums["yy"] - sums["y"] * sums["y"] / pairs
    shares: Floats = np.nan_to_num(xy / xx * xy / yy, posinf=0.0, neginf=0.0)
    return shares
