"""The entry points that are compiled together with a loss."""

from __future__ import annotations

from streamlearn.compiler.layout import Column
from streamlearn.engine.experts import LaneScores
from streamlearn.engine.stages import plugin


def score_lanes(target: float, scores: LaneScores) -> None:
    scores.value = plugin.loss_value(target, scores.prediction)
    scores.gradient = plugin.loss_gradient(target, scores.prediction)


def score_rows(
    count: int, targets: Column[float], predictions: Column[float], losses: Column[float]
) -> None:
    for row in range(count):
        losses[row] = plugin.loss_value(targets[row], predictions[row])


def probabilities(count: int, margins: Column[float], chances: Column[float]) -> None:
    for row in range(count):
        chances[row] = plugin.loss_probability(margins[row])
