"""Vowpal Wabbit and river, each set up in its fastest fair way."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import vowpalwabbit
from river import compose, feature_extraction, linear_model, preprocessing

from timing import cpu_time

# Its default of 2^18 weights is too few for a click log's million levels.
CLICK_OPTIONS = "--loss_function=logistic", "--bit_precision=22"
_TUNINGS = [[], ["--coin"], *([f"--learning_rate={rate}"] for rate in (0.05, 0.1, 0.2))]


def run_vw(path: Path, *options: str) -> float:
    """Make one pass over a text file, and return the mean loss."""
    workspace = vowpalwabbit.Workspace(arg_list=["--quiet", f"--data={path}", *options])
    loss = workspace.get_sum_loss() / workspace.get_weighted_examples()
    workspace.finish()
    return loss


def time_vw(path: Path, *options: str) -> float:
    return cpu_time(lambda: run_vw(path, *options))


def wall_time_of_vw(path: Path, *options: str) -> float:
    started = time.perf_counter()
    run_vw(path, *options)
    return time.perf_counter() - started


def tuned_loss_of_vw(path: Path, *options: str) -> float:
    return min(run_vw(path, *options, *tuning) for tuning in _TUNINGS)


def river_pipeline(numbers: list[str], levels: list[str], has_gaps: bool = False) -> Any:
    """Make river's scaler, encoders and linear model. `time` and `text` get encoders of their own.

    Naming the columns, and leaving out the levels that a row lacks, is river's fastest way.
    """
    one_hot = functools.partial(preprocessing.OneHotEncoder, drop_zeros=True)
    if not levels:
        return preprocessing.StandardScaler() | linear_model.LinearRegression()
    # `Select` refuses a row that lacks a key.
    select: Callable[..., Any] = compose.SelectType if has_gaps else compose.Select
    if has_gaps:
        numbers, levels = [float], [str]
    steps = select(*numbers) | preprocessing.StandardScaler()
    if "time" in levels:
        steps += compose.FuncTransformer(_calendar) | one_hot()
    if "text" in levels:
        steps += feature_extraction.BagOfWords(on="text")
    if plain := [name for name in levels if name not in ("time", "text")]:
        steps += select(*plain) | one_hot()
    return steps | linear_model.LinearRegression()


def _calendar(x: Mapping[str, Any]) -> dict[str, int]:
    return {"hour": x["time"].hour, "day": x["time"].weekday(), "month": x["time"].month}
