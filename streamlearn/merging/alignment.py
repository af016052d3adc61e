"""Lines up the features of several models by name."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.engine import Engine
from streamlearn.features import SparseNames
from streamlearn.model import Learner
from streamlearn.model.snapshot import ROWS_PER_COLUMN
from streamlearn.model.warm_start import State

Array = NDArray[Any]


class Part:
    """One model. Its features are its columns and then its sparse rows; `slots` places them."""

    def __init__(self, learner: Learner, share: float, slot_of_id: Array, columns: Array):
        self.state, self.share, self.rows = learner.export(), share, learner.rows
        self.columns = columns
        ids, terms = self.state["sparse"]["id"], learner.steady_terms()
        self.in_use = slot_of_id[self.state["all_sparse"]["in_use"]]
        self.slots = np.concatenate([columns, slot_of_id[ids]])
        by_id = np.zeros(len(slot_of_id))
        by_id[terms.ids] = terms.weights[len(columns) :][: len(terms.ids)]
        self.weights = np.concatenate([terms.weights[: len(columns)], by_id[ids]])
        self.centres = np.concatenate([terms.centres[: len(columns)], np.zeros(len(ids))])
        self.intercept, self.tails = learner.steady_intercept(), learner.tails()

    def field(self, name: str) -> Array:
        return np.concatenate([self.state["columns"][name], self.state["sparse"][name]])

    def shared(self, name: str) -> Array:
        """A value that each table has one of, for each feature."""
        values = [self.state["all_columns"][name], self.state["all_sparse"][name]]
        return np.repeat(values, [len(self.columns), len(self.slots) - len(self.columns)], axis=0)


class Alignment:
    """The merged model has a slot for each column, then for each sparse id, and one for waste.

    A name that is a column in any part is a column. Those `left_out` lend only their names.
    """

    def __init__(self, learners: Sequence[Learner], left_out: Collection[Learner] = ()):
        self._learners = learners
        keys = dict.fromkeys(key for learner in learners for key in learner.space.columns)
        self.columns: dict[Hashable, int] = {key: at for at, key in enumerate(keys)}
        self.names = SparseNames(Engine.first_feature, learners[0].settings.max_features)
        if width := max(learner.space.names.positions for learner in learners):
            self.names.take_positions(width)
        self.flags = np.array([self.names.of_flag(key) for key in keys], np.int64)
        ids = [self.names.take_all(learner.space.names, keys) for learner in learners]
        self.size = len(keys) + self.names.size
        self.rows = sum(learner.rows for learner in learners if learner not in left_out)
        pairs = zip(learners, ids, strict=True)
        self.parts = [self._part(*pair) for pair in pairs if pair[0] not in left_out]

    def total(self, of: Callable[[Part], Array], combine: np.ufunc = np.add) -> Array:
        """For each slot, the sum over the parts of a value that they give each feature."""
        totals = None
        for part in self.parts:
            values = of(part)
            if totals is None:
                totals = np.zeros((self.size + 1, *values.shape[1:]), values.dtype)
            combine.at(totals, part.slots, values)
        assert totals is not None
        return totals[:-1]

    def mean(self, of: Callable[[Part], Any]) -> Any:
        """Of a value that each part has one of, weighted by rows."""
        return sum(part.share * of(part) for part in self.parts)

    def blank_state(self) -> State:
        """The names, the counts, and zeros for every feature. The rest is the largest part's."""
        largest = max(self.parts, key=lambda part: part.rows).state
        tables = {"sparse": self.names.size}
        tables |= {name: len(self.columns) * rows for name, rows in ROWS_PER_COLUMN.items()}
        tables = {name: size for name, size in tables.items() if name in largest}
        state = copy.deepcopy({k: v for k, v in largest.items() if k not in (*tables, "features")})
        for table, size in tables.items():
            state[table] = {
                name: np.zeros((size, *values.shape[1:]), values.dtype)
                for name, values in largest[table].items()
            }
        state["sparse"]["id"] = np.arange(self.names.size)
        slots = np.concatenate([part.in_use for part in self.parts])
        ids = slots[(slots >= len(self.columns)) & (slots < self.size)] - len(self.columns)
        state["all_sparse"]["in_use"] = ids[np.sort(np.unique(ids, return_index=True)[1])]
        for table in ("all_columns", "all_sparse"):
            state[table]["pending"] *= 0
        state["normaliser"]["shrink"] = np.ones_like(state["normaliser"]["shrink"])
        state["model"]["rows"] = self.rows
        state["features"] = self._features()
        for name in ("missing", "gradient_squares"):
            self.put(state, name, self.total(lambda part, name=name: part.field(name)))  # type: ignore[misc]
        return state

    def put(self, state: State, name: str, values: Array) -> None:
        state["columns"][name], state["sparse"][name] = np.split(values, [len(self.columns)])

    def _part(self, learner: Learner, ids: Array) -> Part:
        space = learner.space
        slot_of_id = np.where(ids < 0, self.size, ids + len(self.columns))
        for key, column in self.columns.items():
            if feature := space.names.known_number(key):
                # A feature that became one of the part's own columns was left behind.
                slot_of_id[feature] = self.size if key in space.columns else column
        columns = np.array([self.columns[key] for key in space.columns], np.int64)
        return Part(learner, learner.rows / self.rows, slot_of_id, columns)

    def _features(self) -> State:
        spaces = [learner.space for learner in self._learners]
        missing_text = sum((space.missing_text for space in spaces), Counter[Hashable]())
        return {
            "columns": list(self.columns),
            "names": self.names.export(),
            "window": {"rows": 0, "values": []},
            "missing_text": [list(item) for item in missing_text.items()],
        }
