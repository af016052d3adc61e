"""A model: its settings, its head for the kind of target, and the learners that run the engine."""

from streamlearn.model.coefficients import Coefficient, Coefficients, Tail
from streamlearn.model.heads.label_head import LabelHead
from streamlearn.model.learner import Learner
from streamlearn.model.model import Model
from streamlearn.model.settings import Settings

__all__ = ["Coefficient", "Coefficients", "LabelHead", "Learner", "Model", "Settings", "Tail"]
