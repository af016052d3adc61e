"""Predicts with the columns' tails and steps them, by AdaGrad whatever the mirror map."""

from __future__ import annotations

from streamlearn.compiler.intrinsics import sqrt
from streamlearn.compiler.layout import Lanes
from streamlearn.engine.auto_state import AutoModel
from streamlearn.engine.stages.average import lane_weights, replace_primal


def add_tails_to_prediction(model: AutoModel) -> None:
    entries = model.tail_entries
    for entry in range(entries.count):
        current, averaged = lane_weights(model, model.tails, entries.feature[entry])
        model.current.prediction += current * entries.value[entry]
        model.averaged.prediction += averaged * entries.value[entry]


def find_tail_directions(model: AutoModel, gradient_square: float) -> float:
    """Set the tails' directions. Return how far a step of length 1 moves the prediction."""
    entries, past, response = model.tail_entries, model.tails.gradient_squares, 0.0
    for entry in range(entries.count):
        tail, value = entries.feature[entry], entries.value[entry]
        past[tail] += gradient_square * value * value
        entries.direction[entry] = value / sqrt(1.0 + past[tail])
        response += entries.direction[entry] * value
    return response


def step_tails(model: AutoModel, distance: Lanes) -> None:
    entries, tails = model.tail_entries, model.tails
    for entry in range(entries.count):
        tail = entries.feature[entry]
        replace_primal(tails, tail, tails.primal[tail] + distance * entries.direction[entry])
