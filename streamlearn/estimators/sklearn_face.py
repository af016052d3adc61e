"""scikit-learn's names for what the estimators already do."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.batch import arrays
from streamlearn.batch.conventions import MetadataRequests, require_fitted
from streamlearn.contracts import Block
from streamlearn.errors import DataError, UsageError
from streamlearn.estimators.mutation import MutableEstimator
from streamlearn.features.frames import as_frame
from streamlearn.features.tables import renamed
from streamlearn.model import feeding
from streamlearn.model.named_loop import NamedLoop
from streamlearn.schema.values import in_order
from streamlearn.session.arranging import arranged


class SklearnFace(MutableEstimator, MetadataRequests):
    """scikit-learn's methods. Unlike river's, they require the same columns in every call."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget what was learnt, and learn the rows of `X` with the targets `y` in one pass.

        `X` is a data frame, an array or a SciPy sparse matrix. Rows that have a time are learnt in
        its order. Other sorted rows are shuffled first, and a column that only numbers them is then
        left out. `sample_weight` says how much each row counts.
        """
        self._forget()
        feeding.learn(
            self._model, arranged(self._rows(X, y, sample_weight), self._model, _times_in(X))
        )
        self._model.head.check()
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows in their order, and keep what was learnt. The arguments are as for `fit`.

        For a classifier, `classes` may list labels that have not come yet.
        """
        block = self._rows(X, y, sample_weight)
        if classes is not None:
            self._declare(classes)
        feeding.learn(self._model, block)
        return self

    def set_partial_fit_request(self, **requests: bool | str | None) -> Self:
        """Say whether scikit-learn should pass `sample_weight` and `classes` to `partial_fit`."""
        return self._request("partial_fit", requests)

    @property
    def coef_(self) -> Floats:
        """The linear part's weight for each column of `X`. A column of text has NaN.

        A classifier has one row, which speaks for `classes_[1]`, or else one for each of many
        labels. If `fit` and `partial_fit` were never called, the columns are in sorted order.
        """
        require_fitted(self)
        space = self._learner.space
        columns = vars(self).get("_columns") or in_order([*space.columns, *space.texts])
        columns = columns or range(space.vocabulary.positions)

        def row_of(named: NamedLoop) -> list[float]:
            weights = dict(named.coefficients().by_key())
            return [np.nan if space.is_text(name) else weights.get(name, 0.0) for name in columns]

        return self._as_sklearn(self._each(row_of))  # type: ignore[no-any-return]

    @property
    def intercept_(self) -> Any:
        """The linear part's value where every feature is 0: one for each row of `coef_`."""
        require_fitted(self)
        return self._as_sklearn(self.intercept)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name, as scikit-learn expects."""
        return {name: getattr(self, name) for name in self._parameters()}

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's arguments.

        What was learnt is kept if it suits the new ones, and is otherwise forgotten.
        """
        for name in params.keys() - self.get_params():
            raise UsageError.unknown("parameter", name, self.get_params())
        try:
            for name, value in params.items():
                setattr(self, name, value)
        except (ValueError, TypeError):
            self._forget()
        vars(self).update(params)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self) and self._model.rows > 0

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        has_labels = self._task == "binary"
        return Tags(
            estimator_type="classifier" if has_labels else "regressor",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags() if has_labels else None,
            regressor_tags=None if has_labels else RegressorTags(),
            input_tags=InputTags(sparse=True, allow_nan=True),
        )

    def _forget(self) -> None:
        for name in ("_model", "_columns", "n_features_in_", "feature_names_in_"):
            vars(self).pop(name, None)

    def _declare(self, classes: Any) -> None:
        raise UsageError("`classes` is for a classifier.")

    def _targets(self, y: Any, weights: Floats) -> Any:
        return arrays.targets_of(y, len(weights))

    def _rows(self, X: Any, y: Any, sample_weight: Any) -> Block:
        if y is None:
            raise DataError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        block, columns = self._aligned(X)
        weights = arrays.weights_of(sample_weight, len(block))
        target = self._targets(y, np.ones(len(block)) if weights is None else weights)
        if "_columns" not in vars(self):
            self._columns, self.n_features_in_ = columns, len(columns)
            if arrays.are_text(columns):
                self.feature_names_in_ = np.array(columns, object)
        return replace(block, target=target, weight=weights)

    def _aligned(self, X: Any) -> tuple[Block, Sequence[Hashable]]:
        block, columns = arrays.features_of(X)
        if (known := vars(self).get("_columns")) is not None and columns != known:
            arrays.require_alike(columns, known, type(self).__name__)
            block = renamed(block, dict(zip(columns, known, strict=True)))
        return block, columns

    def _as_sklearn(self, found: Any) -> Any:
        """Convert the result of `_each` to the array shape that scikit-learn uses."""
        return np.array(found)[()]

    def _fitted_outputs(self, X: Any) -> Floats:
        require_fitted(self)
        return self._model.predict(self._aligned(X)[0])


def _times_in(X: Any) -> list[Hashable]:
    """List a frame's non-numeric columns, so that times are not mistaken for row numbers."""
    frame = None if hasattr(X, "tocsr") else as_frame(X)
    return [] if frame is None else [n for n, kind in frame.schema.items() if not kind.is_numeric()]
