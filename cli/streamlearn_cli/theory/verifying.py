"""What `streamlearn verify` does."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, replace

from streamlearn import StreamlearnError
from streamlearn.session import check_paths, files_in
from streamlearn.theory import REGIMES
from streamlearn.theory.plan import TheoryOptions
from streamlearn.theory.seeded_runs import Setup
from streamlearn.theory.verification import Case, verify
from streamlearn_cli.display.verdict import conclusion, print_verdict, runs_bar, verdict_as_json
from streamlearn_cli.messages import print_json
from streamlearn_cli.options import DEFAULT_LOSS, column_names

_HORIZONS = 4
_FEWEST_ROWS = 10
_MOST_WORKERS_BY_DEFAULT = 8
_INDEPENDENT = "iid:features=5,noise=bounded"
_STICKY = "markov:stay={},features=5,noise=bounded"
# For each regime, data on which it holds whether or not the loss is Lipschitz.
_SUITE = [
    ("realizable", "no noise", "iid:features=5,noise=none"),
    ("subgaussian", "uniform rows", _INDEPENDENT),
    ("polynomial", "Student-t rows", "iid:features=5,inputs=student,tail=9"),
    ("bounded", "uniform rows", _INDEPENDENT),
    ("markov", "stay 0.9", _STICKY.format(0.9)),
]
# At one common step, only the dependence differs between these.
_STAYS = (0.5, 0.9, 0.99)


@dataclass(frozen=True, kw_only=True)
class VerifyOptions:
    loss: str | None
    mirror: str
    no_intercept: bool
    source: str | None
    target: str | None
    drop: tuple[str, ...]
    categorical: tuple[str, ...]
    regimes: tuple[str, ...]
    rows: int
    runs: int
    delta: float | None
    seed: int
    workers: int | None
    as_json: bool
    report: str | None


def run_verification(options: VerifyOptions) -> None:
    check_paths(files_in(options.source), {"--report": options.report})
    horizons = [options.rows // 4**power for power in reversed(range(_HORIZONS))]
    with runs_bar(sys.stderr.isatty()) as advance:
        verdict = verify(
            _cases(options),
            [rows for rows in horizons if rows >= _FEWEST_ROWS],
            runs=options.runs,
            delta=TheoryOptions(delta=options.delta).failure_chance,
            seed=options.seed,
            workers=options.workers or min(_cores(), _MOST_WORKERS_BY_DEFAULT),
            advance=advance,
        )
    if options.as_json:
        print_json(verdict_as_json(verdict))
    else:
        print_verdict(verdict, sys.stdout)
    if options.report is not None:
        from streamlearn_cli.report.page import write_page
        from streamlearn_cli.report.verify_page import verify_page

        write_page(options.report, verify_page(verdict))
    if verdict.refuted:
        raise StreamlearnError(conclusion(verdict))


def _cases(options: VerifyOptions) -> list[Case]:
    setup = Setup(
        loss=options.loss or DEFAULT_LOSS,
        mirror=options.mirror,
        source=options.source or _INDEPENDENT,
        fit_intercept=not options.no_intercept,
        target=options.target,
        drop=tuple(column_names(options.drop)),
        categorical=tuple(column_names(options.categorical)),
    )
    if options.source:
        cases = [Case(regime=regime, setup=setup, label="") for regime in REGIMES]
    else:
        cases = [
            Case(regime=regime, setup=replace(setup, source=source), label=label)
            for regime, label, source in _SUITE
        ]
        cases += [
            Case(
                regime="markov",
                setup=replace(setup, source=_STICKY.format(stay)),
                label=f"stay {stay}, iid's step",
                step_of=_INDEPENDENT,
            )
            for stay in _STAYS
        ]
    return [
        replace(case, setup=replace(case.setup, loss="squared"))
        if case.regime == "realizable" and options.loss is None
        else case
        for case in cases
        if case.regime in (options.regimes or REGIMES)
    ]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
