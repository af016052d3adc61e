"""What scikit-learn asks of any regressor, without depending on it."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any, Self

from streamlearn.errors import UsageError


class NotFittedError(UsageError, AttributeError):
    """Stands in for scikit-learn's where that is not installed."""


def sklearn_class(name: str, otherwise: type[Any]) -> type[Any]:
    """Return scikit-learn's exception or warning class `name`, or `otherwise` without it."""
    try:
        from sklearn import exceptions
    except ImportError:
        return otherwise
    found: type[Any] = getattr(exceptions, name)
    return found


def require_fitted(estimator: Any) -> None:
    if not estimator.__sklearn_is_fitted__():
        error = sklearn_class("NotFittedError", NotFittedError)
        raise error(f"This {type(estimator).__name__} is not fitted yet. Call 'fit' first.")


class MetadataRequests:
    """A mixin for scikit-learn's metadata routing. The class must have `get_params`."""

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Say whether scikit-learn should pass `sample_weight` to `fit`, or under which name."""
        return self._request("fit", requests)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Say whether scikit-learn should pass `sample_weight` to `score`, or under which name."""
        return self._request("score", requests)

    def get_metadata_routing(self) -> Any:
        """Give scikit-learn's record of what each method takes, and of what has been requested."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing, requested = MetadataRequest(type(self).__name__), vars(self).get("_requests", {})
        for method in ("fit", "partial_fit", "score"):
            for name in self._metadata_of(method):
                alias = requested.get((method, name))
                getattr(routing, method).add_request(param=name, alias=alias)
        return routing

    def __sklearn_clone__(self) -> Self:
        from sklearn.base import clone

        params = self.get_params()  # type: ignore[attr-defined]
        twin = type(self)(**{name: clone(value, safe=False) for name, value in params.items()})
        if "_requests" in vars(self):
            vars(twin)["_requests"] = vars(self)["_requests"]
        return twin

    def _request(self, method: str, requests: Mapping[str, bool | str | None]) -> Self:
        from sklearn import get_config

        if not get_config()["enable_metadata_routing"]:
            raise UsageError("First call sklearn.set_config(enable_metadata_routing=True).")
        for name in requests.keys() - self._metadata_of(method):
            raise UsageError.unknown(f"metadata of {method}", name, self._metadata_of(method))
        added = {(method, name): alias for name, alias in requests.items()}
        vars(self)["_requests"] = vars(self).get("_requests", {}) | added
        return self

    def _metadata_of(self, method: str) -> list[str]:
        """List a method's arguments after `X` and `y`."""
        if not hasattr(self, method):
            return []
        return list(inspect.signature(getattr(self, method)).parameters)[2:]


class Conventions(MetadataRequests):
    """A mixin that gives a regressor scikit-learn's parameter methods, `repr` and tags."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name."""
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
