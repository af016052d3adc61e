"""`/metrics`, in Prometheus's text format. No label's value comes from a user."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from streamlearn.model import Model

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_HELP = {
    "requests_total": "Requests, by route and status.",
    "request_seconds_total": "Time spent on requests, by route.",
    "rows_predicted_total": "Rows that /predict has answered.",
    "rows_accepted_total": "Rows that /learn has accepted.",
    "checkpoints_total": "Times that the model was saved.",
    "reloads_total": "New model files that were taken up.",
    "reload_failures_total": "New model files that did not open.",
    "model_rows": "Rows that the model has learnt in all.",
    "model_held_rows": "Rows that wait for their targets.",
    "model_metric": "The model's scores, each row being predicted before it was learnt.",
    "baseline_metric": "The same scores of the best constant.",
}


class Metrics:
    def __init__(self) -> None:
        self.requests: Counter[tuple[str, int]] = Counter()
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self.rows_predicted = self.rows_accepted = 0

    def text(self, model: Model, more: Mapping[str, int]) -> str:
        summary = model.summary()
        plain = {
            "rows_predicted_total": self.rows_predicted,
            "rows_accepted_total": self.rows_accepted,
            "model_rows": model.rows,
            "model_held_rows": summary.get("held", 0),
            **more,
        }
        families: dict[str, Mapping[str, float]] = {
            "requests_total": {
                f'{{route="{route}",status="{status}"}}': count
                for (route, status), count in sorted(self.requests.items())
            },
            "request_seconds_total": _by("route", self.seconds),
            **{name: {"": value} for name, value in plain.items()},
            "model_metric": _by("name", summary.get("metrics", {})),
            "baseline_metric": _by("name", summary.get("baseline", {})),
        }
        return "".join(line for item in families.items() for line in _lines(*item))


def _by(label: str, values: Mapping[str, float]) -> dict[str, float]:
    return {f'{{{label}="{key}"}}': n for key, n in values.items() if math.isfinite(n)}


def _lines(name: str, samples: Mapping[str, float]) -> Iterator[str]:
    yield f"# HELP streamlearn_{name} {_HELP[name]}\n"
    yield f"# TYPE streamlearn_{name} {'counter' if name.endswith('_total') else 'gauge'}\n"
    yield from (f"streamlearn_{name}{labels} {value}\n" for labels, value in samples.items())
