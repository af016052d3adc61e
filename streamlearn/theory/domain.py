"""A map's norms, and the set in which it keeps the weights."""

from __future__ import annotations

import math

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.contracts import Geometry, Mirror
from streamlearn.errors import UsageError


def geometry_of(mirror: Mirror) -> Geometry:
    if mirror.norm == "each":
        raise UsageError(
            "No theorem covers a map that gives each feature its own step. Choose a map with a "
            "radius, such as --mirror euclidean:radius=1."
        )
    if mirror.geometry is None:
        raise UsageError(
            "This mirror map does not declare that it is strongly convex (it has no geometry), so "
            "no theorem covers it. Give it a radius if it takes one, as in entropy:radius=1."
        )
    return mirror.geometry


def feature_exponent(mirror: Mirror) -> float:
    geometry_of(mirror)
    return float(mirror.norm)


def weight_exponent(mirror: Mirror) -> float:
    return dual_exponent(feature_exponent(mirror))


def dual_exponent(exponent: float) -> float:
    return math.inf if exponent == 1 else 1 / (1 - 1 / exponent)


def counts_features(mirror: Mirror) -> bool:
    """Say whether the map's bounds depend on how many features there are."""
    initial, size = geometry_of(mirror).initial, mirror.radius or 1.0
    return initial(size, 2) != initial(size, 2**20)


def norms(vectors: Floats, exponent: float) -> Floats:
    """Compute norms along the last axis, scaling first so that high powers do not overflow."""
    largest: Floats = abs(vectors).max(axis=-1, initial=0.0)
    if exponent == math.inf or not vectors.size:
        return largest
    shrunk = vectors / np.where(largest > 0, largest, 1.0)[..., None]
    sizes: Floats = largest * np.linalg.norm(shrunk, exponent, axis=-1)
    return sizes


def weight_norm(mirror: Mirror, weights: Floats) -> float:
    return float(norms(weights, weight_exponent(mirror)))


def into_domain(mirror: Mirror, weights: Floats) -> Floats:
    """Return `weights` if they are in the map's domain, or else a nearby point that is."""
    if (project := geometry_of(mirror).project) is not None:
        return project(weights.copy())
    size = weight_norm(mirror, weights)
    return weights * (mirror.radius / size) if mirror.radius and size > mirror.radius else weights


def norm_name(exponent: float) -> str:
    return "ℓ∞" if exponent == math.inf else f"ℓ{exponent:.3g}"
