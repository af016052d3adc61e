"""Synthetic rows from a sparse linear truth, for which the excess risk of a model is known."""

from __future__ import annotations

from streamlearn import Source
from streamlearn_plugins.sources.synthetic.generator import open_stream
from streamlearn_plugins.sources.synthetic.laws import Law, NoiseName, Shape
from streamlearn_plugins.sources.synthetic.problem import Problem

__all__ = ["iid", "markov"]


def iid(
    features: int = 500,
    nonzero: int | None = None,
    inputs: Shape = "bounded",
    noise: NoiseName = "student",
    scale: float = 0.1,
    tail: float = 2.5,
) -> Source:
    """Independent rows from a sparse linear truth of ℓ1 norm 1, with heavy-tailed noise.

    The target is `truth · x + scale * noise`, or its sign if the loss is binary.

    Parameters
    ----------
    features, nonzero
        How many features there are, and how many of them matter: by default 5, or all if fewer.
    inputs, noise
        The laws of the features and of the noise. `bounded` is uniform on [-1, 1].
    scale
        The size of the noise.
    tail
        For `student` and `pareto`: moments exist only below this order.
    """
    return markov(0.0, features, nonzero, inputs, noise, scale, tail)


def markov(
    stay: float = 0.9,
    features: int = 500,
    nonzero: int | None = None,
    inputs: Shape = "bounded",
    noise: NoiseName = "student",
    scale: float = 0.1,
    tail: float = 2.5,
) -> Source:
    """The rows of iid, made dependent by a chain that keeps its state with chance `stay`.

    The state is the signs of the features and of the noise; their sizes are always drawn afresh.
    A jump draws new signs, so the stationary law is exactly that of `iid`, and the distance from
    it after k rows is at most `stay ** k`.
    """
    if not 0 <= stay < 1:
        raise ValueError(f"stay must be at least 0 and under 1, not {stay}.")
    problem = Problem(
        features=features,
        nonzero=min(5, features) if nonzero is None else nonzero,
        inputs=Law(inputs, 1.0, tail),
        noise=Law("bounded", 0.0, tail) if noise == "none" else Law(noise, scale, tail),
    )
    return Source(open=lambda request: open_stream(problem, stay, request))
