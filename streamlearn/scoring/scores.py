"""Progressive metrics of a model beside those of the baseline."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from streamlearn.engine import CompiledLoss
from streamlearn.scoring.baselines import Floats, RunningMean, RunningMedian, running_sums
from streamlearn.scoring.interval import RiskInterval

_CURVE_GROWTH = 1.05
# Two points one row apart would give that row's error away.
_CURVE_STEP = 10
_LEAST_CHANCE = 1e-15


@dataclass(frozen=True)
class CurvePoint:
    """A mean error over the first `rows` rows."""

    rows: int
    model: float
    baseline: float

    @classmethod
    def of(cls, rows: int, totals: Floats) -> CurvePoint:
        """From the totals of the model and of each baseline, of which the best counts."""
        return cls(rows, float(totals[0] / rows), float(totals[1:].min() / rows))


class Scores:
    """Means over the scored rows. Each metric is a pair: the model's and the baseline's."""

    headline: str
    baseline_name: str
    baselines: Mapping[str, str]  # what each metric is compared with

    def __init__(self, loss: CompiledLoss):
        self._loss = loss
        self.rows = 0
        self._points: dict[str, list[CurvePoint]] = {}
        self._totals: dict[str, Floats] = {}
        self._next_point = _CURVE_STEP
        self.interval = RiskInterval()
        self._guessers: dict[str, RunningMean | RunningMedian] = {}

    def add(self, targets: Floats, predictions: Floats) -> None:
        if not len(targets):
            return
        # Targets near the largest float make some metrics infinite, which is then the truth.
        with np.errstate(over="ignore", invalid="ignore"):
            errors, marks = self._errors(targets, predictions), self._marks(len(targets))
            for name, columns in errors.items():
                starts = self._totals.get(name, np.zeros(len(columns)))
                sums = list(map(running_sums, starts, columns))
                self._totals[name] = np.array([column[-1] for column in sums])
                self._points.setdefault(name, []).extend(
                    CurvePoint.of(rows, np.array([column[rows - self.rows] for column in sums]))
                    for rows in marks
                )
        self.interval.add(errors["loss"][0])
        self.rows += len(targets)

    def metrics(self) -> dict[str, tuple[float, float]]:
        raise NotImplementedError

    def loses_to_baseline(self) -> bool:
        return self.rows > 0 and self.curve[-1].model > self.curve[-1].baseline

    @property
    def curve(self) -> list[CurvePoint]:
        return self.curve_of(self.headline)

    def curve_of(self, error: str) -> list[CurvePoint]:
        if not self.rows:
            return []
        return [*self._points.get(error, ()), CurvePoint.of(self.rows, self._totals[error])]

    @property
    def mean_loss(self) -> float:
        return self._mean("loss")[0]

    def absorb(self, other: Scores) -> None:
        """Count the rows of `other`, as if they had come after these."""
        marks = self._marks(other.rows)
        for name, totals in other._totals.items():
            # Between its points, a total is taken to grow evenly.
            theirs = np.array([(0, 0, 0), *map(astuple, other.curve_of(name))], float).T
            ours = self.curve_of(name)[-1] if self.rows else CurvePoint(0, 0.0, 0.0)
            for rows in marks:
                more = [np.interp(rows - self.rows, theirs[0], theirs[0] * e) for e in theirs[1:]]
                sums = np.array([ours.model, ours.baseline]) * self.rows + more
                self._points.setdefault(name, []).append(CurvePoint.of(rows, sums))
            self._totals[name] = self._totals.get(name, 0.0) + totals
        if not self.rows:
            self._guessers = other._guessers
        self.rows += other.rows
        self.interval._absorb(other.interval)

    def export(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "totals": dict(self._totals),
            "curves": {k: np.array([*map(astuple, points)]) for k, points in self._points.items()},
            "next_point": self._next_point,
            "baselines": {name: guesser.export() for name, guesser in self._guessers.items()},
            "interval": self.interval._export(),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.rows, self._next_point = state["rows"], state["next_point"]
        self._totals = dict(state["totals"])
        for name, curve in state["curves"].items():
            self._points[name] = [CurvePoint(int(n), *errors) for n, *errors in curve.tolist()]
        for name, guesser in self._guessers.items():
            guesser.restore(state["baselines"][name])
        self.interval._restore(state["interval"])

    def _errors(self, targets: Floats, predictions: Floats) -> dict[str, list[Floats]]:
        raise NotImplementedError

    def _mean(self, name: str) -> tuple[float, ...]:
        return tuple((self._totals[name] / self.rows).tolist()) if self.rows else (math.nan,) * 2

    def _marks(self, more_rows: int) -> list[int]:
        """The rows, among that many more, at which the curves get a point."""
        marks = []
        while self._next_point <= self.rows + more_rows:
            marks.append(self._next_point)
            self._next_point = max(math.ceil(marks[-1] * _CURVE_GROWTH), marks[-1] + _CURVE_STEP)
        return marks


class RegressionScores(Scores):
    headline = "loss"
    baseline_name = "the running median or mean"
    baselines = MappingProxyType({"mae": "running median", "rmse": "running mean"})

    def __init__(self, loss: CompiledLoss):
        super().__init__(loss)
        self._guessers = {"median": RunningMedian(), "mean": RunningMean()}

    def metrics(self) -> dict[str, tuple[float, float]]:
        absolute, squared = self._mean("absolute"), self._mean("squared")
        return {
            "mae": (absolute[0], absolute[1]),
            "rmse": (math.sqrt(squared[0]), math.sqrt(squared[1])),
        }

    def _errors(self, targets: Floats, predictions: Floats) -> dict[str, list[Floats]]:
        medians = self._guessers["median"].predict_then_learn(targets)
        means = self._guessers["mean"].predict_then_learn(targets)
        return {
            "absolute": [abs(targets - predictions), abs(targets - medians)],
            "squared": [(targets - predictions) ** 2, (targets - means) ** 2],
            "loss": [self._loss.of_answers(targets, g) for g in (predictions, medians, means)],
        }


class BinaryScores(Scores):
    baseline_name = "the running class share"
    baselines = MappingProxyType({"log_loss": "running class share", "accuracy": "commoner label"})

    def __init__(self, loss: CompiledLoss, has_probability: bool):
        super().__init__(loss)
        self.headline = "log_loss" if has_probability else "mistakes"
        self._guessers = {"share": RunningMean(prior=0.5, prior_rows=2)}

    def metrics(self) -> dict[str, tuple[float, float]]:
        log_loss, mistakes = self._mean("log_loss"), self._mean("mistakes")
        return {
            "log_loss": (log_loss[0], log_loss[1]),
            "accuracy": (1 - mistakes[0], 1 - mistakes[1]),
        }

    def _errors(self, targets: Floats, predictions: Floats) -> dict[str, list[Floats]]:
        is_positive = targets > 0
        shares = self._guessers["share"].predict_then_learn(is_positive.astype(float))
        odds = np.log(shares / (1 - shares))
        chances = (self._loss.probabilities(predictions), shares)
        of_truth = [np.where(is_positive, chance, 1 - chance) for chance in chances]
        return {
            "log_loss": [-np.log(np.maximum(chance, _LEAST_CHANCE)) for chance in of_truth],
            "mistakes": [1.0 * (is_positive != guess) for guess in (predictions > 0, shares > 0.5)],
            "loss": [self._loss(targets, guess) for guess in (predictions, odds, np.sign(odds))],
        }
