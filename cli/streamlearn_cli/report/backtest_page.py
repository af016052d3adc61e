"""The page of `streamlearn backtest --report`."""

from __future__ import annotations

import numpy as np

from streamlearn.phrases import counted
from streamlearn.session import Backtest, Trace
from streamlearn.summaries import METRIC_NAMES, backtest, worth_showing
from streamlearn_cli.report.axes import Axis, round_numbers
from streamlearn_cli.report.chart import GREY, Chart, Series
from streamlearn_cli.report.forecasts import forecast_sections
from streamlearn_cli.report.page import render_page
from streamlearn_cli.report.parts import Facts, Grid, Notice, Part, Section

_MOST_STEPS, _MOST_MARKERS, _MOST_MARKS = 200, 30, 7
_COLOURS = {"last_value": 2, "seasonal": 3}


def backtest_page(found: Backtest) -> str:
    target = str(found.run.stream.target)
    meaning = (
        f"These are frozen forecasts, of {counted(found.horizon, 'step')} from each origin, by a "
        "model that had learnt only earlier rows."
    )
    sections = [
        Section("", list(map(Notice, backtest.cautions(found)))),
        *forecast_sections(_trace(found), target, "forecast", meaning),
        Section("Error by horizon", _by_horizon(found) if found.horizon > 1 else []),
        Section("Accuracy", [_totals(found)]),
        Section("How the input was understood", [Facts(backtest.facts(found))]),
    ]
    return render_page(f"Forecasting {target}", sections, f"A backtest on {found.run.input_name}")


def _trace(found: Backtest) -> Trace:
    rows, time = found.rows, found.time
    return Trace(
        model=found.run.model,
        clock=str(time.name),
        zone=time.zone if time.steps.is_date else None,
        key=found.key,
        names=found.names,
        series=rows.series,
        times=rows.times,
        actual=rows.actual,
        outputs=rows.outputs,
        origins=rows.origins,
    )


def _by_horizon(found: Backtest) -> list[Part]:
    groups = backtest.by_horizon(found, _MOST_STEPS)
    steps = [(group["step"] + group["last_step"]) / 2 for group in groups]
    ticks = (tick for tick in round_numbers(1, found.horizon, _MOST_MARKS) if tick == int(tick))
    x = Axis("steps ahead", marks=[(float(tick), f"{int(tick):,}") for tick in ticks])
    marks = len(steps) <= _MOST_MARKERS

    def line(key: str, metric: str) -> list[float]:
        return [group[key][metric] for group in groups]

    errors = [Series("model", steps, line("metrics", "mae"), markers=marks)]
    for key, name in backtest.baseline_names(found).items():
        colour = _COLOURS.get(key, GREY)
        errors.append(Series(name, steps, line(key, "mae"), style="dashed", colour=colour))
    caption = "Frozen forecasts from all the origins, beside each series' own baselines."
    charts: list[Part] = [Chart(errors, x=x, y=Axis("MAE", low=0), caption=caption)]
    if chance := found.run.model.settings.interval:
        covered = [
            Series("model", steps, line("metrics", "coverage"), markers=marks),
            Series("asked for", steps, np.full(len(steps), chance), style="dashed", colour=GREY),
        ]
        caption = "The share of the actual values that lay within their intervals."
        charts.append(Chart(covered, x=x, y=Axis("coverage", low=0, high=1), caption=caption))
    return charts


def _totals(found: Backtest) -> Grid:
    scores, baselines = backtest.totals(found), backtest.baseline_names(found)
    rows = [
        [METRIC_NAMES[name], *(scores[key].get(name) for key in ("metrics", *baselines))]
        for name in worth_showing({name: (own, own) for name, own in scores["metrics"].items()})
    ]
    caption = "Over all the rows that were forecast. The baselines use no feature."
    return Grid(["", "model", *baselines.values()], rows, caption=caption)
