"""Merges saved models."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

from streamlearn.errors import DataWarning, UsageError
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
    reading = next((file.reading for file in files if file.reading.target), first.reading)
    _warn_of_overlaps(files)
    merged = merge_runs([file.run(settings) for file in files])
    positions = {name: place for file in files for name, place in file.positions.items()}
    inputs = {
        "bookmarks": [mark for file in files for mark in file.bookmarks],
        "positions": [list(item) for item in positions.items()],
    }
    return ModelFile("the merged model", run_tree(merged, reading, inputs=inputs))


def _warn_of_overlaps(files: Sequence[ModelFile]) -> None:
    kinds = [file.kinds() for file in files]
    mixed = {name for k in kinds for name in k.numeric} & {name for k in kinds for name in k.text}
    for name in sorted(mixed):
        message = f"{name!r} is text in one model and numbers in another, so its levels are unused."
        warnings.warn(message, DataWarning, stacklevel=3)
    readers: dict[object, ModelFile] = {}
    for file in files:
        read = {str(mark["digests"]): mark["name"] for mark in file.bookmarks}
        for key, name in {**read, **{name: name for name in file.positions}}.items():
            if (other := readers.setdefault(key, file)) is not file:
                message = f"{other.path} and {file.path} have both read {name}, which counts twice."
                warnings.warn(message, DataWarning, stacklevel=3)
