"""The excess risk of any weights, under any loss.

The noise is integrated out by quadrature, and the features by a fixed sample, so the result has a
relative error of about 2% however small it is, unless the features have heavy tails.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Mapping

import numpy as np

from streamlearn_plugins.sources.synthetic.distributions import Floats
from streamlearn_plugins.sources.synthetic.problem import LinearProblem

LossOnArrays = Callable[[Floats, Floats], Floats]

_SAMPLES = 2**15
_GRID_POINTS = 129
_SEARCH_ROUNDS = 40
_GOLDEN = (math.sqrt(5) - 1) / 2
_LOG_SCALES = (-10.0, 15.0)
_ROUNDING = 1e-12


def excess_risk(
    problem: LinearProblem,
    task: str,
    loss: LossOnArrays,
    weights: Mapping[Hashable, float],
    intercept: float,
) -> float:
    """Give the model's expected loss, less that of the best linear model."""
    vector = np.array([weights.get(name, 0.0) for name in problem.names])
    signal, prediction = _sample(problem, vector)
    measure = _binary_excess if task == "binary" else _regression_excess
    with np.errstate(over="ignore", invalid="ignore"):
        return max(measure(problem, loss, signal, prediction + intercept), 0.0)


def best(problem: LinearProblem, task: str, loss: LossOnArrays) -> tuple[Floats, float]:
    """Give the weights and the intercept of least risk."""
    if task == "binary":
        return _best_multiple(problem, loss) * problem.truth, 0.0
    return problem.truth, _best_offset(problem, _offset_risk(problem, loss))


def best_loss(problem: LinearProblem, task: str, loss: LossOnArrays) -> tuple[float, float]:
    """Give the risk of the best model, and a bound on its loss."""
    weights, offset = best(problem, task, loss)
    if task == "binary":
        signal, margin = _sample(problem, weights)
        mean = _binary_risk(problem, loss, signal)(margin)
        reach = float(abs(weights).sum()) * problem.inputs.size(math.inf)
        worst = np.array([1.0, -1.0]), np.array([-reach, reach])
    else:
        noise, chances = problem.noise.quadrature()
        mean = float(loss(noise, np.array([offset])) @ chances)
        reach = problem.noise.size(math.inf)
        worst = np.array([-reach, reach]), np.array([offset])
    return mean, float(loss(*worst).max()) if reach < math.inf else math.inf


def _sample(problem: LinearProblem, weights: Floats) -> tuple[Floats, Floats]:
    """Draw `truth · x` and `weights · x`, each with its mirror image."""
    random = np.random.default_rng(0)
    truth = problem.truth
    # One long draw serves every feature, each at its own offset.
    pool = problem.inputs.sample(random, _SAMPLES + problem.features)
    signal, relevant, irrelevant = (
        np.correlate(pool, vector)[:_SAMPLES]
        for vector in (truth, weights * (truth != 0), weights * (truth == 0))
    )
    prediction = [relevant + irrelevant, relevant - irrelevant]
    return np.concatenate([signal, signal, -signal, -signal]), np.concatenate(
        [*prediction, *(-half for half in prediction)]
    )


def _regression_excess(
    problem: LinearProblem, loss: LossOnArrays, signal: Floats, prediction: Floats
) -> float:
    """Give the excess risk under a loss that depends only on the residual."""
    risk = _offset_risk(problem, loss)
    errors = np.sort(prediction - signal)
    # Knots crowd towards both ends, where the errors thin out.
    positions = (np.tanh(np.linspace(-6, 6, _GRID_POINTS)) + 1) / 2
    knots = errors[np.round(positions * (len(errors) - 1)).astype(int)]
    knots = np.union1d(knots, np.linspace(errors[0], errors[-1], _GRID_POINTS))
    mean = np.interp(errors, knots, [risk(knot) for knot in knots]).mean()
    return float(mean - risk(_best_offset(problem, risk)))


def _offset_risk(problem: LinearProblem, loss: LossOnArrays) -> Callable[[float], float]:
    """Give the risk of the truth plus a constant, less that of the truth."""
    noise, chances = problem.noise.quadrature()
    at_truth = loss(noise, np.zeros(1))
    return lambda offset: float((loss(noise, np.array([offset])) - at_truth) @ chances)


def _best_offset(problem: LinearProblem, risk: Callable[[float], float]) -> float:
    noise, chances = problem.noise.quadrature()
    lowest, highest = noise[np.searchsorted(np.cumsum(chances), [1e-4, 1 - 1e-4])]
    offset = _valley(risk, lowest, highest)
    # Under a symmetric loss the answer is exactly 0, which the search only comes near.
    return float(offset) if risk(offset) < -_ROUNDING * (risk(lowest) + risk(highest)) else 0.0


def _binary_excess(
    problem: LinearProblem, loss: LossOnArrays, signal: Floats, margin: Floats
) -> float:
    risk = _binary_risk(problem, loss, signal)
    return risk(margin) - risk(_best_multiple(problem, loss) * signal)


def _binary_risk(
    problem: LinearProblem, loss: LossOnArrays, signal: Floats
) -> Callable[[Floats], float]:
    noise, chances = problem.noise.quadrature()
    if problem.noise.scale:
        positive = np.interp(signal, noise, np.cumsum(chances) - chances / 2)
    else:
        positive = (signal >= 0).astype(float)

    def risk(margins: Floats) -> float:
        if_positive, if_negative = loss(np.ones(1), margins), loss(-np.ones(1), margins)
        return float(np.mean(positive * if_positive + (1 - positive) * if_negative))

    return risk


@functools.lru_cache(maxsize=8)
def _best_multiple(problem: LinearProblem, loss: LossOnArrays) -> float:
    """Find the multiple of the truth with the least risk, which by symmetry is the best model."""
    # The middle half of the sample holds each draw, and its mirror image, once.
    signal = _sample(problem, problem.truth)[0][_SAMPLES:-_SAMPLES]
    risk = _binary_risk(problem, loss, signal)
    return math.exp(_valley(lambda power: risk(math.exp(power) * signal), *_LOG_SCALES))


def _valley(function: Callable[[float], float], low: float, high: float) -> float:
    """Find the minimum of a function with one valley, by golden-section search."""
    left, right = high - _GOLDEN * (high - low), low + _GOLDEN * (high - low)
    at_left, at_right = function(left), function(right)
    for _ in range(_SEARCH_ROUNDS):
        if at_left < at_right:
            high, right, at_right = right, left, at_left
            left = high - _GOLDEN * (high - low)
            at_left = function(left)
        else:
            low, left, at_left = left, right, at_right
            right = low + _GOLDEN * (high - low)
            at_right = function(right)
    return left if at_left < at_right else right
