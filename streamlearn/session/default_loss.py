"""Chooses the loss when none is named, by a look at the first targets."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamlearn.contracts import Block, Categories
from streamlearn.errors import StreamlearnError, UsageError
from streamlearn.inputs import History
from streamlearn.inputs.byte_stream import looking_ahead
from streamlearn.inputs.formats import first_blocks
from streamlearn.registry import installed_registry
from streamlearn.schema import Judge, Notation, Numbers, Schema, Text
from streamlearn.session.reading import Reading, is_number
from streamlearn.session.session import Session

# A file whose targets are still all 0 or 1 is read this far, for a count or an amount among them.
_MOST_ROWS = 100_000
# A block of fewer rows than this is short.
_BULK = 1000
_FLAGS = ({0.0, 1.0}, {-1.0, 1.0})


@dataclass(frozen=True)
class DefaultLosses:
    """The losses to choose from when none is named."""

    for_numbers: str
    for_labels: str
    for_chances: str  # a blend's, where the target is 0 or 1 and so the forecasts are chances

    def choose(self, reading: Reading, settings: Mapping[str, Any]) -> tuple[str, str]:
        """Choose a loss. If it is the one for labels, give the reason too."""
        if settings["positive"] is not None or settings["balanced"]:
            return self.for_labels, "as the options ask"
        if settings["interval"]:
            return self.for_numbers, ""
        if otherwise := reading.otherwise:
            # A source cannot be looked at beforehand.
            is_flag = not reading.data and otherwise in ("-1", "0", "1")
            if is_flag or not is_number(otherwise):
                return self.for_labels, "as --otherwise is a label"
        return self._by_targets(reading, settings) if reading.data else (self.for_numbers, "")

    def choose_for_source(self, session: Session, settings: Mapping[str, Any]) -> tuple[str, str]:
        """Choose again, now that a source is open for numbers.

        Only a source whose first targets may be labels is opened a second time, to look at them.
        """
        if session.reading.data or session.first.position:
            return self.for_numbers, ""
        first = session.first_block()
        if first is None or isinstance(first.target, Categories):
            return self.for_numbers, ""
        # A target that is text has become NaN.
        if not np.isin(np.nan_to_num(first.target), (-1, 0, 1)).all():
            return self.for_numbers, ""
        with warnings.catch_warnings(action="ignore"), session.again() as blocks:
            again = next(blocks, first[:0])
        if repr([*again[:1].to_records()]) != repr([*first[:1].to_records()]):
            raise UsageError(
                "The source's targets may be labels, and it does not give the same rows twice. "
                f"Give --loss {self.for_labels} for labels, or --loss {self.for_numbers}."
            )
        return self._by_targets(session.reading, settings)

    def _by_targets(self, reading: Reading, settings: Mapping[str, Any]) -> tuple[str, str]:
        # Whatever is wrong with the input is said when it is read in earnest.
        with warnings.catch_warnings(), looking_ahead(), contextlib.suppress(StreamlearnError):
            warnings.simplefilter("ignore")
            if what := _labels_in(reading):
                if what == "only 0 and 1" and _blends(settings):
                    return self.for_chances, ""
                return self.for_labels, f"as the target holds {what}"
        return self.for_numbers, ""


def _blends(settings: Mapping[str, Any]) -> bool:
    return "mirror" in settings and installed_registry().create("mirror", settings["mirror"]).blends


def _labels_in(reading: Reading) -> str | None:
    """Say in words what the first targets hold if they are labels, or else give None."""
    schema, values = Schema(), set[float | None]()
    schema.missing, schema.id = reading.missing and list(reading.missing), reading.id  # type: ignore[assignment]
    kind = None
    for block in _first_blocks(reading, schema):
        target = block.target
        if not isinstance(target, Categories):
            return None
        codes = target.codes[target.codes >= 0]
        if not kind:
            cells = [str(target.levels[code]) for code in codes[: Judge.sample_size].tolist()]
            kind = Judge(Notation(), {}).kinds({0: cells}).get(0)
        if isinstance(kind, Text):
            return "text"
        if kind is None:
            continue
        if not isinstance(kind, Numbers) or kind.unit:
            return None
        if kind.booleans:
            return "true and false"
        used = (kind.read(str(target.levels[code])) for code in np.unique(codes).tolist())
        for value in (value for value in used if value is not None and value == value):
            values.add(value)
            if not any(values <= flags for flags in _FLAGS):
                return None
        if values in _FLAGS and not reading.has_files:
            break
    if reading.id and reading.otherwise:
        # The log may report one label alone, and its first may be yet to come.
        values.add(float(reading.otherwise))
        values.add(0.0 if values == {1.0} else 1.0)
    elif reading.id and values == {1.0}:
        return "only 1"
    return f"only {min(values):g} and 1" if values in _FLAGS else None  # type: ignore[type-var]


def _first_blocks(reading: Reading, schema: Schema) -> Iterator[Block]:
    """Give the first blocks. Stop at a pipe's short one, whose writer may await an answer."""
    rows = min(reading.rows or _MOST_ROWS, _MOST_ROWS)
    request = replace(reading.request("binary", schema, History(), True), rows=rows)
    for block in first_blocks(reading.paths, reading.spec, request):
        yield block
        if not reading.has_files and len(block) < _BULK:
            return
