"""The metrics of a numeric target."""

from __future__ import annotations

import math
from types import MappingProxyType
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.contracts import Loss
from streamlearn.engine import CompiledLoss
from streamlearn.scoring.baselines import RunningMean, RunningQuantile
from streamlearn.scoring.scores import Errors, Means, Metrics, Scores


class NumberScores(Scores):
    """The scores of a numeric target. Outputs are a prediction and any interval's ends."""

    headline = "loss"
    baseline_name = "the running median or mean"
    baselines = MappingProxyType({"mae": "running median", "rmse": "running mean"})
    _curved = ("absolute", "squared", "loss")

    def __init__(self, loss: CompiledLoss, definition: Loss, has_interval: bool = False):
        super().__init__(loss)
        share, self._has_interval = _quantile_of(definition), has_interval
        self.quantile, self._is_median = None if share == 0.5 else share, share == 0.5
        self._has_log_link = definition.link == "log"
        self._guessers = {"median": RunningQuantile(), "mean": RunningMean(), "last": self._last}
        if self.quantile:
            self._guessers["quantile"] = RunningQuantile(self.quantile)
            self.baseline_name = "the running quantile"

    def last_value(self) -> dict[str, float]:
        absolute, squared = self._means("last")[:2]
        return {"mae": absolute, "rmse": math.sqrt(squared)}

    def last_value_wins(self) -> bool:
        return self.last_value()["mae"] < self._means("absolute")[1]

    def loses_to_last_value(self) -> bool:
        return self._means("last")[0] < self._means("absolute")[0] and not self.quantile

    def mostly_zeros(self) -> bool:
        return self._is_median and 0.5 < self._guessers["median"].share_at(0.0) < 1

    def _metrics(self, means: Means, span: str) -> Metrics:
        absolute, squared, losses = means("absolute"), means("squared"), self._mean_losses(means)
        found = {
            "mae": (absolute[0], absolute[1]),
            "rmse": (math.sqrt(squared[0]), math.sqrt(squared[1])),
            "loss": (losses[0], min(losses[1:])),
        }
        if self._has_log_link:
            # The loss of a perfect answer is taken to be 0, as it is for half a deviance.
            model, baseline, target = means("total")
            found["deviance"] = (2 * losses[0], 2 * losses[2])
            found["total_ratio"] = (
                (model / target, baseline / target) if target else (math.nan,) * 2
            )
        if self.quantile or self._has_interval:
            found["coverage"] = (means("covered")[0], means("covered")[1])
        if self._has_interval:
            found["width"] = (means("width")[0], math.nan)
        return found

    def _errors(self, targets: Floats, outputs: Floats, guesses: list[Floats]) -> Errors:
        predictions, (medians, means, lasts, *quantiles) = outputs[:, 0], guesses
        misses, constants = targets - predictions, (*(quantiles or [medians]), means)
        errors: dict[str, list[Any]] = {
            "absolute": [abs(misses), abs(targets - medians)],
            "squared": [misses**2, (targets - means) ** 2],
            "loss": [self._loss.of_answers(targets, g) for g in (predictions, *constants)],
            "last": [step := abs(targets - lasts), step**2],
        }
        if self._has_log_link:
            errors["total"] = [predictions, means, targets]
        if self._has_interval:
            lower, upper = outputs[:, 1], outputs[:, 2]
            is_within = (lower <= targets) & (targets <= upper)
            errors |= {"covered": [1.0 * is_within, misses * np.nan], "width": [upper - lower]}
        elif self.quantile:
            errors["covered"] = [1.0 * (targets <= guess) for guess in (predictions, quantiles[0])]
        return errors


def _quantile_of(loss: Loss) -> float | None:
    """Find the quantile that a loss estimates, if it has one slope on each side."""
    if loss.link != "identity" or loss.c2 != 0:
        return None
    try:
        below, above = (
            {loss.gradient(0.0, side * p) for p in (1e-6, 1.0, 1e6)} for side in (-1, 1)
        )
    except Exception:
        return None
    if len(below) > 1 or len(above) > 1 or not min(below) < 0 < max(above):
        return None
    return round(min(below) / (min(below) - max(above)), 12)
