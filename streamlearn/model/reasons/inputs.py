"""Which input column each feature comes from."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from streamlearn.array_types import Integers
from streamlearn.contracts import Block, Texts
from streamlearn.features import Missing, Vocabulary
from streamlearn.features.compiled import keys_of
from streamlearn.features.names import is_disguise, key_in, spelling_of
from streamlearn.model.model import Model

# In place of a column's number: a sparse feature that is not known to be of any.
NO_COLUMN = -1


class InputColumns:
    """Numbers a model's input `columns`, and gives the number for each dense and sparse feature.

    Of the counts, only the `common` are looked at, since naming a million would take seconds.
    """

    def __init__(self, model: Model, common: Integers):
        space, derivation = model.learner.space, model.derivation
        self._derived, self._texts = set(derivation.columns), list(derivation.replaced)
        self._lags = set(derivation.lags)
        given = [*model.schema.kinds, *space.columns, *space.texts]
        self._given = {str(name): name for name in given if name not in self._derived}
        self.columns: dict[Hashable, int] = {}
        self.dense = np.array(list(map(self.number, space.columns)), int)
        of_groups = [NO_COLUMN, *map(self.number, space.vocabulary.groups)]
        for name in self._texts:
            self.number(name)
        self.sparse = np.take(of_groups, space.vocabulary.groups_of(slice(space.vocabulary.size)))
        counts = common[self.sparse[common] == NO_COLUMN]
        names = space.vocabulary.named(counts, reveals=True)
        for feature, name in zip(counts.tolist(), names, strict=True):
            if not isinstance(name, Missing) and (column := self.source_of(name)) != name:
                self.sparse[feature] = self.number(column)

    def number(self, name: Hashable) -> int:
        """Give the number of the input column behind a column of numbers or levels."""
        if name in self._derived and name not in self._lags:
            # As in `day.weekday` and `day.holiday.US`.
            start = str(name)
            while "." in start and start not in self._given:
                start = start.rpartition(".")[0]
            name = self._given.get(start, name)
        return self.columns.setdefault(self._derived_from(name), len(self.columns))

    def source_of(self, name: Hashable) -> Hashable:
        """Name the column behind a count, such as a word or a tag. Any other is its own."""
        if (found := self._derived_from(name)) != name or not isinstance(name, str):
            return found
        return name.partition("=")[0] or name

    def _derived_from(self, name: Hashable) -> Hashable:
        """Name the text behind a word such as `note:late`, or the product behind `a*b=red`."""
        spelt = str(name)
        if "*" in spelt:
            product = "*".join(part.split("=")[0].split("^")[0] for part in spelt.split("*"))
            if product in self._derived:
                return product
        return next((text for text in self._texts if spelt.startswith(f"{text}:")), name)


def names_in(block: Block, features: Integers, vocabulary: Vocabulary) -> list[Hashable]:
    """Name some of a block's counts. A saved model lacks the rare names, but the block has them."""
    names = list(vocabulary.named(features, reveals=True))
    if not any(map(is_disguise, names)):
        return names
    own = block.feature_names()
    keys = keys_of(Texts.of(list(map(spelling_of, own))), 0)[0]
    by_key = dict(zip(keys.tolist(), own, strict=True))
    return [by_key.get(key_in(str(name)), name) if is_disguise(name) else name for name in names]
