"""CPU time and peak memory."""

from __future__ import annotations

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

ROUNDS = 5
# A child's peak memory starts from its parent's, so a small process stands in between.
_MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True, "
    "check=True); used = resource.getrusage(resource.RUSAGE_CHILDREN); "
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
)


def use_one_core() -> None:
    """On two, Vowpal Wabbit's threads spend up to three times as long, waiting for each other."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def cpu_time(action: Callable[[], object]) -> float:
    """Of all threads and child processes."""

    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    before = used()
    action()
    return used() - before


def race(*actions: Callable[[], object], rounds: int = ROUNDS) -> list[float]:
    """Take turns, so that all meet the same noise, and keep each one's best time."""
    times = [[cpu_time(action) for action in actions] for _ in range(rounds)]
    return np.min(times, axis=0).tolist()


def measured(*command: object) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of a whole process."""
    output = subprocess.check_output([sys.executable, "-c", _MEASURE, *map(str, command)])
    seconds, peak = map(float, output.split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)
