"""Prints results as Markdown tables, ready for `docs/benchmarks.md`."""

from __future__ import annotations

import math
import os
import platform
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

_PACKAGES = ("streamlearn", "river", "scikit-learn", "vowpalwabbit", "numba")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is ready."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
    print()


def print_setting() -> None:
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in _PACKAGES)
    print(
        f"{_processor()}, {os.cpu_count()} cores; Python {platform.python_version()}, {versions}\n"
    )


def geometric_mean(ratios: Sequence[float]) -> float:
    return math.exp(sum(map(math.log, ratios)) / len(ratios))


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor())
