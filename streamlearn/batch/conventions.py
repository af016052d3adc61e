"""What scikit-learn asks of any regressor, without depending on it."""

from __future__ import annotations

import inspect
from typing import Any, Self

from streamlearn.errors import UsageError


class NotFittedError(UsageError, AttributeError):
    """Stands in for scikit-learn's where that is not installed."""


def sklearn_class(name: str, otherwise: type[Any]) -> type[Any]:
    """One of its exceptions or warnings, which its tools and users catch by class."""
    try:
        from sklearn import exceptions
    except ImportError:
        return otherwise
    found: type[Any] = getattr(exceptions, name)
    return found


class Conventions:
    """For a class that stores each of its constructor's arguments under its own name."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's arguments, for the next `fit`."""
        for name in params.keys() - self.get_params():
            raise UsageError.unknown("parameter", name, self.get_params())
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name].default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, RegressorTags, Tags, TargetTags

        return Tags(
            estimator_type="regressor",
            target_tags=TargetTags(required=True),
            regressor_tags=RegressorTags(),
            input_tags=InputTags(sparse=True, allow_nan=True),
        )
