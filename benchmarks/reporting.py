"""Prints results as Markdown tables, ready for `docs/benchmarks.md`."""

from __future__ import annotations

import math
import os
import platform
from collections.abc import Iterable, Mapping, Sequence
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


def print_ratios(header: Sequence[str], ratios: Mapping[str, Sequence[float]]) -> None:
    """Print a row of ratios for each name, and then each column's geometric mean and worst."""
    columns = list(zip(*ratios.values(), strict=True))
    rows = [[name, *values] for name, values in ratios.items()]
    rows.append(["**geometric mean**", *map(geometric_mean, columns)])
    rows.append(["**worst**", *map(max, columns)])
    print_table(header, rows)


def against_limit(ratio: float, limit: float) -> str:
    """Format a ratio, and mark it if it exceeds its limit."""
    if ratio <= limit:
        return f"{ratio:.3f}"
    return f"**{ratio:.3f}** (miss)"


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
