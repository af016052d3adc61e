"""A plugin kept inside one of river's objects."""

from __future__ import annotations

import functools
from typing import Any, ClassVar

from streamlearn.registry import installed_registry


class PluginHolder:
    """A mixin that builds a plugin from the attribute named `_kind`, and never pickles it."""

    _kind: ClassVar[str]

    @functools.cached_property
    def _plugin(self) -> Any:
        return installed_registry().create(self._kind, getattr(self, self._kind))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_plugin"}
