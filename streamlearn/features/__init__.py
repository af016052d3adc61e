"""From names to the numbers by which the engine knows features."""

from streamlearn.features.blocks import BlockEncoder
from streamlearn.features.names import DEFAULT_MAX_FEATURES, Level, Missing, SparseNames
from streamlearn.features.space import FeatureSpace
from streamlearn.schema.values import split_row

__all__ = [
    "DEFAULT_MAX_FEATURES",
    "BlockEncoder",
    "FeatureSpace",
    "Level",
    "Missing",
    "SparseNames",
    "split_row",
]
