"""What is known in advance of the rows to forecast."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from streamlearn.array_types import Integers
from streamlearn.contracts import Block
from streamlearn.errors import DataError
from streamlearn.features.series_keys import SeriesName, series_keys, series_names
from streamlearn.features.tables import no_targets
from streamlearn.model import Model
from streamlearn.session.forecasts.spelling import TimeColumn
from streamlearn.session.forecasts.steps import local_times

_ODD = 0x2545F4914F6CDD1D


def own_features(model: Model, time: Hashable) -> list[Hashable]:
    """List the input's columns that a model uses, other than the time and the key."""
    space, derivation = model.learner.space, model.derivation
    others = {time, *model.schema.series, *derivation.columns}
    exposure = [] if model.settings.exposure is None else [model.settings.exposure]
    names = dict.fromkeys([*space.columns, *space.texts, *derivation.replaced, *exposure])
    return [name for name in names if name not in others]


class Given:
    """Rows of features, found by their time and key, or by as much of those as they have.

    `names` are the series that they name. Of rows that are alike, the last counts.
    """

    def __init__(self, block: Block, time: TimeColumn, key: Sequence[Hashable], horizon: int):
        self.columns = block.feature_names()
        self._key, self._is_timed = [c for c in key if c in self.columns], time.name in self.columns
        if not (self._key or self._is_timed):
            wanted = " or ".join(map(repr, [time.name, *key]))
            raise DataError(f"{block.origin or 'X'} has no column {wanted}, to match its rows by.")
        steps, is_wanted = np.zeros(len(block), np.int64), np.ones(len(block), bool)
        if self._is_timed:
            times = local_times(block, time.name)
            steps = time.steps.numbers_of(np.nan_to_num(times))
            is_wanted = np.isfinite(times) & (steps > 0) & (steps <= horizon)
        is_wanted[[fault.row for fault in block.faults if fault.skipped]] = False
        rows = np.flatnonzero(is_wanted)[::-1]
        self._hashes, firsts = np.unique(self._hashed(block, steps)[rows], return_index=True)
        kept = block.take(rows[firsts])
        self.names: list[SeriesName] = []
        if key and len(self._key) == len(key):
            self.names = list(set(series_names(kept, key)))
        kept = replace(kept.without([time.name, *key]), faults=(), lines=None)
        blank = Block(
            target=no_targets(1), numbers=np.full((1, len(kept.names)), np.nan), names=kept.names
        )
        self._block = Block.concat([replace(kept, target=no_targets(len(kept))), blank])
        self.unmatched = 0

    def joined(self, rows: Block, steps: Integers) -> Block:
        """Add their features to rows that have a time and a key."""
        hashes = self._hashed(rows, steps)
        places = self._hashes.searchsorted(hashes)
        is_found = (places < len(self._hashes)) & (np.append(self._hashes, 0)[places] == hashes)
        self.unmatched += int((~is_found).sum())
        features = self._block.take(np.where(is_found, places, len(self._hashes)))
        return replace(
            features,
            numbers=np.column_stack([rows.numbers, features.numbers]),
            names=[*rows.names, *features.names],
            categories={**rows.categories, **features.categories},
            zones={**features.zones, **rows.zones},
        )

    def _hashed(self, block: Block, steps: Integers) -> Integers:
        return series_keys(block, self._key) + (steps * _ODD if self._is_timed else 0)
