"""What the readers of sparse text agree on with their callers, which do not import numba."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Records = NDArray[Any]
Words = NDArray[np.uint64]
Integers = NDArray[np.int64]

MOST_FEATURES_IN_A_LINE = 1_000_000
# Each name counts with its namespace, so this can be far more than the length of the line.
MOST_NAME_BYTES_IN_A_LINE = 32 << 20
MOST_BYTES_IN_A_NAME = 4096
ROWS_IN_A_BLOCK = 1 << 15

# The kinds of token. Those that are `UNSURE` are left to Python.
NUMBER, CATEGORY, NAMESPACE, UNSURE, DROPPED = range(5)
# `name[:value]`. With no value, `colon` is `end`. `index` is the name as a number.
TOKEN = np.dtype(
    [(field, "i4") for field in ("start", "colon", "end", "kind")]
    + [("index", "u8"), ("value", "f8")]
)
# The head is what precedes the features. `line` counts from 0, and `stop` ends the row's tokens.
# `label` is NaN unless the head is one plain number.
ROW = np.dtype(
    [(field, "i8") for field in ("start", "head_end", "end", "line", "stop", "is_too_big")]
    + [("label", "f8")]
)

WITHIN = "^"
WORD_BYTES = 8
# The words in a short name. Most names are short, and are handled with no loop.
SHORT = 2
# The items in a slot of the table of names.
SLOT = 3
# Vectors of so many keys are compared at once.
KEYS_COUNTED = 64
