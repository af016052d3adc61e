"""The files that a run writes as it goes: predictions, and rejected rows."""

from __future__ import annotations

import contextlib
import csv
import io
import os
import re
import stat
import sys
from collections.abc import Mapping, Sequence
from typing import TextIO

import numpy as np

from streamlearn import DataError, Stream, UsageError
from streamlearn.evaluation import Answers, Run

_FORMULA = re.compile(r"[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def check_paths(inputs: Sequence[str], outputs: Mapping[str, str | None]) -> None:
    """Refuse a missing input, and an output that would destroy an input or another output."""
    for path in inputs:
        if path != "-" and not os.path.exists(path):
            raise DataError(f"{path}: no such file.")
    taken = {_identity(path): f"the input {path}" for path in inputs}
    for option, output in outputs.items():
        if output is None:
            continue
        identity = "-" if output == "-" else _identity(output)
        if identity in taken and identity is not None:
            raise UsageError(f"{option} {output} would overwrite {taken[identity]}.")
        taken[identity] = f"the output of {option}"


class Outputs:
    """Writes each block's lines at once, so that a reader on a pipe need not wait."""

    def __init__(
        self, stack: contextlib.ExitStack, run: Run, predictions: str | None, rejects: str | None
    ):
        self._run = run
        self._predictions, self._rejects = _open(stack, predictions), _open(stack, rejects)
        self._has_probability = bool(run.binary and run.learner.settings.loss.probability)
        self._rejects_header: str | None = None
        if self._predictions:
            self._predictions.write("prediction" + ",probability" * self._has_probability + "\n")

    def begin(self, stream: Stream) -> None:
        if self._rejects and stream.header not in (None, self._rejects_header):
            self._rejects_header = stream.header
            self._rejects.write(f"{stream.header}\n")

    def write(self, answers: Answers) -> None:
        if self._predictions:
            self._predictions.writelines(f"{line}\n" for line in self._lines(answers.predictions))
            self._predictions.flush()
        if self._rejects:
            self._rejects.writelines(f"{f.text}\n" for f in answers.block.faults if f.skipped)
            self._rejects.flush()

    def _lines(self, predictions: np.ndarray) -> list[str]:
        if binary := self._run.binary:
            negative, positive = (_cell(binary.label_at(margin)) for margin in (-1.0, 1.0))
            lines = [positive if margin > 0 else negative for margin in predictions.tolist()]
        else:
            lines = list(map(repr, predictions.tolist()))
        if self._has_probability:
            chances = self._run.learner.loss.probabilities(predictions).tolist()
            lines = [f"{label},{chance!r}" for label, chance in zip(lines, chances, strict=True)]
        for row in np.flatnonzero(np.isnan(predictions)):
            # Most readers would pass over a blank line, and lose count of the rows.
            lines[row] = "," if self._has_probability else '""'
        return lines


def _cell(label: object) -> str:
    """A label as a CSV cell that no spreadsheet takes for a formula."""
    text = str(label)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    cell = io.StringIO()
    csv.writer(cell).writerow([text])
    return cell.getvalue().removesuffix("\r\n")


def _open(stack: contextlib.ExitStack, path: str | None) -> TextIO | None:
    if path is None or path == "-":
        return None if path is None else sys.stdout
    return stack.enter_context(open(path, "w", encoding="utf-8", errors="replace", newline=""))


def _identity(path: str) -> object:
    """The same for two names of one regular file. None for a pipe or a device."""
    try:
        status = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
    except (OSError, ValueError):
        return None if path == "-" else os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
