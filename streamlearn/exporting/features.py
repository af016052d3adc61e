"""A model's features, as formulas of the columns that an export is given."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from streamlearn.errors import UsageError
from streamlearn.exporting.calendars import CalendarColumn
from streamlearn.exporting.graph import (
    GAP,
    Kind,
    Node,
    Value,
    between,
    clipped,
    column,
    filled,
    if_less,
    picked,
)
from streamlearn.exporting.levels import LevelFinder, id_finder, text_finder
from streamlearn.exporting.names import Sightings, names_in
from streamlearn.features import FeatureSpace
from streamlearn.model import Model
from streamlearn.model.effects.margin import Margin
from streamlearn.schema import Dates

# In seconds. A calendar takes a number beyond this for no date.
_FARTHEST_DATE = 1e14


class Inputs:
    """The columns that an export reads. Each is read once, however many formulas use it."""

    def __init__(self, model: Model, calendars: Mapping[Hashable, CalendarColumn]):
        self._model, self.calendars = model, calendars
        self.kinds: dict[str, Kind] = {}
        self._numbers: dict[Hashable, Value] = {}
        self._texts: dict[Hashable, Node] = {}
        self._places: dict[Hashable, Value] = {}

    def number(self, name: Hashable) -> Value:
        """Give a numeric column, with a gap for an infinity and for each code of `--missing`."""
        if calendar := self.calendars.get(name):
            return picked(self.place(name), [GAP if n is None else n for n in calendar.cells])
        if name not in self._numbers:
            kind = self._model.schema.kinds.get(name)
            if isinstance(kind, Dates):
                given = self._read(name, "time")
            else:
                given = self._read(name, "truth" if getattr(kind, "booleans", False) else "number")
            number = between(given, -sys.float_info.max, sys.float_info.max)
            for code in sorted(self._model.schema.gaps.codes):
                number = without(number, code)
            self._numbers[name] = number
        return self._numbers[name]

    def text(self, name: Hashable) -> Node:
        if name not in self._texts:
            self._texts[name] = self._read(name, "text")
        return self._texts[name]

    def place(self, name: Hashable) -> Value:
        """Give each row's position among the cells of a calendar's column."""
        if name not in self._places:
            clock, cycle, _ = self.calendars[name]
            seconds = between(self.number(clock), -_FARTHEST_DATE, _FARTHEST_DATE)
            self._places[name] = cycle(seconds + zone_of(self._model, clock))
        return self._places[name]

    def _read(self, name: Hashable, kind: Kind) -> Node:
        if str(name) in self.kinds:
            raise UsageError(
                f"The model has learnt {str(name)!r} in two ways, such as text and numbers, and an "
                "export reads a column in one. Learn it with --categorical or --numeric."
            )
        self.kinds[str(name)] = kind
        return column(str(name), kind)


class Features:
    """One learner's features. `unnamed` counts, by column, the rare ones that it leaves out."""

    def __init__(self, inputs: Inputs, space: FeatureSpace, seen: Sightings):
        self._inputs, self._space, self.number = inputs, space, inputs.number
        self.unnamed = Counter[Hashable]()
        self._finders: dict[Hashable, LevelFinder] = {}
        self._counts: dict[int, Any] = {}
        if not space.weighs_sparse:
            return
        for name in (name for name in space.texts if name not in inputs.calendars):
            levels = self._named(name, seen)
            self._finders[name] = text_finder(inputs.text(name), space, name, levels)
        for name in space.ids:
            self._finders[name] = id_finder(inputs.number(name), self._named(name, seen))
        vocabulary = space.vocabulary
        positions = {vocabulary.number_feature(at): at for at in range(vocabulary.positions)}
        self._counts = self._named(None, seen) | positions

    def by_level(self, name: Hashable, by_feature: Mapping[int, float]) -> Value:
        """Give the value of each row's level in a column, and 0 where it has none."""
        if name in self._finders:
            return self._finders[name].values(by_feature)
        if name not in self._inputs.calendars:
            return 0.0
        find, cells = self._space.vocabulary.level_feature, self._inputs.calendars[name].cells
        values = [float(by_feature.get(find(name, cell or "", True), 0.0)) for cell in cells]
        return filled(picked(self._inputs.place(name), values), 0.0)

    def sparse_parts(self, margin: Margin) -> Iterator[Value]:
        """Give what each text column and each count adds to a margin."""
        added = margin.weights * np.minimum(margin.limits, 1.0)
        for name, features in self._space.vocabulary.features_by_column().items():
            yield self.by_level(name, dict(zip(features.tolist(), added[features], strict=True)))
        for feature, name in self._counts.items():
            weight, limit = float(margin.weights[feature]), float(margin.limits[feature])
            yield filled(weight * clipped(self.number(name), -limit, limit), 0.0)

    def _named(self, name: Hashable, seen: Sightings) -> dict[int, Any]:
        names = names_in(self._space, name, seen)
        known = {feature: text for feature, text in names.items() if text is not None}
        self.unnamed += Counter({name: len(names) - len(known)})
        return known


def without(number: Value, code: float) -> Value:
    """Turn a number into a gap where it equals `code`."""
    return if_less(number, code, number, if_less(code, number, number, GAP))


def zone_of(model: Model, clock: Hashable) -> float:
    """Give the zone in which a model reads the calendar of a time that comes in UTC."""
    if not isinstance(kind := model.schema.kinds.get(clock), Dates):
        return 0.0
    learnt = model.derivation.zones_of(clock)
    return float(learnt.applied(np.zeros(1), False)[0]) if learnt.zones else kind.offset
