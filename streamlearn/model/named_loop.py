"""What one loop has learnt, by its features' names and in the data's own units."""

from __future__ import annotations

import threading
from dataclasses import replace

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.engine import Loop
from streamlearn.engine.auto_memory import Readout, column_centres
from streamlearn.features import Encoder
from streamlearn.model.coefficients import Coefficients
from streamlearn.model.nonlinear.reading import TermTable, read_tables
from streamlearn.model.settings import Settings
from streamlearn.model.timing.reading import held_times, timing_of


class NamedLoop:
    """Reads a loop as it stands. Each of many classes has one."""

    def __init__(self, loop: Loop, encoder: Encoder, settings: Settings, lock: threading.RLock):
        self.loop, self.settings, self.lock = loop, settings, lock
        self.encoder, self.space = encoder, encoder.space

    @property
    def rows(self) -> int:
        """How many rows it has learnt."""
        return self.loop.rows

    @property
    def intercept(self) -> float:
        """Give the answer where every feature is 0, the clock too, without seasons or level."""
        with self.lock:
            if not (timing := timing_of(self.loop)):
                return self.steady_intercept()
            centres, times = column_centres(self.loop), held_times(self.loop)
            held = np.flatnonzero(timing.is_held).tolist()
            of_held = sum(self.loop.slope(at) * (times.get(at, 0.0) - centres[at]) for at in held)
            steady = timing.factor * (self.steady_intercept() - of_held)
            seasons = 0.0 if timing.waves is None else timing.waves @ timing.usual_seasons
            own = timing.constant + seasons - timing.slopes @ centres
            return float(steady + timing.held_factor * of_held + own)

    def tables(self) -> list[TermTable]:
        """Give the shapes and pairs, as they count in an answer."""
        with self.lock:
            scale = timing.factor if (timing := timing_of(self.loop)) else 1.0
            return [replace(table, values=scale * table.values) for table in self.steady_tables()]

    def steady_tables(self) -> list[TermTable]:
        """Give the shapes and pairs as they were learnt, before the time stage scales them."""
        if not self.loop.is_auto:
            return []
        with self.lock:
            return read_tables(self.loop.parts["terms"], self.space)

    def coefficients(self) -> Coefficients:
        """Give every feature in use, with its weight in an answer. A time's is its trend."""
        with self.lock:
            found = self.steady_coefficients()
            if timing := timing_of(self.loop):
                dense, others = np.split(found.weights, [len(found.columns)])
                others *= timing.factor
                dense *= np.where(timing.is_held, timing.held_factor, timing.factor)
                dense += timing.slopes
            return found

    def steady_coefficients(self) -> Coefficients:
        """Give the weights before the time stage changes them. A radius leaves out the tails."""
        found = self._read_out()
        tails = found.tails[:0] if self.settings.mirror.radius else found.tails
        count = len(found.weights) - len(found.tails) + len(tails)
        found.weights[list(held_times(self.loop))] = 0.0
        numbers = (part[:count] for part in (found.weights, found.centres, found.spreads))
        return Coefficients(
            list(self.space.columns), self.space.vocabulary, found.ids, tails, *numbers
        )

    def steady_intercept(self) -> float:
        """Give the intercept that goes with `steady_coefficients`. A held time is part of it."""
        with self.lock:
            times = held_times(self.loop).items()
            return self.loop.intercept() + sum(
                self.loop.slope(column) * time for column, time in times
            )

    def tails(self) -> tuple[Integers, Floats, Floats]:
        """Give the tails that were learnt, their slopes, and where they start."""
        found = self._read_out()
        first = len(found.weights) - len(found.tails)
        return found.tails, found.weights[first:], found.centres[first:]

    def _read_out(self) -> Readout:
        with self.lock:
            return self.loop.read_out()
