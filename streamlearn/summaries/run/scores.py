"""A run's scores in words: the saved model's, the latest rows', and the risk."""

from __future__ import annotations

import math

from streamlearn.phrases import counted, number
from streamlearn.scoring.scores import Metrics
from streamlearn.session import Outcome
from streamlearn.session.final import Final
from streamlearn.session.order import Sorting
from streamlearn.summaries.metric_names import METRIC_NAMES, worth_showing
from streamlearn.summaries.run.policy import verdict


def remarks(outcome: Outcome) -> dict[str, str]:
    """Say what is known of the risk, if the user or the source has brought up the theory."""
    is_asked = outcome.delta is not None or outcome.second_moment is not None
    if outcome.model.settings.is_bandit or not (is_asked or outcome.plan or outcome.stream.law):
        return {}
    lower, upper = outcome.risk_interval
    promised = outcome.plan.facts() if outcome.plan else {}
    if math.isnan(lower) or not outcome.scores.rows:
        return promised
    caveat = "heuristic upper end" if outcome.credible_moment is None else "given the second moment"
    ends = f"{number(lower)} to {number(upper)}"
    return {
        "Risk": f"{ends} ({100 * (1 - outcome.risk_delta):g}% anytime interval; {caveat})",
        **promised,
    }


def lead(outcome: Outcome) -> str:
    """Say first what a saved model earns, if the one-pass scores would mislead about it."""
    if outcome.model.settings.is_bandit:
        return verdict(outcome)
    final = outcome.final
    saved = ""
    if final:
        saved = (
            f"The model as saved has {_as_saved(final)} on new rows, going by a copy "
            f"{_frozen_when(outcome, final)}."
        )
    if outcome.sorting and not outcome.is_shuffled:
        return f"{saved} {_sorted_lead(outcome, outcome.sorting)}".lstrip()
    if final and final.differs:
        return f"{saved} {_differing_lead(outcome, final)}"
    return ""


def spans(outcome: Outcome) -> dict[str, str]:
    """Give the headline metric over other rows than all, or from another model."""
    scores, found = outcome.scores, {}
    if outcome.final:
        found["As saved"] = (
            f"{_as_saved(outcome.final)}, for a copy {_frozen_when(outcome, outcome.final)}"
        )
    if last_value := _last_value(outcome):
        found["Last value"] = last_value
    for label, (rows, metrics) in {
        "This run": scores.this_run(),
        "Recent": scores.recent(),
    }.items():
        if 0 < rows < scores.rows and (label == "This run" or 2 * rows <= scores.rows):
            found[label] = f"{_headline(metrics)} over the last {counted(rows, 'row')}"
    if outcome.drift:
        found["Drift"] = (
            f"the error rose from about row {', '.join(f'{n:,}' for n in outcome.drift)}"
        )
    return found


def _last_value(outcome: Outcome) -> str:
    """Say which targets the last value repeats, and what it earns if it is frozen as a model is."""
    is_panel, final = bool(outcome.model.schema.series), outcome.final
    if not (outcome.scores.last_value_wins() and (is_panel or outcome.is_evaluation)):
        return ""
    parts = ["each series has its own"] if is_panel else []
    if outcome.is_evaluation:
        parts.append("it repeats the previous target, which the model does not get to see")
    if frozen := outcome.beside_frozen or (final and final.scores):
        name, value = next(iter(frozen.last_value().items()))
        like = "the model" if outcome.is_evaluation else "that copy"
        parts.append(
            f"if it stops at the same row as {like}, it has {METRIC_NAMES[name]} {number(value)}"
        )
    return "; ".join(parts)


def _headline(metrics: Metrics) -> str:
    name = next(iter(worth_showing(metrics)))
    model, baseline = metrics[name]
    return f"{METRIC_NAMES[name]} {number(model)} (baseline {number(baseline)})"


def _as_saved(final: Final) -> str:
    metrics = final.scores.metrics()
    text = _headline(metrics)
    if "accuracy" in metrics and next(iter(worth_showing(metrics))) != "accuracy":
        text += f" and accuracy {number(metrics['accuracy'][0])}"
    return text


def _frozen_when(outcome: Outcome, final: Final) -> str:
    rows = f"{final.later:,} later rows"
    if final.scores.rows < final.later:
        rows = f"{final.scores.rows:,} of {rows}"
    when = f"after row {final.after:,}"
    if outcome.shards and outcome.shards > 1:
        when = f"after {final.after:,} of the shards' rows"
    elif outcome.model.history.passes > 1:
        when += " of the first pass"
    return f"frozen {when} and scored on {rows}"


def _sorted_lead(outcome: Outcome, sorting: Sorting) -> str:
    text = f"The rows are {sorting.cause}, so the scores below, from while it learnt, mislead."
    if outcome.needs_order:
        return text
    return f"{text} Give them as a file, without --no-shuffle, and they will be shuffled."


def _differing_lead(outcome: Outcome, final: Final) -> str:
    metrics = final.one_pass.metrics()
    shown = worth_showing(final.scores.metrics())
    name = next(name for name in [*shown, "loss"] if name in metrics)
    text = f"In one pass, the same rows got {METRIC_NAMES[name]} {number(metrics[name][0])}"
    if outcome.shards and outcome.shards > 1:
        text += ", each from its own shard's model"
    elif final.is_worse:
        text += ", from a model that went on learning"
    return f"{text}. The table below has the one-pass scores."
