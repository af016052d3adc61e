"""Merges saved models."""

from __future__ import annotations

from collections.abc import Sequence

from streamlearn.errors import UsageError
from streamlearn.merging.models import merge_runs
from streamlearn.registry import installed_registry
from streamlearn.store import ModelFile
from streamlearn.store.saving import run_tree


def merge_files(paths: Sequence[str]) -> ModelFile:
    """The merged model, not yet written. It has read every input that any of them has."""
    registry, files = installed_registry(), [ModelFile(path) for path in paths]
    first = files[0]
    settings = first.settings(registry)
    for file in files[1:]:
        for key in first.differences(registry, file.options):
            raise UsageError(
                f"{file.path} has {key} {file.options[key]!r} and {first.path} has "
                f"{first.options[key]!r}. Only models with the same settings can be merged."
            )
    targets = list(dict.fromkeys(file.reading.target for file in files if file.reading.target))
    if len(targets) > 1:
        raise UsageError(f"These models predict different targets: {targets[0]!r}, {targets[1]!r}.")
    merged = merge_runs([file.run(settings) for file in files])
    bookmarks = [mark for file in files for mark in file.bookmarks]
    inputs = {"bookmarks": bookmarks, "positions": []}
    return ModelFile("the merged model", run_tree(merged, first.reading, inputs=inputs))
