"""Metrics beside baselines, and the count of rows that could not be used."""

from streamlearn.scoring.books import Answers, Books
from streamlearn.scoring.interval import DEFAULT_DELTA, RiskInterval
from streamlearn.scoring.label_scores import LabelScores
from streamlearn.scoring.ledger import Ledger, UnusableError
from streamlearn.scoring.number_scores import NumberScores
from streamlearn.scoring.residuals import Residuals
from streamlearn.scoring.scores import Scores

__all__ = [
    "DEFAULT_DELTA",
    "Answers",
    "Books",
    "LabelScores",
    "Ledger",
    "NumberScores",
    "Residuals",
    "RiskInterval",
    "Scores",
    "UnusableError",
]
