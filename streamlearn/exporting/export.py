"""Exports a model, for the command line and for Python alike."""

from __future__ import annotations

import importlib.util
import os
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from streamlearn.contracts import Block
from streamlearn.errors import UsageError
from streamlearn.exporting import refusals
from streamlearn.exporting.calendars import calendars_of
from streamlearn.exporting.features import Features, Inputs
from streamlearn.exporting.formulas import label_answers, margin_formula, number_answers
from streamlearn.exporting.graph import Graph
from streamlearn.exporting.names import sightings_in
from streamlearn.model import Model
from streamlearn.model.effects.effects import effects_of
from streamlearn.store.atomic import StrPath, replacing
from streamlearn.store.row_log import refuse_model_or_log

_LIBRARIES = {"sql": "sqlglot", "onnx": "onnx"}
# How a query starts, and how an ONNX file of ours does.
_STARTS = b"WITH streamlearn_", b"\x08\t\x12\x0bstreamlearn"


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    """The options of `streamlearn export`, which are checked when they are made."""

    to: str
    output: StrPath | None = None
    dialect: str | None = None
    table: str | None = None
    keep: Sequence[str] = ()
    drop_rare: bool = False

    def __post_init__(self) -> None:
        if self.to not in _LIBRARIES:
            raise UsageError.unknown("format", str(self.to), _LIBRARIES)
        if self.to != "sql" and (self.dialect or self.table or self.keep):
            raise UsageError("--dialect, --table and --keep are for --to sql.")
        if self.output is not None:
            refuse_model_or_log("--output", self.output)
            _require_export_or_nothing(os.fspath(self.output))
        if importlib.util.find_spec(library := _LIBRARIES[self.to]) is None:
            raise UsageError(
                f"An export to {self.to} needs one more library: pip install {library}. In a clone "
                "of streamlearn, pip install '.[export]' does the same."
            )


def export_model(model: Model, options: ExportOptions, data: Iterable[Block] | None) -> str | bytes:
    """Give a query or an ONNX file, and write it to any `output`. `data` names the rare levels."""
    model.settings.refuse_bandit("be exported, as a query has no draws. Use `predict` or `serve`")
    with model.lock:
        graph = _graph_of(model, data, options.drop_rare)
    result: str | bytes
    if options.to == "sql":
        from streamlearn.exporting.to_sql import sql_of

        result = sql_of(graph, options.dialect or "sqlite", options.table or "data", options.keep)
    else:
        from streamlearn.exporting.to_onnx import onnx_of

        result = onnx_of(graph)
    if options.output is not None:
        with replacing(options.output) as file:
            file.write(result.encode() if isinstance(result, str) else result)
    return result


def _graph_of(model: Model, data: Iterable[Block] | None, drop_rare: bool) -> Graph:
    calendars = calendars_of(model)
    refusals.require_expressible(model, calendars)
    effects, inputs = effects_of(model), Inputs(model, calendars)
    seen = sightings_in(model, data or ())
    main, *others = (Features(inputs, learner.space, seen) for learner in model.head.learners())
    unnamed = Counter[Hashable]()
    for features in (main, *others):
        unnamed |= features.unnamed
    refusals.check_rare_names(unnamed, drop_rare, has_data=data is not None)

    margins = [margin_formula(margin, main) for margin in effects.margins]
    if effects.labels:
        answers = label_answers(list(map(str, model.head.labels.answers)), margins)  # type: ignore[attr-defined]
    else:
        sides = list(map(margin_formula, effects.sides, others))
        exposure = 1.0 if (name := model.settings.exposure) is None else inputs.number(name)
        answers = number_answers(effects, margins[0], sides, exposure)
    if not inputs.kinds:
        raise UsageError("The model has no features, so there is nothing to export.")
    refusals.warn_of_differences(model, calendars)
    return Graph(inputs.kinds, dict(zip(model.head.answer_names(), answers, strict=False)))


def _require_export_or_nothing(path: str) -> None:
    if os.path.isfile(path) and not path.lower().endswith((".sql", ".onnx")):
        with open(path, "rb") as file:
            if (start := file.read(max(map(len, _STARTS)))) and not start.startswith(_STARTS):
                raise UsageError(f"--output {path} would overwrite a file that is not an export.")
