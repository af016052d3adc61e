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
    """Offer losses, for `--loss` and `loss=`. Each factory returns a `Loss`."""
    raise NotImplementedError


@_hookspec
def streamlearn_mirrors() -> Mapping[str, Callable[..., Mirror]]:
    """Offer mirror maps, for `--mirror` and `mirror=`. Each factory returns a `Mirror`."""
    raise NotImplementedError


@_hookspec
def streamlearn_sources() -> Mapping[str, Callable[..., Source]]:
    """Offer file formats, for `--format`, and other sources of rows, for `--source`.

    Each factory returns a `Source`.
    """
    raise NotImplementedError


@_hookspec
def streamlearn_solvers() -> Mapping[str, Callable[..., Solver]]:
    """Offer solvers, for `fit --solver` and `BatchRegressor`. Each factory returns a `Solver`."""
    raise NotImplementedError


@_hookspec
def streamlearn_features() -> Mapping[str, Callable[..., Deriver]]:
    """Offer derived features, for `--derive` and `derive=`. Each factory returns a `Deriver`."""
    raise NotImplementedError
