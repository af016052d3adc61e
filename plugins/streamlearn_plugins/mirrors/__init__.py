"""The built-in mirror maps."""

from streamlearn_plugins.mirrors.entropic import entropy, simplex
from streamlearn_plugins.mirrors.norms import adaptive, euclidean, pnorm

__all__ = ["adaptive", "entropy", "euclidean", "pnorm", "simplex"]
