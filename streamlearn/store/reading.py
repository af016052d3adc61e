"""How a model's input was read, so that later input is read alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The options of that name. `suffix` is that of the files to which `format` applied."""

    target: str | None = None
    weight: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    format: str | None = None
    suffix: str = ""
    source: str | None = None
    seed: int = 0
