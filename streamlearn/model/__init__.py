"""A model: its settings, its head for the kind of target, and the learners that run the engine."""

from streamlearn.features import Level, Missing
from streamlearn.model.coefficients import Coefficient, Coefficients, Tail
from streamlearn.model.head import Columns, Head
from streamlearn.model.label_head import LabelHead
from streamlearn.model.learner import Learner
from streamlearn.model.model import Model
from streamlearn.model.settings import Settings

__all__ = [
    "Coefficient",
    "Coefficients",
    "Columns",
    "Head",
    "LabelHead",
    "Learner",
    "Level",
    "Missing",
    "Model",
    "Settings",
    "Tail",
]
