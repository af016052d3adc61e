"""The built-in solvers."""

__all__: list[str] = []
