"""The summary of `compare`."""

from __future__ import annotations

from typing import Any

from streamlearn.session.ranking import Candidate, Ranking
from streamlearn.summaries import run
from streamlearn.summaries.metric_names import METRIC_NAMES
from streamlearn.summaries.run.json_keys import order_keys


def metric_name(ranking: Ranking) -> str:
    names = METRIC_NAMES | {"loss": f"{ranking.finished[0].loss} loss"}
    return names.get(ranking.metric, ranking.metric.replace("_", " "))


def name(ranking: Ranking, candidate: Candidate) -> str:
    """Say what sets a candidate apart from the others."""
    parts = {**vars(candidate), "step": f"step {candidate.step}"}
    return ", ".join(parts[key] for key in ranking.varied)


def facts(ranking: Ranking) -> dict[str, str]:
    winner = ranking.finished[0]
    shared = run.facts(ranking.winner)
    return {
        **{label: fact for label, fact in shared.items() if label != "Model"},
        "Rows": f"{ranking.ledger.rows_read:,} read; {ranking.ledger.skipped.total():,} skipped",
        "Best": f"--loss {winner.loss} --mirror {winner.mirror} --step {winner.step}",
    }


def cautions(ranking: Ranking) -> list[str]:
    found = [f"{name(ranking, c)} dropped out. {c.error}" for c in ranking.failed]
    if ranking.order_caution:
        found.append(ranking.order_caution)
    if not ranking.finished[0].score(ranking.metric) <= ranking.baseline.baseline[-1]:
        found.append("No candidate did better than the baseline, which uses no features.")
    elif ranking.winner.loses_to_last_value:
        found.append("The best candidate did worse than repeating each series' last value.")
    return found


def as_json(ranking: Ranking) -> dict[str, Any]:
    summary = ranking.winner.model.summary()
    return {
        "rows": summary["rows"],
        "skipped": summary["skipped"],
        "target": ranking.stream.target,
        "metric": ranking.metric,
        "baseline": {**summary["baseline"], ranking.metric: float(ranking.baseline.baseline[-1])},
        "last_value": ranking.winner.scores.last_value(),
        **order_keys(ranking.winner),
        "candidates": [_entry(ranking, c) for c in (*ranking.finished, *ranking.failed)],
    }


def _entry(ranking: Ranking, candidate: Candidate) -> dict[str, Any]:
    entry = {key: getattr(candidate, key) for key in ("loss", "mirror", "step", "error")}
    if candidate.model is None or candidate.error:
        return {**entry, "rank": None, "metrics": None, "seconds_per_row": None}
    return {
        **entry,
        "rank": ranking.finished.index(candidate) + 1,
        "metrics": {
            **candidate.model.summary()["metrics"],
            ranking.metric: candidate.score(ranking.metric),
        },
        "seconds_per_row": candidate.seconds_per_row,
        **({"guarantee": candidate.plan.as_json()} if candidate.plan else {}),
    }
