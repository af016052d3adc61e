"""The river classifier."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from river import base

from streamlearn.contracts import Categories, Loss, Mirror
from streamlearn.estimators import batches
from streamlearn.estimators.mutation import MutableEstimator
from streamlearn.features import DEFAULT_MAX_FEATURES
from streamlearn.model import TwoLabelHead


class SMDClassifier(MutableEstimator, base.MiniBatchClassifier):
    """Binary classification by stochastic mirror descent, one row at a time.

    It takes any two labels and answers in them. For more, wrap it in river's
    `multiclass.OneVsRestClassifier`.

    Parameters
    ----------
    loss
        A spec such as `"logistic"` or `"hinge"`, or a binary `Loss`.
    mirror, step, fit_intercept, average, max_features
        As for `SMDRegressor`.
    positive
        The label that a positive margin stands for. By default the greater number, or the later
        text in the alphabet.

    Examples
    --------
    >>> model = SMDClassifier()
    >>> for day in range(500):
    ...     model.learn_one({"celsius": day % 40 - 15}, "ice" if day % 40 < 15 else "water")
    >>> model.predict_one({"celsius": -8})
    'ice'
    >>> model.predict_proba_one({"celsius": 20})["water"] > 0.99
    True
    """

    _task = "binary"

    def __init__(
        self,
        loss: str | Loss = "logistic",
        mirror: str | Mirror = "adaptive",
        step: str | float = "auto",
        fit_intercept: bool = True,
        average: bool = True,
        positive: Any = None,
        max_features: int = DEFAULT_MAX_FEATURES,
    ):
        self.positive = positive
        super().__init__(loss, mirror, step, fit_intercept, average, max_features)

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Take one step on the row `x`, with label `y` and sample weight `w`."""
        self._model.learn_row(x, y, w)

    def predict_one(self, x: Mapping[Any, Any], **kwargs: Any) -> Any:
        """Predict the label of `x`."""
        head = self._head
        return head.label_at(head.learner.predict_row(x))

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """The chance of each label.

        A loss that gives no probabilities, such as hinge, gets an uncalibrated score between 0
        and 1 that rises with the margin, so that ranking metrics and ensembles still work.
        """
        learner = self._model.head.learner
        margin, probability = learner.predict_row(x), learner.settings.loss.probability
        return self._by_label(float((probability or uncalibrated_score)(margin)))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Take one step for each row of `X`, in order. See `SMDRegressor.learn_many`."""
        block = batches.block_of(X)
        labels, weight = batches.labels_of(y, len(block)), batches.weights_of(w, len(block))
        target = Categories(np.where(weight > 0, labels.codes, -1), labels.levels)
        self._model.learn(replace(block, target=target, weight=weight))

    def predict_many(self, X: Any) -> Any:
        """Predict each row's label: a series for a frame, and otherwise an array."""
        margins = self._predictions(X)
        answers = [self._head.label_at(-1.0), self._head.label_at(1.0)]
        choices = np.array(answers, None if type(answers[0]) is type(answers[1]) else object)
        return batches.series_like(X, choices[(margins > 0).astype(int)])

    def predict_proba_many(self, X: Any) -> Any:
        """The chances, with the negative label's column first: a frame, or else an array."""
        learner = self._learner
        margins = self._predictions(X)
        has_probability = learner.settings.loss.probability is not None
        chances = (
            learner.loss.probabilities(margins) if has_probability else uncalibrated_score(margins)
        )
        return batches.frame_like(X, self._by_label(chances))

    def _by_label(self, chance: Any) -> dict[Any, Any]:
        negative, positive = self._head.pair
        if negative is None or positive is None:
            return {positive if negative is None else negative: chance * 0.0 + 1.0}
        return {negative: 1.0 - chance, positive: chance}

    @property
    def _head(self) -> TwoLabelHead:
        return self._model.head  # type: ignore[return-value]


def uncalibrated_score(margin: Any) -> Any:
    """Stands in for the probability of a loss that gives none."""
    return 0.5 + 0.5 * np.tanh(margin)
