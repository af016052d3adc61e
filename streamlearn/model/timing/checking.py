"""Checks a restored time stage and level, so that compiled code stays within bounds."""

from __future__ import annotations

import numpy as np

from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine.level_state import FIRST_LATER, HORIZONS, KEYS, PERIODS
from streamlearn.engine.memory import Memory
from streamlearn.engine.time_state import (
    BLOCKS,
    CLOCK,
    FEATURES,
    MATRICES,
    NO_COLUMN,
    STRETCHES,
    matrix_size,
)

# A NaN in any of these would reach every answer.
_ANSWERING = (
    "trust",
    "earned_trust",
    "intercept",
    "weights",
    "far_weights",
    "recent",
    "recent_rows",
    "recent_mass",
)


def check_timing(loop: Memory, columns: int) -> None:
    """Raise ValueError unless the time stage and the level fit so many dense `columns`."""
    stage, level, watched = loop.parts["time"], loop.parts["level"], loop.parts["ordered"]["column"]
    size, sources, questions = stage["size"], stage["sources"], level.parts["questions"]
    horizons, history = level.parts["horizons"]["horizon"], stage.parts["history"]
    holds = [
        ((watched >= 0) & (watched < columns)).all(),
        loop.parts["clues"].size == columns,
        np.isin(sources, np.arange(NO_COLUMN, columns)).all(),
        sources[CLOCK] != NO_COLUMN or not stage["has_time"],
        size in (VECTOR_WIDTH, FEATURES) or not (size or stage["is_running"]),
        stage.parts["means"].size == BLOCKS * size,
        stage.parts["matrices"].size == MATRICES * matrix_size(size),
        0 <= history["count"] <= STRETCHES and 0 <= history["doublings"] < 48,
        len(horizons) == HORIZONS and horizons["period"][FIRST_LATER:].tolist() == list(PERIODS),
        level["times"] >= 0 and questions["count"] == questions.size,
        level.parts["keys"]["count"] == level.parts["keys"].size in (0, KEYS),
        0 <= questions["wait"] < 2**53,
        not stage["is_running"] or all(np.isfinite(stage[name]).all() for name in _ANSWERING),
    ]
    if not all(holds):
        raise ValueError("the time stage or the level does not fit its columns")
