"""What the regressor and the classifier share."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Hashable, Mapping
from typing import Any, ClassVar

from streamlearn.contracts import Loss, Mirror, Task
from streamlearn.engine import check_step
from streamlearn.errors import DataWarning, UsageError
from streamlearn.estimators.batches import Floats, block_of
from streamlearn.estimators.explain import explain
from streamlearn.model import Learner, Settings
from streamlearn.registry import installed_registry
from streamlearn.store import Reading, save_model
from streamlearn.store.atomic import StrPath
from streamlearn.store.container import VERSION, require_known
from streamlearn.store.migration import migrate_learner

_ESTIMATOR_FOR = {"regression": "SMDRegressor", "binary": "SMDClassifier"}


class LinearEstimator:
    """Holds the constructor's arguments, and builds its learner when first used."""

    _task: ClassVar[Task]
    # How the command line read its files, if it came from there.
    _reading: Reading | None = None

    def __init__(
        self,
        loss: str | Loss,
        mirror: str | Mirror,
        step: str | float,
        fit_intercept: bool,
        average: bool,
        max_features: int,
    ):
        self.loss = loss
        self.mirror = mirror
        self.step = step
        self.fit_intercept = fit_intercept
        self.average = average
        self.max_features = max_features
        self._settings()

    @property
    def weights(self) -> dict[Hashable, float]:
        """The weights in the data's own units, keyed `column` or `column=level`."""
        return {term.key: term.weight for term in self._learner.terms()}

    @property
    def intercept(self) -> float:
        """The prediction, or the margin, where every feature is zero."""
        return self._learner.intercept

    @property
    def missing(self) -> dict[Hashable, int]:
        """For each feature that has had gaps, the number of learnt rows in which it had one."""
        return self._learner.space.missing()

    def debug_one(self, x: Mapping[Any, Any], decimals: int = 5) -> str:
        """A table of what each feature adds to the prediction, or to the margin."""
        return explain(self._learner, x, decimals)

    def save(self, path: StrPath) -> None:
        """Write the model, atomically, for `streamlearn.load` or the command line."""
        save_model(path, self._model, self._reading)

    @property
    def _learner(self) -> Learner:
        raise NotImplementedError

    def _predictions(self, X: Any) -> Floats:
        block, space = block_of(X), self._learner.space
        if (
            space.columns
            and block.numbers is not None
            and not any(map(space.is_numeric, block.names))
        ):
            known = next(iter(space.columns))
            message = f"X has none of the numeric features that were learnt, such as {known!r}."
            warnings.warn(message, DataWarning, stacklevel=3)
        return self._learner.run_block(block)

    def _new_model(self, settings: Settings) -> Any:
        raise NotImplementedError

    @functools.cached_property
    def _model(self) -> Any:
        return self._new_model(self._settings())

    def _settings(self) -> Settings:
        settings = Settings.resolve(
            installed_registry(),
            loss=self.loss,
            mirror=self.mirror,
            step=self.step,
            fit_intercept=self.fit_intercept,
            average=self.average,
            max_features=self.max_features,
        )
        check_step(settings.mirror, settings.step)
        if (task := settings.loss.task) != self._task:
            name = repr(self.loss) if isinstance(self.loss, str) else "given"
            raise UsageError(f"The loss {name} is for a {task} task: use {_ESTIMATOR_FOR[task]}.")
        return settings

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(vars(self))
        attributes.pop("_reading", None)
        has_learnt = attributes.pop("_model", None) is not None and self._learner.rows > 0
        learnt = self._model.export() if has_learnt else None
        return {"version": VERSION, "attributes": attributes, "learnt": learnt}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        require_known(state["version"], "This pickle")
        vars(self).update(state["attributes"])
        if state["learnt"] is not None:
            self._model.restore(migrate_learner(state["learnt"], state["version"]))
