"""Weighs the candidates for a forecast, with a regression for each horizon."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import filled, largest, maximum, minimum, sqrt, total, wide
from streamlearn.compiler.layout import VECTOR_WIDTH, Column
from streamlearn.engine.series_state import CANDIDATES, FORECASTERS, Forecaster, SeriesStage
from streamlearn.engine.stages.basics import TINY, clip, out_of_line

# In a horizon's mean errors. A corner of the loss is rounded off within the first. An error counts
# as at most the second, and a row whose candidates reach beyond the third counts for less.
_ROUNDING, _GREATEST_ERROR, _GREATEST_CANDIDATE = 0.5, 10.0, 20.0
_GREATEST_SIZE, _LEAST_SIZE = 4.0, 1e-3
# Lesson t counts t³ in a horizon's mean error, as an iterate does in its average.
_RECENCY = 4.0
_GREATEST_VALUE = 1e100
_OFFSET_STEP = 0.5


def nearest_forecaster(ahead: int) -> int:
    """Give the horizon that is nearest to so many steps."""
    at = 0
    while at + 1 < FORECASTERS and 3 << at <= 2 * ahead:
        at += 1
    return at


def forecast_by(forecaster: Forecaster, candidates: Column[float]) -> float:
    """Give what one horizon's regression adds to the base."""
    products = filled(0.0)
    for at in range(0, CANDIDATES, VECTOR_WIDTH):
        products += wide(forecaster.coefficients)[at] * wide(candidates)[at]
    return float(total(products))


def _trusted(forecaster: Forecaster, added: float, plain: float, noise: float) -> float:
    """Move from the plain answer towards a regression's, as far as that is trusted."""
    offset = forecaster.offset * forecaster.size * noise
    return plain + forecaster.trust * float(clip(added - plain + offset, forecaster.limit))


def forecast(stage: SeriesStage, ahead: int, plain: float, noise: float) -> tuple[float, float]:
    """Give what to add to the base, and its error's size, from the two nearest horizons.

    `plain` is what the answer without the stage adds to the base.
    """
    at = 0
    while at + 2 < FORECASTERS and 2 << at <= ahead:
        at += 1
    near, far = stage.forecasters.forecaster[at], stage.forecasters.forecaster[at + 1]
    added = _trusted(near, forecast_by(near, stage.candidates), plain, noise)
    if ahead <= 1 << at:
        return added, near.size
    share = minimum(ahead / (1 << at) - 1.0, 1.0)
    size = sqrt((1.0 - share) * near.size * near.size + share * far.size * far.size)
    further = _trusted(far, forecast_by(far, stage.candidates), plain, noise)
    return added + share * (further - added), size


@out_of_line
def teach_forecaster(
    stage: SeriesStage,
    ahead: int,
    wanted: float,
    plain: float,
    noise: float,
    skew: float,
    weight: float,
) -> None:
    """Add a row to the normal equations of its horizon.

    `wanted` is its target less the base, and `plain` the same for the answer without the stage.
    """
    forecaster = stage.forecasters.forecaster[nearest_forecaster(ahead)]
    candidates = stage.candidates
    given = forecast_by(forecaster, candidates)
    own_unit = noise * forecaster.size
    unit = maximum(own_unit, stage.row.least_unit)
    if not unit > TINY:
        return
    left = (wanted - _trusted(forecaster, given, plain, noise)) / unit
    error = (wanted - given) / unit - forecaster.offset
    proposal = (given - plain) / unit + forecaster.offset
    greatest = maximum(stage.row.reach / unit, _GREATEST_ERROR)
    _score(forecaster, left * unit / maximum(own_unit, TINY), error, skew, stage.is_robust)
    reach = filled(0.0)
    for at in range(0, CANDIDATES, VECTOR_WIDTH):
        wide(candidates)[at] /= unit
        reach = maximum(reach, abs(wide(candidates)[at]))
    leverage = maximum(largest(reach) / _GREATEST_CANDIDATE, 1.0)
    weight /= leverage * leverage
    if not (weight > 0.0 and abs(wanted / unit) + abs(proposal) < _GREATEST_VALUE):
        return
    forecaster.tested = maximum(forecaster.tested, abs(proposal) * unit)
    pull = weight * _curvature(left, greatest, skew, stage.is_robust) * proposal
    forecaster.gate.products += pull * (wanted - plain) / unit
    forecaster.gate.squares += pull * proposal
    weight *= _curvature(error, greatest, skew, stage.is_robust)
    gram, wanted = wide(forecaster.gram), wanted / unit - forecaster.offset
    forecaster.squares += weight * wanted * wanted
    for at in range(0, CANDIDATES, VECTOR_WIDTH):
        weighted = weight * wide(candidates)[at]
        wide(forecaster.moments)[at] += weighted * wanted
        for row in range(at, CANDIDATES):
            gram[row * CANDIDATES + at] += weighted * candidates[row]


def _curvature(error: float, greatest: float, skew: float, is_robust: int) -> float:
    """Give the weight under which least squares follows the loss, near an error."""
    size = maximum(abs(error), _ROUNDING) if is_robust else maximum(abs(error) / greatest, 1.0)
    return float((1.0 + skew if error > 0.0 else 1.0 - skew) / size)


def _score(forecaster: Forecaster, left: float, error: float, skew: float, is_robust: int) -> None:
    """Update the size of a horizon's errors, and the offset at which a quantile covers."""
    forecaster.rows += 1.0
    rate = _RECENCY / (forecaster.rows + 4.0 * _RECENCY)
    growth = 1.0 + rate * (minimum(abs(left), _GREATEST_SIZE) - 1.0)
    forecaster.size = maximum(forecaster.size * growth, _LEAST_SIZE)
    if skew != 0.0 and is_robust:
        pull = skew + (1.0 if error > 0.0 else -1.0)
        forecaster.offset = clip(forecaster.offset + _OFFSET_STEP * sqrt(rate) * pull, 3.0)
