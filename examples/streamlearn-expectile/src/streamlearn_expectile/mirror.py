"""The map `|w|₂² / 2 + threshold |w|₁`, whose link is the soft threshold."""

import math

import numpy as np
from streamlearn import Geometry, Mirror


def shrink(threshold: float = 4.0) -> Mirror:
    """Gradient descent in which a weight stays 0 until its gradients add up to `threshold`."""
    if not 0 <= threshold < math.inf:
        raise ValueError(f"threshold must be finite and at least 0, not {threshold}.")
    return Mirror(
        norm=2,
        to_primal=lambda theta: theta - min(max(theta, -threshold), threshold),
        to_dual=lambda weight: weight + math.copysign(threshold, weight) if weight else 0.0,
        slope=lambda weight: 1.0,
        unit=lambda features: 10.0 / features,
        geometry=geometry(threshold),
    )


def geometry(threshold: float) -> Geometry:
    def divergence(u: np.ndarray, theta: np.ndarray) -> float:
        w = theta - np.clip(theta, -threshold, threshold)
        return float((u @ u + w @ w) / 2 + threshold * abs(u).sum() - theta @ u)

    def initial(size: float, features: int) -> float:
        return size**2 / 2 + threshold * math.sqrt(features) * size

    return Geometry(divergence=divergence, initial=initial)
