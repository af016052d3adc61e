"""The contract of a solver."""


class Problem:
    """Rows to fit."""


class Fit:
    """What a solver found."""


class Solver:
    """Fits data that is all in memory."""
