"""One pass over a source, scoring each row before it is learnt."""

from streamlearn.scoring.interval import RiskInterval
from streamlearn.scoring.ledger import Ledger
from streamlearn.scoring.run import Answers, Run

__all__ = ["Answers", "Ledger", "RiskInterval", "Run"]
