"""The summary of `fit`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from streamlearn.batch.summary import predictions_of, scores_of, stderr_of
from streamlearn.contracts import Fit
from streamlearn.features import Level
from streamlearn.phrases import counted, number, some_of
from streamlearn.registry.specs import name_in
from streamlearn.session.fit_outcome import FitOutcome

_LIST_WIDTH = 48
_MANY_IGNORED, _MANY_ROWS = 0.05, 20
_COMPARED = {"lad": "LAD", "least_squares": "least squares"}

# A label, and a number for each fit.
Line = tuple[str, list[float]]


def fits(found: FitOutcome) -> list[tuple[str, Fit]]:
    """Give each fit with its heading: the one that was asked for, and then the others."""
    others = [(_COMPARED[k], fit) for k, fit in found.compared.items() if k != found.solver]
    name = name_in(found.solver)
    # Only its options tell another quantile or a penalty from the plain LAD beside it.
    return [(found.solver if name in found.compared else name, found.fit), *others]


def weight_headings(found: FitOutcome) -> list[str]:
    """Name the columns of `weights`."""
    first, *others = (name for name, _ in fits(found))
    return [first, *others] if found.fit.stderr is None else [first, "± std. error", *others]


def facts(found: FitOutcome) -> dict[str, str]:
    design, loader = found.data.design, found.loader
    text = [
        f"{name} ({len(levels) + (name in design.references):,})"
        for name, levels in design.levels.items()
    ]
    gaps = sorted(found.data.missing.items(), key=lambda gap: -gap[1])
    rows = [
        f"{len(found.data.y):,} fitted in {found.seconds:.2f} s",
        f"{found.summary['skipped']:,} skipped",
        loader.unlabelled and f"{loader.unlabelled:,} without a target",
        loader.weightless and f"{loader.weightless:,} with weight 0",
        (stray := loader.ledger.stray.total())
        and f"{counted(stray, 'cell')} of text among numbers",
    ]
    return {
        "Input": "; ".join([found.session.reading.name, *found.stream.notes]),
        "Target": found.stream.target,
        "Numbers": some_of(list(map(str, map(design.shown, design.numeric))), _LIST_WIDTH),
        "Categories": some_of(text, _LIST_WIDTH),
        "Rows": "; ".join(str(part) for part in rows if part),
        "Missing": some_of([f"{name} {n:,}" for name, n in gaps], _LIST_WIDTH) or "none",
        **_of_solver(found),
    }


def errors(found: FitOutcome) -> list[Line]:
    """Give the errors in sample, for each of `fits`."""
    scores = [_scores(found, fit) for _, fit in fits(found)]
    lines: list[Line] = [
        ("median error", [score["median_error"] for score in scores]),
        ("MAE", [score["metrics"]["mae"] for score in scores]),
        ("RMSE", [score["metrics"]["rmse"] for score in scores]),
    ]
    if found.stream.excess_risk is not None:
        lines.append(("excess risk", [score["excess_risk"] for score in scores]))
    return lines


def weights(found: FitOutcome, most: int) -> list[Line]:
    """List all weights in the data's order, or else the largest effects; then the intercept."""
    columns = [found.data.design.terms(fit.weights) for _, fit in fits(found)]
    intercepts = [fit.intercept for _, fit in fits(found)]
    if found.fit.stderr is not None:
        columns.insert(1, found.data.design.terms(found.fit.stderr))
        error = found.fit.intercept_stderr
        intercepts.insert(1, math.nan if error is None else error)
    rows = list(zip(*columns, strict=True))
    references = {Level(*item) for item in found.data.design.references.items()}
    if len(rows) > most:
        # A level's weight means nothing without its reference.
        kept = [terms for terms in rows if terms[0].name in references][: most // 4]
        rows.sort(key=lambda terms: -abs(terms[0].weight * terms[0].spread))
        others = [terms for terms in rows if terms[0].name not in references]
        rows = others[: most - len(kept)] + kept
    shown = found.data.design.shown
    lines: list[Line] = [
        (f"{shown(terms[0].name)} (reference)", [0.0] * len(terms))
        if terms[0].name in references
        else (str(shown(terms[0].name)), [term.weight for term in terms])
        for terms in rows
    ]
    return [*lines, ("(intercept)", intercepts)]


def ignored_text(found: FitOutcome) -> str:
    """Say how many rows were ignored. Empty for a solver that ignores none."""
    count, rows = len(found.ignored), len(found.data.y)
    if not count:
        return "" if found.fit.alpha is None else "The fit ignored no row."
    share = number(100 * count / rows, 2)
    text = f"The fit ignored {counted(count, 'row')} of {rows:,} ({share}%) as outliers."
    is_many = count > max(_MANY_IGNORED * rows, _MANY_ROWS)
    return f"{text} So many can also mean that the relation is not linear." if is_many else text


def cautions(found: FitOutcome) -> list[str]:
    said = [*found.data.cautions, *found.fit.cautions]
    if not found.terms:
        said.append("There are no features, so the model is a constant.")
    if found.collinear:
        names = some_of(list(map(str, map(found.data.design.shown, found.collinear))), _LIST_WIDTH)
        said.append(
            "Some features are constant or collinear, so other weights for them would predict "
            f"the same: {names}."
        )
    return said


def as_json(found: FitOutcome) -> dict[str, Any]:
    return {
        **found.summary,
        "missing": {str(name): count for name, count in found.data.missing.items()},
        "target": found.stream.target,
        **_described(found, found.fit),
        "stderr": _stderr(found),
        "intercept_stderr": _finite(found.fit.intercept_stderr),
        "comparison": {name: _described(found, fit) for name, fit in found.compared.items()},
        "ignored": [
            {**place._asdict(), "target": target, "prediction": prediction}
            for place, target, prediction in found.outliers(np.sort(found.ignored))
        ],
        "seconds": found.seconds,
    }


def _stderr(found: FitOutcome) -> dict[str, float | None] | None:
    if found.fit.stderr is None:
        return None
    errors = stderr_of(found.fit, found.data)
    return {str(term.key): _finite(errors[term.name]) for term in found.terms}


def _of_solver(found: FitOutcome) -> dict[str, str]:
    fit, said = found.fit, {}
    ending = "converged" if fit.converged else "did not converge"
    if fit.rounds is not None:
        ending += f" in {counted(fit.rounds, 'round')}"
    said["Solver"] = f"{found.solver}; {ending}"
    if fit.objective is not None:
        caveat = "" if fit.alpha is None else " (not convex, so perhaps a local minimum)"
        said["Objective"] = number(fit.objective, 6) + caveat
    if fit.alpha:
        said["Alpha"] = f"{fit.alpha:.4g}, so an error of {number(1 / fit.alpha)} has no pull"
    if bound := fit.guarantee:
        said["Guarantee"] = (
            f"excess risk at most {number(bound['bound'])} with probability "
            f"{1 - bound['delta']:g}, assuming: {'; '.join(bound['assumptions'])}"
        )
    return said


def _described(found: FitOutcome, fit: Fit) -> dict[str, Any]:
    weights = {str(term.key): term.weight for term in found.data.design.terms(fit.weights)}
    return {**_scores(found, fit), "weights": weights, "intercept": fit.intercept}


def _scores(found: FitOutcome, fit: Fit) -> dict[str, Any]:
    scores = scores_of(predictions_of(fit, found.data), found.data)
    if excess_risk := found.stream.excess_risk:
        weights = {term.key: term.weight for term in found.data.design.terms(fit.weights)}
        scores["excess_risk"] = excess_risk(lambda y, p: abs(y - p), weights, fit.intercept)
    return scores


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
