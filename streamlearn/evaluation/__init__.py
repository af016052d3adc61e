"""One pass over a source, scoring each row before it is learnt."""

from streamlearn.evaluation.interval import RiskInterval
from streamlearn.evaluation.ledger import Ledger
from streamlearn.evaluation.run import Answers, Run

__all__ = ["Answers", "Ledger", "RiskInterval", "Run"]
