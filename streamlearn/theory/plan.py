"""`run --step theory`: chooses the step, and checks that the rows meet the assumptions."""

from __future__ import annotations

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from streamlearn.contracts import Block, Stream
from streamlearn.engine import CompiledLoss
from streamlearn.errors import UsageError
from streamlearn.model import Learner, Settings
from streamlearn.phrases import counted, number
from streamlearn.scoring import DEFAULT_DELTA
from streamlearn.theory import domain
from streamlearn.theory.assumptions import Assumptions, flag, with_intercept
from streamlearn.theory.guarantees import Guarantee, guarantee
from streamlearn.theory.scaled_problem import Limits
from streamlearn.theory.source_facts import SourceFacts
from streamlearn.theory.watch import Watch
from streamlearn.theory.wording import (
    NOT_PROVED,
    claim,
    guarantee_as_json,
    unreachable_fit,
    weaker_than_zero,
)

_STATE_MORE = " Also state what is known of the rows, such as --feature-bound."


@dataclass(frozen=True, kw_only=True)
class TheoryOptions:
    """What the user stated. `constants` holds fields of `Assumptions`."""

    regime: str | None = None
    delta: float | None = None
    constants: dict[str, Any] = field(default_factory=dict)

    @property
    def given(self) -> dict[str, Any]:
        values = {"regime": self.regime, "delta": self.delta, **self.constants}
        return {name: value for name, value in values.items() if value is not None}

    @property
    def failure_chance(self) -> float:
        return DEFAULT_DELTA if self.delta is None else self.delta

    def check(self, is_used: bool) -> None:
        if not 0 < self.failure_chance < 1:
            raise UsageError("--delta is a chance, above 0 and below 1.")
        if not is_used and (unused := sorted(self.given.keys() - {"delta"})):
            raise UsageError(f"{flag(unused[0])} is for --step theory.")


@dataclass(frozen=True, kw_only=True)
class _FromSource:
    """What the source knows beyond the assumptions.

    `zero_excess` is the excess risk of predicting zero. `domain_cost` bounds that of the best model
    in the map's domain. Both are over the best linear model, as the measured excess risk is.
    """

    zero_excess: float | None = None
    domain_cost: float | None = None
    witness: dict[str, Any] | None = None


class Plan:
    """A step, the guarantee that it earns, and whether the rows so far have honoured its terms."""

    def __init__(
        self,
        settings: Settings,
        constants: Mapping[str, Any],
        promised: Guarantee,
        source: _FromSource,
        watch: Watch,
    ):
        self._promised, self._source, self._watch = promised, source, watch
        self._constants = dict(constants)
        self._loss = CompiledLoss(settings.loss)
        self._total_loss_of_zero = 0.0
        if not settings.average:
            watch.breach = "the theorems cover the average of the iterates, not the last one"

    @property
    def step(self) -> float:
        return self._promised.step

    @property
    def void(self) -> str | None:
        """Why the guarantee does not hold of the rows seen so far, if it does not."""
        seen, planned = self._watch.rows, self._promised.rows
        if self._watch.breach is None and seen < planned:
            return f"the step was chosen for {planned:,} rows, and there were only {seen:,}"
        return self._watch.breach

    def require_same(self, options: TheoryOptions) -> None:
        """Refuse to resume under other assumptions than those that chose the step."""
        earlier = {"regime": self._promised.regime, "delta": self._promised.delta}
        for name, value in options.given.items():
            if value != (earlier | self._constants).get(name):
                raise UsageError(
                    f"{flag(name)} {value} is not what the resumed model's step was chosen for. "
                    "Leave it out, or start a new model."
                )

    def watch(self, block: Block) -> None:
        """Check a block that is about to be learnt against the assumptions."""
        self._watch.see(block)
        if self._watch.breach is None and self._source.zero_excess is None:
            targets = block.target if isinstance(block.target, np.ndarray) else np.ones(len(block))
            with np.errstate(over="ignore"):
                self._total_loss_of_zero += float(self._loss(targets, 0.0).sum())

    def finish(self, learner: Learner) -> None:
        """Void the guarantee if the model did not learn exactly the rows that were checked."""
        if self._watch.breach is not None:
            return
        if learner.space.vocabulary.has_left_out or learner.space.is_hashing:
            self._watch.breach = "some rare features had no weight, which changes the rows"
        elif learner.rows < self._watch.rows:
            self._watch.breach = f"only {counted(learner.rows, 'row')} could be learnt"
        elif learner.rows > self._watch.rows:
            self._watch.breach = "some rows were learnt in Python, where they were not checked"

    def as_json(self) -> dict[str, Any]:
        return {
            **guarantee_as_json(self._promised),
            "weaker_than_zero": self._weakness() is not None,
            **({"bound": None, "weaker_than_zero": None} if self.void else {}),
            "void": self.void,
            "domain_cost": self._source.domain_cost,
            "witness": self._source.witness,
        }

    def facts(self) -> dict[str, str]:
        """Return labelled lines for the summary."""
        promised = self._promised
        chosen = f"{promised.regime} regime, step {number(self.step)}"
        return {
            "Guarantee": f"VOID ({chosen})" if self.void else f"{claim(promised)} ({chosen})",
            "Assumes": "; ".join(promised.assumptions),
        }

    def cautions(self) -> list[str]:
        if self.void:
            return [f"The guarantee is void: {self.void}."]
        found = [self._weakness(), None if self._promised.proved else NOT_PROVED]
        if cost := self._source.domain_cost:
            found.append(
                "The best linear model is out of this model's reach, so the guarantee is against "
                f"the best one within it. That costs up to {number(cost, 3)} more, and the "
                "measured excess risk includes the cost."
            )
        return [caution for caution in found if caution]

    def export(self) -> dict[str, Any]:
        """Return the state as values that JSON can hold."""
        state = {
            "constants": self._constants,
            "promised": asdict(self._promised),
            "source": asdict(self._source),
            "watch": asdict(self._watch),
            "total_loss_of_zero": self._total_loss_of_zero,
        }
        return _replaced(state, math.inf, "inf")

    @classmethod
    def restore(cls, settings: Settings, saved: Mapping[str, Any]) -> Plan:
        state = _replaced(saved, "inf", math.inf)
        fields = state["promised"]
        fields |= {
            "assumptions": tuple(fields["assumptions"]),
            "_limits": Limits(**fields["_limits"]),
        }
        promised, source = Guarantee(**fields), _FromSource(**state["source"])
        watch = Watch(promised=promised, **state["watch"])
        plan = cls(settings, state["constants"], promised, source, watch)
        plan._total_loss_of_zero = float(state["total_loss_of_zero"])
        return plan

    def _weakness(self) -> str | None:
        if self.void:
            return None
        zero = self._source.zero_excess
        if zero is None:
            zero = self._total_loss_of_zero / self._watch.rows
        return weaker_than_zero(self._promised, zero)


def plan_run(options: TheoryOptions, settings: Settings, stream: Stream, rows: int | None) -> Plan:
    """Plan a run on `stream`, or raise `UsageError` naming the assumption that fails.

    `rows` is the value of `--rows`. The step in `settings` is ignored.
    """
    norm, stated = domain.feature_exponent(settings.mirror), Assumptions(**options.constants)
    horizon = rows or stream.rows
    if not horizon:
        raise UsageError(
            "--step theory chooses the step from the number of rows, which it must know in "
            f"advance: give --rows.{'' if stream.law or options.constants else _STATE_MORE}"
        )
    chosen: dict[str, Any] = {"regime": options.regime, "delta": options.failure_chance}
    if stream.law is None:
        known = with_intercept(stated, norm) if settings.fit_intercept else stated
        promised = guarantee(settings.loss, settings.mirror, known, rows=horizon, **chosen)
        if promised.regime == "realizable" and (
            problem := unreachable_fit(settings.loss, settings.mirror, known)
        ):
            raise UsageError(problem)
        source, columns = _FromSource(), stated.features
    else:
        facts = SourceFacts(settings, stream)
        promised = facts.guarantee(stated, horizon, **chosen)
        source, columns = _from_source(facts, stated, promised), len(stream.law.names)
    watch = Watch(
        promised=promised,
        norm=norm,
        fit_intercept=settings.fit_intercept,
        columns=columns if domain.counts_features(settings.mirror) else None,
    )
    return Plan(settings, options.constants, promised, source, watch)


def _from_source(facts: SourceFacts, stated: Assumptions, promised: Guarantee) -> _FromSource:
    cost, witness = 0.0 if facts.has_best else None, None
    if facts.comparator is not None and not facts.has_best:
        cost = facts.excess_of(facts.comparator)
    if promised.regime == "markov":
        tau, eps = facts.witness(promised.rows, stated)
        stationary = facts.law.stationary
        chances = None if stationary is None else list(map(float, stationary))
        witness = {"stationary": chances, "tau": tau, "eps": eps}
    zero_excess = facts.excess_of(np.zeros(facts.features))
    return _FromSource(zero_excess=zero_excess, domain_cost=cost, witness=witness)


def _replaced(tree: Mapping[str, Any], old: object, new: object) -> dict[str, Any]:
    """Copy nested dictionaries with `new` for each value `old`, since JSON has no infinity."""
    copied: dict[str, Any] = {}
    for name, value in tree.items():
        if isinstance(value, Mapping):
            copied[name] = _replaced(value, old, new)
        else:
            copied[name] = new if value == old else copy(value)
    return copied
