"""What `streamlearn run` was asked, and what a resumed model adds to that."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from streamlearn import UsageError
from streamlearn.model import Settings
from streamlearn.registry import Registry
from streamlearn.store import ModelFile
from streamlearn_cli.messages import warn
from streamlearn_cli.options import DEFAULT_SOURCE
from streamlearn_cli.paths import check_paths
from streamlearn_cli.reading import DataOptions
from streamlearn_cli.theory.options import TheoryOptions

THEORY = "theory"
_FLAGS = {"fit_intercept": "no_intercept", "average": "no_average"}


@dataclass(frozen=True, kw_only=True)
class LearningOptions(DataOptions):
    """What `run` and `compare` both take."""

    no_intercept: bool
    no_average: bool
    max_features: int
    positive: str | None
    as_json: bool
    save: str | None
    report: str | None
    strict: bool
    rejects: str | None
    theory: TheoryOptions

    @property
    def shared(self) -> dict[str, Any]:
        """The arguments of `Settings.resolve`, but for the loss, the map and the step."""
        flags = {key: not getattr(self, flag) for key, flag in _FLAGS.items()}
        return {**flags, "max_features": self.max_features}

    def check_theory(self, is_used: bool) -> None:
        if not 0 < self.theory.failure_chance < 1:
            raise UsageError("--delta is a chance, above 0 and below 1.")
        if not is_used and (unused := sorted(self.theory.given.keys() - {"delta"})):
            raise UsageError(f"--{unused[0].replace('_', '-')} is for --step theory.")

    def check_positive(self, settings: Settings) -> None:
        if self.positive is not None and settings.loss.task != "binary":
            raise UsageError("--positive is for a binary loss, such as --loss logistic.")


@dataclass(frozen=True, kw_only=True)
class RunOptions(LearningOptions):
    given: frozenset[str]  # the fields that the user set
    loss: str
    mirror: str
    step: str
    predictions: str | None
    resume: str | None
    checkpoint_every: int | None
    second_moment: float | None
    workers: int | None
    scheduler: str | None

    def check(self) -> None:
        if self.checkpoint_every and not self.save:
            raise UsageError("--checkpoint-every needs --save, which names the file to write.")
        self.check_theory(self.step == THEORY)
        names = ("predictions", "rejects", "save", "report")
        outputs = {f"--{name}": getattr(self, name) for name in names}
        check_paths(self.files_read, outputs, self.resume)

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
        if self.positive is not None and labels.is_certain and labels.sign(self.positive) < 0:
            raise file.conflict("the positive label", labels.pair[1], self.positive)
        return file

    def check_target(self, target: str) -> None:
        """A resumed model must not be taught to predict one of its own features."""
        if target in (*self.kinds.numeric, *self.kinds.text):
            raise UsageError(
                f"{target!r} is a feature of {self.resume}, so it cannot be the target. Name the "
                "column that the model predicts with --target."
            )

    def settings(self, registry: Registry, resumed: ModelFile | None) -> Settings:
        options = {"loss": self.loss, "mirror": self.mirror, "step": self.step, **self.shared}
        if resumed is None:
            settings = Settings.resolve(registry, **{**options, "step": step_to_resolve(self.step)})
        else:
            given = {k: v for k, v in options.items() if _FLAGS.get(k, k) in self.given}
            if self.step == THEORY:
                if "guarantee" not in resumed.tree:
                    raise resumed.conflict("step", resumed.options["step"], THEORY)
                del given["step"]
            settings = resumed.settings(registry, **given)
        self.check_positive(settings)
        return settings


def step_to_resolve(step: str) -> str | float:
    """Any number stands in for the theory's step until the input is open."""
    return 1.0 if step == THEORY else step
