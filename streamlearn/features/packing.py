"""The fast path for a dictionary whose keys and levels are all known."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from streamlearn.features.values import in_order

if TYPE_CHECKING:
    from streamlearn.features.space import FeatureSpace

# Each text column is looked for in every row.
_MOST_TEXT_COLUMNS = 256
_UNPACKABLE = (KeyError, TypeError, OverflowError, struct.error)

# pack(x, target, weight): what `Engine.run_packed` takes, or None if the row needs more care.
Packer = Callable[[Mapping[Any, Any], Any, Any], bytes | None]


def new_packer(space: FeatureSpace) -> Packer:
    """It is good until the columns change, and gives what `FeatureSpace.run_row` would."""
    # NumPy's times would be packed as they are, in whatever unit they have.
    if space.has_times or len(space.names.levels) > _MOST_TEXT_COLUMNS:
        return no_packer
    engine, columns = space.engine, list(space.columns)
    texts = in_order(filter(space.is_text, space.names.levels))
    tables = [space.names.levels[key] for key in texts]
    count, entries, size = len(columns), len(texts), len(columns) + len(texts)
    numbers_of, texts_of, ones = _getter(columns), _getter(texts), (1.0,) * entries
    pack_all, look_up = engine.packer(entries, is_reused=True), dict.__getitem__
    keys = {*columns, *texts}
    absent = [space.value_if_absent(key) for key in columns]

    def pack_with_gaps(x: Mapping[Any, Any], target: Any, weight: Any) -> bytes | None:
        if not keys.issuperset(x):
            return None
        numbers = [math.nan if value is None else value for value in map(x.get, columns, absent)]
        features, gaps = [], []
        try:
            for key, table in zip(texts, tables, strict=True):
                if key in x:
                    if (text := x[key]) is None or text != text:
                        gaps.append(key)
                    else:
                        features.append(table[text])
            found = len(features)
            row = engine.packer(found)(
                count, found, target, weight, *numbers, *features, *ones[:found]
            )
        except (*_UNPACKABLE, ValueError):
            return None
        if weight:
            space.missing_text.update(gaps)
        return row

    def pack(x: Mapping[Any, Any], target: Any, weight: Any) -> bytes | None:
        if len(x) == size:
            try:
                if not entries:
                    return pack_all(count, 0, target, weight, *numbers_of(x))
                features = map(look_up, tables, texts_of(x))
                return pack_all(count, entries, target, weight, *numbers_of(x), *features, *ones)
            except _UNPACKABLE:
                pass
        return pack_with_gaps(x, target, weight) if len(x) <= size else None

    def pack_unless_coded(x: Mapping[Any, Any], target: Any, weight: Any) -> bytes | None:
        try:
            is_plain = codes.isdisjoint(x.values()) and not (weight and target in codes)
        except TypeError:
            return None
        return pack(x, target, weight) if is_plain else None

    codes = space.reader.schema.gaps.codes
    return pack_unless_coded if codes else pack


def no_packer(x: Mapping[Any, Any], target: Any, weight: Any) -> None:
    return None


def _getter(keys: Sequence[Hashable]) -> Callable[[Any], tuple[Any, ...]]:
    if len(keys) == 1:
        key = keys[0]
        return lambda x: (x[key],)
    return operator.itemgetter(*keys) if keys else lambda _: ()
