"""What `verify` found, for the terminal and as JSON."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from streamlearn.phrases import number, printable
from streamlearn.theory.verification import Case, Finding, Verdict
from streamlearn.theory.wording import NOT_PROVED


@contextlib.contextmanager
def runs_bar(is_shown: bool) -> Iterator[Callable[[int, int], None]]:
    """Show a bar of the finished runs on stderr, and remove it at the end."""
    columns = BarColumn(bar_width=30), MofNCompleteColumn(), TextColumn("{task.description}")
    with Progress(
        *columns,
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not is_shown,
    ) as bar:
        task = bar.add_task("preparing", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total, description="runs")


def name_of(case: Case) -> str:
    return f"{case.regime}, {case.label}" if case.label else case.regime


def facts_of(verdict: Verdict) -> dict[str, str]:
    findings = verdict.findings
    losses = {finding.case.setup.loss: finding.case.regime for finding in findings}
    setup = findings[-1].case.setup
    others = [f"{loss} for {regime}" for loss, regime in losses.items() if loss != setup.loss]
    loss = setup.loss + (f" ({', '.join(others)})" if others else "")
    horizons = sorted({horizon.promised.rows for f in findings for horizon in f.horizons})
    return {
        "Input": "" if findings[0].case.label else setup.source,
        "Model": f"loss {loss}, mirror {setup.mirror}",
        "Runs": f"{verdict.runs:,} at each of {'; '.join(f'{rows:,}' for rows in horizons)} rows",
    }


def quantile_name(verdict: Verdict) -> str:
    return f"{100 * (1 - verdict.delta):.10g}% quantile"


def conclusion(verdict: Verdict) -> str:
    """Say in a sentence whether the bounds held."""
    limit = (
        f"at delta {verdict.delta:g}, chance explains up to {verdict.allowed:,} violations in the "
        f"{verdict.runs:,} runs at one horizon"
    )
    if not any(finding.violations for finding in verdict.findings):
        return f"Every bound held: {limit}."
    if not verdict.refuted:
        return f"Some runs broke a bound, but no more than it allows: {limit}."
    regimes = ", ".join(dict.fromkeys(finding.case.regime for finding in verdict.refuted))
    return (
        f"Too many runs broke the bound ({regimes}): {limit}. Check the constants that the loss, "
        "the map and the source declare."
    )


def remarks(verdict: Verdict) -> list[str]:
    """List what was not tested, and what weakens the result."""
    tested = [finding.case for finding in verdict.findings]
    found = [
        f"{'Tested at fewer horizons' if case in tested else 'Not tested'}"
        f"{f' ({case.label})' if case.label else ''}. {reason}"
        for case, reason in verdict.skipped
    ]
    if not all(finding.is_exact for finding in verdict.findings):
        found.append(
            "The best linear model is out of the map's reach, so the excess is over the best that "
            "longer runs found within it, and may be a little low."
        )
    if not all(finding.horizons[0].promised.proved for finding in verdict.findings):
        found.append(NOT_PROVED)
    return list(dict.fromkeys(found))


def print_verdict(verdict: Verdict, file: TextIO) -> None:
    console = Console(file=file, highlight=False, markup=False, emoji=False)

    def say(text: str, style: str = "") -> None:
        for line in Text(printable(text), style).wrap(console, console.width):
            line.rstrip()
            console.print(line, soft_wrap=True)

    for label, fact in facts_of(verdict).items():
        if fact:
            say(f"{label:<7}{fact}")
    table = Table(box=None, pad_edge=False)
    table.add_column("regime", overflow="fold")
    for title in ("tau", "bound", "observed", "violations", "rate"):
        table.add_column(title, justify="right", no_wrap=True)
    for finding in verdict.findings:
        last = finding.horizons[-1]
        table.add_row(
            name_of(finding.case),
            f"{last.tau:,}",
            number(last.promised.bound, 3),
            number(last.quantile, 3),
            f"{finding.violations:,}/{verdict.runs * len(finding.horizons):,}",
            "-" if math.isnan(finding.rate) else f"{finding.rate:.2f}",
            style="red" if verdict.refutes(finding) else "",
        )
    console.print("", table, "")
    say(
        f"Observed is the {quantile_name(verdict)} of the iterates' mean excess risk, at the "
        "longest horizon. Rate is its slope against the rows, on log-log axes.",
        "dim",
    )
    for remark in remarks(verdict):
        say(remark, "yellow")
    if not verdict.refuted:
        say(conclusion(verdict), "green")


def verdict_as_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "passed": not verdict.refuted,
        "delta": verdict.delta,
        "runs": verdict.runs,
        "allowed_violations": verdict.allowed,
        "regimes": [_finding_as_json(verdict, finding) for finding in verdict.findings],
        "skipped": [{**_case_as_json(case), "reason": why} for case, why in verdict.skipped],
    }


def _case_as_json(case: Case) -> dict[str, Any]:
    setup = case.setup
    return {
        "regime": case.regime,
        "loss": setup.loss,
        "mirror": setup.mirror,
        "source": setup.source,
        "step_of": case.step_of,
    }


def _finding_as_json(verdict: Verdict, finding: Finding) -> dict[str, Any]:
    return {
        **_case_as_json(finding.case),
        "passed": not verdict.refutes(finding),
        "violations": finding.violations,
        "rate": finding.rate,
        "bound_rate": finding.bound_rate,
        "horizons": [
            {
                "rows": horizon.promised.rows,
                "step": horizon.promised.step,
                "tau": horizon.tau,
                "bound": horizon.promised.bound,
                "quantile": horizon.quantile,
                "violations": horizon.violations,
            }
            for horizon in finding.horizons
        ],
    }
