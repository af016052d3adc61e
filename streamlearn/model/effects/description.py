"""What is shown of a model's margins, in summaries and in its file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from streamlearn.model.coefficients import Coefficients
from streamlearn.model.model import Model
from streamlearn.model.nonlinear.reading import purified
from streamlearn.model.timing.parts import describe_time


class Description(NamedTuple):
    """One margin, under the keys of `--json`."""

    weights: Coefficients
    intercept: float
    terms: Sequence[Mapping[str, Any]]
    time: Mapping[str, Any] | None


def describe(model: Model) -> list[Description]:
    """Describe the one margin, or that of each of many labels."""
    found = []
    for named in model.learner.named_loops():
        weights = named.coefficients()
        terms = [table.as_json() for table in purified(named.tables())]
        time = describe_time(model, named, weights)
        found.append(Description(weights, named.intercept, terms, time))
    return found
