"""The forecasts that a backtest is compared with: LightGBM's, and the seasonal naive one."""

from __future__ import annotations

import time
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd

from panel_sets import Panel

COVERAGE = 0.8
# A small panel's rows are each learnt at several steps ahead, until there are this many.
_LEAST_EXAMPLES = 10_000
_SETTINGS = {"verbose": -1, "num_threads": 1, "seed": 0}


class Scored(NamedTuple):
    """The errors of the peers. `seconds` is the CPU time of LightGBM's point forecasts alone."""

    rows: int
    mae: float
    interval_score: float
    seconds: float
    seasonal_mae: float


class Grid:
    """A panel as a table with a row for each step and a column for each series."""

    def __init__(self, panel: Panel):
        rows = panel.rows.assign(series=panel.rows.groupby(panel.key or (lambda _: 0)).ngroup())
        wide = rows.pivot_table("y", "time", "series").asfreq(panel.step)
        self.times, self.values, self.panel = wide.index, wide.to_numpy(), panel
        last = len(wide) - 1 - panel.horizon
        self.origins = last - panel.horizon * np.arange(panel.origins)[::-1]
        season = panel.season
        self.filled = _latest_in_phase(wide, season)
        windows = sorted({max(season, 2), 4 * max(season, 2), 13 * max(season, 2)})
        self.means = [wide.rolling(n, min_periods=1).mean().ffill().to_numpy() for n in windows]
        self.latest = wide.ffill().to_numpy()
        changes = wide.diff().abs().rolling(windows[-1], min_periods=1).mean().ffill()
        least = 0.01 * changes.expanding().mean() + 1e-9
        self.scale = (changes + least).to_numpy()

    def cases(self, origin: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the step and the series of each row that is forecast from an origin."""
        ahead = self.values[origin + 1 : origin + 1 + self.panel.horizon]
        steps, series = np.nonzero(np.isfinite(ahead) & np.isfinite(self.scale[origin]))
        return steps + 1, series

    def seasonal(
        self, origins: np.ndarray, steps: np.ndarray, series: np.ndarray, earlier: int = 0
    ) -> np.ndarray:
        """Return the latest known value at the same place in the season, or one before that."""
        season = self.panel.season
        return _at(self.filled, origins + steps - season * (-(-steps // season) + earlier), series)


def score_peers(panel: Panel) -> Scored:
    grid = Grid(panel)
    started = time.process_time()
    medians = _lightgbm(grid, objective="l1")
    seconds = time.process_time() - started
    tail = (1 - COVERAGE) / 2
    bounds = [_lightgbm(grid, objective="quantile", alpha=share) for share in (tail, 1 - tail)]
    lower, upper = np.sort(bounds, axis=0)
    actual, seasonal = [], []
    for origin in grid.origins:
        steps, series = grid.cases(origin)
        actual.extend(grid.values[origin + steps, series])
        same_phase = grid.seasonal(origin, steps, series)
        seasonal.extend(np.where(np.isnan(same_phase), grid.latest[origin, series], same_phase))
    y = np.array(actual)
    misses = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    interval_score = np.mean(upper - lower + misses / tail)
    mae, seasonal_mae = np.abs(y - medians).mean(), np.abs(y - seasonal).mean()
    return Scored(len(y), mae, interval_score, seconds, seasonal_mae)


def _lightgbm(grid: Grid, **objective: object) -> np.ndarray:
    """Fit one model of all the series at each origin, and return its forecasts.

    Trees cannot follow a trend or share a shape between sizes, so the target and the lags are
    measured from each series' recent mean, in units of its usual change.
    """
    forecasts = []
    for origin in grid.origins:
        origins, steps, series = _examples(grid, origin)
        level, scale = grid.means[0][origins, series], grid.scale[origins, series]
        examples = lightgbm.Dataset(
            _features(grid, origins, steps, series),
            (grid.values[origins + steps, series] - level) / scale,
            weight=scale / scale.mean(),
            categorical_feature=[0],
        )
        trees = lightgbm.train(_SETTINGS | objective, examples)
        steps, series = grid.cases(origin)
        X = _features(grid, np.full(len(steps), origin), steps, series)
        level, scale = grid.means[0][origin, series], grid.scale[origin, series]
        forecasts.append(level + scale * trees.predict(X, num_threads=1))
    return np.concatenate(forecasts)


def _examples(grid: Grid, origin: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pair each row up to the origin with earlier origins, from which it is to be forecast."""
    horizon = grid.panel.horizon
    times, series = np.nonzero(np.isfinite(grid.values[: origin + 1]))
    copies = min(-(-_LEAST_EXAMPLES // len(times)), horizon)
    first_steps = np.random.default_rng(0).integers(horizon, size=len(times))
    offsets = np.arange(copies) * horizon // copies
    steps = ((first_steps + offsets[:, None]) % horizon + 1).ravel()
    origins, series = np.tile(times, copies) - steps, np.tile(series, copies)
    has_past = np.isfinite(_at(grid.scale, origins, series))
    return origins[has_past], steps[has_past], series[has_past]


def _features(grid: Grid, origins: np.ndarray, steps: np.ndarray, series: np.ndarray) -> np.ndarray:
    level, scale = grid.means[0][origins, series], grid.scale[origins, series]
    recent = [_at(grid.latest, origins - back, series) for back in range(4)]
    seasonal = [grid.seasonal(origins, steps, series, earlier) for earlier in range(4)]
    lags = [*recent, *seasonal, (seasonal[0] + seasonal[1] + seasonal[2] + seasonal[3]) / 4]
    lags += [mean[origins, series] for mean in grid.means[1:]]
    times = grid.times[origins + steps]
    calendar = [times.hour + times.minute / 60, times.day_of_week, times.month, times.day_of_year]
    relative = [(lag - level) / scale for lag in lags]
    return np.column_stack([series, steps, level, scale, *calendar, *relative])


def _latest_in_phase(wide: pd.DataFrame, season: int) -> np.ndarray:
    return wide.groupby(np.arange(len(wide)) % season).ffill().to_numpy()


def _at(table: np.ndarray, times: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Look values up, with NaN for a time before the first."""
    return np.where(times >= 0, table[np.maximum(times, 0), series], np.nan)
