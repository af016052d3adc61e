"""Limits what a burst of one label teaches, as when a bot clicks or a logger breaks."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, minimum
from streamlearn.engine.auto_state import LabelRuns

# After so many runs of a label, one is a burst if it is this many times as long as any of them.
_RUNS_TO_TELL, _BURST = 3.0, 3.0
# A run that goes on for so many rows more is no accident.
_LONGEST_BURST = 1000.0


def share_of_burst(runs: LabelRuns, is_positive: bool, is_expected: bool) -> float:
    """Count a row's label, and give the share of its importance that it keeps.

    The squares have a finite sum, so a burst counts as a run about twice the tolerated length.
    """
    if is_positive != runs.is_positive:
        _end_run(runs)
        runs.is_positive = is_positive
    runs.length += 1.0
    tolerated = _BURST * runs.longest[runs.is_positive]
    is_burst = tolerated < runs.length < tolerated + _LONGEST_BURST
    if is_expected or not is_burst or runs.ended[runs.is_positive] < _RUNS_TO_TELL:
        return 1.0
    return tolerated * tolerated / (runs.length * runs.length)


def _end_run(runs: LabelRuns) -> None:
    """Record a finished run. The longest grows gradually, so one burst excuses no other."""
    label, length = runs.is_positive, runs.length
    if runs.ended[label] >= _RUNS_TO_TELL:
        length = minimum(length, _BURST * runs.longest[label])
    runs.longest[label] = maximum(runs.longest[label], length)
    runs.ended[label] += length > 0.0
    runs.length = 0.0
