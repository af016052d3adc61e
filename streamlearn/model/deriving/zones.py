"""The zone in which a date's calendar is read, so that one instant has one answer."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.features.times import carried_on

_FIRST_ROWS, _SUMMER_TIME = 32, 3600.0


@dataclass(frozen=True)
class LearntZones:
    """The zones of one column's learnt `rows`, in seconds east of UTC, from the first.

    A date in any other zone is read in the `latest` of those. But a row that is learnt may bring in
    summer time, and a column whose first rows come from far-apart zones is read as it is written.
    """

    zones: tuple[float, ...] = ()
    latest: float = 0.0
    rows: int = 0

    def applied(self, written: Floats, is_learnt: bool) -> Floats:
        """Give the zone in which to read each of the next rows."""
        if not (self.zones or is_learnt) or (is_kept := self._are_kept(written, is_learnt)).all():
            return written
        if is_learnt:
            return carried_on(np.where(is_kept, written, np.nan), self.latest)
        return np.where(is_kept, written, self.latest)

    def after(self, written: Floats) -> LearntZones:
        """Take in some rows that were learnt."""
        if not len(written) or (self.rows >= _FIRST_ROWS and (written == self.latest).all()):
            return self
        if not len(kept := written[self._are_kept(written, is_learnt=True)]):
            return self
        zones = tuple(dict.fromkeys([*self.zones, float(kept[0]), *np.unique(kept).tolist()]))
        rows = min(self.rows + len(written), _FIRST_ROWS)
        return replace(self, zones=zones, latest=float(kept[-1]), rows=rows)

    def is_settled_on(self, zone: float) -> bool:
        """Say whether a row in this zone is read as it is written, and changes nothing."""
        return zone == self.latest and self.rows >= _FIRST_ROWS

    def _are_kept(self, written: Floats, is_learnt: bool) -> np.ndarray:
        young = written[: max(_FIRST_ROWS - self.rows, 0) if is_learnt else 0]
        known = np.append(self.zones, young)
        if (abs(known - known[:1]) > _SUMMER_TIME).any():
            return np.ones(len(written), bool)
        return abs(written - known[:1]) <= _SUMMER_TIME if is_learnt else np.isin(written, known)
