"""What a run found, ready to be shown."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from streamlearn.contracts import Stream
from streamlearn.features.identifiers import is_identifier
from streamlearn.merging import NOT_ONE_PASS
from streamlearn.model import Model, Settings, Terms, TwoLabelHead
from streamlearn.phrases import counted, natural, number, printable, some_of
from streamlearn.scoring import DEFAULT_DELTA, Ledger, Residuals
from streamlearn.theory.plan import Plan

_LIST_WIDTH = 48
_NAMES_SORTED = 10_000
_RIVALS = {
    "fresh": "a fresh model",
    "rescaled": "a model with new column scales",
    "earlier": "the earlier model",
}


@dataclass(frozen=True, kw_only=True)
class Outcome:
    model: Model
    stream: Stream
    input_name: str
    examples: Sequence[str] = ()  # of this run's bad rows
    seconds: float = 0.0
    earlier_rows: int = 0
    residuals: Residuals | None = None
    delta: float = DEFAULT_DELTA
    second_moment: float | None = None
    plan: Plan | None = None
    shards: int | None = None

    @property
    def ledger(self) -> Ledger:
        """Of the model's whole life, with this run's examples."""
        ledger = copy.copy(self.model.books.ledger)
        ledger.examples = list(self.examples)
        return ledger

    @functools.cached_property
    def terms(self) -> Terms:
        return self.model.learner.terms()

    @functools.cached_property
    def excess_risk(self) -> float | None:
        if self.stream.excess_risk is None:
            return None
        learner = self.model.learner
        # The source's labels have their own signs, whichever one the user calls positive.
        head = self.model.head
        sign = head.labels.sign(1) if isinstance(head, TwoLabelHead) else 1.0
        weights = {term.key: sign * term.weight for term in self.terms}
        return self.stream.excess_risk(learner.loss, weights, sign * learner.intercept)

    @functools.cached_property
    def risk_interval(self) -> tuple[float, float]:
        return self.model.books.scores.interval.ends(self.delta, self._credible_moment)

    @functools.cached_property
    def _credible_moment(self) -> float | None:
        """A second moment is at least the square of the mean, which is at least the lower end."""
        lower, _ = self.model.books.scores.interval.ends(self.delta)
        return None if lower > math.sqrt(self.second_moment or 0.0) else self.second_moment

    def facts(self) -> dict[str, str]:
        """How the input was understood, and what became of its rows."""
        model, space = self.model, self.model.learner.space
        numeric = [*space.columns, *space.names.numeric]
        first = sorted(map(str, numeric[:_NAMES_SORTED]), key=natural)[:_LIST_WIDTH]
        text = [f"{name} ({len(levels):,})" for name, levels in space.names.levels.items()]
        remark = model.head.remark()
        gaps = sorted(space.missing().items(), key=lambda gap: -gap[1])
        by_index = f"{space.names.positions:,} by index" if space.names.positions else ""
        facts = {
            "Input": "; ".join([self.input_name, *self.stream.notes]),
            "Target": self.stream.target + f" ({remark})" * bool(remark),
            "Numbers": ", ".join(
                filter(None, [by_index, some_of(first, _LIST_WIDTH, len(numeric))])
            ),
            "Categories": some_of(text, _LIST_WIDTH),
            "Model": model_name(model.learner.settings),
            "Rows": self._rows(),
            "Missing": some_of([f"{name} {count:,}" for name, count in gaps], _LIST_WIDTH)
            or "none",
            "Changes": self._takeovers(),
        }
        return {label: printable(fact) for label, fact in facts.items() if fact}

    def remarks(self) -> dict[str, str]:
        """What can be said of the risk."""
        lower, upper = self.risk_interval
        promised = self.plan.facts() if self.plan else {}
        if math.isnan(lower):
            return promised
        caveat = (
            "heuristic upper end" if self._credible_moment is None else "given the second moment"
        )
        ends = f"{number(lower)} to {number(upper)}"
        return {
            "Risk": f"{ends} ({100 * (1 - self.delta):g}% anytime interval; {caveat})",
            **promised,
        }

    def cautions(self) -> list[str]:
        """What the user should act on."""
        model, found = self.model, self.plan.cautions() if self.plan else []
        if self.shards and self.shards > 1:
            found.append(f"{NOT_ONE_PASS} Each row was scored by its own shard's model.")
        elif self.shards:
            found.append("One worker read all the rows, as this input is small or cannot be cut.")
        if self.shards and model.learner.space.names.is_hashing:
            found.append("Features past --max-features share hashed weights.")
        if self.second_moment != self._credible_moment:
            found.append("The losses contradict --second-moment, so it was not used.")
        if model.books.scores.loses_to_baseline():
            found.append(
                f"The model did worse than {model.books.scores.baseline_name}: these features "
                "may not predict the target, or there are too few rows."
            )
        found += model.head.cautions()
        space = model.learner.space
        if code := model.learner.target_code():
            found.append(
                f"In {self.stream.target!r}, {code[0]:.12g} recurs far from every other value, so "
                f"it was taken to mean missing. Its {code[1]:,} rows were passed over."
            )
        if not self.terms:
            found.append("There are no features, so the model is a constant.")
        rows = min(model.learner.rows, model.learner.settings.max_features)
        for column, levels in space.names.levels.items():
            if is_identifier(len(levels), rows):
                found.append(
                    f"The column {column!r} has a new value in nearly every row. If it is an "
                    f"identifier, leave it out with --drop {column}."
                )
        return found

    def as_json(self) -> dict[str, Any]:
        model, (lower, upper) = self.model, self.risk_interval
        numeric, text = model.learner.space.kinds()
        code, (_, takeovers) = model.learner.target_code(), model.learner.takeovers()
        interval = {"lower": lower, "upper": upper, "delta": self.delta}
        return {
            **model.summary(),
            "missing": {str(name): count for name, count in model.learner.space.missing().items()},
            "target": self.stream.target,
            **model.head.facts(),
            "notes": list(self.stream.notes),
            "numeric": numeric,
            "categorical": text,
            "risk_interval": {**interval, "heuristic": self._credible_moment is None},
            **({} if self.excess_risk is None else {"excess_risk": self.excess_risk}),
            **({"guarantee": self.plan.as_json()} if self.plan else {}),
            **({"shards": self.shards} if self.shards else {}),
            **({"target_code": {"value": code[0], "rows": code[1]}} if code else {}),
            **({"takeovers": [takeover._asdict() for takeover in takeovers]} if takeovers else {}),
            "weights": ((str(term.key), term.weight) for term in self.terms),
            "intercept": model.learner.intercept,
            "seconds": self.seconds,
        }

    def _takeovers(self) -> str:
        count, latest = self.model.learner.takeovers()
        events = [f"{_RIVALS[rival]} took over at row {row:,}" for row, rival in latest]
        earlier = [f"{count - len(latest):,} earlier"] * (count > len(latest))
        return "; ".join(earlier + events)

    def _rows(self) -> str:
        model, totals = self.model, self.model.books.ledger
        learnt = f"{model.learner.rows:,} learnt"
        if self.earlier_rows:
            learnt += f", {model.learner.rows - self.earlier_rows:,} of them now,"
        if self.shards:
            learnt += f" from {counted(self.shards, 'shard')}"
        parts = [f"{learnt} in {self.seconds:.2f} s", f"{totals.skipped.total():,} skipped"]
        if model.books.unlabelled:
            parts.append(f"{model.books.unlabelled:,} without a target")
        if model.books.codes.rows:
            parts.append(f"{model.books.codes.rows:,} with a code for a target")
        if model.books.weightless:
            parts.append(f"{model.books.weightless:,} with weight 0")
        if totals.stray:
            parts.append(f"{counted(totals.stray.total(), 'cell')} of stray text")
        return "; ".join(parts)


def model_name(settings: Settings) -> str:
    step = "auto" if settings.step is None else f"{settings.step:g}"
    return f"loss {settings.loss_spec}, mirror {settings.mirror_spec}, step {step}"
