"""How a model's input was read, so that later input is read alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The options of that name. `data` is what `format` applied to; see also `Request`."""

    target: str | None = None
    weight: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    format: str | None = None
    data: Sequence[str] = ()
    conventions: Sequence[Sequence[str]] = ()
    source: str | None = None
    seed: int = 0
