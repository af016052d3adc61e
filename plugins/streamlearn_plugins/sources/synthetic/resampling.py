"""Draws rows from a user's file. Their law is the file itself, so every risk is a finite sum."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Mapping

import numpy as np

from streamlearn import Law, Request, Stream, UsageError
from streamlearn_plugins.sources.synthetic.chains import Chain, Sticky
from streamlearn_plugins.sources.synthetic.distributions import Floats
from streamlearn_plugins.sources.synthetic.generator import blocks_of, rows_wanted
from streamlearn_plugins.sources.synthetic.minimise import least_loss
from streamlearn_plugins.sources.synthetic.risk import LossOnArrays
from streamlearn_plugins.sources.synthetic.table import ResampledTable, read_table
from streamlearn_plugins.vectors import norms


class Resampler:
    """Opens streams on one file, which it reads once however many seeds are asked for."""

    def __init__(self, path: str, chain: Sticky | Chain):
        self._path, self._chain = path, chain
        self._populations: dict[Hashable, _Population] = {}

    def open(self, request: Request) -> Stream:
        population, chain = self._population(request), self._chain
        table, walk = population.table, chain.walk(np.random.default_rng(request.seed))

        def draw(count: int) -> tuple[Floats, Floats]:
            rows = population.by_target[(walk(count) * len(table.targets)).astype(int)]
            return table.inputs[rows], table.targets[rows]

        states = len(table.targets)
        law = Law(
            names=table.names,
            feature_size=lambda q, r: _size(norms(table.inputs, q), r),
            target_size=lambda r: _size(abs(table.targets), r),
            witness=chain.witness(states),
            stationary=chain.stationary_law,
            best=population.best,
            best_loss=population.best_loss,
        )
        return Stream(
            blocks=blocks_of(draw, table.names, request),
            target=table.target,
            notes=[*table.notes, *chain.notes],
            rows=rows_wanted(request),
            excess_risk=population.excess_risk,
            law=law,
        )

    def _population(self, request: Request) -> _Population:
        if request.weight:
            raise UsageError("Rows are drawn from a file with equal chances: leave out --weight.")
        if request.read is None:
            raise UsageError("To draw from a file, the request needs a `read` that opens it.")
        key = request.task, request.target, tuple(request.drop), tuple(request.categorical)
        if key not in self._populations:
            self._populations[key] = _Population(read_table(request.read(self._path), self._path))
        return self._populations[key]


class _Population:
    def __init__(self, table: ResampledTable):
        self.table = table
        self.by_target = np.argsort(table.targets, kind="stable")
        self.best = functools.cache(functools.partial(least_loss, table.inputs, table.targets))

    def best_loss(self, loss: LossOnArrays) -> tuple[float, float]:
        losses = self._losses(loss, *self.best(loss))
        return float(losses.mean()), float(losses.max())

    def excess_risk(
        self, loss: LossOnArrays, weights: Mapping[Hashable, float], intercept: float
    ) -> float:
        vector = np.array([weights.get(name, 0.0) for name in self.table.names])
        with np.errstate(over="ignore", invalid="ignore"):
            risk = float(self._losses(loss, vector, intercept).mean())
        return max(risk - self.best_loss(loss)[0], 0.0)

    def _losses(self, loss: LossOnArrays, weights: Floats, intercept: float) -> Floats:
        return loss(self.table.targets, self.table.inputs @ weights + intercept)


def _size(values: Floats, order: float) -> float:
    return float(norms(values, order) / math.pow(len(values), 1 / order))
