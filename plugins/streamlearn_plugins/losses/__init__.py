"""The built-in losses. `y` is the target and `p` the prediction.

At a kink, the absolute and hinge losses take the subgradient 0, and the pinball loss the one
from above.
"""

from streamlearn_plugins.losses.binary import hinge, logistic
from streamlearn_plugins.losses.positive import gamma, poisson, tweedie
from streamlearn_plugins.losses.regression import absolute, huber, pinball, squared

__all__ = [
    "absolute",
    "gamma",
    "hinge",
    "huber",
    "logistic",
    "pinball",
    "poisson",
    "squared",
    "tweedie",
]
