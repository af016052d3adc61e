"""The built-in solvers. Of the modules here, only `theory` is public."""

from streamlearn_plugins.solvers.factories import lad, truncated

__all__ = ["lad", "truncated"]
