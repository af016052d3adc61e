"""What a run found, ready to be shown."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

from streamlearn import Stream
from streamlearn.evaluation import Run
from streamlearn.learner import Term

# A text column with this share of new values, over this many rows, identifies rows.
_IDENTIFIER_SHARE = 0.9
_IDENTIFIER_ROWS = 50


@dataclass(frozen=True)
class Outcome:
    run: Run
    stream: Stream
    input_name: str
    model_name: str
    seconds: float

    @functools.cached_property
    def terms(self) -> list[Term]:
        return self.run.learner.terms()

    @functools.cached_property
    def excess_risk(self) -> float | None:
        if self.stream.excess_risk is None:
            return None
        learner = self.run.learner
        # The source's labels have their own signs, whichever one the user calls positive.
        binary = self.run.binary
        sign = binary.labels.sign(1) if binary else 1.0
        weights = {term.key: sign * term.weight for term in self.terms}
        return self.stream.excess_risk(learner.loss, weights, sign * learner.intercept)

    def cautions(self) -> list[str]:
        """What the user should act on."""
        run, found = self.run, []
        if run.scores.loses_to_baseline():
            found.append(
                f"The model did worse than {run.scores.baseline_name}: these features may not "
                "predict the target, or there are too few rows."
            )
        if run.binary and len(run.binary.labels.seen) == 1:
            found.append(f"Every row has the label {run.binary.labels.seen[0]!r}.")
        space = run.learner.space
        for column, code in space.sentinels(self.stream.target).items():
            is_target = column == self.stream.target
            found.append(
                f"In {column!r}, {code:g} recurs far from the other values, as a code for missing "
                f"would. {'Its rows were not learnt' if is_target else 'It was read as a flag'}."
            )
        if not self.terms:
            found.append("There are no features, so the model is a constant.")
        rows = min(run.learner.rows, run.learner.settings.max_features)
        for column, levels in space.names.levels.items():
            if rows >= _IDENTIFIER_ROWS and len(levels) >= _IDENTIFIER_SHARE * rows:
                found.append(
                    f"The column {column!r} has a new value in nearly every row. If it is an "
                    f"identifier, leave it out with --drop {column}."
                )
        return found

    def as_json(self) -> dict[str, Any]:
        run, metrics = self.run, self.run.scores.metrics()
        result = {
            "rows": run.learner.rows,
            "skipped": run.skipped.total(),
            "missing": {str(name): count for name, count in run.learner.space.missing().items()},
            "target": self.stream.target,
            **({"positive": run.binary.labels.pair[1]} if run.binary else {}),
            "metrics": {name: _finite(model) for name, (model, _) in metrics.items()},
            "baseline": {name: _finite(baseline) for name, (_, baseline) in metrics.items()},
            "weights": {str(term.key): _finite(term.weight) for term in self.terms},
            "intercept": _finite(run.learner.intercept),
            "seconds": self.seconds,
        }
        if self.excess_risk is not None:
            result["excess_risk"] = _finite(self.excess_risk)
        return result


def _finite(number: float) -> float | None:
    """JSON has no NaN or infinity."""
    return number if math.isfinite(number) else None
