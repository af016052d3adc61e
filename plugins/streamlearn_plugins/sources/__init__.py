"""The built-in sources. Each family lists its factories in `__all__`."""

from streamlearn_plugins.sources import (
    columnar,
    delimited,
    json_lines,
    queues,
    river_sets,
    sparse_text,
    synthetic,
)

FAMILIES = (columnar, delimited, json_lines, queues, river_sets, sparse_text, synthetic)
