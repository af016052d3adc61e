"""Draws rows from the synthetic sources."""

import numpy as np

from streamlearn import Request
from streamlearn.registry import installed_registry

TRUTH = np.array([0.5, -0.5, 0.0])
SMALL = "features=3,nonzero=2"


def opened(spec, **request):
    return installed_registry().create("source", spec).open(Request(**request))


def drawn(spec, rows, **request):
    blocks = list(opened(spec, rows=rows, **request).blocks)
    targets = [2.0 * b.target.codes - 1 if request.get("task") else b.target for b in blocks]
    return np.vstack([block.numbers for block in blocks]), np.concatenate(targets)
