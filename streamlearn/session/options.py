"""What `run` and `compare` were asked, and what a resumed model adds to that."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from streamlearn.errors import UsageError, warn
from streamlearn.model import Settings
from streamlearn.model.settings import REWARD_LOSS, key_columns
from streamlearn.registry import installed_registry
from streamlearn.session.default_loss import DefaultLosses
from streamlearn.session.path_checks import check_paths, files_in
from streamlearn.session.reading import Reading
from streamlearn.session.session import Session
from streamlearn.store import ModelFile
from streamlearn.theory.plan import TheoryOptions

THEORY = "theory"


@dataclass(frozen=True, kw_only=True)
class SavingOptions:
    """What a command reads, and where it writes its model and its report."""

    reading: Reading
    save: str | None = None
    report: str | None = None

    def check_paths(self, predictions: str | None = None, resume: str | None = None) -> None:
        reading = self.reading
        outputs = {"--predictions": predictions, "--rejects": reading.rejects}
        outputs |= {"--save": self.save, "--report": self.report}
        check_paths([*reading.paths, *files_in(reading.source)], outputs, resume)


@dataclass(frozen=True, kw_only=True)
class LearningOptions(SavingOptions):
    """The options of a command that learns.

    `settings` holds arguments of `Settings.resolve`, whose step may also be `theory`.
    """

    settings: Mapping[str, Any]
    theory: TheoryOptions = field(default_factory=TheoryOptions)
    default_losses: DefaultLosses | None = None  # if no loss was named
    loss_reason: str = ""

    def __post_init__(self) -> None:
        # The input is opened before there is a model, and must read the key as text.
        key = key_columns(self.settings.get("series")) or ()
        object.__setattr__(self, "reading", replace(self.reading, series=key))

    def with_loss(self) -> Self:
        """Choose a new model's loss if none was named, which may take a look at the input."""
        if any(self.reading.choices):
            return self.for_bandit()
        if self.default_losses is None:
            return self
        loss, reason = self.default_losses.choose(self.reading, self.settings)
        return replace(self, settings={**self.settings, "loss": loss}, loss_reason=reason)

    def for_bandit(self) -> Self:
        """Give the options of a new bandit."""
        loss = REWARD_LOSS if self.default_losses else self.settings["loss"]
        settings = {**self.settings, "loss": loss, "seed": self.reading.seed or 0}
        return replace(self, settings=settings, default_losses=None, loss_reason="")

    def for_labels_in(self, session: Session) -> Self | None:
        """Give the options to start again with, if a source's targets turn out to be labels."""
        if self.default_losses is None or self.loss_reason or self.settings["interval"]:
            return None
        loss, reason = self.default_losses.choose_for_source(session, self.settings)
        if loss == self.default_losses.for_numbers:
            return None
        session.close()
        settings = {**self.settings, "loss": loss}
        return replace(self, settings=settings, loss_reason=reason, default_losses=None)

    def resolve(self, **more: Any) -> Settings:
        options = {**self.settings, **more}
        # Any number stands in for the theory's step until the input is open.
        options |= {"step": 1.0} if options["step"] == THEORY else {}
        return Settings.resolve(installed_registry(), **options)


@dataclass(frozen=True, kw_only=True)
class RunOptions(LearningOptions):
    """The options of `run`."""

    given: frozenset[str] = frozenset()  # the settings that are not merely defaults
    predictions: str | None = None
    resume: str | None = None
    checkpoint_every: int | None = None
    snapshots: int | None = None
    second_moment: float | None = None
    workers: int | None = None
    scheduler: str | None = None

    @property
    def uses_theory(self) -> bool:
        return bool(self.settings["step"] == THEORY)

    def check(self) -> None:
        if self.checkpoint_every and not self.save:
            raise UsageError("--checkpoint-every needs --save, which names the file to write.")
        if self.snapshots is not None and not self.save:
            raise UsageError("--snapshots needs --save, which names the file to keep versions of.")
        if self.reading.keep and not self.predictions:
            raise UsageError("--keep copies columns into --predictions, so give that too.")
        if self.uses_theory and (self.reading.delay or self.reading.id):
            raise UsageError(
                "No theorem here covers late targets, so --step theory cannot have them."
            )
        self.theory.check(self.uses_theory)
        self.check_paths(self.predictions, self.resume)

    def resumed(self, recover: Callable[[str], None]) -> tuple[ModelFile, Settings] | None:
        """Open the model to resume, once `recover` has brought its file up to date."""
        if self.resume is None:
            return None
        # A run that was killed before its first checkpoint is resumed by the same command.
        if self.resume == self.save and not os.path.exists(self.resume):
            warn(f"{self.resume} does not exist yet, so this is a new model.")
            return None
        recover(self.resume)
        file, reading = ModelFile(self.resume), self.reading
        source = file.tree["history"]["source"]
        if not (reading.data or reading.source or source == reading.default_source):
            before = f" It last read --source {source}." if source else ""
            raise UsageError(f"Give the DATA or the --source to go on learning from.{before}")
        given = {key: value for key, value in self.settings.items() if key in self.given}
        if self.uses_theory:
            if file.tree["guarantee"] is None:
                raise file.conflict("step", file.options["step"], THEORY)
            del given["step"]
        return file, file.settings(installed_registry(), **given)
