"""What the readers in `tables` agree on with their caller, which does not import numba."""

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

# The places in the array of facts. The readers count up the last two.
SIZE, WIDTH, FEATURES, ESSENTIALS, KEYS, MOST_ROWS = range(6)
SEPARATOR, QUOTE, SEED, DISTINCT, DOUBTS = range(6, 11)

# A batch ends at either, as Python makes several objects of each distinct text.
MOST_DISTINCT, MOST_DISTINCT_IN_A_COLUMN = 1 << 16, 1 << 14
TABLE_SLOTS = 2 * MOST_DISTINCT
MOST_DOUBTS = 1 << 16
# Where a text starts and ends, its column, its code there, and its hash.
ENTRY = 5
# Text is read many bytes at a time, and so past its end.
PADDING = 32
