"""All of a model's state, and the one road by which rows reach the engine."""

from streamlearn.learner.binary import BinaryLearner, LabelError, Model, learner_of, new_model
from streamlearn.learner.linear import Learner
from streamlearn.learner.settings import Settings
from streamlearn.learner.terms import Tail, Term, Terms

__all__ = [
    "BinaryLearner",
    "LabelError",
    "Learner",
    "Model",
    "Settings",
    "Tail",
    "Term",
    "Terms",
    "learner_of",
    "new_model",
]
