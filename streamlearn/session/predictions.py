"""`--predictions`: a line for each input row, in the input's order."""

from __future__ import annotations

import csv
import os
import tempfile
from pathlib import Path
from typing import Any

import polars as pl

from streamlearn.array_types import Integers
from streamlearn.errors import UsageError, warn
from streamlearn.inputs.resumption import Resumption
from streamlearn.model import Model
from streamlearn.model.reasons.explaining import largest_reasons, require_reasons
from streamlearn.scoring import Answers
from streamlearn.session.csv_text import csv_frame, csv_header, csv_text
from streamlearn.session.outputs import Output
from streamlearn.session.session import Session
from streamlearn.session.unsorted import padded, sorted_texts, unsorted_text
from streamlearn.store import replacing


class Predictions:
    """Writes a model's answers as CSV. Nothing is opened until there is a line to write.

    Lines that come out of order wait, each under its place, in a file beside the output. That file
    is carried on by a resumed run, as the output itself is.
    """

    def __init__(self, session: Session, model: Model, path: str, reasons: int = 0):
        self._session, self._model, self._path = session, model, path
        self._keep = list(session.reading.keep)
        self._reasons = reasons
        if reasons:
            require_reasons(model)
        if clash := set(self._keep) & set(self._answer_names()):
            raise UsageError(
                f"--keep {clash.pop()} would give the output two columns of that name."
            )
        self._names = self._answer_names()
        self._output: Output | None = None
        self._unsorted: Output | None = None
        self._place: Resumption | None = None
        self._is_late = bool(model.history.unfinished)
        session.on_input = self._begin

    def write(self, answers: Answers, places: Integers | None = None) -> None:
        if not len(answers.block):
            return
        if places is None:
            self._open()
            self._widen()
        names = self._names if places is None else self._answer_names()
        columns = self._model.head.answers(answers.outputs, answers.blind)
        columns |= self._reason_columns(answers)
        blank = [None] * len(answers.block)
        kept = [answers.block.carried[name] for name in self._keep]
        frame = csv_frame([*kept, *(columns.get(name, blank) for name in names)])
        if places is None:
            self._open().write(csv_text(frame))
        else:
            self._open_unsorted().write(unsorted_text(frame, places, len(names)))

    def finish(self) -> None:
        """Put any lines that wait in order."""
        waiting = self._unsorted or (self._mark("unsorted") and self._open_unsorted())
        self._open()
        self._widen()
        if not waiting:
            return
        self._unsorted = None
        for text in sorted_texts(waiting.path, self._names):
            self._open().write(text)
        waiting.close()
        os.unlink(waiting.path)
        self._model.history.outputs.pop("unsorted", None)

    def marks(self) -> dict[str, Any]:
        outputs = {"predictions": self._output, "unsorted": self._unsorted}
        return {name: output.mark() for name, output in outputs.items() if output}

    def _answer_names(self) -> list[str]:
        return [*self._model.head.answer_names(), *self._reason_names()]

    def _reason_names(self) -> list[str]:
        return [f"{word}_{at + 1}" for at in range(self._reasons) for word in ("reason", "effect")]

    def _reason_columns(self, answers: Answers) -> dict[str, Any]:
        if not self._reasons:
            return {}
        names, effects = largest_reasons(self._model, answers.block, answers.outputs, self._reasons)
        columns = []
        for own, sizes in zip(names.T, effects.T, strict=True):
            columns += [own.tolist(), pl.Series(sizes).replace(0.0, None)]
        return dict(zip(self._reason_names(), columns, strict=True))

    def _mark(self, name: str) -> Any:
        return self._model.history.outputs.get(name)

    def _begin(self, place: Resumption) -> None:
        if self._output is None and (self._place is None or not self._session.ledger.rows_read):
            self._place = place

    def _open(self) -> Output:
        if self._output is None:
            self._output = output = Output(self._session, self._path, self._mark("predictions"))
            if not output.is_continued:
                self._names = self._answer_names()
                output.write(csv_header([*self._keep, *self._names]))
                if (passed := self._session.passed) and self._session.request.labelled:
                    warn(f"The predictions leave out {passed:,} rows that were read before.")
            else:
                self._names = _answer_names_in(self._path)
                if self._place and self._place.repeats_last_row:
                    output.drop_last_line()
        return self._output

    def _open_unsorted(self) -> Output:
        if self._unsorted is None:
            path = Path(self._path)
            if self._path == "-" or (path.exists() and not path.is_file()):
                folder = self._session.enter_context(tempfile.TemporaryDirectory())
                path = Path(folder, "predictions")
            path = path.with_name(f".{path.name}.unsorted")
            self._unsorted = Output(self._session, str(path), self._mark("unsorted"))
            if self._is_late and not self._unsorted.is_continued:
                raise UsageError(
                    "The run that stopped left no predictions to carry on. Give the same "
                    "--predictions as it had, or none."
                )
        return self._unsorted

    def _widen(self) -> None:
        """Write the file again under a new header, if a new label has added a column."""
        names, output = self._answer_names(), self._open()
        if names == self._names:
            return
        if not os.path.isfile(self._path) or self._path == "-":
            warn("A label came after the header was written, so it has no column of probabilities.")
            return
        output.close()
        with replacing(self._path) as new, open(self._path, "rb") as old:
            lines = _records(old)
            next(lines)
            new.write(csv_header([*self._keep, *names]).encode())
            for line in lines:
                new.write(f"{padded(line[:-1].decode(), len(self._names), names)}\n".encode())
        self._names, self._output = names, Output(self._session, self._path, output.mark_now())


def _answer_names_in(path: str) -> list[str]:
    """Read the header of a file that is carried on, which may be from before some labels."""
    with open(path, encoding="utf-8", newline="") as file:
        header = next(csv.reader(file))
    return header[header.index("prediction") :]


def _records(file: Any) -> Any:
    """Give a file's lines, joined where a quote is open."""
    record = b""
    for line in file:
        record += line
        if record.count(b'"') % 2 == 0:
            yield record
            record = b""
