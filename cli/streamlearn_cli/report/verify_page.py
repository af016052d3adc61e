"""The page of `streamlearn verify --report`."""

from __future__ import annotations

import math

from streamlearn.theory.verification import Finding, Verdict
from streamlearn_cli.display.verdict import conclusion, facts_of, name_of, quantile_name, remarks
from streamlearn_cli.report.axes import Axis
from streamlearn_cli.report.chart import GREY, Band, Chart, Series
from streamlearn_cli.report.page import render_page
from streamlearn_cli.report.parts import Facts, Grid, Notice, Part, Section

_ROWS = Axis("rows", log=True)
_RISK = Axis("mean excess risk", log=True)


def verify_page(verdict: Verdict) -> str:
    findings = verdict.findings
    top: list[Part] = [
        Notice(conclusion(verdict), "bad" if verdict.refuted else "good"),
        *map(Notice, remarks(verdict)),
        Facts(facts_of(verdict)),
        _overview(verdict),
    ]
    alone = [finding for finding in findings if finding.case.step_of is None]
    compared = [finding for finding in findings if finding.case.step_of is not None]
    sections = [
        Section("", top),
        Section("Risk and bound against rows", [_chart(verdict, finding) for finding in alone]),
        Section("What dependence costs", _dependence(verdict, compared) if compared else []),
        Section("Every horizon", [_details(verdict)]),
    ]
    return render_page("Guarantees against seeded runs", sections, "streamlearn verify")


def _overview(verdict: Verdict) -> Grid:
    rows = [
        [
            name_of(finding.case),
            (last := finding.horizons[-1]).promised.bound,
            last.quantile,
            float(f"{last.promised.bound / last.quantile:.2g}") if last.quantile > 0 else None,
            finding.violations,
            round(finding.rate, 2),
            round(finding.bound_rate, 2),
        ]
        for finding in verdict.findings
    ]
    return Grid(
        ["regime", "bound", "observed", "ratio", "violations", "rate", "bound's rate"],
        rows,
        caption=f"Observed is the {quantile_name(verdict)} of the iterates' mean excess risk, at "
        "the longest horizon. A rate is a slope against the rows, on log-log axes.",
    )


def _chart(verdict: Verdict, finding: Finding) -> Chart:
    horizons, rows = finding.horizons, _rows_of(finding)
    bounds = [horizon.promised.bound for horizon in horizons]
    least, most = ([pick(horizon.measured) for horizon in horizons] for pick in (min, max))
    setup = finding.case.setup
    rate = "" if math.isnan(finding.rate) else f" Fitted rate {finding.rate:.2f}.".replace("-", "−")
    return Chart(
        [
            Series("bound", rows, bounds, style="dashed", markers=True, colour=1),
            Series(quantile_name(verdict), rows, _quantiles(finding), markers=True, colour=0),
            Series(
                "predicting 0", rows, [finding.of_zero] * len(rows), style="dotted", colour=GREY
            ),
        ],
        bands=[Band("all runs", rows, least, most, colour=0)],
        x=_ROWS,
        y=Axis("mean risk", log=True) if finding.case.regime == "realizable" else _RISK,
        title=name_of(finding.case),
        caption=f"Loss {setup.loss} on {setup.source}.{rate}",
    )


def _dependence(verdict: Verdict, compared: list[Finding]) -> list[Part]:
    lender = compared[0].case.step_of
    independent = [
        finding
        for finding in verdict.findings
        if finding.case.setup.source == lender
        and finding.horizons[-1].promised.step == compared[0].horizons[-1].promised.step
    ]
    shown = [*independent[:1], *compared]
    names = [f"tau {finding.horizons[-1].tau:,}" for finding in shown]
    observed = [
        Series(name, _rows_of(finding), _quantiles(finding), markers=True)
        for name, finding in zip(names, shown, strict=True)
    ]
    bounds = [
        Series(name, _rows_of(f), [h.promised.bound for h in f.horizons], style="dashed")
        for name, f in zip(names, shown, strict=True)
    ]
    return [
        "These runs share one stationary law and one step, the best for independent rows. Only "
        "the mixing time tau differs; it is given for the longest horizon.",
        Chart(observed, x=_ROWS, y=_RISK, title=f"Observed {quantile_name(verdict)}"),
        Chart(bounds, x=_ROWS, y=_RISK, title="Bound at that step"),
    ]


def _details(verdict: Verdict) -> Grid:
    rows = [
        [
            None if position else name_of(finding.case),
            horizon.promised.rows,
            horizon.tau,
            horizon.promised.step,
            horizon.promised.bound,
            horizon.quantile,
            horizon.violations,
        ]
        for finding in verdict.findings
        for position, horizon in enumerate(finding.horizons)
    ]
    return Grid(["regime", "rows", "tau", "step", "bound", "observed", "violations"], rows)


def _rows_of(finding: Finding) -> list[int]:
    return [horizon.promised.rows for horizon in finding.horizons]


def _quantiles(finding: Finding) -> list[float]:
    return [horizon.quantile for horizon in finding.horizons]
