"""What a fit found, ready to be shown."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.batch.cells import Floats, Integers
from streamlearn.batch.dataset import Dataset
from streamlearn.batch.design import some_rows
from streamlearn.batch.distances import robust_distances
from streamlearn.batch.summary import predictions_of, scores_of, stderr_of, summary_of
from streamlearn.contracts import Fit, Stream
from streamlearn.features import Level
from streamlearn.model import Term
from streamlearn.phrases import counted, number, some_of
from streamlearn.registry.specs import name_in
from streamlearn.scoring import Residuals
from streamlearn.session.loading import Loader, RowPlace
from streamlearn.session.session import Session

_LIST_WIDTH = 48
_MANY_IGNORED, _MANY_ROWS = 0.05, 20
# For a solver with no cutoff, in median errors: 4.685 standard deviations of Gaussian noise.
_FAR_ERROR = 6.95
_RIVAL_NAMES = {"lad": "LAD", "least_squares": "least squares"}

# A label, and a number for each fit.
Line = tuple[str, list[float]]


class Outlier(NamedTuple):
    place: RowPlace
    target: float
    prediction: float


class Leverage(NamedTuple):
    """Some rows. Distances over `limit` are unusual, and residuals over `cutoff`."""

    distances: Floats
    residuals: Floats
    is_outlier: NDArray[np.bool_]
    limit: float
    cutoff: float


@dataclass(frozen=True, kw_only=True)
class Findings:
    session: Session
    loader: Loader
    data: Dataset
    solver: str
    fit: Fit
    rivals: Mapping[str, Fit]
    collinear: Sequence[Hashable]
    seconds: float

    @property
    def stream(self) -> Stream:
        return self.session.first

    @functools.cached_property
    def terms(self) -> list[Term]:
        return self.data.design.terms(self.fit.weights)

    @functools.cached_property
    def predictions(self) -> Floats:
        return predictions_of(self.fit, self.data)

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        skipped = self.loader.ledger.skipped.total()
        return {**summary_of(self.fit, self.data, self.solver), "skipped": skipped}

    @functools.cached_property
    def ignored(self) -> Integers:
        """The matrix's rows that the fit ignored, the farthest from it first."""
        assert self.fit.ignored is not None
        rows = np.flatnonzero(self.fit.ignored)
        distances = abs(self.data.y[rows] / 2 - self.predictions[rows] / 2)
        return rows[np.argsort(-distances, kind="stable")]

    @property
    def fits(self) -> list[tuple[str, Fit]]:
        """Each with a heading: the fit that was asked for, and then the others."""
        others = [(_RIVAL_NAMES[k], fit) for k, fit in self.rivals.items() if k != self.solver]
        name = name_in(self.solver)
        # Only its options tell another quantile or a penalty from the plain LAD beside it.
        return [(self.solver if name in self.rivals else name, self.fit), *others]

    @property
    def weight_headings(self) -> list[str]:
        """For the numbers in `weights`."""
        first, *others = (name for name, _ in self.fits)
        return [first, *["± std. error"] * (self.fit.stderr is not None), *others]

    def leverage(self, rows: Integers) -> Leverage | None:
        """None if the features have no distances."""
        if (measured := robust_distances(self.data, rows)) is None:
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            residuals = np.nan_to_num(self.data.y[rows] - self.predictions[rows])
        cutoff = 1 / self.fit.alpha if self.fit.alpha else _FAR_ERROR * self.summary["median_error"]
        # An exact fit leaves rounding errors.
        cutoff = max(cutoff, 1e-12 * float(np.median(abs(self.data.y[rows]))))
        is_outlier = np.isin(rows, self.ignored) if len(self.ignored) else abs(residuals) > cutoff
        return Leverage(measured[0], residuals, is_outlier, measured[1], cutoff)

    def residuals(self, fit: Fit) -> Residuals:
        residuals = Residuals()
        residuals.add(self.data.y, predictions_of(fit, self.data))
        return residuals

    def sample(self, rows: Integers, most: int) -> Integers:
        """At most so many of `rows`, and the same each time."""
        return np.asarray(rows[some_rows(len(rows), most)])

    def outliers(self, rows: Integers) -> list[Outlier]:
        numbers = self.data.y[rows].tolist(), self.predictions[rows].tolist()
        return list(map(Outlier, map(self.loader.place, rows.tolist()), *numbers))

    def facts(self) -> dict[str, str]:
        design, loader = self.data.design, self.loader
        text = [
            f"{name} ({len(levels) + (name in design.references):,})"
            for name, levels in design.levels.items()
        ]
        gaps = sorted(self.data.missing.items(), key=lambda gap: -gap[1])
        rows = [
            f"{len(self.data.y):,} fitted in {self.seconds:.2f} s",
            f"{self.summary['skipped']:,} skipped",
            loader.unlabelled and f"{loader.unlabelled:,} without a target",
            loader.weightless and f"{loader.weightless:,} with weight 0",
            (stray := loader.ledger.stray.total()) and f"{counted(stray, 'cell')} of stray text",
        ]
        return {
            "Input": "; ".join([self.session.reading.name, *self.stream.notes]),
            "Target": self.stream.target,
            "Numbers": some_of(list(map(str, design.numeric)), _LIST_WIDTH),
            "Categories": some_of(text, _LIST_WIDTH),
            "Rows": "; ".join(str(part) for part in rows if part),
            "Missing": some_of([f"{name} {n:,}" for name, n in gaps], _LIST_WIDTH) or "none",
            **self._of_solver(),
        }

    def errors(self) -> list[Line]:
        """In sample, for each of `fits`."""
        scores = [self._scores(fit) for _, fit in self.fits]
        lines: list[Line] = [
            ("median error", [score["median_error"] for score in scores]),
            ("MAE", [score["metrics"]["mae"] for score in scores]),
            ("RMSE", [score["metrics"]["rmse"] for score in scores]),
        ]
        if self.stream.excess_risk is not None:
            lines.append(("excess risk", [score["excess_risk"] for score in scores]))
        return lines

    def weights(self, most: int) -> list[Line]:
        """All in the data's order, or if too many the largest effects; then the intercept."""
        columns = [self.data.design.terms(fit.weights) for _, fit in self.fits]
        intercepts = [fit.intercept for _, fit in self.fits]
        if self.fit.stderr is not None:
            columns.insert(1, self.data.design.terms(self.fit.stderr))
            error = self.fit.intercept_stderr
            intercepts.insert(1, math.nan if error is None else error)
        rows = list(zip(*columns, strict=True))
        references = {Level(*item) for item in self.data.design.references.items()}
        if len(rows) > most:
            # A level's weight means nothing without its reference.
            kept = [terms for terms in rows if terms[0].name in references][: most // 4]
            rows.sort(key=lambda terms: -abs(terms[0].weight * terms[0].spread))
            others = [terms for terms in rows if terms[0].name not in references]
            rows = others[: most - len(kept)] + kept
        lines: list[Line] = [
            (f"{terms[0].key} (reference)", [0.0] * len(terms))
            if terms[0].name in references
            else (str(terms[0].key), [term.weight for term in terms])
            for terms in rows
        ]
        return [*lines, ("(intercept)", intercepts)]

    def ignored_text(self) -> str:
        """A sentence on how many rows were ignored. Empty for a solver that ignores none."""
        count, rows = len(self.ignored), len(self.data.y)
        if not count:
            return "" if self.fit.alpha is None else "The fit ignored no row."
        share = number(100 * count / rows, 2)
        text = f"The fit ignored {counted(count, 'row')} of {rows:,} ({share}%) as outliers."
        is_many = count > max(_MANY_IGNORED * rows, _MANY_ROWS)
        return text + " So many can also mean that the relation is not linear." * is_many

    def cautions(self) -> list[str]:
        found = [*self.data.cautions, *self.fit.cautions]
        if not self.terms:
            found.append("There are no features, so the model is a constant.")
        if self.collinear:
            names = some_of(list(map(str, self.collinear)), _LIST_WIDTH)
            found.append(
                "Some features are constant or collinear, so other weights for them would predict "
                f"the same: {names}."
            )
        return found

    def as_json(self) -> dict[str, Any]:
        return {
            **self.summary,
            "missing": {str(name): count for name, count in self.data.missing.items()},
            "target": self.stream.target,
            **self._described(self.fit),
            "stderr": self._stderr(),
            "intercept_stderr": _finite(self.fit.intercept_stderr),
            "comparison": {name: self._described(fit) for name, fit in self.rivals.items()},
            "ignored": [
                {**place._asdict(), "target": target, "prediction": prediction}
                for place, target, prediction in self.outliers(np.sort(self.ignored))
            ],
            "seconds": self.seconds,
        }

    def _stderr(self) -> dict[str, float | None] | None:
        if self.fit.stderr is None:
            return None
        errors = stderr_of(self.fit, self.data)
        return {str(term.key): _finite(errors[term.name]) for term in self.terms}

    def _of_solver(self) -> dict[str, str]:
        fit, facts = self.fit, {}
        ending = "converged" if fit.converged else "did not converge"
        if fit.rounds is not None:
            ending += f" in {counted(fit.rounds, 'round')}"
        facts["Solver"] = f"{self.solver}; {ending}"
        if fit.objective is not None:
            caveat = "" if fit.alpha is None else " (not convex, so perhaps a local minimum)"
            facts["Objective"] = number(fit.objective, 6) + caveat
        if fit.alpha:
            facts["Alpha"] = f"{fit.alpha:.4g}, so an error of {number(1 / fit.alpha)} has no pull"
        if bound := fit.guarantee:
            facts["Guarantee"] = (
                f"excess risk at most {number(bound['bound'])} with probability "
                f"{1 - bound['delta']:g}, assuming: {'; '.join(bound['assumptions'])}"
            )
        return facts

    def _described(self, fit: Fit) -> dict[str, Any]:
        weights = {str(term.key): term.weight for term in self.data.design.terms(fit.weights)}
        return {**self._scores(fit), "weights": weights, "intercept": fit.intercept}

    def _scores(self, fit: Fit) -> dict[str, Any]:
        scores = scores_of(predictions_of(fit, self.data), self.data)
        if excess_risk := self.stream.excess_risk:
            weights = {term.key: term.weight for term in self.data.design.terms(fit.weights)}
            scores["excess_risk"] = excess_risk(lambda y, p: abs(y - p), weights, fit.intercept)
        return scores


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
