"""What a model is, before it has seen a row."""

from __future__ import annotations

import contextlib
import math
import numbers
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

from streamlearn.contracts import Deriver, Loss, Mirror
from streamlearn.errors import UsageError
from streamlearn.features import DEFAULT_MAX_FEATURES
from streamlearn.registry import Registry

AUTO, NONE = "auto", "none"
# A bandit estimates the mean of a reward by the first, and by the second while it has two values.
REWARD_LOSS, ODDS_LOSS = "squared", "logistic"
_FOR_TASK = {"binary": ("positive", "balanced"), "regression": ("exposure", "interval")}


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
    balanced: bool = False
    exposure: Hashable | None = None
    interval: float | None = None
    l1: float = 0.0
    l2: float = 0.0
    # The columns of a panel's key, or None if it is to be found; and the time, if it was named.
    series: tuple[str, ...] | None = None
    time: str | None = None
    # A bandit's draws depend on this. Any other model has none.
    seed: int | None = None
    # The feature plugins that are in force, and the spec of each or else itself.
    derivers: tuple[Deriver, ...] = ()
    derive: tuple[str | Deriver, ...] = ()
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
            "derive": [*self.derive] if AUTO in self.derive else [NONE, *self.derive],
            "series": AUTO if self.series is None else list(self.series) or NONE,
            "time": self.time,
            **{name: getattr(self, name) for name in ("l1", "l2", *_FOR_TASK[self.loss.task])},
            **({"seed": self.seed} if self.is_bandit else {}),
        }

    @property
    def is_bandit(self) -> bool:
        """Whether the model chooses among actions, and its target is their reward."""
        return self.seed is not None

    def refuse_bandit(self, lack: str) -> None:
        """Raise if the model is a bandit. `lack` completes "A bandit cannot ..."."""
        if self.is_bandit:
            raise UsageError(f"This model is a bandit, and a bandit cannot {lack}.")

    @property
    def has_terms(self) -> bool:
        """Whether it learns nonlinear terms, which would undo a penalty or mimic an intercept."""
        return AUTO in self.derive and self.fit_intercept and not (self.l1 or self.l2)

    @property
    def seeks_key(self) -> bool:
        """Whether a key, or the time of one that was named, is looked for in the first rows."""
        if self.series is not None or self.is_bandit:
            return bool(self.series)
        # The theorems are about the features as they were given.
        return self.step is None and self.fit_intercept and not self.mirror.radius

    def plain(self) -> Settings:
        """Give these settings with only the features that were asked for by name."""
        kept = [at for at, spec in enumerate(self.derive) if spec != AUTO]
        derive, derivers = (tuple(part[at] for at in kept) for part in (self.derive, self.derivers))
        return replace(self, derive=derive, derivers=derivers)  # type: ignore[arg-type]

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
        balanced: bool = False,
        exposure: Hashable | None = None,
        interval: float | None = None,
        l1: float = 0.0,
        l2: float = 0.0,
        derive: Any = NONE,
        series: Any = AUTO,
        time: str | None = None,
        seed: int | None = None,
    ) -> Settings:
        """Check some options, and build the plugins that they name."""
        if not isinstance(max_features, numbers.Integral) or max_features < 0:
            raise UsageError(f"max_features is a whole number from 0, not {max_features!r}.")
        if not isinstance(time, str | None):
            raise UsageError(f"time is the name of a column, as text, not {time!r}.")
        if not (seed is None or (isinstance(seed, numbers.Integral) and 0 <= seed < 2**63)):
            raise UsageError(f"seed is a whole number from 0 and below 2**63, not {seed!r}.")
        built: Loss = registry.create("loss", loss)
        specs = derive_specs(derive)
        settings = cls(
            balanced=bool(balanced),
            exposure=exposure,
            interval=None if interval is None else _number("interval", interval, 1.0),
            l1=_number("l1", l1) if l1 else 0.0,
            l2=_number("l2", l2) if l2 else 0.0,
            series=key_columns(series),
            time=time,
            seed=None if seed is None else int(seed),
            derive=specs,
            derivers=tuple(registry.create("features", spec) for spec in specs),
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
        settings._check()
        # The theorems are about linear models.
        return (
            settings if settings.step is None and not settings.mirror.radius else settings.plain()
        )

    def _check_bandit(self) -> None:
        unsuited = {
            "--loss": self.loss_spec != REWARD_LOSS,
            "--step": self.step,
            "--interval": self.interval,
            "--exposure": self.exposure,
            "--positive": self.positive is not None,
            "--balanced": self.balanced,
            "--series": self.series,
            "--l1 or --l2": self.l1 or self.l2,
            "--no-average": not self.average,
            "--no-intercept": not self.fit_intercept,
            "a mirror map with a radius": self.mirror.radius,
            "a lag": any(deriver.needs_order for deriver in self.derivers),
        }
        for option in (option for option, is_given in unsuited.items() if is_given):
            raise UsageError(f"A bandit cannot go with {option}. Leave that out.")

    def _check(self) -> None:
        if self.is_bandit:
            self._check_bandit()
        has_labels = self.loss.task == "binary"
        if not has_labels and (self.positive is not None or self.balanced):
            flag = "--balanced" if self.balanced else "--positive"
            raise UsageError(f"{flag} is for a binary loss, such as --loss logistic.")
        if has_labels and self.interval:
            raise UsageError("--interval is for a regression loss. Labels have probabilities.")
        if self.exposure is not None and self.loss.link != "log":
            raise UsageError("--exposure is for a loss with a log link, such as --loss poisson.")
        if self.time in (self.series or ()):
            raise UsageError(f"The column {self.time!r} cannot be both the time and the series.")
        if (self.l1 or self.l2) and self.step is not None:
            raise UsageError("--l1 and --l2 are in units that only the step 'auto' measures.")


def derive_specs(derive: Any) -> tuple[Any, ...]:
    """List the feature plugins of `derive`, after `auto` unless one of them is `none`."""
    given = (
        list(derive) if isinstance(derive, list | tuple) else [NONE if derive is None else derive]
    )
    named = [spec for spec in given if spec not in (AUTO, NONE)]
    return (*([] if NONE in given else [AUTO]), *dict.fromkeys(named))


def key_columns(series: Any) -> tuple[str, ...] | None:
    """Read `series`: some names, `none`, or else `auto`, which gives None."""
    given = (
        list(series) if isinstance(series, list | tuple) else [AUTO if series is None else series]
    )
    if not all(isinstance(name, str) and name for name in given):
        raise UsageError(f"series is a column's name, a list of names or 'none', not {series!r}.")
    if given == [AUTO]:
        return None
    return () if given == [NONE] else tuple(dict.fromkeys(given))


def _number(name: str, value: Any, limit: float = math.inf) -> float:
    if isinstance(value, numbers.Real) and 0 < float(value) < limit:
        return float(value)
    wanted = "a number from 0" if limit == math.inf else "a chance, above 0 and below 1"
    raise UsageError(f"--{name} is {wanted}, not {value!r}.")


def parse_step(step: Any) -> float | None:
    """Read a step: a positive number, or `auto`, which gives None."""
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
