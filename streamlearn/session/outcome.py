"""What a run or an evaluation found."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from streamlearn.contracts import Stream
from streamlearn.model import LabelHead, Model
from streamlearn.model.effects.description import Description, describe
from streamlearn.model.vetting.unfamiliar import Unfamiliar
from streamlearn.scoring import DEFAULT_DELTA, Ledger, Residuals, Scores
from streamlearn.session.final import Final
from streamlearn.session.order import Sorting
from streamlearn.session.sample import Sample
from streamlearn.session.suspects import Suspect
from streamlearn.session.time_finding import TimeOrder
from streamlearn.session.tracing import Trace
from streamlearn.theory.plan import Plan

_ONSETS_KEPT = 5


@dataclass(frozen=True, kw_only=True)
class Outcome:
    model: Model
    stream: Stream
    input_name: str
    examples: Sequence[str] = ()  # of this run's bad rows
    seconds: float = 0.0
    earlier_rows: int = 0
    residuals: Residuals | None = None
    sample: Sample | None = None  # of the scored rows, if a report wants it
    trace: Trace | None = None  # of rows in order of time, if a report wants it
    delta: float | None = None  # if one was asked for
    second_moment: float | None = None
    plan: Plan | None = None
    shards: int | None = None
    score_final: Callable[[], Final | None] | None = None
    suspect: Suspect | None = None
    sorting: Sorting | None = None
    is_shuffled: bool = False
    time_order: TimeOrder | None = None
    order_caution: str = ""
    needs_order: bool = False  # whether an option forbids shuffling
    unfamiliar: Unfamiliar | None = None  # of the rows that were evaluated
    # Their scores beside baselines that learnt nothing from them, if they are in time order.
    beside_frozen: Scores | None = None
    loss_reason: str = ""

    @property
    def is_evaluation(self) -> bool:
        return self.unfamiliar is not None

    @property
    def missing(self) -> dict[Hashable, int]:
        """For each column that had gaps, how many: in the rows scored, or else in all learnt."""
        return dict(self.unfamiliar.missing) if self.unfamiliar else self.model.missing()

    @property
    def ledger(self) -> Ledger:
        """The counts of rows over the model's whole life, with this run's bad examples."""
        ledger = copy.copy(self.model.books.ledger)
        ledger.examples = list(self.examples)
        return ledger

    @functools.cached_property
    def scores(self) -> Scores:
        return self.model.books.scores

    @functools.cached_property
    def final(self) -> Final | None:
        return self.score_final() if self.score_final else None

    @property
    def loses_to_last_value(self) -> bool:
        """Whether a panel is better forecast by each series' last value, which knew as much."""
        fair = self.beside_frozen if self.is_evaluation else self.scores
        return bool(self.model.schema.series and fair and fair.loses_to_last_value())

    @functools.cached_property
    def drift(self) -> list[int]:
        """The rows, counted among those scored, at which the error began a lasting rise."""
        return self.scores.drift.onsets()[-_ONSETS_KEPT:]

    @functools.cached_property
    def descriptions(self) -> dict[Any, Description]:
        """Describe the margin of each of many labels, or else the only one under None."""
        return dict(zip(self.model.head.parts() or [None], describe(self.model), strict=False))

    @property
    def description(self) -> Description:
        """Describe the only margin, or that of the first label."""
        return next(iter(self.descriptions.values()))

    @functools.cached_property
    def excess_risk(self) -> float | None:
        if self.stream.excess_risk is None:
            return None
        learner = self.model.learner
        # The source's labels have their own signs, whichever one the user calls positive.
        head = self.model.head
        if head.parts():
            return None
        sign = head.labels.sign(1) if isinstance(head, LabelHead) else 1.0
        weights = {key: sign * weight for key, weight in learner.coefficients().by_key()}
        return self.stream.excess_risk(learner.loss, weights, sign * learner.intercept)

    @functools.cached_property
    def risk_interval(self) -> tuple[float, float]:
        return self.scores.interval.ends(self.risk_delta, self.credible_moment)

    @property
    def risk_delta(self) -> float:
        return DEFAULT_DELTA if self.delta is None else self.delta

    @functools.cached_property
    def credible_moment(self) -> float | None:
        """The second moment that was given, unless the losses contradict it.

        It is at least the square of the mean loss, which is at least the interval's lower end.
        """
        if self.second_moment is None:
            return None
        lower, _ = self.scores.interval.ends(self.risk_delta)
        return None if lower > math.sqrt(self.second_moment) else self.second_moment
