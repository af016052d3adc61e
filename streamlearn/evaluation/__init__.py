"""One pass over a source, scoring each row before it is learnt."""

from streamlearn.evaluation.run import Answers, Run

__all__ = ["Answers", "Run"]
