"""All of a model's state, and the one road by which rows reach the engine."""

from streamlearn.learner.binary import BinaryLearner, LabelError
from streamlearn.learner.linear import Learner, Term
from streamlearn.learner.settings import Settings

__all__ = ["BinaryLearner", "LabelError", "Learner", "Settings", "Term"]
