"""The checks of what a source claims to know of its rows' law.

A sample can only refute a claim about chances, and here it must do so by six standard errors.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.checks.reading import SourceProbe, between
from streamlearn.checks.results import Inapplicable, Refuted, call, called, shown
from streamlearn.contracts import Block, Law
from streamlearn.phrases import counted
from streamlearn.theory.domain import norm_name, norms
from streamlearn.theory.law_rows import matrix_of, targets_of

_ERRORS = 6
_FEWEST_ROWS = 30
_MOST_CELLS = 2 * 10**7
# Rows this near to the stationary law are taken to be independent.
_NEARLY_MIXED = 1e-3
_COLUMNS_FOR_DEPENDENCE = 20


def sizes(probe: SourceProbe) -> str:
    law = _law(probe)
    X, y = _table(probe, law)
    apart = _witness(law, _NEARLY_MIXED)[0]
    for r in (math.inf, 2.0, 1.0):
        _require_size("|y|", abs(y), apart, "target_size", law.target_size, r)
        for q in (math.inf, 2.0, 1.0):
            what = f"the {norm_name(q)} norm of x"
            _require_size(what, norms(X, q), apart, "feature_size", law.feature_size, q, r)
    return f"{len(y):,} rows are within feature_size and target_size."


def _require_size(
    what: str, values: Floats, apart: int, role: str, size: Callable[..., float], *orders: float
) -> None:
    bound, r = called(role, size, *orders), orders[-1]
    claim = f"{call(role, *orders)} is {shown(bound)}"
    if not bound >= 0:
        raise Refuted(f"{claim}, which is not a size.")
    if r == math.inf:
        if values.max() > bound * (1 + 1e-9):
            raise Refuted(
                f"{claim}, but {what} is {shown(values.max())} in row {values.argmax() + 1:,}."
            )
    elif len(powers := values[::apart] ** r) >= _FEWEST_ROWS:
        # A small value may be too rare to have been drawn.
        unseen = powers.mean() * 3 * _ERRORS / len(powers)
        if powers.mean() - _margin(powers) - unseen > bound**r:
            mean = "mean" if r == 1 else "root mean square"
            raise Refuted(
                f"{claim}, but the {mean} of {what} is {shown(powers.mean() ** (1 / r), 4)} over "
                f"{len(powers):,} rows."
            )


def dependence(probe: SourceProbe) -> str:
    """Check that rows `tau` apart covary by no more than the law's `witness` allows."""
    law = _law(probe)
    X, y = _table(probe, law)
    tau, distance = _witness(law, 0.05)
    if len(y) < _FEWEST_ROWS * tau:
        raise Inapplicable(f"{len(y):,} rows are too few to compare those {tau:,} apart.")
    features = zip(law.names[:_COLUMNS_FOR_DEPENDENCE], X.T, strict=False)
    for name, column in [("the target", y), *((repr(n), column) for n, column in features)]:
        middle = np.median(column)
        high = max(column > middle, column >= middle, key=np.var).astype(float)
        covariance = np.mean((high[tau:] - high.mean()) * (high[:-tau] - high.mean()))
        if abs(covariance) > distance + _ERRORS / 4 * math.sqrt((2 * tau - 1) / len(y)):
            claim = (
                f"witness(0.05) is ({tau}, {shown(distance)})"
                if law.witness
                else "With no witness, the rows must be independent"
            )
            raise Refuted(
                f"{claim}, but whether {name} is high has a correlation of "
                f"{covariance / high.var():.2f} with the same {counted(tau, 'row')} later."
            )
    return f"Rows {tau:,} apart look independent." if tau > 1 else "The rows look independent."


def best_model(probe: SourceProbe) -> str:
    """Check on half of the rows that no other model, such as a fit to the rest, beats `best`."""
    law, excess_risk = _law(probe), probe.first.stream.excess_risk
    if law.best is None:
        raise Inapplicable("Its law names no best model.")
    X, y = _table(probe, law)
    apart, half = _witness(law, _NEARLY_MIXED)[0], len(y) // 2
    if half < _FEWEST_ROWS * apart:
        raise Inapplicable(f"{len(y):,} rows hold too few that are {apart:,} apart.")
    loss = _logistic if probe.task == "binary" else _absolute
    weights, intercept = law.best(loss)
    if np.shape(weights) != (len(law.names),):
        raise Refuted(f"best gave {np.size(weights)} weights for {len(law.names)} names.")
    X, best = np.column_stack([X, np.ones(len(y))]), np.append(weights, intercept)
    fitted = np.linalg.lstsq(X[:half], y[:half])[0]
    X, y = X[half::apart], y[half::apart]
    least, slack = loss(y, X @ best), 0.02 * float(np.median(loss(y, 0 * y)))
    if law.best_loss:
        mean, largest = law.best_loss(loss)
        if (
            least.max() > largest * (1 + 1e-6) + slack
            or least.mean() - _margin(least) > mean + slack
        ):
            raise Refuted(
                f"best_loss is ({shown(mean)}, {shown(largest)}), but the best model's losses have "
                f"a mean of {shown(least.mean(), 4)} and reach {shown(least.max(), 4)}."
            )
    for other in (best, 0 * best, best / 2, 2 * best, fitted):
        extra = loss(y, X @ other) - least
        model = f"the weights {shown(other[:-1])} and the intercept {shown(other[-1], 5)}"
        found = f"on {len(y):,} rows their mean loss less the best model's is {extra.mean():.4g}"
        if extra.mean() + _margin(extra) < -slack:
            raise Refuted(f"best is beaten by {model}: {found}.")
        if excess_risk:
            claimed = excess_risk(loss, dict(zip(law.names, other, strict=False)), other[-1])
            # Rare large rows can make the truth far more than a sample shows.
            is_bounded = other is best or law.feature_size(math.inf, math.inf) < math.inf
            error = abs(extra.mean() - claimed) if is_bounded else extra.mean() - claimed
            if not error <= _margin(extra) + 0.1 * abs(claimed) + slack:
                raise Refuted(f"excess_risk is {shown(claimed, 4)} for {model}, but {found}.")
    if excess_risk:
        return "No other model beats it, and excess_risk agrees with the rows."
    return "No other model beats it."


def _absolute(y: Floats, p: Floats) -> Floats:
    return abs(y - p)


def _logistic(y: Floats, p: Floats) -> Floats:
    return np.logaddexp(0.0, -y * p)


def _margin(sample: Floats) -> float:
    return _ERRORS * float(sample.std()) / math.sqrt(len(sample))


def _law(probe: SourceProbe) -> Law:
    if (law := probe.first.stream.law) is None:
        raise Inapplicable("It declares no law, so it gets no guarantee.")
    return law


def _witness(law: Law, eps: float) -> tuple[int, float]:
    if law.witness is None:
        return 1, 0.0
    tau, distance = called("witness", law.witness, eps)
    if not (tau >= 1 and tau == int(tau) and 0 <= distance <= eps * (1 + 1e-9)):
        raise Refuted(
            f"{call('witness', eps)} is ({tau}, {distance}). It must give a whole tau from 1, and "
            f"a distance from 0 to {eps}."
        )
    return int(tau), distance


def _table(probe: SourceProbe, law: Law) -> tuple[Floats, Floats]:
    """Give the features and the targets of the rows that have one."""
    blocks = between(probe.first.blocks, 0, _MOST_CELLS // (len(law.names) + 1))
    X = np.concatenate([matrix_of(block, law.names) for block in blocks])
    y = targets_of(Block.concat([Block(target=block.target) for block in blocks]))
    return X[np.isfinite(y)], y[np.isfinite(y)]
