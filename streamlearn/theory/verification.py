"""Compares each regime's bound with many seeded runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.errors import UsageError
from streamlearn.model import Learner
from streamlearn.theory.assumptions import Assumptions
from streamlearn.theory.guarantees import Guarantee
from streamlearn.theory.seeded_runs import Bench, Setup
from streamlearn.theory.source_facts import SourceFacts
from streamlearn.theory.workers import RunsJob, results_of

# The chance that bounds which are all true, and exactly tight, would still fail the check.
_FALSE_ALARM = 0.01
_RUNS_PER_JOB = 4
# A best model out of the domain's reach is replaced by the best of some longer runs.
_PILOT_LENGTH = 8
_PILOT_STEPS = (1, 4, 16, 64)
_NOTHING_STATED = Assumptions()


@dataclass(frozen=True, kw_only=True)
class Case:
    """A regime to test on a setup. With `step_of`, it runs at the best step for that source."""

    regime: str
    setup: Setup
    label: str
    step_of: str | None = None


@dataclass(frozen=True)
class Horizon:
    """A guarantee, and what each run measured."""

    promised: Guarantee
    tau: int
    measured: Floats

    @property
    def violations(self) -> int:
        return int(np.count_nonzero(~(self.measured <= self.promised.bound)))

    @property
    def quantile(self) -> float:
        """The `1 - delta` quantile of what the runs measured."""
        return float(np.quantile(self.measured, 1 - self.promised.delta, method="inverted_cdf"))


@dataclass(frozen=True)
class Finding:
    """The measurements of one case at each horizon.

    `is_exact` if the excess is over the domain's best model, rather than one near it.

    `of_zero` is what always predicting zero would have measured.
    """

    case: Case
    horizons: list[Horizon]
    is_exact: bool
    of_zero: float

    @property
    def violations(self) -> int:
        return sum(horizon.violations for horizon in self.horizons)

    @property
    def rate(self) -> float:
        return self._slope([horizon.quantile for horizon in self.horizons])

    @property
    def bound_rate(self) -> float:
        return self._slope([horizon.promised.bound for horizon in self.horizons])

    def _slope(self, values: list[float]) -> float:
        """Fit the log-log slope of `values` against the rows, or return NaN if there is none."""
        if len(values) < 2 or not all(0 < value < math.inf for value in values):
            return math.nan
        rows = [float(horizon.promised.rows) for horizon in self.horizons]
        return float(np.polyfit(np.log(rows), np.log(values), 1)[0])


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """The result of `verify`. By chance, `allowed` runs at one horizon may exceed its bound."""

    findings: list[Finding]
    skipped: list[tuple[Case, str]]
    runs: int
    delta: float
    allowed: int

    def refutes(self, finding: Finding) -> bool:
        return any(horizon.violations > self.allowed for horizon in finding.horizons)

    @property
    def refuted(self) -> list[Finding]:
        return list(filter(self.refutes, self.findings))


@dataclass(frozen=True)
class _Experiment:
    case: Case
    promises: list[Guarantee]
    taus: list[int]
    comparator: Floats | None
    is_exact: bool
    of_zero: float


def verify(
    cases: Sequence[Case],
    horizons: Sequence[int],
    *,
    runs: int,
    delta: float,
    seed: int,
    workers: int,
    advance: Callable[[int, int], None],
) -> Verdict:
    """Run every case whose assumptions hold. `advance(runs done, in all)` hears the progress."""
    probe_seed, pilot_seed, *seeds = np.random.SeedSequence(seed).generate_state(runs + 2).tolist()
    planner = _Planner(horizons, delta, probe_seed, pilot_seed)
    experiments = [found for case in cases if (found := planner.plan(case))]
    if not experiments:
        reasons = dict.fromkeys(reason for _, reason in planner.skipped)
        raise UsageError(f"There is nothing to verify. {' '.join(reasons)}")
    allowed = _allowed(runs, delta, sum(len(experiment.promises) for experiment in experiments))

    jobs = [
        RunsJob(
            setup=experiment.case.setup,
            plans=[(promise.rows, promise.step) for promise in experiment.promises],
            comparator=experiment.comparator,
            probe_seed=probe_seed,
            seeds=seeds[first : first + _RUNS_PER_JOB],
        )
        for experiment in experiments
        for first in range(0, runs, _RUNS_PER_JOB)
    ]
    measured: list[list[float]] = []
    for results in results_of(jobs, workers):
        measured += results
        advance(len(measured), runs * len(experiments))

    findings = []
    for position, experiment in enumerate(experiments):
        by_horizon = np.array(measured[position * runs : (position + 1) * runs]).T
        observed = list(map(Horizon, experiment.promises, experiment.taus, by_horizon))
        findings.append(Finding(experiment.case, observed, experiment.is_exact, experiment.of_zero))
    return Verdict(
        findings=findings, skipped=planner.skipped, runs=runs, delta=delta, allowed=allowed
    )


def _allowed(runs: int, delta: float, tests: int) -> int:
    from scipy.special import bdtrc

    allowed = int(np.argmax(bdtrc(np.arange(runs + 1), runs, delta) <= _FALSE_ALARM / tests))
    if allowed == runs:
        raise UsageError(
            f"With --runs {runs} and --delta {delta:g}, every run could pass its bound by chance, "
            "so the check could not fail. Raise --runs."
        )
    return allowed


class _Planner:
    def __init__(self, horizons: Sequence[int], delta: float, probe_seed: int, pilot_seed: int):
        self._horizons, self._delta = horizons, delta
        self._probe_seed, self._pilot_seed = probe_seed, pilot_seed
        self._known: dict[Setup, SourceFacts] = {}
        self._comparators: dict[Setup, tuple[Floats, float, float]] = {}
        self.skipped: list[tuple[Case, str]] = []

    def plan(self, case: Case) -> _Experiment | None:
        facts, promises, reasons = self._knowledge(case.setup), [], []
        for rows in self._horizons:
            try:
                promises.append(self._promise(case, rows))
            except UsageError as error:
                reasons.append(str(error))
        if reasons:
            self.skipped.append((case, reasons[-1]))
        if not promises:
            return None
        taus = [facts.witness(promise.rows, _NOTHING_STATED)[0] for promise in promises]
        if case.setup not in self._comparators:
            self._comparators[case.setup] = self._comparator(case.setup, promises[-1])
        comparator, its_risk, risk_of_zero = self._comparators[case.setup]
        if case.regime == "realizable":
            return _Experiment(case, promises, taus, None, True, risk_of_zero)
        of_zero = risk_of_zero - its_risk
        return _Experiment(case, promises, taus, comparator, facts.has_best, of_zero)

    def _knowledge(self, setup: Setup) -> SourceFacts:
        if setup not in self._known:
            bench = Bench(setup, self._probe_seed)
            stream = bench.open(1, self._probe_seed)
            if stream.law is None or stream.law.best is None:
                raise UsageError(
                    f"The source {setup.source!r} does not know its law and its best model, so "
                    "there is no excess risk to measure. To verify on a file's rows, use --source "
                    "iid:file=FILE."
                )
            self._known[setup] = SourceFacts(bench.settings, stream)
        return self._known[setup]

    def _promise(self, case: Case, rows: int) -> Guarantee:
        step, delta = None, self._delta
        if case.step_of is not None:
            lender = self._knowledge(replace(case.setup, source=case.step_of))
            step = lender.guarantee(_NOTHING_STATED, rows, delta=delta).step
        return self._knowledge(case.setup).guarantee(
            _NOTHING_STATED, rows, regime=case.regime, delta=delta, step=step
        )

    def _comparator(self, setup: Setup, longest: Guarantee) -> tuple[Floats, float, float]:
        """Find the best model in the domain. Return it, its risk, and the risk of zero.

        A poor choice only lowers the measured excess, so it cannot raise a false alarm.
        """
        facts, bench = self._known[setup], Bench(setup, self._probe_seed)
        assert facts.comparator is not None
        # Compiling here, once, leaves the workers only the cache to read.
        Learner(bench.settings)
        candidates = [facts.comparator]
        if not facts.has_best:
            steps = [longest.step * factor for factor in _PILOT_STEPS]
            candidates += bench.averages(_PILOT_LENGTH * longest.rows, steps, self._pilot_seed)

        def risk(weights: Floats) -> float:
            return float(bench.probe_losses(weights).mean())

        best = min(candidates, key=risk)
        return best, risk(best), risk(np.zeros_like(best))
