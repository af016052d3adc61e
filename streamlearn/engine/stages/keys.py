"""A row's key: the sparse feature that most often comes back after an absence.

In a panel that is the shop, and in an hourly series the hour. The level reads its last error.
"""

from __future__ import annotations

from streamlearn.compiler.layout import Column
from streamlearn.engine.level_state import KEY_ERROR, KEY_STRUCTURE, KEYS, Level

# A row with more sparse values is a text or a bag of tags, and has no key.
_MOST_ENTRIES = 16
# The `rows` of a key that has come once. It may be an identifier, so its target is not kept.
_ONCE = 2.0


def read_key(level: Level, count: int, features: Column[int], structure: float) -> None:
    """Set the key's inputs: its last error, and its last structure less the row's."""
    keys, most = level.keys.key, 0.0
    for entry in range(count if count <= _MOST_ENTRIES and level.keys.count else 0):
        key = keys[features[entry] % KEYS]
        has_recurred = key.feature == features[entry] and key.rows > _ONCE
        if has_recurred and key.returns > most * key.rows:
            most = key.returns / key.rows
            level.inputs[KEY_ERROR] = key.error
            level.inputs[KEY_STRUCTURE] = key.structure - structure


def update_keys(
    level: Level, count: int, features: Column[int], row: int, structure: float, error: float
) -> None:
    """Record the row's error and structure under each of its sparse features."""
    keys = level.keys.key
    for entry in range(count if count <= _MOST_ENTRIES and level.keys.count else 0):
        key = keys[features[entry] % KEYS]
        if key.feature != features[entry]:
            # It must earn its place against features that have always come back.
            key.feature, key.returns, key.rows = features[entry], 0.0, 1.0
        key.returns += key.last_row != row - 1
        key.rows += 1.0
        key.last_row, key.structure, key.error = row, 0.0, 0.0
        if key.rows > _ONCE:
            key.structure, key.error = structure, error
