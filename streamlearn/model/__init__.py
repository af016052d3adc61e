"""All of a model's state, and the one road by which rows reach the engine."""

from streamlearn.model.binary import BinaryLearner, LabelError, Model, learner_of, new_model
from streamlearn.model.learner import Learner
from streamlearn.model.settings import Settings
from streamlearn.model.terms import Tail, Term, Terms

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
