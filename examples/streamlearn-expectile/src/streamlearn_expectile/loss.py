"""The expectile loss."""

from streamlearn import Loss


def expectile(level: float = 0.5) -> Loss:
    """Tilted squared error. Estimates an expectile of the target."""
    check_level(level)

    def tilt(y: float, p: float) -> float:
        return level if p < y else 1.0 - level

    steepest = 2.0 * max(level, 1.0 - level)
    return Loss(
        value=lambda y, p: tilt(y, p) * (p - y) * (p - y),
        gradient=lambda y, p: 2.0 * tilt(y, p) * (p - y),
        c1=0.0,
        c2=steepest,
        rho=steepest,
    )


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, not {level}.")
