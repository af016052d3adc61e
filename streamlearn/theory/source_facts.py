"""Turns what a source knows of its law into the assumptions of the theorems."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.contracts import Stream
from streamlearn.engine import CompiledLoss
from streamlearn.errors import UsageError
from streamlearn.model import Settings
from streamlearn.theory import domain
from streamlearn.theory.assumptions import (
    Assumptions,
    Rescaled,
    beside_one,
    has_moments,
    usual_eps,
    with_intercept,
)
from streamlearn.theory.guarantees import Guarantee, guarantee
from streamlearn.theory.scaled_problem import constants_of

# More moments shrink one term of the polynomial bound and swell the others, so a few are tried.
_ORDERS = (2.0, 3.0, 4.0, 8.0)
_TOLERANCE = 1e-9


class SourceFacts:
    """What a stream's law says about one loss and map. An intercept is the last weight."""

    def __init__(self, settings: Settings, stream: Stream):
        assert stream.law is not None
        self._settings, self._stream, self.law = settings, stream, stream.law
        self._norm = domain.feature_exponent(settings.mirror)
        _, self._c2 = constants_of(settings.loss)
        self.loss = CompiledLoss(settings.loss)
        self.features = len(self.law.names) + settings.fit_intercept
        self.feature_size = functools.cache(self._feature_size)
        # A model in the domain near the best one, and whether it is the best one.
        self.comparator: Floats | None = None
        self.has_best = False
        if self.law.best is not None:
            weights, intercept = self.law.best(self.loss)
            best = np.append(np.asarray(weights, float), intercept)[: self.features]
            self.comparator = domain.into_domain(settings.mirror, best)
            moved = abs(self.comparator - best).sum()
            if not settings.fit_intercept:
                moved += abs(intercept)
            self.has_best = bool(moved <= _TOLERANCE * abs(best).sum())

    def excess_of(self, weights: Floats) -> float | None:
        """Compute the excess risk over the best linear model, in the domain or not, if known."""
        if self._stream.excess_risk is None:
            return None
        named = dict(zip(self.law.names, weights.tolist(), strict=False))
        intercept = float(weights[-1]) if self._settings.fit_intercept else 0.0
        return self._stream.excess_risk(self.loss, named, intercept)

    def witness(self, rows: int, stated: Assumptions) -> tuple[int, float]:
        """Return the source's `tau` and `eps`, or the stated ones if the source satisfies them."""
        eps = usual_eps(rows) if stated.eps is None else stated.eps
        if self.law.witness is not None and not eps:
            raise UsageError("This source's rows are dependent, so --eps cannot be 0.")
        tau, distance = (1, 0.0) if self.law.witness is None else self.law.witness(eps)
        if stated.tau is not None and stated.tau < tau:
            raise UsageError(
                f"This source needs {tau:,} steps to come within {eps:.3g} of its stationary law, "
                f"not {stated.tau:,}. Leave out --tau."
            )
        return (int(tau), float(distance)) if stated.tau is None else (stated.tau, eps)

    def guarantee(self, stated: Assumptions, rows: int, **options: Any) -> Guarantee:
        """Find the tightest guarantee under the law, which `stated` bounds and moments override."""
        settings = self._settings
        known = self._assumptions(stated, rows)
        moments = [] if has_moments(stated) else [self._with_moments(known, p) for p in _ORDERS]
        return min(
            (
                guarantee(settings.loss, settings.mirror, candidate, rows=rows, **options)
                for candidate in [found for found in moments if found] or [known]
            ),
            key=lambda found: found.bound,
        )

    def _feature_size(self, order: float) -> float:
        size = float(self.law.feature_size(self._norm, order))
        return beside_one(size, min(self._norm, order)) if self._settings.fit_intercept else size

    def _assumptions(self, stated: Assumptions, rows: int) -> Assumptions:
        if self._settings.fit_intercept:
            stated = with_intercept(stated, self._norm)
        tau, eps = self.witness(rows, stated)
        risk, largest = self._reference
        return replace(
            stated,
            features=max(self.features, stated.features or 0),
            weight_bound=self._weight_bound(stated.weight_bound),
            feature_bound=stated.feature_bound or _known(self.feature_size(math.inf)),
            target_bound=stated.target_bound or _known(self.law.target_size(math.inf)),
            tau=tau,
            eps=eps,
            reference_risk=stated.reference_risk if self.law.best_loss is None else risk,
            reference_loss=stated.reference_loss if self.law.best_loss is None else largest,
        )

    @functools.cached_property
    def _reference(self) -> tuple[float | None, float | None]:
        if self.has_best and self.law.best_loss and self._settings.loss.rho:
            risk, largest = self.law.best_loss(self.loss)
            if largest < math.inf:
                return risk, largest
        return None, None

    def _weight_bound(self, stated: float | None) -> float | None:
        mirror = self._settings.mirror
        if self.comparator is None or not (self.has_best or mirror.radius):
            return stated
        size = domain.weight_norm(mirror, self.comparator)
        if stated is not None and stated < size * (1 - _TOLERANCE):
            raise UsageError(
                f"This source's best weights have a norm of {size:.4g}, which is above "
                f"--weight-bound {stated:g}."
            )
        return stated or (None if mirror.radius else _known(size))

    def _with_moments(self, known: Assumptions, p: float) -> Assumptions | None:
        """Choose units in which no moment of `|x|` or `|y|` that matters is above 1.

        A central moment of a positive variable is at most twice the plain one.
        """
        sizes: list[Callable[[float], float]] = [self.feature_size]
        sizes += [self.law.target_size] if self._c2 else []
        power = 2 if self._c2 else 1
        units = [float(size(2 * p * power)) for size in sizes]
        if not all(map(_known, units)):
            return None
        # The largest of 1, |x|² and y² is at most their sum, and so for each power.
        one = bool(self._c2)
        mu1, mu2 = (
            one + sum((size(r) / unit) ** r for size, unit in zip(sizes, units, strict=True))
            for r in (power, 2 * power)
        )
        moments = {"mu1": min(mu1, math.sqrt(mu2)), "mu2": mu2, "p": p}
        return Rescaled(
            **{**asdict(known), **moments, "moment_bound": 2.0 * (one + len(sizes))},
            units=(units[0], units[-1] if self._c2 else 1.0),
        )


def _known(size: float) -> float | None:
    return float(size) if 0 < size < math.inf else None
