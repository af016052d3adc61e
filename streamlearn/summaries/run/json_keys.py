"""The `--json` of `run` and `evaluate`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from streamlearn.model.named_loop import NamedLoop
from streamlearn.model.nonlinear.reading import purified
from streamlearn.scoring.books import side_by_side
from streamlearn.session import Outcome
from streamlearn.session.final import Final
from streamlearn.summaries.weights import Weights, by_label, multiplier


def as_json(outcome: Outcome) -> dict[str, Any]:
    model, (lower, upper) = outcome.model, outcome.risk_interval
    (numeric, text), parts = model.learner.space.kinds(), model.head.parts()
    _, takeovers = model.learner.takeovers()
    interval = {"lower": lower, "upper": upper, "delta": outcome.risk_delta}
    return {
        **model.summary(),
        **_more_scores(outcome),
        "missing": {str(name): count for name, count in model.missing().items()},
        "target": outcome.stream.target,
        "loss": model.settings.loss_spec,
        **model.head.facts(),
        "notes": list(outcome.stream.notes),
        "numeric": numeric,
        "categorical": text,
        "risk_interval": {**interval, "heuristic": outcome.credible_moment is None},
        **({} if outcome.excess_risk is None else {"excess_risk": outcome.excess_risk}),
        **({"guarantee": outcome.plan.as_json()} if outcome.plan else {}),
        **({"shards": outcome.shards} if outcome.shards else {}),
        **({"suspicious_target": outcome.suspect._asdict()} if outcome.suspect else {}),
        **({"takeovers": [takeover._asdict() for takeover in takeovers]} if takeovers else {}),
        "derived": list(map(str, model.derivation.columns)),
        **(
            by_label({y: _weights(p, dict) for y, p in parts.items()})
            if parts
            else _weights(model.learner, iter)
        ),
        **_time_json(Weights(model)),
        "seconds": outcome.seconds,
    }


def _time_json(weights: Weights) -> dict[str, Any]:
    if not any(weights.times.values()):
        return {}
    if weights.model.head.parts():
        return {"time": {str(label): time for label, time in weights.times.items()}}
    return {"time": weights.time}


def _more_scores(outcome: Outcome) -> dict[str, Any]:
    scores = outcome.scores
    spans = {"this_run": scores.this_run(), "recent": scores.recent()}
    found: dict[str, Any] = {k: {"rows": n, **side_by_side(m)} for k, (n, m) in spans.items()}
    found |= {"last_value": scores.last_value(), "drift": outcome.drift}
    if outcome.unfamiliar:
        del found["this_run"]
        return found | {"rows": scores.rows, **outcome.unfamiliar.as_json()}
    final = outcome.final and side_by_side(outcome.final.scores.metrics())["metrics"]
    return found | {
        "final": final,
        "final_rows": outcome.final and _final_rows(outcome.final),
        "final_baseline": outcome.final
        and side_by_side(outcome.final.scores.metrics())["baseline"],
        "shuffled": outcome.is_shuffled,
        "sorted": outcome.sorting and outcome.sorting.cause,
    }


def _final_rows(final: Final) -> dict[str, int]:
    return {"frozen_after": final.after, "later": final.later, "scored": final.scores.rows}


def _weights(learner: NamedLoop, gather: Callable[[Any], Any]) -> dict[str, Any]:
    linear = learner.terms()
    found = {"weights": gather((str(key), weight) for key, weight in linear.by_key())}
    if learner.settings.loss.link == "log":
        found["multipliers"] = gather((str(key), multiplier(w)) for key, w in linear.by_key())
    terms = [table.as_json() for table in purified(learner.tables())]
    return found | {"intercept": learner.intercept, "terms": terms}
