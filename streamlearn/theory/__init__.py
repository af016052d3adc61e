"""Step sizes and high-probability bounds for textbook stochastic mirror descent.

They hold for any loss that declares its constants and any map that declares its geometry.
"""

from streamlearn.scoring import RiskInterval
from streamlearn.theory.assumptions import Assumptions
from streamlearn.theory.guarantees import Guarantee, guarantee, rows_needed
from streamlearn.theory.regimes import REGIMES

__all__ = ["REGIMES", "Assumptions", "Guarantee", "RiskInterval", "guarantee", "rows_needed"]
