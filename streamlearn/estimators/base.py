"""What the regressor and the classifier share."""

from __future__ import annotations

import copy
import functools
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

from streamlearn.contracts import Loss, Mirror, Task
from streamlearn.engine import check_step
from streamlearn.errors import UsageError, warn
from streamlearn.estimators.batches import Floats, block_of
from streamlearn.estimators.explain import explain
from streamlearn.model import Learner, Model, Settings
from streamlearn.registry import installed_registry
from streamlearn.store import save_model
from streamlearn.store.atomic import StrPath
from streamlearn.store.container import VERSION, require_known
from streamlearn.store.migration import migrate_pickle

_ESTIMATOR_FOR = {"regression": "SMDRegressor", "binary": "SMDClassifier"}


class LinearEstimator:
    """Holds the constructor's arguments, and builds its model when first used."""

    _task: ClassVar[Task]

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
        return explain(self._model, x, decimals)

    def save(self, path: StrPath) -> None:
        """Write the model, atomically, for `streamlearn.load` or the command line."""
        save_model(path, self._model)

    @property
    def _learner(self) -> Learner:
        return self._model.learner

    def _predictions(self, X: Any) -> Floats:
        space = self._learner.space
        block = space.reader.read_block(block_of(X))
        names = [*block.names, *block.categories]
        if space.columns and block.numbers is not None and not any(map(space.is_numeric, names)):
            known = next(iter(space.columns))
            warn(f"X has none of the numeric features that were learnt, such as {known!r}.")
        return self._model.predict(block)[:, 0]

    @functools.cached_property
    def _model(self) -> Model:
        return Model(self._settings())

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
        return replace(settings, positive=getattr(self, "positive", None))

    def _state(self, is_stored: bool) -> dict[str, Any]:
        attributes = dict(vars(self))
        model = attributes.pop("_model", None)
        learnt = model.export(is_stored) if model and not model.is_blank else None
        return {"version": VERSION, "attributes": attributes, "learnt": learnt}

    def __getstate__(self) -> dict[str, Any]:
        return self._state(is_stored=True)

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        require_known(state["version"], "This pickle")
        vars(self).update(state["attributes"])
        if state["learnt"] is not None:
            self._model.restore(migrate_pickle(state["learnt"], state["version"]))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = object.__new__(type(self))
        twin.__setstate__(copy.deepcopy(self._state(is_stored=False), memo))
        return twin
