"""Metrics beside baselines, and the count of rows that could not be used."""

from streamlearn.scoring.books import Answers, Books
from streamlearn.scoring.interval import DEFAULT_DELTA, RiskInterval
from streamlearn.scoring.ledger import Ledger, UnusableError
from streamlearn.scoring.residuals import Residuals
from streamlearn.scoring.scores import BinaryScores, RegressionScores, Scores

__all__ = [
    "DEFAULT_DELTA",
    "Answers",
    "BinaryScores",
    "Books",
    "Ledger",
    "RegressionScores",
    "Residuals",
    "RiskInterval",
    "Scores",
    "UnusableError",
]
