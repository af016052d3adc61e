"""A run's `--predictions` and `--rejects`, which a resumed run carries on."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from streamlearn.model import Model
from streamlearn.scoring import Answers
from streamlearn_cli.answers import answer_columns, answer_names, csv_header, csv_text
from streamlearn_cli.messages import warn
from streamlearn_cli.outputs import Output, Rejects
from streamlearn_cli.running.options import RunOptions
from streamlearn_cli.running.resuming import Unread


class RunFiles:
    """They are opened at the first input, which decides whether the saved `marks` still apply."""

    def __init__(
        self,
        options: RunOptions,
        model: Model,
        marks: Mapping[str, Any],
        stack: contextlib.ExitStack,
    ):
        self._options, self._model, self._marks, self._stack = options, model, marks, stack
        self._predictions: Output | None = None
        self._rejects = Rejects(stack, None)
        self._input: Unread | None = None
        self._has_written = False

    def begin(self, unread: Unread) -> None:
        if self._input is None:
            self._open(self._marks if unread.passed else {})
        self._input = unread
        self._rejects.begin(unread.stream, unread.passed > 0)
        if self._predictions and unread.passed and not self._predictions.is_continued:
            warn(f"The predictions leave out {unread.passed:,} rows that were read before.")
        if self._predictions and unread.last_row_again and not self._has_written:
            self._predictions.drop_last_line()

    def write(self, answers: Answers) -> None:
        assert self._input is not None
        self._has_written = True
        self._rejects.write(answers.block)
        hear = self._input.stream.answer
        if self._predictions or hear:
            columns = answer_columns(self._model, answers.predictions)
            if hear:
                hear(answers.block, columns)
            if self._predictions:
                self._predictions.write(csv_text(columns))

    def marks(self) -> Mapping[str, Any]:
        if self._input is None:
            return self._marks
        outputs = {"predictions": self._predictions, "rejects": self._rejects.output}
        return {name: output.mark() for name, output in outputs.items() if output}

    def _open(self, marks: Mapping[str, Any]) -> None:
        self._rejects = Rejects(self._stack, self._options.rejects, marks.get("rejects"))
        if path := self._options.predictions:
            self._predictions = Output(self._stack, path, marks.get("predictions"))
            if not self._predictions.is_continued:
                self._predictions.write(csv_header(answer_names(self._model)))
