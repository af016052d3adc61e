"""Rows of a known law, for which the excess risk of a model is known too."""

from __future__ import annotations

import functools

from streamlearn import Source
from streamlearn_plugins.sources.synthetic.chains import Chain, Sticky
from streamlearn_plugins.sources.synthetic.distributions import Distribution, Family, NoiseName
from streamlearn_plugins.sources.synthetic.generator import in_streams, open_stream
from streamlearn_plugins.sources.synthetic.matrices import read_matrix
from streamlearn_plugins.sources.synthetic.problem import LinearProblem
from streamlearn_plugins.sources.synthetic.resampling import Resampler

__all__ = ["iid", "markov"]

_STAY, _FEATURES, _SCALE, _TAIL = 0.9, 500, 0.1, 2.5


def iid(
    features: int = _FEATURES,
    nonzero: int | None = None,
    inputs: Family = "bounded",
    noise: NoiseName = "student",
    scale: float = _SCALE,
    tail: float = _TAIL,
    file: str | None = None,
) -> Source:
    """Independent rows from a sparse linear truth with heavy-tailed noise, or from a file.

    The target is `truth · x + scale * noise`, or its sign if the loss is binary. The truth has
    an ℓ1 norm of 1.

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
    file
        Draw from the rows of this file instead, with replacement.
    """
    return markov(0.0, features, nonzero, inputs, noise, scale, tail, file)


def markov(
    stay: float = _STAY,
    features: int = _FEATURES,
    nonzero: int | None = None,
    inputs: Family = "bounded",
    noise: NoiseName = "student",
    scale: float = _SCALE,
    tail: float = _TAIL,
    file: str | None = None,
    matrix: str | None = None,
) -> Source:
    """The rows of iid, made dependent by a chain that keeps its state with chance `stay`.

    The state is the signs of the features and of the noise, whose sizes are always drawn afresh;
    or the row of a `file`. The stationary law is exactly that of `iid`, whatever the chain.

    Parameters
    ----------
    matrix
        A transition matrix to use instead of `stay`: a file, or rows as in `0.9 0.1/0.2 0.8`.
        The states stand for bands of the noise, from low to high, each as likely as its state.
        With no noise they are bands of the first feature, and with a `file`, of the target.
    """
    if matrix is not None and stay != _STAY:
        raise ValueError("give stay or matrix, not both.")
    chain = Sticky(stay) if matrix is None else Chain(read_matrix(matrix))
    if file is not None:
        unchanged = _FEATURES, None, "bounded", "student", _SCALE, _TAIL
        if (features, nonzero, inputs, noise, scale, tail) != unchanged:
            raise ValueError("a file takes no features, nonzero, inputs, noise, scale or tail.")
        return in_streams(Resampler(file, chain).open)
    problem = LinearProblem(
        features=features,
        nonzero=min(5, features) if nonzero is None else nonzero,
        inputs=Distribution(inputs, 1.0, tail),
        noise=Distribution("bounded", 0.0, tail)
        if noise == "none"
        else Distribution(noise, scale, tail),
    )
    return in_streams(functools.partial(open_stream, problem, chain))
