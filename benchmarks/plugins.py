"""CPU time of a third party's loss or map against the same formula built in."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from reporting import print_setting, print_table
from speed import Row, dense_rows, learn_many
from streamlearn import Loss, Mirror, SlowPluginWarning, SMDRegressor
from streamlearn.engine import why_slow
from timers import one_by_one
from timing import race

ROWS, FEATURES = 100_000, 20
# The slow path, and rows that come as dicts, are timed on fewer rows.
FEW_ROWS, DICT_ROWS = 2_000, 10_000
STEP = 0.001
DELTA = 1


# The formulas of `huber`, `entropy`, `simplex` and `pnorm`, as someone else might write them.


def huber_value(y, p, delta=1.0):
    error = abs(y - p)
    return 0.5 * error**2 if error <= delta else delta * (error - 0.5 * delta)


def huber_gradient(y, p):
    return np.clip(p - y, -DELTA, DELTA)


def checked_gradient(y, p):
    if abs(y) > 1e12:
        raise ValueError("The target is implausible.")
    return huber_gradient(y, p)


def checked_link(theta):
    if abs(theta) > 500:
        raise ValueError("The weight is implausible.")
    return math.sinh(theta)


def shifted(theta, ref):
    weight = np.exp(theta - ref)
    return weight, weight


def pnorm(p):
    q = p / (p - 1)

    def to_primal(theta, ref):
        ratio = abs(theta) / ref
        size = ratio ** (q - 1)
        return math.copysign(size, theta), size * ratio

    def normalise(total, ref):
        return (ref * total ** (2 / q - 1) / (q - 1) if total > 0 else 0), 1

    return Mirror(
        norm=q,
        to_primal=to_primal,
        slope=lambda u, term, ref: (q - 1) * u**2 / (term * ref) if term > 0 else 0,
        to_dual=lambda u, ref: math.copysign(ref * abs(u) ** (p - 1), u),
        normalise=normalise,
    )


def multiplicative_step(weights, gradient, rate):
    moved = weights * np.exp(-rate * gradient)
    return moved / moved.sum()


class InPython:
    """A callable object, which cannot be compiled."""

    def __init__(self, function: Callable[..., Any]):
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


HUBER = Loss(value=functools.partial(huber_value, delta=1.0), gradient=huber_gradient)
ENTROPY = Mirror(
    norm=math.inf,
    to_primal=lambda theta: np.sinh(theta),
    slope=lambda weight: 1 + abs(weight),
    to_dual=np.arcsinh,
    unit=lambda features: 10 / features,
)
SIMPLEX = Mirror(
    norm=math.inf,
    to_primal=shifted,
    slope=lambda u, term, ref: term,
    to_dual=lambda u, ref: ref + math.log(u),
    normalise=lambda total, ref: (1 / total, 1),
    radius=1,
    signed=False,
    blends=True,
)
WHOLE = Mirror(norm=math.inf, step=multiplicative_step, start=lambda n: np.full(n, 1 / n))
BOTH_STEPS = ("auto", STEP)

COMPILED = [
    ("loss", "huber", HUBER, BOTH_STEPS),
    ("separable map", "entropy", ENTROPY, BOTH_STEPS),
    ("normalised map", "simplex", SIMPLEX, BOTH_STEPS),
    ("map with `**`", "pnorm:p=1.4", pnorm(1.4), BOTH_STEPS),
]
OTHERS = [
    ("loss that can raise", "huber", replace(HUBER, gradient=checked_gradient), BOTH_STEPS),
    ("map that can raise", "entropy", replace(ENTROPY, to_primal=checked_link), BOTH_STEPS),
    ("whole-vector step", "simplex", WHOLE, (STEP,)),
    (
        "loss in Python",
        "huber",
        replace(
            HUBER,
            value=InPython(huber_value),
            gradient=InPython(lambda y, p: max(-1.0, min(p - y, 1.0))),
        ),
        BOTH_STEPS,
    ),
    ("link in Python", "entropy", replace(ENTROPY, to_primal=InPython(math.sinh)), BOTH_STEPS),
    (
        "whole-vector step in Python",
        "simplex",
        replace(WHOLE, step=InPython(multiplicative_step)),
        (STEP,),
    ),
]


def compare(cases: list[tuple[str, str, Loss | Mirror, tuple[Any, ...]]]) -> Iterator[Row]:
    X, y = dense_rows(ROWS, FEATURES)
    given, targets = [dict(enumerate(x)) for x in X[:DICT_ROWS].tolist()], y[:DICT_ROWS].tolist()
    for name, spec, plugin, steps in cases:
        kind, is_slow = "loss" if isinstance(plugin, Loss) else "mirror", bool(why_slow(plugin))
        assert is_slow == name.endswith("in Python")
        for step in steps:
            theirs, ours = ({kind: one, "step": step} for one in (plugin, spec))
            require_same_model(X[:500], y[:500], theirs, ours)
            rows, dicts = (FEW_ROWS, FEW_ROWS) if is_slow else (ROWS, DICT_ROWS)
            times = race(
                learn_many(X[:rows], y[:rows], **theirs),
                learn_many(X, y, **ours),
                one_by_one(
                    functools.partial(SMDRegressor, **theirs), given[:dicts], targets[:dicts]
                ),
                one_by_one(functools.partial(SMDRegressor, **ours), given, targets),
            )
            each = np.array(times) / (rows, ROWS, dicts, DICT_ROWS) * 1e9
            ratios = (f"{each[at] / each[at + 1]:.2f}x" for at in (0, 2))
            yield [name, f"`{spec}`", step, f"{each[0]:,.0f}", f"{each[1]:,.0f}", *ratios]


def require_same_model(X: Any, y: Any, *settings: dict[str, Any]) -> None:
    models = [SMDRegressor(**options) for options in settings]
    for model in models:
        model.learn_many(X, y)
    np.testing.assert_allclose(*(model.predict_many(X) for model in models), atol=1e-6)


if __name__ == "__main__":
    warnings.simplefilter("ignore", SlowPluginWarning)
    print_setting()
    header = ["plugin", "built in", "step", "ns a row", "built in, ns", "arrays", "dicts"]
    print(f"Time against the built-in, at {FEATURES} features.\n")
    print_table(header, compare(COMPILED))
    print("For information: plugins that keep a journal, or run in Python.\n")
    print_table(header, compare(OTHERS))
