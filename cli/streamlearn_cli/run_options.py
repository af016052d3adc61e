"""What `streamlearn run` was asked, and what a resumed model adds to that."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from streamlearn import UsageError
from streamlearn.learner import Settings
from streamlearn.registry import Registry
from streamlearn.store import ModelFile
from streamlearn_cli.messages import warn
from streamlearn_cli.options import DEFAULT_SOURCE
from streamlearn_cli.paths import check_paths
from streamlearn_cli.reading import DataOptions

_FLAGS = {"fit_intercept": "no_intercept", "average": "no_average"}


@dataclass(frozen=True, kw_only=True)
class RunOptions(DataOptions):
    given: frozenset[str]  # the fields that the user set
    loss: str
    mirror: str
    step: str
    no_intercept: bool
    no_average: bool
    max_features: int
    positive: str | None
    as_json: bool
    predictions: str | None
    save: str | None
    resume: str | None
    checkpoint_every: int | None
    strict: bool
    rejects: str | None
    second_moment: float | None
    delta: float = 0.05

    def check(self) -> None:
        if self.checkpoint_every and not self.save:
            raise UsageError("--checkpoint-every needs --save, which names the file to write.")
        outputs = {
            "--predictions": self.predictions,
            "--rejects": self.rejects,
            "--save": self.save,
        }
        check_paths(self.paths, outputs, self.resume)

    def resumed(self) -> ModelFile | None:
        if self.resume is None:
            return None
        # A run that was killed before its first checkpoint is resumed by the same command.
        if self.resume == self.save and not os.path.exists(self.resume):
            warn(f"{self.resume} does not exist yet, so this is a new model.")
            return None
        file = ModelFile(self.resume)
        reading = file.reading
        if not (self.data or self.source or reading.source == DEFAULT_SOURCE):
            before = f" It last read --source {reading.source}." if reading.source else ""
            raise UsageError(f"Give the DATA or the --source to go on learning from.{before}")
        labels = file.labels
        if self.positive is not None and labels.seen and labels.sign(self.positive) < 0:
            raise file.conflict("the positive label", labels.pair[1], self.positive)
        return file

    def settings(self, registry: Registry, resumed: ModelFile | None) -> Settings:
        options: dict[str, Any] = {
            **{key: getattr(self, key) for key in ("loss", "mirror", "step", "max_features")},
            **{key: not getattr(self, flag) for key, flag in _FLAGS.items()},
        }
        if resumed:
            given = {k: v for k, v in options.items() if _FLAGS.get(k, k) in self.given}
            settings = resumed.settings(registry, **given)
        else:
            settings = Settings.resolve(registry, **options)
        if self.positive is not None and settings.loss.task != "binary":
            raise UsageError("--positive is for a binary loss, such as --loss logistic.")
        return settings
