"""The `--json` of `run` and `evaluate`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from streamlearn.scoring.books import side_by_side
from streamlearn.session import Outcome
from streamlearn.session.final import Final
from streamlearn.summaries.run.policy import policy_value
from streamlearn.summaries.weights import by_label, multiplier


def as_json(outcome: Outcome) -> dict[str, Any]:
    model, (lower, upper) = outcome.model, outcome.risk_interval
    numeric, text = model.learner.space.kinds()
    _, takeovers = model.learner.loop.takeovers()
    interval = {"lower": lower, "upper": upper, "delta": outcome.risk_delta}
    interval["heuristic"] = outcome.credible_moment is None
    return {
        **model.summary(),
        **_more_scores(outcome),
        **order_keys(outcome),
        "missing": {str(name): count for name, count in outcome.missing.items()},
        "target": outcome.stream.target,
        "loss": model.settings.loss_spec,
        **model.head.facts(),
        "notes": list(outcome.stream.notes),
        "numeric": numeric,
        "categorical": text,
        "ids": list(map(str, model.learner.space.ids)),
        **({} if model.settings.is_bandit else {"risk_interval": interval}),
        **({"policy_value": value} if (value := policy_value(outcome)) else {}),
        **({} if outcome.excess_risk is None else {"excess_risk": outcome.excess_risk}),
        **({"guarantee": outcome.plan.as_json()} if outcome.plan else {}),
        **({"shards": outcome.shards} if outcome.shards else {}),
        **({"suspicious_target": outcome.suspect._asdict()} if outcome.suspect else {}),
        **({"takeovers": [takeover._asdict() for takeover in takeovers]} if takeovers else {}),
        "derived": list(map(str, model.derivation.columns)),
        **_weights(outcome),
        "seconds": outcome.seconds,
    }


def order_keys(outcome: Outcome) -> dict[str, Any]:
    """Give `series`, if the rows are a panel, and `reordered`, if they were put in time order."""
    key, order = outcome.model.schema.series, outcome.time_order
    found: dict[str, Any] = {"series": None, "reordered": None}
    if key:
        found["series"] = {"columns": list(key), "count": outcome.scores.series_count}
    if order and order.disorder:
        found["reordered"] = {"by": order.column, "from": order.disorder}
    return found


def _more_scores(outcome: Outcome) -> dict[str, Any]:
    scores = outcome.scores
    spans = {"this_run": scores.this_run(), "recent": scores.recent()}
    found: dict[str, Any] = {k: {"rows": n, **side_by_side(m)} for k, (n, m) in spans.items()}
    found |= {"last_value": scores.last_value(), "drift": outcome.drift}
    if outcome.unfamiliar:
        del found["this_run"]
        if outcome.beside_frozen:
            found["frozen_last_value"] = outcome.beside_frozen.last_value()
        return found | {"rows": scores.rows, **outcome.unfamiliar.as_json()}
    final = outcome.final and side_by_side(outcome.final.scores.metrics())
    return found | {
        "final": final and final["metrics"],
        "final_rows": outcome.final and _final_rows(outcome.final),
        "final_baseline": final and final["baseline"],
        **_final_last_value(outcome),
        "shuffled": outcome.is_shuffled,
        "sorted": outcome.sorting and outcome.sorting.cause,
    }


def _final_last_value(outcome: Outcome) -> dict[str, Any]:
    schema = outcome.model.schema
    if not (outcome.final and (schema.time or schema.series)):
        return {}
    return {"final_last_value": outcome.final.scores.last_value()}


def _final_rows(final: Final) -> dict[str, int]:
    return {"frozen_after": final.after, "later": final.later, "scored": final.scores.rows}


def _weights(outcome: Outcome) -> dict[str, Any]:
    found = {}
    for label, described in outcome.descriptions.items():
        # Millions of weights are printed as they are named.
        gather: Callable[[Any], Any] = iter if label is None else dict
        own = {"weights": gather((str(key), w) for key, w in described.weights.by_key())}
        if outcome.model.settings.loss.link == "log":
            pairs = described.weights.by_key()
            own["multipliers"] = gather((str(key), multiplier(w)) for key, w in pairs)
        found[label] = {**own, **described._asdict(), **own}
    keys = found[None] if None in found else by_label(found)
    if not any(described.time for described in outcome.descriptions.values()):
        del keys["time"]
    return keys
