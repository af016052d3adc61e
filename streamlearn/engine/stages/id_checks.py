"""Sums the gradients and the targets by value, in the columns of whole numbers that may be ids."""

from __future__ import annotations

from streamlearn.compiler.elementary import log
from streamlearn.compiler.layout import Column
from streamlearn.engine.stages.basics import INFINITY, out_of_line
from streamlearn.engine.term_state import GREATEST_ID, VALUES_TRIED, IdCheck, TermStage

# Values that lie within one part in this many of each other, from the first one, share a rank.
_RANKS_IN_AN_E_FOLD = 64.0


@out_of_line
def tally_values(stage: TermStage, numbers: Column[float], target: float) -> None:
    """Add the row that the terms have just learnt to the sums of each possible id column."""
    # On this scale no spike decides.
    target = _signed_log(target)
    for at in range(stage.ids.count):
        check = stage.ids.check[at]
        column = stage.axes.axis[check.axis].source
        value = numbers[column] if column >= 0 else 0.5
        if abs(value) < GREATEST_ID and int(value) == value:
            _tally(stage, check, value, target)
        elif abs(value) < INFINITY:
            check.is_void = 1


def _tally(stage: TermStage, check: IdCheck, value: float, target: float) -> None:
    """Add a row to its value's sums, unless another value has taken their place.

    In a sorted column, a spell of errors on one side may be the value's own. In any other, the rows
    of one run share a spell that says nothing of when the value comes back.
    """
    if not check.has_begun:
        check.has_begun, check.origin, check.last, check.first_target = 1, value, value, target
    if value < check.last and not check.has_fallen:
        check.has_fallen = 1
        for place in range(VALUES_TRIED):
            check.rows[place] = check.errors[place] = check.error_squares[place] = 0.0
            check.targets[place] = check.target_squares[place] = 0.0
    is_in_run, check.last = value == check.last, value
    if is_in_run and check.has_fallen:
        return
    error, target = stage.pull, target - check.first_target
    if stage.errors_persist and not check.has_fallen:
        error += stage.mean_gradient
    place = int(abs(value)) % VALUES_TRIED
    rank = float(int(_RANKS_IN_AN_E_FOLD * _signed_log(value - check.origin)))
    if check.ranks[place] == rank or not check.rows[place]:
        check.ranks[place] = rank
        check.rows[place] += 1.0
        check.errors[place] += error
        check.error_squares[place] += error * error
        check.targets[place] += target
        check.target_squares[place] += target * target


def _signed_log(value: float) -> float:
    size = log(1.0 + abs(value))
    return size if value > 0.0 else -size
