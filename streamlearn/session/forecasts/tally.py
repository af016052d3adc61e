"""Sums the errors of forecasts, and of their baselines, in groups of rows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from streamlearn.array_types import Floats, Integers

# Whose errors are summed, under their keys in `--json`.
FORECASTERS = ("metrics", "baseline", "last_value", "seasonal")
_OF_INTERVALS = ("coverage", "width", "interval_score")


class Guesses(NamedTuple):
    """What each row's series had shown by the origin. `scale` is its seasonal naive MAE, or NaN."""

    mean: Floats
    last_value: Floats
    seasonal: Floats
    scale: Floats


@np.errstate(over="ignore", invalid="ignore")
def errors_of(
    actual: Floats, outputs: Floats, guesses: Guesses, chance: float | None
) -> dict[Any, Floats]:
    """Give each error of each row, for a `Tally`. `chance` is that of the interval, if any."""
    has_scale = np.isfinite(guesses.scale)
    errors: dict[Any, Floats] = {"rows": np.ones(len(actual)), "scaled_rows": 1.0 * has_scale}
    for name, forecasts in zip(FORECASTERS, (outputs[:, 0], *guesses), strict=False):
        misses = abs(actual - forecasts)
        errors[name, "mae"], errors[name, "rmse"] = misses, misses**2
        errors[name, "mase"] = np.where(has_scale, misses / guesses.scale, 0.0)
    if chance:
        lower, upper = outputs[:, 1], outputs[:, 2]
        outside = np.maximum(lower - actual, 0) + np.maximum(actual - upper, 0)
        errors |= {"coverage": 1.0 * (outside == 0), "width": upper - lower}
        errors["interval_score"] = upper - lower + 2 / (1 - chance) * outside
    return errors


class Tally:
    """The sums of each error, in groups that are numbered from 0."""

    def __init__(self) -> None:
        self._sums: dict[Any, Floats] = {}

    @property
    def groups(self) -> Integers:
        """The groups that have rows."""
        return np.flatnonzero(self._sums.get("rows", ()))

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, groups: Integers, errors: dict[Any, Floats]) -> None:
        """Count some rows, each in its group."""
        for name, values in errors.items():
            self._sums[name] = sums = lengthened(self._sums.get(name), int(groups.max()) + 1)
            np.add.at(sums, groups, values)

    @np.errstate(all="ignore")
    def scores(self, groups: int | slice = slice(None)) -> dict[str, Any]:
        """Give the `rows` of some groups together, and the metrics of each of `FORECASTERS`."""
        sums = {name: values[groups].sum() for name, values in self._sums.items()}
        found: dict[str, Any] = {"rows": int(sums["rows"])}
        for name in FORECASTERS:
            found[name] = {
                "mae": float(sums[name, "mae"] / sums["rows"]),
                "rmse": float(np.sqrt(sums[name, "rmse"] / sums["rows"])),
                "mase": float(sums[name, "mase"] / sums["scaled_rows"]),
            }
        means = {name: float(sums[name] / sums["rows"]) for name in _OF_INTERVALS if name in sums}
        found["metrics"] |= means
        return found

    @np.errstate(all="ignore")
    def worst(self) -> Integers:
        """Order the groups that have rows by the model's MASE, and those without one by its MAE."""
        groups, sums = self.groups, self._sums
        scaled = np.nan_to_num(sums["metrics", "mase"] / sums["scaled_rows"], nan=-1.0)[groups]
        plain = (sums["metrics", "mae"] / sums["rows"])[groups]
        return groups[np.lexsort((-plain, -scaled))]


def lengthened(values: Floats | None, length: int) -> Floats:
    """Give an array with zeros added, so that it is at least that long."""
    if values is None:
        return np.zeros(length)
    return np.pad(values, (0, length - len(values))) if length > len(values) else values
