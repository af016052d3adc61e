"""Our losses, maps and sources as river's objects, and river's streams as our sources."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from streamlearn.adapters.sources import as_source

if TYPE_CHECKING:
    from streamlearn.adapters.losses import as_river_loss
    from streamlearn.adapters.optimizers import as_river_optimizer
    from streamlearn.adapters.pairs import as_pairs, learn_from

__all__ = ["as_pairs", "as_river_loss", "as_river_optimizer", "as_source", "learn_from"]

# A plugin that imports `as_source` must not make discovery wait for river or the engine.
_LAZY = {
    "as_pairs": "pairs",
    "as_river_loss": "losses",
    "as_river_optimizer": "optimizers",
    "learn_from": "pairs",
}


def __getattr__(name: str) -> object:
    if name in _LAZY:
        return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
