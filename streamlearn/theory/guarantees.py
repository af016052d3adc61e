"""From a loss, a map and assumptions to a step and a bound, and back to a number of rows."""

from __future__ import annotations

import contextlib
import math
import numbers
from collections import defaultdict
from dataclasses import dataclass, field

from streamlearn.contracts import Loss, Mirror
from streamlearn.errors import UsageError
from streamlearn.registry import installed_registry
from streamlearn.scoring.interval import DEFAULT_DELTA
from streamlearn.theory import domain
from streamlearn.theory.assumptions import Assumptions
from streamlearn.theory.regimes import REGIMES, THEOREMS
from streamlearn.theory.scaled_problem import Claim, Limits, ScaledProblem, Unmet

_MOST_ROWS = 2**60
_OUT_OF_RANGE = "the constants are too large or too small to compute with"


@dataclass(frozen=True, kw_only=True)
class Guarantee:
    """What a theorem promises of `rows` rows of textbook mirror descent at a constant `step`.

    With chance at least `1 - delta`, the mean excess risk of the iterates is at most `bound`, and
    so is that of their average. The excess is over the best model in the map's domain.

    Attributes
    ----------
    regime
        Which theorem. `realizable` bounds the risk itself, and so the excess too.
    ceiling
        The largest step that the theorem covers, which may be infinite.
    assumptions
        What it takes for granted, in words.
    proved
        False where the published proof has a gap: for a loss with `c2 > 0` on an unbounded domain.
    zero_bound
        What the same assumptions promise of always predicting zero.
    """

    regime: str
    rows: int
    delta: float
    step: float
    ceiling: float
    bound: float
    assumptions: tuple[str, ...]
    proved: bool
    zero_bound: float
    _limits: Limits = field(repr=False)


def guarantee(
    loss: str | Loss,
    mirror: str | Mirror,
    assumptions: Assumptions,
    *,
    rows: int,
    regime: str | None = None,
    delta: float = DEFAULT_DELTA,
    step: float | None = None,
) -> Guarantee:
    """Find the step that minimises a theorem's bound, and that bound.

    Parameters
    ----------
    loss, mirror
        Specs such as `"abs"` and `"euclidean:radius=1"`, or a `Loss` and a `Mirror`.
    assumptions
        What is known of the rows.
    rows
        How many will be learnt. It must be fixed in advance.
    regime
        One of `REGIMES`. By default, the tightest whose assumptions hold.
    delta
        The total chance that the bound fails.
    step
        Give the bound at this step instead.

    Raises
    ------
    UsageError
        If an assumption of the theorem fails. The message names it.

    Examples
    --------
    >>> found = guarantee("abs", "euclidean:radius=1", Assumptions(feature_bound=1), rows=10_000)
    >>> found.regime, found.step, round(found.bound, 4)
    ('bounded', 0.01, 0.059)
    """
    if not isinstance(rows, numbers.Integral) or not 1 <= rows <= _MOST_ROWS:
        raise UsageError(f"The rows are a whole number from 1 to {_MOST_ROWS:.0e}, not {rows!r}.")
    if not 0 < delta < 1:
        raise UsageError(f"--delta is a chance between 0 and 1, not {delta}.")
    if step is not None and not 0 < step < math.inf:
        raise UsageError(f"The step must be positive and finite, not {step}.")
    if regime is not None and regime not in REGIMES:
        raise UsageError.unknown("regime", regime, REGIMES)
    found, failures = [], defaultdict(list)
    try:
        problem = ScaledProblem(*_built(loss, mirror), assumptions, int(rows), delta)
    except OverflowError:
        raise UsageError(f"No regime applies: {_OUT_OF_RANGE}.") from None
    for name in REGIMES if regime is None else [regime]:
        try:
            found.append(_apply(name, problem, step))
        except Unmet as unmet:
            failures[str(unmet)].append(name)
        except ArithmeticError:
            failures[_OUT_OF_RANGE].append(name)
    if found:
        return min(found, key=lambda candidate: candidate.bound)
    if regime is not None:
        raise UsageError(f"The {regime} regime does not apply: {next(iter(failures))}.")
    reasons = [f"For {', '.join(names)}: {reason}." for reason, names in failures.items()]
    if problem.c2 and problem.loss.task != "binary" and assumptions.target_bound is None:
        reasons.append("A Lipschitz loss, such as abs or huber, needs nothing of the target.")
    raise UsageError(f"No regime applies. {' '.join(reasons)}")


def rows_needed(
    loss: str | Loss,
    mirror: str | Mirror,
    assumptions: Assumptions,
    *,
    excess_risk: float,
    regime: str | None = None,
    delta: float = DEFAULT_DELTA,
) -> Guarantee:
    """Find the guarantee with the fewest rows whose bound is at most `excess_risk`.

    The other arguments are those of `guarantee`.

    Examples
    --------
    >>> known = Assumptions(feature_bound=1)
    >>> rows_needed("abs", "euclidean:radius=1", known, excess_risk=0.01).rows
    347569
    """
    if not 0 < excess_risk < math.inf:
        raise UsageError(f"--excess-risk must be positive and finite, not {excess_risk}.")
    loss, mirror = _built(loss, mirror)

    def at(name: str | None, rows: int) -> Guarantee:
        return guarantee(loss, mirror, assumptions, rows=rows, regime=name, delta=delta)

    def settles(name: str, rows: int) -> bool:
        """Say whether `rows` reach the bound, or are already too many for the regime."""
        try:
            return at(name, rows).bound <= excess_risk
        except UsageError:
            return True

    fewest = assumptions.tau or 1
    nearest = [at(regime, fewest)]
    for name in REGIMES if regime is None else [regime]:
        too_few, enough = fewest - 1, _MOST_ROWS
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            too_few, enough = (too_few, middle) if settles(name, middle) else (middle, enough)
        for rows in (too_few, enough):
            with contextlib.suppress(UsageError):
                nearest.append(at(name, rows))
    if reached := [found for found in nearest if found.bound <= excess_risk]:
        return min(reached, key=lambda found: (found.rows, found.bound))
    best = min(nearest, key=lambda found: found.bound)
    hint = " A smaller --eps would lower it." if assumptions.eps else ""
    raise UsageError(
        f"No number of rows gives a bound of {excess_risk:g}: the least is {best.bound:.3g}, in "
        f"the {best.regime} regime at {best.rows:.3g} rows.{hint}"
    )


def _built(loss: str | Loss, mirror: str | Mirror) -> tuple[Loss, Mirror]:
    registry = installed_registry()
    return registry.create("loss", loss), registry.create("mirror", mirror)


def _apply(regime: str, s: ScaledProblem, step: float | None) -> Guarantee:
    claim = THEOREMS[regime](s)
    curve = claim.curve
    if step is None:
        step = min(curve.ceiling, curve.valley)
    elif step > curve.ceiling:
        raise Unmet(f"the step is above its ceiling, {curve.ceiling:.4g}")
    bound = curve.bound(step)
    if not (0 < step < math.inf and bound < math.inf):
        raise Unmet(_OUT_OF_RANGE)

    assumed = list(claim.assumptions)
    if domain.counts_features(s.mirror):
        assumed.append(f"there are at most {s.known.features:,} weights")
    if s.comparator_size != s.mirror.radius:
        norm = domain.norm_name(domain.weight_exponent(s.mirror))
        assumed.append(f"the best weights have an {norm} norm of at most {s.comparator_size:.4g}")
    return Guarantee(
        regime=regime,
        rows=s.rows,
        delta=s.delta,
        step=step,
        ceiling=curve.ceiling,
        bound=bound,
        assumptions=tuple(assumed),
        proved=not s.c2 or s.mirror.radius is not None,
        zero_bound=_zero_bound(s, claim),
        _limits=claim.limits,
    )


def _zero_bound(s: ScaledProblem, claim: Claim) -> float:
    """Bound the excess risk of predicting zero, by its risk and by its gradient."""
    feature_size, target_size = claim.size
    by_slope = (s.c1 + (s.c2 and s.c2 * target_size)) * feature_size * s.comparator_size
    if s.loss.task == "binary":
        return min(by_slope, s.loss.value(1.0, 0.0))
    growth = (s.c1 + s.c2 * target_size / 2) * target_size if target_size < math.inf else math.inf
    return min(by_slope, s.loss.value(0.0, 0.0) + growth)
