"""A feature that is derived from two columns."""

import numpy as np
from streamlearn import Deriver


def distance(x: str = "east", y: str = "north") -> Deriver:
    """The distance of the point (x, y) from the origin."""

    def derive(table, state):
        return {"distance": np.hypot(table[x], table[y])}

    return Deriver(derive=derive)
