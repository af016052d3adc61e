"""What the loops agree on with their callers, which do not import numba."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Records = NDArray[Any]

MOST_FEATURES_IN_A_LINE = 1_000_000
# Each name counts with its namespace, so this can be far more than the length of the line.
MOST_NAME_BYTES_IN_A_LINE = 32 << 20
MOST_BYTES_IN_A_NAME = 4096

# A block ends with the line that reaches any of these.
ROWS_IN_A_BLOCK, TOKENS_IN_A_BLOCK, NAME_BYTES_IN_A_BLOCK = 1 << 15, 1 << 19, 8 << 20
# Bytes are read and written many at a time, and so past the end of a text.
PADDING = 64

WITHIN = "^"

# The kinds of token. Those that are `UNSURE` are left to Python, as is a scale that is NaN.
NUMBER, CATEGORY, NAMESPACE, UNSURE, DROPPED = range(5)
# `name[:value]`. With no value, `colon` is `end`. `index` is the name as a number.
TOKEN = np.dtype(
    [(field, "i4") for field in ("start", "colon", "end", "kind")]
    + [("index", "u8"), ("value", "f8")]
)

# A line's head is `[ignored, tab] label weight initial tag`, and libsvm's query is its tag.
ROW = np.dtype(
    [
        ("start", "i8"),
        ("ignored_end", "i8"),
        ("label_start", "i8"),
        ("label_end", "i8"),
        ("numbers_end", "i8"),
        ("tag_start", "i8"),
        ("tag_end", "i8"),
        ("end", "i8"),
        ("line", "i8"),  # Counted from 0.
        ("stop", "i8"),  # The end of the row's tokens.
        ("is_too_big", "i8"),
        # Each is NaN unless it is written as a plain number.
        ("label", "f8"),
        ("weight", "f8"),
        ("initial", "f8"),
    ]
)
