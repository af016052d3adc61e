"""Linear fits to rows that are all in memory: blocks → cells → a design matrix → a solver."""

from streamlearn.batch.dataset import Dataset, Gatherer
from streamlearn.batch.regressor import BatchRegressor
from streamlearn.batch.solving import solve

__all__ = ["BatchRegressor", "Dataset", "Gatherer", "solve"]
