"""Names the sparse features for an export, which cannot compute the hash of a rare one."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

from streamlearn.contracts import Block
from streamlearn.features import FeatureSpace, Level
from streamlearn.features.loops.state import COUNTS
from streamlearn.model import Model

# The levels in some rows, by column. Under None are the names of their sparse features.
Sightings = Mapping[Hashable, Iterable[Hashable]]

_HASHED = re.compile(r"(?s)(?:.*\.\.\.)?<id [0-9a-f]{16}>")
_CUT_SHORT_IN_FORMAT_2 = re.compile(r"(?s).{40}\.\.\.[0-9a-f]{16}")


def sightings_in(model: Model, blocks: Iterable[Block]) -> Sightings:
    """Collect the names in some rows, as the model would read them."""
    found, space = defaultdict[Hashable, dict[Hashable, None]](dict), model.learner.space
    ids = {name for learner in model.head.learners() for name in learner.space.ids}
    for given in blocks:
        block = space.reader.read_as_written(given)
        for name in block.categories.keys() & space.texts:
            found[name].update(dict.fromkeys(block.categories[name].levels))
        for name in ids.union(space.texts).intersection(block.names):
            # The reader leaves codes as numbers if some are no levels.
            numbers = set(block.numbers[:, list(block.names).index(name)].tolist())
            found[name].update(dict.fromkeys(repr(n).removesuffix(".0") for n in numbers))
        found[None].update(dict.fromkeys(block.feature_names()))
    return found


def names_in(space: FeatureSpace, column: Hashable, seen: Sightings) -> dict[int, Hashable | None]:
    """Name each level of a column, or with None each count. One that stays a hash gets None.

    A rare name is given only if it was `seen`, even where the model still has it in memory.
    """
    vocabulary, released = space.vocabulary, space.released
    group = COUNTS if column is None else vocabulary.groups[column]
    features = vocabulary.features_in(group).tolist()
    may_be_cut = released is not None and column in released.columns
    names: dict[int, Hashable | None] = {}
    for feature, shown in zip(features, vocabulary.named(features), strict=True):
        name = shown.text if isinstance(shown, Level) else shown
        is_cut = may_be_cut and _CUT_SHORT_IN_FORMAT_2.fullmatch(str(name))
        names[feature] = None if is_cut or _HASHED.fullmatch(str(name)) else name
    if None not in names.values():
        return names
    for name in seen.get(column, ()):
        if column is None:
            feature = vocabulary.number_feature(name)
        else:
            text = released.level(vocabulary, column, str(name)) if released else str(name)
            # Any spelling that finds a level will do, as an export folds spellings too.
            feature = vocabulary.level_feature(column, text, respells=True)
        if feature in names and names[feature] is None:
            names[feature] = name
    return names
