"""The cautions with which a run ends."""

from __future__ import annotations

from streamlearn.features.recurrence import is_identifier
from streamlearn.merging import NOT_ONE_PASS
from streamlearn.session import Outcome
from streamlearn.session.suspects import Suspect
from streamlearn.summaries.run.policy import policy_cautions

_LATE = {
    "expired": "rows were dropped, as no label came in time",
    "late": "labels came after the wait, and were not learnt",
    "turned_away": "rows were not learnt, as a million rows were waiting already",
    "unmatched": "labels had no row",
    "repeated": "labels were repeats",
    "replaced": "rows were replaced by a row with the same id",
    "without_id": "rows had no id",
}


def cautions(outcome: Outcome) -> list[str]:
    """List what the user should act on."""
    model, found = outcome.model, outcome.plan.cautions() if outcome.plan else []
    if outcome.shards and outcome.shards > 1:
        found.append(f"{NOT_ONE_PASS} Each row was scored by its own shard's model.")
    elif outcome.shards:
        found.append("One worker read all the rows, as this input is small or cannot be cut.")
    if outcome.order_caution:
        found.append(outcome.order_caution)
    if model.settings.is_bandit:
        return found + policy_cautions(outcome) + cautions_about_rows(outcome)
    if outcome.second_moment != outcome.credible_moment:
        found.append("The losses contradict --second-moment, so it was not used.")
    if outcome.unfamiliar and outcome.unfamiliar.unknown_labels:
        return found + cautions_about_rows(outcome)
    if model.books.scores.loses_to_baseline():
        found.append(
            f"The model did worse than {model.books.scores.baseline_name}: these features "
            "may not predict the target, or there are too few rows."
        )
    elif (run := outcome.scores.this_run())[0] >= 100 and run[1]["loss"][0] > run[1]["loss"][1]:
        found.append("On this run's rows, the model did worse than the baseline.")
    if outcome.loses_to_last_value:
        found.append("The model did worse than repeating each series' last value.")
    return found + cautions_about_rows(outcome)


def cautions_about_rows(outcome: Outcome) -> list[str]:
    """List those cautions that are not about how well the model did."""
    model, found = outcome.model, []
    lost = [
        f"{count:,} {_LATE[key]}" for key, count in model.held().items() if count and key in _LATE
    ]
    if lost:
        found.append(f"Under --id: {'; '.join(lost)}.")
    if outcome.scores.mostly_zeros():
        found.append(
            "Most targets are 0, and this loss estimates their median, so it will answer about "
            "0. For their mean, use --loss tweedie; for counts, --loss poisson; for labels, "
            "--loss logistic."
        )
    found += model.head.cautions() + (outcome.unfamiliar.cautions() if outcome.unfamiliar else [])
    space = model.learner.space
    if outcome.suspect:
        found.append(_suspect_caution(outcome, outcome.suspect))
    if not outcome.description.weights:
        found.append("There are no features, so the model is a constant.")
    for column, levels in space.vocabulary.counted("met").items():
        if is_identifier(levels, model.learner.loop.distinct_rows):
            found.append(
                f"The column {column!r} has a new value in nearly every row. If it is an "
                f"identifier, leave it out with --drop {column}. If it is free text, give "
                f"--derive text:{column}."
            )
    return found


def _suspect_caution(outcome: Outcome, suspect: Suspect) -> str:
    if outcome.is_evaluation:
        done, way_out = "scored", "give"
    else:
        done, way_out = "learnt", "start again with"
    return (
        f"In {outcome.stream.target!r}, {suspect.spelling} recurs in {suspect.rows:,} rows, "
        f"far from every other value. Those rows were {done} as they are. If it means "
        f"that the target is missing, {way_out} --missing {suspect.spelling}."
    )
