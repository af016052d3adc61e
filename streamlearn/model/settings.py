"""What a model is, before it has seen a row."""

from __future__ import annotations

import contextlib
import math
import numbers
from dataclasses import dataclass
from typing import Any

from streamlearn.contracts import Loss, Mirror
from streamlearn.errors import UsageError
from streamlearn.features import DEFAULT_MAX_FEATURES
from streamlearn.registry import Registry


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A model's options, checked. `step` is None for the tuning-free rule.

    The specs are None for a loss or a map that was given as an object.
    """

    loss: Loss
    mirror: Mirror
    step: float | None
    fit_intercept: bool
    average: bool
    max_features: int
    positive: Any = None
    loss_spec: str | None = None
    mirror_spec: str | None = None

    @property
    def options(self) -> dict[str, Any]:
        """The arguments from which `resolve` gives these settings."""
        return {
            "loss": self.loss_spec or self.loss,
            "mirror": self.mirror_spec or self.mirror,
            "step": self.step or "auto",
            "fit_intercept": self.fit_intercept,
            "average": self.average,
            "max_features": self.max_features,
            **({"positive": self.positive} if self.loss.task == "binary" else {}),
        }

    @classmethod
    def resolve(
        cls,
        registry: Registry,
        *,
        loss: str | Loss,
        mirror: str | Mirror,
        step: str | float = "auto",
        fit_intercept: bool = True,
        average: bool = True,
        max_features: int = DEFAULT_MAX_FEATURES,
        positive: Any = None,
    ) -> Settings:
        if not isinstance(max_features, numbers.Integral) or max_features < 0:
            raise UsageError(f"max_features is a whole number from 0, not {max_features!r}.")
        built: Loss = registry.create("loss", loss)
        if positive is not None and built.task != "binary":
            raise UsageError("--positive is for a binary loss, such as --loss logistic.")
        return cls(
            loss=built,
            positive=positive,
            mirror=registry.create("mirror", mirror),
            step=parse_step(step),
            fit_intercept=bool(fit_intercept),
            average=bool(average),
            max_features=int(max_features),
            loss_spec=loss if isinstance(loss, str) else None,
            mirror_spec=mirror if isinstance(mirror, str) else None,
        )


def parse_step(step: Any) -> float | None:
    if step == "auto":
        return None
    if step == "theory":
        raise UsageError(
            "The step 'theory' needs a horizon and the data's law, which only `streamlearn run` "
            "has. Here, compute the step with streamlearn.theory and give the number."
        )
    with contextlib.suppress(TypeError, ValueError):
        if 0 < float(step) < math.inf and not isinstance(step, bool):
            return float(step)
    raise UsageError(f"The step is 'auto' or a positive number, not {step!r}.")
