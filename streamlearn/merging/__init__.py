"""Joins models that learnt from different rows. The result is not that of one sequential pass."""

from streamlearn.merging.files import merge_saved
from streamlearn.merging.models import NOT_ONE_PASS, merge_models

__all__ = ["NOT_ONE_PASS", "merge_models", "merge_saved"]
