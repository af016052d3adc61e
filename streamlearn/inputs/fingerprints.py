"""Short hashes of single rows, which are the same wherever in an input a row stands."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.contracts import Block
from streamlearn.inputs.blocks import is_unlearnt
from streamlearn.inputs.digest import feature_hashes, target_hashes

# `features` is the hash that the `row` would have without its target. A skipped row has zeros.
FINGERPRINT = np.dtype([("row", np.uint32), ("features", np.uint32), ("is_gap", bool)])
Fingerprints = NDArray[Any]


def fingerprints(block: Block) -> Fingerprints:
    """Give the fingerprint of each row."""
    found = np.zeros(len(block), FINGERPRINT)
    found["features"] = feature_hashes(block)
    found["row"] = found["features"] + target_hashes(block)
    found[[fault.row for fault in block.faults if fault.skipped]] = 0
    found["is_gap"] = is_unlearnt(block)
    return found
