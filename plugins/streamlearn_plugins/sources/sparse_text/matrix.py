"""From tokens to compressed sparse rows."""

from __future__ import annotations

import numpy as np

from streamlearn import SparseRows
from streamlearn_plugins.sources.scanning.sparse_layout import KEYS_COUNTED, SHORT, WORD_BYTES

from .scanner import Scan, compiled
from .vocabulary import Vocabulary


def matrix_of(found: Scan, vocabulary: Vocabulary, is_vw: bool) -> SparseRows:
    """The columns are positions in `vocabulary`. Each row has them in the order of their names.

    The values of a repeated name are added up. As in Vowpal Wabbit, its zeros are left out.
    """
    count = len(found.tokens)
    longest = np.diff(found.rows["stop"], prepend=0).max(initial=0)
    # Besides its bytes, a name may need a number and padding.
    words = np.empty(found.name_bytes // WORD_BYTES + SHORT * (count + 1), np.uint64)
    entries = np.zeros(longest + 1, np.int64), words, np.empty(longest), np.empty(longest, np.int64)
    order = *np.zeros((4, longest + 1), np.int64), *np.empty((2, longest + KEYS_COUNTED), np.uint32)
    table = vocabulary.with_room(count, len(words))
    starts = np.zeros(len(found.rows) + 1, np.int64)
    columns, values = np.empty(count, np.int32), np.empty(count)
    scanned = found.text, found.rows, len(found.rows), found.tokens, is_vw
    compiled("fill_matrix")(*scanned, *entries, *order, *table, starts, columns, values)
    vocabulary.catch_up()
    return SparseRows(starts, columns[: starts[-1]], values[: starts[-1]], len(vocabulary.names))
