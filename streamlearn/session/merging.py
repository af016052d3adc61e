"""`merge`: joins saved models, and saves the result."""

from __future__ import annotations

from collections.abc import Sequence

from streamlearn.inputs import expand_paths
from streamlearn.merging import NOT_ONE_PASS, merge_saved
from streamlearn.model import Model
from streamlearn.session.path_checks import check_paths
from streamlearn.store import save_model


def merge_files(patterns: Sequence[str], save: str | None) -> tuple[Model, str]:
    """Give the merged model, and a caution about it."""
    paths = expand_paths(patterns, repeats=True)
    check_paths(paths, {"--save": save})
    model = merge_saved(paths)
    if save:
        save_model(save, model)
    return model, NOT_ONE_PASS
