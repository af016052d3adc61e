"""Seeded runs that measure what the theorems bound: the mean excess risk of the iterates.

Before each row is learnt, the current iterate predicts a probe: a row from a separate sample of
the source, which it never learns. Its loss there, less the comparator's, estimates its excess risk
without bias, even when the rows that it learns are dependent.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.contracts import Block, Request, Stream
from streamlearn.engine import CompiledLoss
from streamlearn.errors import DivergenceError, PluginError
from streamlearn.features import DEFAULT_MAX_FEATURES
from streamlearn.inputs import open_inputs
from streamlearn.model import Learner, Settings
from streamlearn.registry import installed_registry
from streamlearn.theory.law_rows import matrix_of, targets_of

_PROBE_ROWS = 2**18
_PROBE_CELLS = 2**23


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The plugins and options of a run, as specs from which another process can rebuild it."""

    loss: str
    mirror: str
    source: str
    fit_intercept: bool = True
    target: str | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()


class Bench:
    """Runs one setup. Weights are vectors in the order of the law's names, then the intercept."""

    def __init__(self, setup: Setup, probe_seed: int):
        registry = installed_registry()
        self.settings = Settings.resolve(
            registry,
            loss=setup.loss,
            mirror=setup.mirror,
            step=1.0,
            fit_intercept=setup.fit_intercept,
            average=False,
            max_features=DEFAULT_MAX_FEATURES,
        )
        self._setup, self._probe_seed = setup, probe_seed
        self._source: Any = registry.create("source", setup.source)

    def open(self, rows: int, seed: int) -> Stream:
        setup = self._setup
        request = Request(
            task=self.settings.loss.task,
            rows=rows,
            seed=seed,
            target=setup.target,
            drop=setup.drop,
            categorical=setup.categorical,
        )
        return next(open_inputs(installed_registry(), [], self._source, request))

    def probe_losses(self, weights: Floats | None) -> Floats:
        """Compute the loss of `weights` on each probe row, or zeros if there are no weights."""
        inputs, targets = self._probes
        if weights is None:
            return np.zeros(len(targets))
        intercept = weights[-1] if self.settings.fit_intercept else 0.0
        return self._loss(targets, inputs @ weights[: inputs.shape[1]] + intercept)

    def mean_excess(
        self, plans: Sequence[tuple[int, float]], baseline: Floats, seed: int
    ) -> list[float]:
        """Measure the iterates' mean loss on probes, less `baseline`, for each (rows, step)."""
        learners = [Learner(replace(self.settings, step=step)) for _, step in plans]
        (probe_inputs, probe_targets), totals = self._probes, np.zeros(len(plans))
        random, done = np.random.default_rng([seed, self._probe_seed]), 0
        for inputs, targets in self._rows(max(rows for rows, _ in plans), seed):
            chosen = random.integers(len(probe_targets), size=len(targets))
            block = self._block(
                _interleaved(probe_inputs.take(chosen, axis=0), inputs),
                _interleaved(np.full(len(targets), np.nan), targets),
            )
            for at, (learner, (rows, _)) in enumerate(zip(learners, plans, strict=True)):
                if rows > done and totals[at] < math.inf:
                    probes = chosen[: rows - done]
                    try:
                        predictions = learner.run_block(block[: 2 * len(probes)])[::2]
                    except DivergenceError:
                        totals[at] = math.inf
                        continue
                    with np.errstate(over="ignore"):
                        losses = self._loss(probe_targets[probes], predictions)
                        totals[at] += (losses - baseline[probes]).sum()
            done += len(targets)
        return [total / rows for total, (rows, _) in zip(totals.tolist(), plans, strict=True)]

    def averages(self, rows: int, steps: Sequence[float], seed: int) -> list[Floats]:
        """Run once at each step, and return the averaged weights of those that do not diverge."""
        learners = [Learner(replace(self.settings, step=step, average=True)) for step in steps]
        for inputs, targets in self._rows(rows, seed):
            for learner in list(learners):
                try:
                    learner.run_block(self._block(inputs, targets))
                except DivergenceError:
                    learners.remove(learner)
        return list(map(self._weights_of, learners))

    def _weights_of(self, learner: Learner) -> Floats:
        found = dict(learner.coefficients().by_key())
        weights = [found[column] for column in range(len(self._names))]
        return np.array([*weights, learner.intercept] if self.settings.fit_intercept else weights)

    @functools.cached_property
    def _loss(self) -> CompiledLoss:
        return CompiledLoss(self.settings.loss)

    @functools.cached_property
    def _names(self) -> list[Hashable]:
        law = self.open(1, self._probe_seed).law
        assert law is not None
        return list(law.names)

    @functools.cached_property
    def _probes(self) -> tuple[Floats, Floats]:
        count = min(_PROBE_ROWS, _PROBE_CELLS // len(self._names))
        inputs, targets = zip(*self._rows(count, self._probe_seed), strict=True)
        return np.vstack(inputs), np.concatenate(targets)

    def _block(self, inputs: Floats, targets: Floats) -> Block:
        return Block(numbers=inputs, names=range(inputs.shape[1]), target=targets)

    def _rows(self, count: int, seed: int) -> Iterator[tuple[Floats, Floats]]:
        left = count
        for whole in self.open(count, seed).blocks:
            if block := whole[:left]:
                if not np.isfinite(targets := targets_of(block)).all():
                    raise PluginError("A source with a law must give every row a finite target.")
                yield matrix_of(block, self._names), targets
            if not (left := left - len(block)):
                return
        raise PluginError(
            f"The source {self._setup.source!r} gave {count - left:,} of the {count:,} rows that "
            "were asked for. A source with a law must give as many as `Request.rows` says."
        )


def _interleaved(first: Floats, second: Floats) -> Floats:
    both = np.empty((2 * len(first), *first.shape[1:]))
    both[::2], both[1::2] = first, second
    return both
