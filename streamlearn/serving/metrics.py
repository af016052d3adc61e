"""`/metrics`, for Prometheus. Of users' text, only the model's columns and labels appear in it."""

from __future__ import annotations

import bisect
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from types import SimpleNamespace

from prometheus_client import generate_latest
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from streamlearn.phrases import printable
from streamlearn.serving.answering import Answering
from streamlearn.serving.symptoms import RowSymptoms, mean_answers, mean_targets, watched_columns

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_HELP = {
    "requests_total": "Requests, by route and status.",
    "request_seconds_total": "Time spent on requests, by route.",
    "rows_predicted_total": "Rows that /predict has answered.",
    "rows_accepted_total": "Rows that /learn has accepted.",
    "checkpoints_total": "Times that the model was saved.",
    "restores_total": "Times that /restore brought back a version.",
    "reloads_total": "New model files that were taken up.",
    "reload_failures_total": "New model files that did not open.",
    "model_version": "The version of the model's file.",
    "model_rows": "Rows that the model has learnt in all.",
    "model_held_rows": "Rows that wait for their targets.",
    "model_metric": "The model's scores, each row being predicted before it was learnt.",
    "baseline_metric": "The same scores of the best constant.",
    "recent_model_metric": "The model's scores on the latest thousand or so rows that it learnt.",
    "recent_baseline_metric": "The same scores of the best constant.",
    "recent_rows": "How many of a route's latest rows the shares are taken over.",
    "recent_mean_answer": "The mean prediction or probability for a route's latest rows.",
    "recent_mean_target": "The mean target, or a label's share, in the latest rows learnt.",
    "recent_missing_ratio": "The share of the latest rows that have no value in a column.",
    "recent_unseen_ratio": "The share of the latest rows with a category new to the model.",
    "recent_unknown_keys_ratio": "The share of the latest rows with a key that the model lacks.",
    "unseen_levels_learnt_total": "Categories that were new to the model when it learnt them.",
}
_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 1, 5, math.inf)

# A metric's name, its labels and its value.
Sample = tuple[str, Mapping[str, object], float]


class Metrics:
    def __init__(self) -> None:
        self.rows_predicted = self.rows_accepted = 0
        self._requests: Counter[tuple[str, int]] = Counter()
        self._seconds: defaultdict[str, float] = defaultdict(float)
        # Counted here, as the library's `observe` would add a few percent to a request's time.
        self._buckets = defaultdict[str, list[int]](lambda: [0] * len(_BUCKETS))

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests[route, status] += 1
        self._seconds[route] += seconds
        self._buckets[route][bisect.bisect_left(_BUCKETS, seconds)] += 1

    def text(self, served: Answering, counts: Mapping[str, int]) -> bytes:
        """Write the metrics of the server and of its model, with some more `counts`."""
        samples = [*self._of_server(counts), *_of_model(served), *_of_traffic(served)]
        families = [*_families(samples), self._latency()]
        return generate_latest(SimpleNamespace(collect=lambda: families))

    def _latency(self) -> Metric:
        family = HistogramMetricFamily(
            "streamlearn_request_duration_seconds", "How long requests took.", labels=["route"]
        )
        for route, counts in self._buckets.items():
            buckets = zip(map(floatToGoString, _BUCKETS), itertools.accumulate(counts), strict=True)
            family.add_metric([route], list(buckets), self._seconds[route])
        return family

    def _of_server(self, counts: Mapping[str, int]) -> Iterator[Sample]:
        for (route, status), count in sorted(self._requests.items()):
            yield "requests_total", {"route": route, "status": status}, count
        yield from _by("route", "request_seconds_total", self._seconds)
        yield "rows_predicted_total", {}, self.rows_predicted
        yield "rows_accepted_total", {}, self.rows_accepted
        yield from ((name, {}, count) for name, count in counts.items())


def _of_model(served: Answering) -> Iterator[Sample]:
    model = served.model
    summary = model.summary()
    yield "model_version", {}, served.version
    yield "model_rows", {}, model.rows
    yield "model_held_rows", {}, summary.get("held", 0)
    for span, scores in {"": summary, "recent_": model.books.recent() or {}}.items():
        yield from _by("name", f"{span}model_metric", scores.get("metrics", {}))
        yield from _by("name", f"{span}baseline_metric", scores.get("baseline", {}))


def _of_traffic(served: Answering) -> Iterator[Sample]:
    model, traffic = served.model, served.traffic
    targets, outputs = traffic.scored(model.head.width)
    yield from _by("label", "recent_mean_target", mean_targets(model.head, targets))
    for route, answers in {"/predict": traffic.answers, "/learn": served.worded(outputs)}.items():
        yield from _by("label", "recent_mean_answer", mean_answers(model.head, answers), route)
        found = RowSymptoms(model, traffic.rows[route])
        yield "recent_rows", {"route": route}, found.rows
        yield "recent_unknown_keys_ratio", {"route": route}, found.unknown_keys
        yield from _by("column", "recent_missing_ratio", found.missing, route)
        yield from _by("column", "recent_unseen_ratio", found.unseen, route)
    met, before = model.learner.space.vocabulary.counted("met"), served.levels_at_start
    learnt = {
        name: met[name] - before.get(name, 0) for name in watched_columns(model) if name in met
    }
    yield from _by("column", "unseen_levels_learnt_total", learnt)


def _by(label: str, name: str, values: Mapping[str, float], route: str = "") -> Iterator[Sample]:
    return ((name, {"route": route, label: key}, value) for key, value in values.items())


def _families(samples: list[Sample]) -> list[Metric]:
    """Group samples by name. An empty label and a value that is not finite are left out."""
    families = {}
    for name, text in _HELP.items():
        kind = "counter" if name.endswith("_total") else "gauge"
        families[name] = Metric(f"streamlearn_{name.removesuffix('_total')}", text, kind)
    for name, labels, value in samples:
        if math.isfinite(value):
            texts = {label: printable(text) for label, text in labels.items() if text}
            families[name].add_sample(f"streamlearn_{name}", texts, value)
    return [family for family in families.values() if family.samples]
