"""Merges saved models."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from streamlearn.errors import UsageError, warn
from streamlearn.merging.models import merge_models
from streamlearn.model import Model
from streamlearn.registry import installed_registry
from streamlearn.store import ModelFile


def merge_saved(paths: Sequence[str]) -> Model:
    """Merge model files. The result counts as having read every input that any of them has."""
    registry, files = installed_registry(), [ModelFile(path) for path in paths]
    first = files[0]
    settings = first.settings(registry)
    for file in files:
        file.settings(registry).refuse_bandit("be merged. Learn the logs in turn, with --resume")
    for file in files[1:]:
        for key in first.differences(registry, file.options):
            raise UsageError(
                f"{file.path} has {key} {file.options[key]!r} and {first.path} has "
                f"{first.options[key]!r}. Only models with the same settings can be merged."
            )
    models = [file.model(replace(settings, positive=None)) for file in files]
    targets = list(dict.fromkeys(model.schema.target for model in models if model.schema.target))
    if len(targets) > 1:
        raise UsageError(f"These models predict different targets: {targets[0]!r}, {targets[1]!r}.")
    _warn_of_overlaps(paths, models)
    return merge_models(models)


def _warn_of_overlaps(paths: Sequence[str], models: Sequence[Model]) -> None:
    numeric, text = zip(*(model.learner.space.kinds() for model in models), strict=True)
    for name in sorted(set().union(*numeric) & set().union(*text)):
        warn(f"{name!r} is text in one model and numbers in another, so its text is unused.")
    readers: dict[object, int] = {}
    for number, model in enumerate(models):
        read = {str(mark.digests): mark.name for mark in model.history.bookmarks}
        for key, name in {**read, **{name: name for name in model.history.positions}}.items():
            if (other := readers.setdefault(key, number)) != number:
                warn(
                    f"{paths[other]} and {paths[number]} have both read {name}, which counts twice."
                )
