"""The candidates of `streamlearn compare`, in order of merit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Stream
from streamlearn.errors import UsageError
from streamlearn.model import Model, Settings
from streamlearn.scoring import Ledger
from streamlearn.session.outcome import Outcome
from streamlearn.session.time_finding import TimeOrder
from streamlearn.theory.plan import Plan

# For each metric, the error whose mean it is; and for each task, the metrics that it has.
_ERRORS = {"mae": "absolute", "rmse": "squared", "error_rate": "mistakes"}
_METRICS = {"regression": ["mae", "rmse"], "binary": ["log_loss", "error_rate"]}


class ErrorCurve(NamedTuple):
    rows: NDArray[np.float64]
    model: NDArray[np.float64]
    baseline: NDArray[np.float64]


@dataclass
class Candidate:
    """One model of a comparison. `error` says why it could not start, or dropped out."""

    loss: str
    mirror: str
    step: str
    model: Model | None = None
    plan: Plan | None = None
    error: str | None = None

    def curve(self, metric: str) -> ErrorCurve:
        assert self.model is not None
        points = self.model.books.scores.curve_of(_ERRORS.get(metric, metric))
        rows, *errors = np.array([[p.rows, p.model, p.baseline] for p in points]).T
        return ErrorCurve(rows, *(np.sqrt(errors) if metric == "rmse" else errors))

    def score(self, metric: str) -> float:
        return float(self.curve(metric).model[-1])

    @property
    def seconds_per_row(self) -> float:
        assert self.model is not None
        return self.model.seconds_learning / self.model.books.ledger.rows_read


def common_metric(requested: str | None, settings: Sequence[Settings]) -> str:
    """Choose the metric to rank by: the loss if all share it, or else the first that all have."""
    if len({each.loss.task for each in settings}) > 1:
        raise UsageError("Regression and binary losses have no metric in common. Give one kind.")
    valid = ["loss"] if len({each.loss_spec for each in settings}) == 1 else []
    valid += _METRICS[settings[0].loss.task]
    if not all(each.loss.probability for each in settings) and "log_loss" in valid:
        valid.remove("log_loss")
    if requested not in (None, *valid):
        raise UsageError(f"--metric {requested} does not suit these losses: {', '.join(valid)} do.")
    return requested or valid[0]


class Ranking:
    """The candidates that `finished`, best first, and those that `failed`."""

    def __init__(
        self,
        candidates: Sequence[Candidate],
        metric: str,
        stream: Stream,
        ledger: Ledger,
        input_name: str,
    ):
        def merit(candidate: Candidate) -> float:
            score = candidate.score(metric)
            return math.inf if math.isnan(score) else score

        self.finished = sorted((c for c in candidates if c.error is None), key=merit)
        self.failed = [c for c in candidates if c.error is not None]
        self.metric, self.stream, self.ledger, self.input_name = metric, stream, ledger, input_name
        self.time_order: TimeOrder | None = None
        self.order_caution = ""
        keys = ("loss", "mirror", "step")
        self.varied = [k for k in keys if len({getattr(c, k) for c in candidates}) > 1] or keys

    @property
    def winner(self) -> Outcome:
        model = self.finished[0].model
        assert model is not None
        return Outcome(
            model=model, stream=self.stream, input_name=self.input_name, time_order=self.time_order
        )

    @property
    def baseline(self) -> ErrorCurve:
        return self.finished[0].curve(self.metric)
