"""A model in memory that answers requests, as `predict` answers files."""

from __future__ import annotations

import functools
from typing import Any

from streamlearn.array_types import Floats
from streamlearn.contracts import Block
from streamlearn.errors import DataError
from streamlearn.model import LabelHead, Model
from streamlearn.model.reasons.explaining import explain_row, largest_reasons, require_reasons
from streamlearn.model.vetting.lacking import used_columns
from streamlearn.phrases import some_of
from streamlearn.registry import installed_registry
from streamlearn.serving.bodies import Row, mentions, parse_rows, read_rows, refusal
from streamlearn.serving.mappings import Mappings
from streamlearn.serving.traffic import Traffic
from streamlearn.store import ModelFile
from streamlearn.summaries.inspection import describe_model

_LIST_WIDTH = 60


class Answering:
    """A read-only served model. A lag sees the saved rows, and those of its own request."""

    def __init__(self, file: ModelFile, traffic: Traffic | None = None):
        self.version, self.traffic = file.version, traffic or Traffic()
        self._open(file)

    @property
    def model(self) -> Model:
        return self._model

    def describe(self) -> dict[str, Any]:
        """Describe the model, as `inspect --json` does."""
        return describe_model(self.model)

    def predict(self, body: bytes, explain: int = 0) -> Row | list[Row]:
        """Answer a JSON object, or each of a list. Each answer gets up to `explain` reasons."""
        rows, is_list = parse_rows(body)
        self.traffic.add_rows("/predict", rows, body)
        # A row that has an id moves the model on, so it is explained first.
        reasons = self._reasons(rows, explain) if rows and explain else []
        answers = self._predict(rows, body) if rows else []
        for answer, own in zip(answers, reasons, strict=False):
            answer["reasons"] = own
        self.traffic.answers.extend(answers)
        return answers if is_list else answers[0]

    def _open(self, file: ModelFile) -> None:
        self._model = file.model(file.settings(installed_registry()))
        self.levels_at_start = self._model.learner.space.vocabulary.counted("met")
        self._forget_columns()

    @functools.cached_property
    def _mappings(self) -> Mappings:
        return Mappings(self._model)

    def _forget_columns(self) -> None:
        vars(self).pop("_mappings", None)

    def _predict(self, rows: list[Row], body: bytes) -> list[Row]:
        model = self.model
        # A lag looks back on the earlier rows of a list.
        are_apart = len(rows) == 1 or not model.derivation.needs_order
        if are_apart and self._mappings.admits(rows, is_labelled=False):
            return self._typed([model.answer_row(self._mappings.features(row)) for row in rows])
        blocks = self._checked(read_rows(model, rows, is_labelled=False)[0], rows)
        if model.settings.is_bandit:
            for row, (_, reason) in model.head.objections(Block.concat(blocks)).items():
                raise refusal(row, reason)
        return self.worded(model.predict(model.with_given_targets(Block.concat(blocks))))

    def _reasons(self, rows: list[Row], count: int) -> list[dict[str, float]]:
        model = self.model
        require_reasons(model)
        if len(rows) == 1 and self._mappings.admits(rows, is_labelled=False):
            *effects, _ = explain_row(model, self._mappings.features(rows[0])).items()
            return [{str(name): effect for name, effect in effects[:count] if effect}]
        block = Block.concat(self._checked(read_rows(model, rows, is_labelled=False)[0], rows))
        block, outputs = model.forecaster().answer(model.with_given_targets(block), is_last=True)
        names, sizes = (part.tolist() for part in largest_reasons(model, block, outputs, count))
        return [{name: size for name, size in row if size} for row in map(zip, names, sizes)]

    def _checked(self, blocks: list[Block], rows: list[Row]) -> list[Block]:
        """Refuse rows that lack every column of the model, being probably misspelt or wrapped."""
        schema, space = self._model.schema, self._model.learner.space
        learnt = [n for n in used_columns(self._model) if n not in (schema.target, schema.weight)]
        block = space.reader.read_block(blocks[0])
        is_known = (
            name in learnt or name in schema.kinds or space.is_numeric(name) or space.is_text(name)
            for name in (*block.names, *block.categories)
            # A flag is read as false from any row that lacks it.
            if not getattr(schema.kinds.get(name), "is_flag", False) or mentions(rows, str(name))
        )
        if learnt and not len(block.sparse.values) and not any(is_known):
            listed = some_of(list(map(repr, learnt)), _LIST_WIDTH)
            raise DataError(f"No row has any of the model's columns, which are {listed}.")
        return blocks

    def worded(self, outputs: Floats) -> list[Row]:
        """Turn a head's outputs into one JSON answer for each row."""
        columns = self._model.head.answers(outputs)
        rows = zip(*columns.values(), strict=True)
        return self._typed([dict(zip(columns, row, strict=True)) for row in rows])

    def _typed(self, answers: list[Row]) -> list[Row]:
        if isinstance(head := self._model.head, LabelHead):
            for answer in answers:
                answer["prediction"] = head.as_typed(answer["prediction"])
        return answers
