"""The learner as river estimators."""

from streamlearn.estimators.classifier import SMDClassifier
from streamlearn.estimators.loading import load
from streamlearn.estimators.regressor import SMDRegressor

__all__ = ["SMDClassifier", "SMDRegressor", "load"]
