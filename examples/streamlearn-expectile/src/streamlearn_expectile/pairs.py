"""A source that is made from river's `(x, y)` pairs."""

import math
import random

from streamlearn import Source
from streamlearn.adapters import as_source


def deliveries(count: int = 5000) -> Source:
    """Made-up deliveries, which take 10 minutes plus 2 to 4 for each kilometre."""

    def pairs():
        draw = random.Random(0).uniform
        for _ in range(count):
            east, north = draw(-5, 5), draw(-5, 5)
            minutes = 10 + draw(2, 4) * math.hypot(east, north)
            yield {"east": east, "north": north}, minutes

    return as_source(pairs, target="minutes")
