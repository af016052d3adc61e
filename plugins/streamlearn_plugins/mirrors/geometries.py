"""The divergences of the built-in maps, from which guarantees are computed."""

from __future__ import annotations

import math

import numpy as np

from streamlearn import Geometry
from streamlearn_plugins.vectors import Floats, norms


def of_squared_norm(p: float) -> Geometry:
    """Make the geometry of `|w|_p² / (2 (p - 1))`. Its conjugate is `(p - 1) |theta|_q² / 2`."""

    def divergence(u: Floats, theta: Floats) -> float:
        conjugate = (p - 1) * norms(theta, p / (p - 1)) ** 2 / 2
        return float(norms(u, p) ** 2 / (2 * (p - 1)) + conjugate - theta @ u)

    return Geometry(divergence=divergence, initial=lambda size, features: size**2 / (2 * (p - 1)))


def of_simplex() -> Geometry:
    """Make the geometry of negative entropy, whose divergence is Kullback-Leibler."""

    def project(u: Floats) -> Floats:
        descending = np.sort(u)[::-1]
        threshold = np.max((np.cumsum(descending) - 1) / np.arange(1, len(u) + 1))
        return np.maximum(u - float(threshold), 0.0)

    return Geometry(
        divergence=_relative_entropy,
        initial=lambda size, features: math.log(features),
        project=project,
    )


def of_signed_entropy(radius: float) -> Geometry:
    """Make the geometry of EG±, which keeps each weight's two signed parts on one simplex."""

    def divergence(u: Floats, theta: Floats) -> float:
        spare = max(1 - float(abs(u).sum()) / radius, 0.0) / (2 * len(u))
        parts = np.maximum(np.concatenate([u, -u]), 0.0) / radius + spare
        return radius**2 * _relative_entropy(parts, np.concatenate([theta, -theta]) / radius)

    return Geometry(
        divergence=divergence, initial=lambda size, features: radius**2 * math.log(2 * features)
    )


def _relative_entropy(u: Floats, theta: Floats) -> float:
    log_weights, used = theta - np.logaddexp.reduce(theta), u > 0
    return float(u[used] @ (np.log(u[used]) - log_weights[used]))
