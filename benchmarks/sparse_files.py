"""From a libsvm or Vowpal Wabbit file to a model, against Vowpal Wabbit on the same rows.

Each figure is the CPU time of a whole process, less that of the same command on one row.
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from reporting import print_setting, print_table
from timing import measured, use_one_core

ROWS = 500_000
DISTINCT_ROWS = 50_000
NONZEROS = 50
WIDTH = 2**18
ROUNDS = 2

OURS = [sys.executable, "-m", "streamlearn_cli", "run"]
VW = [
    sys.executable,
    "-c",
    "import sys, vowpalwabbit; vowpalwabbit.Workspace("
    "arg_list=['--quiet', '--loss_function=quantile', '--data', sys.argv[1]]).finish()",
]


def indexed_lines(bar: str) -> list[str]:
    """Indices drawn evenly, so that no cache helps, and written in order."""
    random = np.random.default_rng(0)
    indices = np.sort(random.integers(WIDTH, size=(DISTINCT_ROWS, NONZEROS)))
    values = random.random(indices.shape)
    targets = (values * random.normal(size=WIDTH)[indices]).sum(1)
    return [
        f"{target:.6f} {bar}{' '.join(map('{}:{:.6f}'.format, row, numbers))}\n"
        for target, row, numbers in zip(targets, indices.tolist(), values.tolist(), strict=True)
    ]


def worded_lines() -> list[str]:
    """Words of 2 to 11 letters with Zipf's frequencies, in no order, and with no values."""
    random = np.random.default_rng(0)
    letters = random.integers(ord("a"), ord("z") + 1, (WIDTH, 11), np.uint8)
    sizes = random.integers(2, 12, WIDTH)
    words = [row[:size].tobytes().decode() for row, size in zip(letters, sizes, strict=True)]
    chosen = (WIDTH ** random.random((DISTINCT_ROWS, NONZEROS))).astype(int)
    targets = random.normal(size=WIDTH)[chosen].sum(1)
    return [
        f"{target:.6f} |w {' '.join(words[at] for at in row)}\n"
        for target, row in zip(targets, chosen.tolist(), strict=True)
    ]


def write(path: Path, lines: list[str], rows: int) -> Path:
    text = "".join(lines[:rows])
    with path.open("w") as file:
        file.writelines([text] * max(rows // len(lines), 1))
    return path


def race(folder: Path, cases: dict[str, tuple[str, list[str]]]) -> Iterator[list[object]]:
    """The first case is Vowpal Wabbit text, and the rest hold the same rows."""
    runs = [(VW, *next(iter(cases.values()))), *((OURS, *case) for case in cases.values())]
    one, whole = (
        {
            suffix: write(folder / f"{rows}.{suffix}", lines, rows)
            for suffix, lines in cases.values()
        }
        for rows in (1, ROWS)
    )
    best = np.min(
        [
            [
                [measured(*command, files[suffix]) for files in (one, whole)]
                for command, suffix, _ in runs
            ]
            for _ in range(ROUNDS)
        ],
        axis=0,
    )
    theirs, *ours = (best[:, 1, 0] - best[:, 0, 0]) / ROWS * 1e9
    for (name, (suffix, lines)), mine, ((start, _), (_, peak)) in zip(
        cases.items(), ours, best[1:], strict=True
    ):
        _, tenth = measured(*OURS, write(whole[suffix], lines, ROWS // 10))
        times = [f"{mine:,.0f}", f"{theirs:,.0f}", f"{theirs / mine:.2f}x", f"{start:.1f}"]
        yield [name, *times, f"{tenth:.0f}", f"{peak:.0f}"]


def main() -> None:
    print_setting()
    use_one_core()
    indexed = {
        "VW, indices and values": ("vw", indexed_lines("| ")),
        "libsvm, the same rows": ("svm", indexed_lines("")),
    }
    worded = {"VW, words": ("vw", worded_lines())}
    header = [f"{NONZEROS} non-zeros of 2^18", "ns per row", "VW", "VW's time over ours"]
    header += ["start-up, s", f"MB at {ROWS // 10:,} rows", f"MB at {ROWS:,}"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            header, (row for cases in (indexed, worded) for row in race(Path(folder), cases))
        )


if __name__ == "__main__":
    main()
