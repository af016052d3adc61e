"""`backtest`, from Python."""

from __future__ import annotations

import os
from dataclasses import fields
from typing import Any

from streamlearn.adapters.pairs import reading_of
from streamlearn.errors import UsageError
from streamlearn.estimators import SMDRegressor
from streamlearn.session import BacktestOptions, Reading, run_backtest
from streamlearn.summaries.backtest import as_json

Path = str | os.PathLike[str]


def backtest(
    *data: Any,
    horizon: Any,
    origins: int | None = None,
    predictions: Path | None = None,
    save: Path | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Score frozen forecasts from several past origins, in one pass over the rows.

    Parameters
    ----------
    *data
        Files, folders or patterns, in any installed format; or one pandas, polars or pyarrow frame.
    horizon
        How far ahead to forecast: a number of steps, a time such as `"14d"` or `"3mo"`, or a
        `timedelta`.
    origins
        How many times to forecast from, a horizon apart. By default 8, or as many as fit.
    predictions
        A file in which to write each forecast, as CSV.
    save
        A file in which to save the model, once it has learnt every row.
    **options
        Those of `SMDRegressor`, such as `interval` and `series`; and those of `learn_from`, such as
        `target` and `delay`.

    Returns
    -------
    dict
        What `streamlearn backtest --json` prints. `metrics` holds the model's scores, and
        `baseline`, `last_value` and `seasonal` those of each series' own mean, last value and last
        season. `by_horizon` and `by_series` list the same for each step and each series.

    Examples
    --------
    >>> import polars as pl
    >>> days = pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 12, 31), eager=True)
    >>> rows = pl.DataFrame({"day": days, "sales": 100 + 10 * days.dt.weekday().cast(float)})
    >>> found = backtest(rows, horizon="14d")
    >>> found["rows"], found["origins"][-1], found["seasonal"]["mae"]
    (112, '2024-12-17', 0.0)
    """
    defaults = {name: given.default for name, given in SMDRegressor._parameters().items()}
    of_reading = {"source", *(field.name for field in fields(Reading))}
    for name in options.keys() - defaults.keys() - of_reading:
        raise UsageError.unknown("option", name, [*defaults, *of_reading])
    settings = {name: options.pop(name, default) for name, default in defaults.items()}
    chosen = BacktestOptions(
        reading=reading_of(data, options.pop("source", None), time=settings["time"], **options),
        settings=settings,
        horizon=horizon,
        origins=origins,
        predictions=None if predictions is None else os.fspath(predictions),
        save=None if save is None else os.fspath(save),
    )
    return as_json(run_backtest(chosen))
