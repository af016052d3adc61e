"""Only names that river exports are used, and frames are answered without its help."""

import ast
import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamlearn import SMDClassifier

ROOT = Path(__file__).parents[2]


def names_from_river():
    """Give the dotted name of all that the three packages import from river."""
    for top in ("streamlearn", "plugins", "cli"):
        sources = (path.read_text("utf-8") for path in (ROOT / top).rglob("*.py"))
        trees = (ast.parse(source) for source in sources if " river" in source)
        for node in (node for tree in trees for node in ast.walk(tree)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names = (prefix + alias.name for alias in node.names)
                yield from (name for name in names if name.startswith("river."))


def test_every_import_from_river_is_of_a_name_that_it_exports():
    names = set(names_from_river())
    assert "river.base" in names
    for name in names:
        parts = name.split(".")
        assert not any(part.startswith("_") for part in parts), name
        for at in range(2, len(parts)):
            assert parts[at] in importlib.import_module(".".join(parts[:at])).__all__, name


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_answers_are_of_the_library_that_asked(library):
    x = np.linspace(-1, 1, 200)[np.random.default_rng(0).permutation(200)]
    model = SMDClassifier().fit(pd.DataFrame({"x": x}), np.where(x > 0, "up", "down"))
    asked = pd.DataFrame({"x": [-1.0, 1.0]}, index=[7, 3])
    make = {"pandas": pd.DataFrame, "polars": pl.from_pandas, "pyarrow": pa.table}[library]
    X = make(asked if library == "pandas" else asked.reset_index(drop=True))
    labels, chances = model.predict_many(X), model.predict_proba_many(X)
    assert type(labels).__module__.startswith(library)
    assert type(chances) is type(X)
    assert np.asarray(labels).tolist() == ["down", "up"]
    assert np.asarray(chances["up"]) == pytest.approx([0, 1], abs=0.05)
    if library == "pandas":
        assert labels.index.tolist() == chances.index.tolist() == [7, 3]
