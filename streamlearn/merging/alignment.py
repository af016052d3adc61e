"""Lines up the features of several models by name."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.engine import Engine
from streamlearn.engine.loop import features_in_use, touched_features
from streamlearn.engine.memory import Memory, State
from streamlearn.features import FeatureSpace, Vocabulary
from streamlearn.features.released_names import ReleasedNames
from streamlearn.model import Learner
from streamlearn.model.named_loop import NamedLoop

Array = NDArray[Any]


class JointNames:
    """The merged model's feature slots: the columns, the sparse ids, and one for discards.

    A name that is a column in any learner is a column.
    """

    def __init__(self, learners: Sequence[Learner]):
        self._learners = learners
        keys = dict.fromkeys(key for learner in learners for key in learner.space.columns)
        self.columns: dict[Hashable, int] = {key: at for at, key in enumerate(keys)}
        limit = max(int(learner.space.vocabulary.table["limit"]) for learner in learners)
        self.names = Vocabulary(Engine.first_feature, limit)
        if width := max(learner.space.vocabulary.positions for learner in learners):
            self.names.take_positions(width)
        self.flags = np.array([self.names.flag_of(key) for key in keys], np.int64)
        ids = [self.names.take_all(learner.space.vocabulary, keys) for learner in learners]
        self.names.set_limit(limit)
        self.size = len(keys) + self.names.size
        # For each learner's names: the slot of each sparse id.
        self.slots = {
            learner.space: self._slots(learner.space, own)
            for learner, own in zip(learners, ids, strict=True)
        }

    def features(self) -> State:
        """Give the state of the merged model's `FeatureSpace`."""
        spaces = [learner.space for learner in self._learners]
        released = [space.released for space in spaces if space.released]
        texts = {key: None for space in spaces for key in space.texts}
        return {
            "columns": list(self.columns),
            "texts": [key for key in texts if key in self.names.groups],
            "ids": list({key: None for space in spaces for key in space.ids}),
            "vocabulary": self.names.export(),
            "released": ReleasedNames.joined(released)._asdict() if released else None,
            "window": {"features": np.zeros(0, np.int64), "values": np.zeros(0)},
        }

    def _slots(self, space: FeatureSpace, ids: Array) -> Array:
        slot_of_id = np.where(ids < 0, self.size, ids + len(self.columns))
        for key, column in self.columns.items():
            if feature := space.vocabulary.number_feature(key):
                # A feature that became one of the part's own columns was left behind.
                slot_of_id[feature] = self.size if key in space.columns else column
        return slot_of_id


class Part:
    """One loop to merge. `slots` places its columns and then its sparse `ids`."""

    def __init__(self, named: NamedLoop, share: float, joint: JointNames):
        self.loop, self.model = named.loop, named.loop.home
        self.dense, self.sparse = self.model.parts["dense"], self.model.parts["sparse"]
        self.share, self.rows = share, named.rows
        self.columns = np.array([joint.columns[key] for key in named.space.columns], np.int64)
        slot_of_id, count = joint.slots[named.space], len(self.columns)
        self.ids, terms = touched_features(self.model), named.steady_coefficients()
        self.in_use = slot_of_id[features_in_use(self.model)]
        self.slots = np.concatenate([self.columns, slot_of_id[self.ids]])
        by_id = np.zeros(len(slot_of_id))
        by_id[terms.ids] = terms.weights[count:][: len(terms.ids)]
        self.weights = np.concatenate([terms.weights[:count], by_id[self.ids]])
        self.centres = np.concatenate([terms.centres[:count], np.zeros(len(self.ids))])
        self.intercept, self.tails = named.steady_intercept(), named.tails()

    def field(self, name: str) -> Array:
        """Give a field for each feature. It is 0 in a table that lacks it."""
        dense = self.dense[name] if name in self.dense.fields else np.zeros(len(self.columns), int)
        return np.concatenate([dense, self.sparse[name][self.ids]])

    def shared(self, name: str) -> Array:
        """Give a value that each table has one of, for each feature."""
        values = [self.dense[name], self.sparse[name]]
        return np.repeat(values, [len(self.columns), len(self.ids)], axis=0)


class Alignment:
    """Some loops, lined up in the slots of their joint names."""

    def __init__(self, joint: JointNames, loops: Sequence[NamedLoop]):
        self.columns, self.names, self.size = joint.columns, joint.names, joint.size
        self.rows = sum(named.rows for named in loops)
        self.parts = [Part(named, named.rows / self.rows, joint) for named in loops]

    def total(self, of: Callable[[Part], Array], combine: np.ufunc = np.add) -> Array:
        """Sum over the parts, for each slot, the values that `of` gives their features."""
        totals = None
        for part in self.parts:
            values = of(part)
            if totals is None:
                totals = np.zeros((self.size + 1, *values.shape[1:]), values.dtype)
            combine.at(totals, part.slots, values)
        assert totals is not None
        return totals[:-1]

    def in_use(self) -> Array:
        """List the sparse ids that any part uses, in the order that they came."""
        slots = np.concatenate([part.in_use for part in self.parts])
        ids = slots[(slots >= len(self.columns)) & (slots < self.size)] - len(self.columns)
        in_use: Array = ids[np.sort(np.unique(ids, return_index=True)[1])]
        return in_use

    def put(self, model: Memory, name: str, values: Array) -> None:
        """Write a value for each slot into those of the merged model's tables that have it."""
        dense, sparse = np.split(values, [len(self.columns)])
        if name in model.parts["dense"].fields:
            model.parts["dense"][name] = dense
        # Pages that are never written cost no memory.
        if sparse.any():
            model.parts["sparse"][name][: len(sparse)] = sparse
