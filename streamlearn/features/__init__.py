"""From names to the numbers by which the engine knows features."""

from streamlearn.features.encoder import Encoder
from streamlearn.features.names import Level, Missing
from streamlearn.features.reading import SplitRow
from streamlearn.features.space import FeatureSpace
from streamlearn.features.vocabulary import DEFAULT_MAX_FEATURES, Vocabulary
from streamlearn.schema.values import split_row

__all__ = [
    "DEFAULT_MAX_FEATURES",
    "Encoder",
    "FeatureSpace",
    "Level",
    "Missing",
    "SplitRow",
    "Vocabulary",
    "split_row",
]
