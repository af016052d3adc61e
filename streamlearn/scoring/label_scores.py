"""The metrics of a target of labels.

A target is the number of its class. Outputs have a logit for each class that was known when the
row was predicted; with two, they are the positive label's margin and 0.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.engine import CompiledLoss
from streamlearn.scoring.baselines import RunningShares, widened
from streamlearn.scoring.drift import Drift
from streamlearn.scoring.scores import Errors, Means, Metrics, Scores

_LEAST_CHANCE, _LEAST_SUM = 1e-15, 1e-300
_LEAST_LOGARITHM = math.log(_LEAST_SUM)
# Margins are ranked by their sign, exponent and 9 more bits, so ties are under 0.2% apart.
_DROPPED_BITS = 43
_LEAST_MARGIN, _GREATEST_MARGIN = 2.0**-20, 2.0**20
_FIRST_BIN, _LAST_BIN = (
    np.array([_LEAST_MARGIN, _GREATEST_MARGIN]).view(np.int64) >> _DROPPED_BITS
).tolist()
_BINS = 2 * (_LAST_BIN - _FIRST_BIN) + 1


class Counts:
    """A table of counts, of which only those that are not zero are stored."""

    def __init__(self, rows: int, columns: int):
        self.table = np.zeros((rows, columns), np.int64)
        self.earlier: Any = 0

    def add(self, rows: Any, columns: Any, counts: Any = 1) -> None:
        shape = np.maximum(
            self.table.shape, [np.max(part, initial=0) + 1 for part in (rows, columns)]
        )
        if (shape > self.table.shape).any():
            self.table = np.pad(self.table, [(0, more) for more in shape - self.table.shape])
        np.add.at(self.table.reshape(-1), rows * self.table.shape[1] + columns, counts)

    def absorb(self, other: Counts) -> None:
        self.add(**other.export())

    def export(self) -> dict[str, Any]:
        rows, columns = self.table.nonzero()
        return {"rows": rows, "columns": columns, "counts": self.table[rows, columns]}

    def restore(self, state: Mapping[str, Any]) -> None:
        if any(np.min(part, initial=0) < 0 or part.dtype.kind != "i" for part in state.values()):
            raise ValueError("a count is negative or not whole")
        self.add(**state)
        self.earlier = self.table.copy()


class LabelScores(Scores):
    """The scores of labels. With over two, the first is ranked against the rest if `keeps_pair`."""

    baseline_name = "the running class share"
    baselines = MappingProxyType({"log_loss": "running class share", "accuracy": "likeliest label"})
    _curved = ("log_loss", "mistakes", "loss")

    def __init__(self, loss: CompiledLoss, has_probability: bool, keeps_pair: Callable[[], bool]):
        super().__init__(loss)
        self._keeps_pair = keeps_pair
        self.headline = "log_loss" if has_probability else "mistakes"
        self.drift = Drift(has_wild_rows=False)
        self._ranks, self._confusion = Counts(2, _BINS), Counts(2, 2)
        self._guessers = {"share": RunningShares(), "last": self._last}
        self._counts = {"ranks": self._ranks, "confusion": self._confusion}

    @property
    def confusion(self) -> Any:
        return self._confusion.table

    @property
    def _has_pair(self) -> bool:
        return len(self.confusion) == 2 or self._keeps_pair()

    def precision_recall(self) -> tuple[Floats, Floats]:
        return (
            _precision_recall(self._ranks.table) if self._has_pair else super().precision_recall()
        )

    def last_value(self) -> dict[str, float]:
        return {"accuracy": 1 - self._means("last")[0]}

    def last_value_wins(self) -> bool:
        return self._means("last")[0] < self._means("mistakes")[1]

    def loses_to_last_value(self) -> bool:
        return self._means("last")[0] < self._means("mistakes")[0]

    def _metrics(self, means: Means, span: str) -> Metrics:
        log_loss, mistakes, losses = means("log_loss"), means("mistakes"), self._mean_losses(means)
        found = {
            "log_loss": (log_loss[0], log_loss[1]),
            "accuracy": (1 - mistakes[0], 1 - mistakes[1]),
            "loss": (losses[0], min(losses[1:])),
        }
        if self._has_pair and span != "recent":
            ranks = self._ranks.table - (self._ranks.earlier if span == "run" else 0)
            found["auc"] = _auc(ranks), 0.5
            found["average_precision"] = _average_precision(ranks)
        return found

    def _errors(self, targets: Floats, outputs: Floats, guesses: list[Floats]) -> Errors:
        classes, (shares, lasts) = targets.astype(int), guesses
        width = max(outputs.shape[1], shares.shape[1], int(classes.max()) + 1)
        if width == 2:
            margins, odds = outputs[:, 0], np.log(shares[:, 0] / shares[:, 1])
            signs, chances = 1.0 - 2.0 * targets, self._loss.probabilities(margins)
            of_truth = [targets + signs * chance for chance in (chances, shares[:, 0])]
            answers = [1 * (margins <= 0), 1 * (shares[:, 0] <= 0.5)]
            self._ranks.add(classes, _bin_of(margins))
        else:
            rows, signs = np.arange(len(classes)), np.ones(len(classes))
            logits, shares = widened(outputs, width, -np.inf), widened(shares, width, 0.0)
            each = margins_of(logits)
            chances = class_chances(self._loss, logits, each)[rows, classes]
            # A label's first row gets the chance of something new, by Laplace's rule.
            novelty, is_new = 1 / (self.rows + rows + 3), np.isinf(logits[rows, classes])
            of_truth = [np.where(is_new, novelty, p) for p in (chances, shares[rows, classes])]
            of_truth[1] = np.where(of_truth[1] > 0, of_truth[1], novelty)
            odds = np.log(of_truth[1] / (1 - of_truth[1]))
            margins = np.where(is_new, odds, each[rows, classes])
            answers = [logits.argmax(axis=1), shares.argmax(axis=1)]
            if self._keeps_pair():
                # A row from before the third label has its margin exactly, however it was batched.
                first = np.where(np.isinf(logits[:, 2]), logits[:, 0], each[:, 0])
                self._ranks.add(np.minimum(classes, 1), _bin_of(first))
        self._confusion.add(classes, answers[0])
        # Until a label is learnt, nothing has moved from its start, and no label is predicted.
        is_blind = (outputs[:, 0] == 0) & (shares[:, 0] == 0.5) & (lasts == 0)
        answers[0] = np.where(is_blind, -1, answers[0])
        return {
            "log_loss": [-np.log(np.maximum(chance, _LEAST_CHANCE)) for chance in of_truth],
            "mistakes": [1.0 * (classes != answer) for answer in answers],
            "loss": [self._loss(signs, guess) for guess in (margins, odds, np.sign(odds))],
            "last": [1.0 * (classes != lasts)],
        }


def margins_of(logits: Floats) -> Floats:
    """Compute each class's logit minus the log-sum-exp of all the others."""
    # NumPy is slow along a short last axis.
    behind = logits.T.copy()
    behind -= behind.max(axis=0)
    is_top = behind == 0
    powers = np.exp(behind) * ~is_top
    # The top class is kept out of the sum, which would otherwise lose the others beside it.
    others = functools.reduce(np.add, powers) + (is_top.sum(axis=0) - is_top) - powers
    margins: Floats = np.maximum(behind, _LEAST_LOGARITHM) - np.log(np.maximum(others, _LEAST_SUM))
    return margins.T


def class_chances(loss: CompiledLoss, logits: Floats, margins: Floats | None = None) -> Floats:
    """Compute class probabilities, or NaN if the loss has none. Passing `margins` saves time."""
    margins = margins_of(logits) if margins is None else margins
    chances = np.where(np.isinf(logits.T), 0.0, loss.probabilities(margins.T))
    shares: Floats = chances / functools.reduce(np.add, chances)
    return shares.T


def softmax(logits: Floats) -> Floats:
    powers: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


def row_chances(probability: Callable[[float], float] | None, logits: list[float]) -> list[float]:
    """Compute one row's `class_chances`, or without `probability` its softmax, in plain Python."""
    top = max(logits)
    chances = [math.exp(logit - top) for logit in logits]
    if probability and not is_sigmoid(probability):
        whole, lead = sum(chances), logits.index(top)
        others = [whole - chance for chance in chances]
        others[lead] = max(sum(chances[:lead]) + sum(chances[lead + 1 :]), 1e-300)
        chances = [
            probability(logit - top - math.log(rest))
            for logit, rest in zip(logits, others, strict=True)
        ]
    whole = sum(chances)
    return [chance / whole for chance in chances]


@functools.lru_cache(maxsize=16)
def is_sigmoid(probability: Callable[[float], float]) -> bool:
    """Say whether a link is the logistic sigmoid, for which the quicker softmax is exact."""
    return all(math.isclose(probability(p), 1 / (1 + math.exp(-p))) for p in (-9.0, -0.7, 2.0))


def _bin_of(margins: Floats) -> Any:
    sizes = np.fmin(np.fmax(abs(margins), _LEAST_MARGIN), _GREATEST_MARGIN)
    steps = (sizes.view(np.int64) >> _DROPPED_BITS) - _FIRST_BIN
    return _BINS // 2 + steps * (2 * (margins > 0) - 1)


def _auc(ranks: Any) -> float:
    positives, negatives = ranks.astype(float)
    pairs = positives.sum() * negatives.sum()
    return float(positives @ (np.cumsum(negatives) - negatives / 2) / pairs) if pairs else math.nan


def _precision_recall(ranks: Any) -> tuple[Floats, Floats]:
    """Give the precision and the recall down to each bin that has a positive, the highest first."""
    positives, negatives = ranks[:, ::-1]
    steps = np.flatnonzero(positives)
    hits, false_alarms = np.cumsum(positives)[steps], np.cumsum(negatives)[steps]
    return hits / (hits + false_alarms), hits / positives.sum()


def _average_precision(ranks: Any) -> tuple[float, float]:
    """Give the model's, and that of a constant, which is the share of positives."""
    precision, recall = _precision_recall(ranks)
    if not len(recall):
        return math.nan, math.nan
    return float(precision @ np.diff(recall, prepend=0)), float(ranks[0].sum() / ranks.sum())
