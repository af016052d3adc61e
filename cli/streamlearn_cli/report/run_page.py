"""The page of `streamlearn run --report`."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamlearn.phrases import counted, number
from streamlearn.session import Outcome, Residuals, Scores, date_zones
from streamlearn.summaries import (
    METRIC_NAMES,
    folded,
    largest_weights,
    multiplier,
    run,
    worth_showing,
)
from streamlearn.summaries.column_effects import column_effects
from streamlearn_cli.report.axes import Axis
from streamlearn_cli.report.chart import GREY, Band, Chart, Series
from streamlearn_cli.report.effects import effect_parts, pair_parts
from streamlearn_cli.report.forecasts import trace_sections
from streamlearn_cli.report.page import render_page
from streamlearn_cli.report.parts import Bars, Facts, Grid, HeatMap, Notice, Part, Section
from streamlearn_cli.report.policy_page import policy_page
from streamlearn_cli.report.sections import data_problems, effect_bars, tail_chart
from streamlearn_cli.report.timing import time_parts

_WEIGHTS_SHOWN = 20
# Each step of the recent error spans this many of the curve's points: about 1.5 times the rows.
_POINTS_PER_STRETCH = 8
_QUANTILES = {"half": 0.5, "90%": 0.9, "99%": 0.99, "99.9%": 0.999, "99.99%": 0.9999}
_MOST_THRESHOLDS = 500
_MOST_GROUPS, _LEAST_GROUP = 10, 20


def run_page(outcome: Outcome) -> str:
    model, residuals = outcome.model, outcome.residuals
    if model.settings.is_bandit:
        return policy_page(outcome)
    assert residuals is not None
    shown = folded(outcome.description)
    zones = date_zones(model)
    columns, timed = column_effects(outcome, _WEIGHTS_SHOWN), (shown.time or {}).get("columns", ())
    # The terms are shown as part of their columns' effects.
    facts = run.facts(outcome) | {"Nonlinear": ""}
    rows = outcome.scores.rows if outcome.is_evaluation else model.rows
    errors = _calibration if residuals.binary else _tails
    sections = [
        Section("", list(map(Notice, filter(None, [run.lead(outcome), *run.cautions(outcome)])))),
        *trace_sections(outcome),
        Section("How the input was understood", [Facts(facts)]),
        Section("Accuracy", _metrics(outcome)),
        Section("Learning curve", _curves(outcome.scores, outcome.drift)),
        Section("What each column does", effect_parts(columns, _quantity(outcome), zones, timed)),
        Section("Trend, seasons and recent errors", time_parts(shown.time, _quantity(outcome))),
        Section("Interactions", pair_parts(shown.terms, zones)),
        Section("Weights", _weights(outcome, has_effects=bool(columns))),
        Section("Confusion", _confusion(outcome)),
        Section("Precision and recall", _precision_recall(outcome)),
        *([errors(outcome, residuals)] if residuals.rows else []),
        data_problems(outcome.ledger, outcome.missing, rows),
    ]
    title = f"Predicting {outcome.stream.target}"
    done = "Scored on" if outcome.is_evaluation else "One pass over"
    return render_page(title, sections, f"{done} {outcome.input_name}")


def _metrics(outcome: Outcome) -> list[Part]:
    scores = outcome.model.books.scores
    rows = [
        [METRIC_NAMES[name], model, baseline, scores.baselines.get(name)]
        for name, (model, baseline) in worth_showing(scores.metrics()).items()
    ]
    if scores.last_value_wins():
        own, last = scores.metrics(), scores.last_value()
        rows += [[METRIC_NAMES[k], own[k][0], last[k], "latest known target"] for k in last]
    caption = (
        "No row was learnt."
        if outcome.is_evaluation
        else "Each row was scored before it was learnt."
    )
    caption += " The baselines use no feature."
    if outcome.excess_risk is not None:
        rows.append(["excess risk", outcome.excess_risk, None, None])
        caption += " The excess risk is the final model's expected loss, less the best model's."
    parts: list[Part] = [
        Grid(["", "model", "baseline", "the baseline is the"], rows, caption=caption)
    ]
    if remarks := run.spans(outcome) | run.remarks(outcome):
        parts.append(Facts(remarks))
    return parts


def _curves(scores: Scores, drift: list[int]) -> list[Part]:
    points = np.array([(p.rows, p.model, p.baseline) for p in scores.curve]).reshape(-1, 3)
    ends = points[::-_POINTS_PER_STRETCH][::-1]
    with np.errstate(over="ignore", invalid="ignore"):
        recent = np.diff(ends[:, 1:] * ends[:, :1], axis=0) / np.diff(ends[:, :1], axis=0)
    charts: list[Part] = [_curve(scores, points, "Over all rows so far", "", drift)]
    if len(recent) > 1:
        caption = "Each point covers the rows since the point before it."
        charts.append(
            _curve(scores, np.hstack([ends[1:, :1], recent]), "Over recent rows", caption, drift)
        )
    return charts


def _curve(scores: Scores, points: np.ndarray, title: str, caption: str, drift: list[int]) -> Chart:
    rows, model, baseline = points.T
    errors = points[:, 1:][np.isfinite(points[:, 1:])]
    is_wide = len(errors) > 0 and 0 < errors.min() < errors.max() / 20
    ends = np.array([errors.min(), errors.max()] if len(errors) else [0.0, 1.0])
    marks = [
        Series(f"drift at row {row:,}", np.array([row, row]), ends, style="dashed") for row in drift
    ]
    return Chart(
        [
            Series("model", rows, model, markers=bool(caption)),
            Series("baseline", rows, baseline, style="dashed", colour=GREY),
            *marks,
        ],
        x=Axis("rows", log=True),
        y=Axis(f"mean {METRIC_NAMES[scores.headline]}", log=is_wide),
        title=title,
        caption=caption or f"The baseline is {scores.baseline_name}.",
    )


def _quantity(outcome: Outcome) -> str:
    """Name what the weights add to: the prediction, its logarithm or a logit."""
    head = outcome.model.head
    if head.parts():
        return f"logit of {head.class_names()[0]!r}"
    is_logarithm = outcome.model.settings.loss.link == "log"
    if head.has_labels:
        return "log-odds" if outcome.model.settings.loss_spec == "logistic" else "raw score"
    return "logarithm of the prediction" if is_logarithm else "prediction"


def _weights(outcome: Outcome, has_effects: bool) -> list[Part]:
    shown, model = folded(outcome.description), outcome.model
    if has_effects and any(term["columns"] for term in shown.terms):
        # A column's weight is then only a part of its effect.
        space = model.learner.space
        counts = largest_weights(outcome, _WEIGHTS_SHOWN, but={*space.columns, *space.texts})
        words = [term._replace(name=name) for name, term in counts]
        return [effect_bars(words, _quantity(outcome))] if words else []
    named = largest_weights(outcome, _WEIGHTS_SHOWN)
    terms, caption = [term._replace(name=name) for name, term in named], "In the data's own units."
    in_time = shown.time["columns"] if shown.time else []
    features = len(shown.weights) - len(shown.weights.positions_of(in_time))
    if len(terms) < features:
        caption += f" The {len(terms)} largest effects, among {features:,} features."
    if in_time:
        caption += f" The trend and the seasons stand for {', '.join(in_time)}."
    rows: list[list[Any]] = [[term.name, term.weight, term.spread] for term in terms]
    if not model.head.parts():
        rows.append(["(intercept)", shown.intercept, None])
    # Only `auto` measures how much each feature varies.
    if not terms or model.settings.step is not None:
        return [Bars([(name, weight) for name, weight, _ in rows], caption=caption)]
    header = ["feature", "weight", "spread"]
    caption += " The spread is how far a feature typically lies from its usual value."
    if model.settings.loss.link == "log":
        header, rows = [*header, "multiplier"], [[*row, multiplier(row[1])] for row in rows]
    quantity = "label's logit" if model.head.parts() else _quantity(outcome)
    table = Grid(header, rows, caption=caption)
    return [table] if has_effects else [effect_bars(terms, quantity), table]


def _confusion(outcome: Outcome) -> list[Part]:
    if not (labels := outcome.model.head.class_names()):
        return []
    counts = outcome.scores.confusion
    labels = [*labels, "(new)"][: len(counts)]
    counts = np.pad(counts, [(0, 0), (0, max(len(labels) - counts.shape[1], 0))])
    caption = "Rows by their label, down, and by the label that was predicted, across."
    return [HeatMap(labels, labels, counts.tolist(), caption=caption, prints_values=True)]


def _precision_recall(outcome: Outcome) -> list[Part]:
    precision, recall = outcome.scores.precision_recall()
    if not len(recall):
        return []
    average, share = outcome.scores.metrics()["average_precision"]
    shown = np.unique(recall.searchsorted(np.linspace(0, 1, _MOST_THRESHOLDS)))
    # Each precision holds back to the recall before it, so that the area is the average precision.
    steps = np.repeat(np.append(0, recall[shown]), 2)[1:-1], np.repeat(precision[shown], 2)
    label = outcome.model.head.class_names()[0]
    chart = Chart(
        [
            Series("model", *steps),
            Series("baseline", [0, 1], [share, share], style="dashed", colour=GREY),
        ],
        x=Axis("recall"),
        y=Axis("precision"),
        caption=f"Rows are picked from the highest score down. Precision is the share of them with "
        f"the label {label!r}, and recall is the share of that label that they hold. The average "
        f"precision is {number(average)}, and a random order gives {number(share)}.",
    )
    return [chart]


def _tails(outcome: Outcome, residuals: Residuals) -> Section:
    chart = tail_chart(
        {"predicted too low": (residuals, 1), "predicted too high": (residuals, -1)},
        "How often errors are large",
        "A straight line on these axes means that very large errors keep coming. One that bends "
        "down means that they are rare.",
    )
    sizes = [
        (label, float(f"{residuals.quantile(share):.2g}"))
        for label, share in _QUANTILES.items()
        if round((1 - share) * residuals.rows, 6) >= 1
    ]
    bars = Bars(
        [*sizes, ("all", residuals.largest)],
        title="The error that rows stay within",
        caption=f"Over {counted(residuals.rows, 'row')}, each predicted before it was learnt.",
    )
    return Section("Residuals", [chart, bars])


def _calibration(outcome: Outcome, residuals: Residuals) -> Section:
    learner = outcome.model.learner
    has_probability = learner.settings.loss.probability is not None
    count = min(max(residuals.rows // _LEAST_GROUP, 1), _MOST_GROUPS)
    score = learner.loss.probabilities if has_probability else np.asarray
    rows, scores, positives = residuals.groups(count, score)
    shares = positives / rows
    series = [Series("observed", scores, shares, markers=True)]
    if has_probability:
        series.append(Series("perfect", scores, scores, style="dashed", colour=GREY))
    predicted = "predicted probability" if has_probability else "raw score"
    caption = f"The rows in {counted(len(rows), 'group')}, by their {predicted} before learning."
    chart = Chart(
        series,
        bands=[Band("95% interval", scores, *_wilson_interval(shares, rows))],
        x=Axis(predicted),
        y=Axis(f"share with the label {outcome.model.head.class_names()[0]!r}"),
        caption=caption + ("" if has_probability else " This loss gives no probabilities."),
    )
    lines = list(zip(rows.tolist(), scores.tolist(), shares.tolist(), strict=True))
    return Section("Calibration", [chart, Grid(["rows", predicted, "observed share"], lines)])


def _wilson_interval(shares: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give Wilson's interval, which is not empty for a group with one label only."""
    prior = 1.96**2 / rows
    half = np.sqrt(prior * shares * (1 - shares) + prior**2 / 4)
    return (shares + prior / 2 - half) / (1 + prior), (shares + prior / 2 + half) / (1 + prior)
