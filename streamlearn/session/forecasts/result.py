"""What a backtest found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from streamlearn.array_types import Floats, Integers
from streamlearn.features.series_keys import SeriesName
from streamlearn.scoring import NumberScores
from streamlearn.session.forecasts.spelling import TimeColumn
from streamlearn.session.forecasts.tally import Tally
from streamlearn.session.outcome import Outcome


class ScoredRows(NamedTuple):
    """Rows that were forecast, in time order. Times are as the time's column holds them.

    `series` are places in `Backtest.names`, and `steps` count from 1 after each row's origin.
    `outputs` has a prediction for each row, and then the ends of any interval.
    """

    origins: Floats
    steps: Integers
    times: Floats
    series: Integers
    actual: Floats
    outputs: Floats


@dataclass(frozen=True, kw_only=True)
class Backtest:
    """Forecasts of `horizon` steps from each of the `origins`, beside the `run` that made them.

    `by_series` has a group for each of the `names`, and `by_horizon` one for each `steps_in_group`
    steps. `rows` are all that were scored, or the latest if there are over a million.
    """

    run: Outcome
    time: TimeColumn
    key: list[str]
    horizon: int
    delay: int  # in steps
    origins: Floats
    origins_wanted: int
    wild_rows: int  # those dated so far after the rest that they were not forecast
    names: list[SeriesName]
    scores: NumberScores
    by_series: Tally
    by_horizon: Tally
    steps_in_group: int
    rows: ScoredRows
