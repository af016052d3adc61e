"""Progressive metrics of a model, beside those of baselines that use no feature."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.engine import CompiledLoss
from streamlearn.engine.tallies import totals_after
from streamlearn.scoring.baselines import LastValue
from streamlearn.scoring.drift import Drift
from streamlearn.scoring.interval import RiskInterval
from streamlearn.scoring.latest import LatestValues
from streamlearn.scoring.windows import RecentRows

# For each error of each row: the model's, and then the baselines'.
Errors = dict[str, list[Floats]]
# For each metric: the model's value and the baseline's.
Metrics = dict[str, tuple[float, float]]
# The means of one of `Errors` over some rows.
Means = Callable[[str], list[float]]

_CURVE_GROWTH = 1.05
# Two points one row apart would give that row's error away.
_CURVE_STEP = 10


class CurvePoint(NamedTuple):
    """A mean error over the first `rows` rows."""

    rows: int
    model: float
    baseline: float


class Scores:
    """Means over the scored rows. Only `loss` counts sample weights.

    A subclass says what the errors are. Outputs and guesses have a row for each target.
    """

    headline: str
    baseline_name: str
    baselines: Mapping[str, str]  # what each metric is compared with
    _curved: tuple[str, ...]

    def __init__(self, loss: CompiledLoss):
        self._loss = loss
        self.rows = self._earlier_rows = 0
        self.interval, self.drift, self._recent = RiskInterval(), Drift(), RecentRows()
        self.latest_losses = np.zeros(0)
        self._points: dict[str, list[CurvePoint]] = {}
        self._next_point = _CURVE_STEP
        self._totals: dict[str, Floats] = {}
        # The rows before an error was first counted, in a model of an earlier format.
        self._since: dict[str, int] = {}
        self._run_totals: dict[str, Floats] = {}
        self._last, self._last_by_series = LastValue(), LatestValues()
        # The baselines, in the order of their guesses.
        self._guessers: dict[str, Any] = {}
        # Whatever else has a state to store, by name.
        self._counts: dict[str, Any] = {}

    def guess(
        self, targets: Floats, weights: Floats | None = None, series: Integers | None = None
    ) -> list[Floats]:
        """Give what each baseline guessed before each row, and teach them the targets not NaN.

        With the rows' `series`, the last value is each one's own, once it has had a target.
        """
        has_target = np.isfinite(targets)
        # Slices copy nothing, which is worth having when every row has a target.
        is_whole = has_target.all()
        taught = slice(None) if is_whole else has_target
        known = slice(-1) if is_whole else np.cumsum(has_target) - has_target
        guesses = {
            name: part.learn(targets[taught], None if weights is None else weights[taught])[known]
            for name, part in self._guessers.items()
        }
        if series is not None:
            own = self._last_by_series.learn(series, targets)
            guesses["last"] = np.where(np.isnan(own), guesses["last"], own)
        return list(guesses.values())

    @property
    def last_place(self) -> int:
        """Where the last value comes among the guesses."""
        return list(self._guessers).index("last")

    def go_on_from(self, earlier: Scores) -> None:
        """Start the baselines from where those of `earlier` stand. These scores must be new."""
        for name, part in self._parts.items():
            if name not in self._counts:
                part.restore(earlier._parts[name].export())

    def add(
        self,
        targets: Floats,
        outputs: Floats,
        weights: Floats | None = None,
        guesses: list[Floats] | None = None,
    ) -> None:
        """Score some rows. Unless their `guesses` were made earlier, they are made now."""
        if not len(targets):
            return
        guesses = guesses or self.guess(targets, weights)
        # Targets near the largest float make some metrics infinite, which is then the truth.
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            errors = self._errors(targets, outputs, guesses)
            self.latest_losses = errors["loss"][0] * (1.0 if weights is None else weights)
            self.interval.add(errors["loss"][0])
            self.drift.add(errors["loss"][0], self.rows)
            errors["weight"] = [np.ones(len(targets)) if weights is None else weights]
            if weights is not None:
                errors["loss"] = [np.where(weights > 0, weights * e, 0.0) for e in errors["loss"]]
            self._tally(errors, len(targets))
            self._recent.add(errors, len(targets))
        self.rows += len(targets)

    def metrics(self) -> Metrics:
        return self._metrics(self._means, "life")

    @property
    def series_count(self) -> int:
        """How many series have had a target."""
        return len(self._last_by_series)

    def last_value(self) -> dict[str, float]:
        """Compute the metrics of repeating the latest known target of each row's series."""
        raise NotImplementedError

    def last_value_wins(self) -> bool:
        """Say whether repeating the last value beats the other baselines."""
        raise NotImplementedError

    def loses_to_last_value(self) -> bool:
        """Say whether repeating the last value beats the model."""
        raise NotImplementedError

    @property
    def confusion(self) -> Any:
        """With labels, the rows of each class by the class that was predicted."""
        return np.zeros((0, 0), int)

    def precision_recall(self) -> tuple[Floats, Floats]:
        """With two labels, give the precision and the recall at each threshold, highest first."""
        return np.zeros(0), np.zeros(0)

    def mostly_zeros(self) -> bool:
        """Say whether the loss estimates a median that is 0 only because most targets are."""
        return False

    def this_run(self) -> tuple[int, Metrics]:
        rows = self.rows - self._earlier_rows
        totals = self._run_totals if self._earlier_rows else self._totals
        return rows, self._metrics(lambda name: _divided(totals.get(name), rows), "run")

    def recent(self) -> tuple[int, Metrics]:
        with np.errstate(over="ignore", invalid="ignore"):
            sums = {name: chunks.sum(axis=0) for name, chunks in self._recent.sums.items()}
        rows = self._recent.rows
        return rows, self._metrics(lambda name: _divided(sums.get(name), rows), "recent")

    def loses_to_baseline(self) -> bool:
        model, baseline = self.metrics()["loss"]
        return model > baseline

    @property
    def curve(self) -> list[CurvePoint]:
        return self.curve_of(self.headline)

    def curve_of(self, error: str) -> list[CurvePoint]:
        if not self.rows:
            return []
        means = self._mean_losses(self._means) if error == "loss" else self._means(error)
        return [*self._points.get(error, ()), CurvePoint(self.rows, means[0], min(means[1:3]))]

    @property
    def mean_loss(self) -> float:
        return self._mean_losses(self._means)[0]

    def absorb(self, other: Scores) -> None:
        """Count the rows of `other`, as if they had come after these."""
        marks = self._marks(other.rows)
        for name in self._curved if other.rows else ():
            # Between its points, a total is taken to grow evenly.
            theirs = np.array([(0, 0, 0), *other.curve_of(name)], float).T
            ours = self.curve_of(name)[-1] if self.rows else CurvePoint(0, 0.0, 0.0)
            for rows in marks:
                more = [np.interp(rows - self.rows, theirs[0], theirs[0] * e) for e in theirs[1:]]
                means = (np.array([ours.model, ours.baseline]) * self.rows + more) / rows
                self._points.setdefault(name, []).append(CurvePoint(rows, *means.tolist()))
        for name in {**self._totals, **other._totals}:
            self._since[name] = self._since.get(name, self.rows) + other._since.get(
                name, other.rows
            )
            self._totals[name] = np.add(self._totals.get(name, 0.0), other._totals.get(name, 0.0))
        for name, part in self._parts.items():
            if hasattr(part, "absorb"):
                part.absorb(other._parts[name])
            elif not self.rows:
                part.restore(other._parts[name].export())
        self._recent = other._recent if other.rows else self._recent
        self.rows += other.rows
        self.interval._absorb(other.interval)

    def export(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "totals": dict(self._totals),
            "since": dict(self._since),
            "curves": {k: np.array(points) for k, points in self._points.items()},
            "next_point": self._next_point,
            "baselines": {name: part.export() for name, part in self._parts.items()},
            "interval": self.interval._export(),
            "recent": self._recent.export(),
            "drift": self.drift.export(),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.rows = self._earlier_rows = state["rows"]
        self._totals, self._next_point = dict(state["totals"]), state["next_point"]
        self._since = {name: state["since"][name] for name in self._totals}
        for name, curve in state["curves"].items():
            self._points[name] = [CurvePoint(int(n), *errors) for n, *errors in curve.tolist()]
        for name in self._parts.keys() & state["baselines"].keys():
            self._parts[name].restore(state["baselines"][name])
        self.interval._restore(state["interval"])
        self._recent.restore(state["recent"])
        self.drift.restore(state["drift"], self.rows)

    @property
    def _parts(self) -> dict[str, Any]:
        return {**self._guessers, "series": self._last_by_series, **self._counts}

    def _errors(self, targets: Floats, outputs: Floats, guesses: list[Floats]) -> Errors:
        raise NotImplementedError

    def _metrics(self, means: Means, span: str) -> Metrics:
        """Work out the metrics over the model's `life`, this `run`, or the `recent` rows."""
        raise NotImplementedError

    def _means(self, name: str) -> list[float]:
        return _divided(self._totals.get(name), self.rows - self._since.get(name, 0))

    def _mean_losses(self, means: Means) -> list[float]:
        weight = means("weight")[0]
        return [loss / (weight if weight > 0 else 1.0) for loss in means("loss")]

    def _tally(self, errors: Errors, rows: int) -> None:
        marks = np.array(self._marks(rows), int)
        weights, names = np.ones(len(marks)), sorted(errors, key=lambda name: name != "weight")
        starts = [self._totals.get(name, np.zeros(len(errors[name]))) for name in names]
        listed = [column for name in names for column in errors[name]]
        totals = totals_after(np.append(marks - self.rows, rows), np.concatenate(starts), listed)
        for name in names:
            since, columns = self._since.setdefault(name, self.rows), errors[name]
            sums, totals = totals[: len(columns)], totals[len(columns) :]
            self._totals[name] = sums[:, -1].copy()
            if self._earlier_rows:
                so_far = self._run_totals.get(name, np.zeros(len(columns)))
                self._run_totals[name] = totals_after(np.array([rows]), so_far, columns)[:, 0]
            if not len(marks) or name not in (*self._curved, "weight"):
                continue
            means = sums[:, :-1] / (marks - since)
            if name == "weight":
                weights = np.where(means[0] > 0, means[0], 1.0)
                continue
            means /= weights if name == "loss" else 1.0
            points = zip(marks.tolist(), means[0].tolist(), means[1:].min(0).tolist(), strict=True)
            self._points.setdefault(name, []).extend(map(CurvePoint._make, points))

    def _marks(self, more_rows: int) -> list[int]:
        """Schedule the curves' points in the next `more_rows` rows, and list their row counts."""
        marks = []
        while self._next_point <= self.rows + more_rows:
            marks.append(self._next_point)
            self._next_point = max(math.ceil(marks[-1] * _CURVE_GROWTH), marks[-1] + _CURVE_STEP)
        return marks


def _divided(totals: Floats | None, rows: int) -> list[float]:
    return [math.nan] * 3 if totals is None or rows <= 0 else (totals / rows).tolist()
