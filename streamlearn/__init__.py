"""Streaming linear models by stochastic mirror descent.

The names in `__all__` are the public interface. The modules under this package are private.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from streamlearn.contracts import (
    Block,
    Categories,
    Fault,
    Loss,
    Mirror,
    Request,
    Source,
    SparseRows,
    Stream,
    is_missing,
)
from streamlearn.errors import (
    DataError,
    DataWarning,
    DivergenceError,
    PluginError,
    StreamlearnError,
    UsageError,
)
from streamlearn.hookspecs import hookimpl

if TYPE_CHECKING:
    from streamlearn.estimators import SMDClassifier, SMDRegressor

__all__ = [
    "Block",
    "Categories",
    "DataError",
    "DataWarning",
    "DivergenceError",
    "Fault",
    "Loss",
    "Mirror",
    "PluginError",
    "Request",
    "SMDClassifier",
    "SMDRegressor",
    "Source",
    "SparseRows",
    "Stream",
    "StreamlearnError",
    "UsageError",
    "hookimpl",
    "is_missing",
]


def __getattr__(name: str) -> object:
    # The estimators import river, which plugins and the command line have no need to wait for.
    if name in __all__:
        return getattr(importlib.import_module("streamlearn.estimators"), name)
    raise AttributeError(f"module 'streamlearn' has no attribute {name!r}")
