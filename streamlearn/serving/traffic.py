"""The latest rows and answers of a server. A request only stores them, and a scrape counts them."""

from __future__ import annotations

from collections import deque

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.scoring import Answers
from streamlearn.scoring.baselines import widened
from streamlearn.serving.bodies import Row

RECENT_ROWS = 1000
# This bounds the memory that the latest rows take.
_MOST_BYTES_A_ROW = 50_000


class Traffic:
    """Holds the latest `rows` of each route, the `answers` of `/predict`, and the scored rows."""

    def __init__(self) -> None:
        self.rows = {route: deque[Row](maxlen=RECENT_ROWS) for route in ("/predict", "/learn")}
        self.answers = deque[Row](maxlen=RECENT_ROWS)
        self._scored, self._scored_rows = deque[tuple[Floats, Floats]](), 0

    def add_rows(self, route: str, rows: list[Row], body: bytes) -> None:
        if len(body) <= _MOST_BYTES_A_ROW * len(rows):
            self.rows[route].extend(rows)

    def add_scored(self, answers: Answers) -> None:
        targets, outputs = answers.scored
        if len(targets):
            self._scored.append((targets, outputs))
            self._scored_rows += len(targets)
            while self._scored_rows - len(self._scored[0][0]) >= RECENT_ROWS:
                self._scored_rows -= len(self._scored.popleft()[0])

    def forget_scored(self) -> None:
        self._scored.clear()
        self._scored_rows = 0

    def scored(self, width: int) -> tuple[Floats, Floats]:
        """Give the targets and the outputs of the latest scored rows, with `width` outputs each."""
        targets = [np.zeros(0), *(part for part, _ in self._scored)]
        outputs = [np.zeros((0, width)), *(widened(o, width, -np.inf) for _, o in self._scored)]
        return np.concatenate(targets)[-RECENT_ROWS:], np.concatenate(outputs)[-RECENT_ROWS:]
