"""Streaming linear models by stochastic mirror descent.

The names in `__all__` are the public interface. The modules under this package are private.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from streamlearn.adapters import as_source
from streamlearn.contracts import (
    Block,
    Categories,
    Deriver,
    Fault,
    Fit,
    Geometry,
    Law,
    Loss,
    Mirror,
    Problem,
    Removed,
    Request,
    Solver,
    Source,
    SparseRows,
    Stream,
    Table,
    Texts,
    is_missing,
)
from streamlearn.errors import (
    DataError,
    DataWarning,
    DivergenceError,
    PluginError,
    SlowPluginWarning,
    StreamlearnError,
    UsageError,
)
from streamlearn.hookspecs import hookimpl

if TYPE_CHECKING:
    from streamlearn.adapters.backtests import backtest
    from streamlearn.adapters.pairs import evaluate
    from streamlearn.batch import BatchRegressor
    from streamlearn.compiler.kernels import load_kernel
    from streamlearn.estimators import SMDClassifier, SMDRegressor, load
    from streamlearn.estimators.bandit import SMDBandit
    from streamlearn.serving.rollback import restore
    from streamlearn.sharding.estimator import learn_shards
    from streamlearn.store.restoring import versions

__all__ = [
    "BatchRegressor",
    "Block",
    "Categories",
    "DataError",
    "DataWarning",
    "Deriver",
    "DivergenceError",
    "Fault",
    "Fit",
    "Geometry",
    "Law",
    "Loss",
    "Mirror",
    "PluginError",
    "Problem",
    "Removed",
    "Request",
    "SMDBandit",
    "SMDClassifier",
    "SMDRegressor",
    "SlowPluginWarning",
    "Solver",
    "Source",
    "SparseRows",
    "Stream",
    "StreamlearnError",
    "Table",
    "Texts",
    "UsageError",
    "as_source",
    "backtest",
    "evaluate",
    "hookimpl",
    "is_missing",
    "learn_shards",
    "load",
    "load_kernel",
    "restore",
    "versions",
]


# These import river or SciPy, which plugins and the command line have no need to wait for.
_LAZY = {
    "BatchRegressor": "streamlearn.batch",
    "SMDBandit": "streamlearn.estimators.bandit",
    "SMDClassifier": "streamlearn.estimators",
    "SMDRegressor": "streamlearn.estimators",
    "backtest": "streamlearn.adapters.backtests",
    "evaluate": "streamlearn.adapters.pairs",
    "learn_shards": "streamlearn.sharding.estimator",
    "load": "streamlearn.estimators",
    "load_kernel": "streamlearn.compiler.kernels",
    "restore": "streamlearn.serving.rollback",
    "versions": "streamlearn.store.restoring",
}


def __getattr__(name: str) -> object:
    if name in _LAZY:
        return getattr(importlib.import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'streamlearn' has no attribute {name!r}")
