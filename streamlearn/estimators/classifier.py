"""The river classifier."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from river import base

from streamlearn.batch import arrays
from streamlearn.contracts import Block, Categories, Loss, Mirror
from streamlearn.estimators import batches
from streamlearn.estimators.sklearn_face import SklearnFace
from streamlearn.features import DEFAULT_MAX_FEATURES
from streamlearn.model import LabelHead, feeding
from streamlearn.schema.values import in_order
from streamlearn.scoring.label_scores import class_chances, row_chances, softmax


class SMDClassifier(SklearnFace, base.Classifier):
    """Predicts a label, and learns one row at a time by stochastic mirror descent.

    It takes up to 1,000 labels: text, numbers or booleans, which need no declaration. Rows
    are read as `SMDRegressor` reads them.

    Parameters
    ----------
    loss
        A spec or a binary `Loss`. `"logistic"` gives probabilities, and `"hinge"` does not.
    mirror
        How gradients move the weights: a spec such as `"adaptive"` or `"entropy"`, or a `Mirror`.
    step
        `"auto"` needs no tuning. A number gives the textbook algorithm at that constant step.
    fit_intercept
        Whether to learn an intercept.
    average
        Whether predictions may use the average of the past weights, and not only the latest.
    positive
        The label that the weights speak for. Of two labels, the default is the greater number, or
        the later text in the alphabet. If it is given, all other labels become one class.
    max_features
        How many sparse weights there are at a time, among all labels. The rarest give way.
    derive
        Features to add, as for `SMDRegressor`. `"none"` gives a plain linear model.
    l1, l2
        Penalties on the weights, as for `SMDRegressor`.
    balanced
        Whether to weigh each row by the inverse of its label's share of the rows so far. Rare
        labels are then predicted more often, and the probabilities no longer match their rates.
    series, time
        The key of a panel, and the column that says when each row came, as for `SMDRegressor`.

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
    positive: Any

    def __init__(
        self,
        loss: str | Loss = "logistic",
        mirror: str | Mirror = "adaptive",
        step: str | float = "auto",
        fit_intercept: bool = True,
        average: bool = True,
        positive: Any = None,
        max_features: int = DEFAULT_MAX_FEATURES,
        derive: Any = "auto",
        l1: float = 0.0,
        l2: float = 0.0,
        balanced: bool = False,
        series: str | Sequence[str] = "auto",
        time: str | None = None,
    ):
        self._keep(locals())

    @property
    def _multiclass(self) -> bool:
        return self.positive is None

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn the row `x`, whose label is `y`. The sample weight `w` says how much it counts."""
        self._model.learn_row(x, y, w)

    def predict_one(self, x: Mapping[Any, Any], **kwargs: Any) -> Any:
        """Predict the label of `x`, or give None if no label has been learnt."""
        model = self._model
        return model.head.label_at(model.predict_row(x))  # type: ignore[attr-defined]

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """Predict the probability of each label for the row `x`, as a dictionary.

        A loss that gives no probabilities, such as hinge, gets an uncalibrated score between 0
        and 1 that rises with the margin, so that ranking metrics and ensembles still work.
        Until a label has been learnt the dictionary is empty, though it gives 0.5 if indexed.
        """
        model = self._model
        output, probability = model.predict_row(x), model.settings.loss.probability
        classes = model.head.classes  # type: ignore[attr-defined]
        if not model.head.labels.seen and self.positive is None:  # type: ignore[attr-defined]
            return defaultdict(lambda: 0.5)
        if type(output) is list:
            return dict(zip(classes, row_chances(probability, output), strict=False))
        return _by_label(classes, float((probability or uncalibrated_score)(output)))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Take one step for each row of `X`, in order. See `SMDRegressor.learn_many`."""
        block = batches.block_of(X)
        labels, weight = batches.labels_of(y, len(block)), batches.weights_of(w, len(block))
        target = Categories(np.where(weight > 0, labels.codes, -1), labels.levels)
        feeding.learn(self._model, replace(block, target=target, weight=weight))

    def predict_many(self, X: Any) -> Any:
        """Predict each row's label: a series for a frame, and otherwise an array."""
        with self._model.lock:
            return batches.series_like(X, self._labels(self._outputs(X)))

    def _labels(self, logits: Any) -> Any:
        head = self._head
        answers = list(map(head.as_typed, head.labels.answers))
        choices = np.array(answers, None if len(set(map(type, answers))) == 1 else object)
        numbers = logits.argmax(axis=1) if head.width > 2 else 1 * (logits[:, 0] <= 0)
        return choices[numbers]

    def predict_proba_many(self, X: Any) -> Any:
        """Predict each label's probability for each row: a frame for a frame, or else an array.

        There is a column for each label. Of two labels, the negative one comes first.
        """
        with self._model.lock:
            return batches.frame_like(X, self._chances(self._outputs(X)))

    def predict(self, X: Any) -> Any:
        """Predict the label of each row of `X` as an array, as scikit-learn does."""
        logits = self._fitted_outputs(X)
        return self._labels(logits) if len(self.classes_) > 1 else self.classes_.repeat(len(logits))

    def predict_proba(self, X: Any) -> Any:
        """Predict the probabilities as an array, with a column for each label in `classes_`."""
        with self._model.lock:
            chances = self._chances(self._fitted_outputs(X))
            table = np.column_stack([chances[label] for label in self.classes_.tolist()])
        return table if table.shape[1] > 1 else np.ones_like(table)

    def decision_function(self, X: Any) -> Any:
        """Compute each row's margin for `classes_[1]`, or with many labels a logit for each."""
        with self._model.lock:
            logits = self._fitted_outputs(X)
            if logits.shape[1] == 2:
                return self._as_sklearn(logits[:, 0])[0]
            return self._as_sklearn(dict(zip(self._head.classes, logits.T, strict=True))).T

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the share of the rows of `X` whose label in `y` is predicted, as in scikit-learn.

        With `positive`, all the other labels count as one.
        """
        answers, labels = self.predict(X), self._head.labels
        truths = arrays.labels_of(y, len(answers))
        if labels.requested is not None:
            answers, truths = (
                np.array(list(map(labels.sign, a.tolist()))) for a in (answers, truths)
            )
        return float(np.average(answers == truths, weights=sample_weight))

    @property
    def classes_(self) -> Any:
        """The labels that have been learnt, sorted."""
        if "_model" not in vars(self) or not (count := len(self._head.labels.seen)):
            raise AttributeError("There are no classes_ until a label has been learnt.")
        labels = in_order(self._head.classes if count > 1 else self._head.labels.seen)
        return np.array(labels, None if len(set(map(type, labels))) == 1 else object)

    def _as_sklearn(self, found: Any) -> Any:
        labels = self.classes_.tolist()
        if not isinstance(found, dict):
            return np.array([found]) * (1 if self._head.classes[0] == labels[-1] else -1)
        # A label may be known from a row that taught nothing.
        blank = np.zeros_like(next(iter(found.values())))
        return np.array([found.get(label, blank) for label in labels])

    def _declare(self, classes: Any) -> None:
        self._head.targets(Block(target=batches.labels_of(classes, len(classes))))

    def _targets(self, y: Any, weights: Any) -> Categories:
        labels = batches.labels_of(arrays.labels_of(y, len(weights)), len(weights))
        return Categories(np.where(weights > 0, labels.codes, -1), labels.levels)

    def _chances(self, logits: Any) -> dict[Any, Any]:
        loss = self._learner.loss
        has_probability = self._model.settings.loss.probability is not None
        if logits.shape[1] == 2:
            chance = (loss.probabilities if has_probability else uncalibrated_score)(logits[:, 0])
            return _by_label(self._head.classes, chance)
        chances = class_chances(loss, logits) if has_probability else softmax(logits)
        columns = dict(zip(self._head.classes, chances.T, strict=True))
        return {label: columns[label] for label in in_order(columns)}

    @property
    def _head(self) -> LabelHead:
        return self._model.head  # type: ignore[return-value]


def _by_label(classes: Sequence[Any], chance: Any) -> dict[Any, Any]:
    positive, negative = classes[0], classes[1]
    if negative is None or positive is None:
        return {positive if negative is None else negative: chance * 0.0 + 1.0}
    return {negative: 1.0 - chance, positive: chance}


def uncalibrated_score(margin: Any) -> Any:
    """Squash a margin to between 0 and 1, for a loss that gives no probability."""
    return 0.5 + 0.5 * np.tanh(margin)
