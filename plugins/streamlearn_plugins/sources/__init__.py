"""The built-in sources. Each family lists its factories in `__all__`."""

from streamlearn_plugins.sources import (
    arff,
    csv,
    excel,
    jsonl,
    kafka,
    parquet,
    river_sets,
    sparse_text,
    synthetic,
)

FAMILIES = (parquet, arff, csv, excel, jsonl, kafka, river_sets, sparse_text, synthetic)
