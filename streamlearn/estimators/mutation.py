"""Makes a change to a constructor's argument take effect, or refuses it."""

from __future__ import annotations

import copy
import inspect
from typing import Any, Self

from streamlearn.errors import UsageError
from streamlearn.estimators.base import LinearEstimator

# What has been learnt keeps its meaning when these change.
_MUTABLE = frozenset({"loss", "step", "average"})


class MutableEstimator(LinearEstimator):
    """An estimator that rebuilds its model when an argument is set, as river's `mutate` does."""

    @property
    def _mutable_attributes(self) -> set[str]:
        return set(_MUTABLE)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Make a fresh model with the same arguments, or with `include_attributes` a full copy."""
        fresh: Self = super().clone(new_params)  # type: ignore[misc]
        if not include_attributes:
            return fresh
        # river would copy the learner by itself, which holds pointers into compiled code.
        trained = copy.deepcopy(self)
        for name in new_params or ():
            setattr(trained, name, getattr(fresh, name))
        return trained

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) and name in inspect.signature(type(self)).parameters:
            self._change(name, value)
        else:
            super().__setattr__(name, value)

    def _change(self, name: str, value: Any) -> None:
        """Change one argument. The new model is built aside, so that a refusal changes nothing."""
        changed = object.__new__(type(self))
        vars(changed).update({**vars(self), name: value})
        vars(changed).pop("_model", None)
        new = changed._settings()
        if "_model" in vars(self) and self._learner.rows:
            if value == getattr(self, name):
                return
            old = self._learner.settings
            is_other_rule = (new.step is None, new.loss.link) != (old.step is None, old.loss.link)
            if name not in _MUTABLE or is_other_rule:
                raise UsageError(
                    f"A model that has learnt cannot change its {name} from "
                    f"{getattr(self, name)!r} to {value!r}. Start afresh with "
                    f"clone({{{name!r}: {value!r}}})."
                )
            changed._model.restore(self._model.export(is_stored=False) | {"guarantee": None})
        self.__dict__ = vars(changed)
