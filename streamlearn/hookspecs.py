"""The five hooks. Each is called once, at discovery, and returns `{name: factory}`.

A factory's keyword arguments are what a spec such as `pinball:0.9` fills in. Their annotations
say how the text is converted, and the first line of its docstring is shown to users.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from streamlearn.contracts import Deriver, Loss, Mirror, Solver, Source

PROJECT = "streamlearn"

hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


@_hookspec
def streamlearn_losses() -> Mapping[str, Callable[..., Loss]]:
    """Offer losses."""
    raise NotImplementedError


@_hookspec
def streamlearn_mirrors() -> Mapping[str, Callable[..., Mirror]]:
    """Offer mirror maps."""
    raise NotImplementedError


@_hookspec
def streamlearn_sources() -> Mapping[str, Callable[..., Source]]:
    """Offer sources of rows: file formats, generators and data sets."""
    raise NotImplementedError


@_hookspec
def streamlearn_solvers() -> Mapping[str, Callable[..., Solver]]:
    """Offer solvers for data that fits in memory."""
    raise NotImplementedError


@_hookspec
def streamlearn_features() -> Mapping[str, Callable[..., Deriver]]:
    """Offer derived features."""
    raise NotImplementedError
