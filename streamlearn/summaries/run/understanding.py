"""How a run understood its input, and what became of the rows."""

from __future__ import annotations

from collections import Counter

from streamlearn.features.loops.state import COUNTS
from streamlearn.features.names import is_disguise
from streamlearn.model import Settings
from streamlearn.phrases import counted, duration, natural, printable, some_of
from streamlearn.schema import Schema
from streamlearn.session import Outcome
from streamlearn.summaries.time_phrases import time_line, time_scale
from streamlearn.summaries.weights import folded, largest_weights, term_title

_LIST_WIDTH = 48
_NAMES_SORTED, _WEIGHTS_EXAMINED = 1000, 20
_WINNERS = {
    "fresh": "a fresh model",
    "rescaled": "a model that had rescaled its columns",
    "earlier": "the earlier model",
}
_AS_LEVELS = "whole numbers that are also categories"


def facts(outcome: Outcome) -> dict[str, str]:
    """Say how the input was understood, and what became of its rows."""
    model, space = outcome.model, outcome.model.learner.space
    derived, vocabulary = model.derivation.columns, space.vocabulary
    counts = vocabulary.features_in(COUNTS)
    columns = [name for name in space.columns if name not in derived]
    named = [] if derived else vocabulary.named(counts[:_NAMES_SORTED])
    numbers = len(columns) + (0 if derived else len(counts))
    # A rare name is known only by its hash.
    shown = (str(name) for name in [*columns[:_NAMES_SORTED], *named] if not is_disguise(name))
    first = sorted(shown, key=natural)[:_LIST_WIDTH]
    levels = vocabulary.features_by_column()
    hidden = {*derived, *model.derivation.replaced}
    text = [f"{name} ({len(levels[name]):,})" for name in space.texts if name not in hidden]
    ids = [f"{name} ({len(levels[name]):,})" for name in space.ids]
    remark = model.head.remark()
    gaps = sorted(outcome.missing.items(), key=lambda gap: -gap[1])
    by_index = f"{vocabulary.positions:,} by index" if vocabulary.positions else ""
    facts = {
        "Input": "; ".join([outcome.input_name, *outcome.stream.notes]),
        "Target": f"{outcome.stream.target} ({remark})" if remark else outcome.stream.target,
        "Numbers": ", ".join(filter(None, [by_index, some_of(first, _LIST_WIDTH, numbers)])),
        "Categories": some_of(text, _LIST_WIDTH),
        "Ids": f"{some_of(ids, _LIST_WIDTH)}: {_AS_LEVELS}" if ids else "",
        "Derived": _derived(outcome, len(counts)),
        "Nonlinear": _nonlinear(outcome),
        "Series": _series(outcome),
        "Time": _time(outcome),
        "Model": _model_name(model.settings),
        "Loss": outcome.loss_reason and f"for labels, {outcome.loss_reason}; --loss overrides",
        "Rows": _rows(outcome),
        "Order": _order(outcome),
        "Left out": _left_out(outcome),
        "Missing": some_of([f"{name} {count:,}" for name, count in gaps], _LIST_WIDTH) or "none",
        "Changes": "" if outcome.is_evaluation else _takeovers(outcome),
    }
    return {label: printable(fact) for label, fact in facts.items() if fact}


def _derived(outcome: Outcome, sparse: int) -> str:
    text = some_of(list(map(str, outcome.model.derivation.columns)), 2 * _LIST_WIDTH)
    if not (text and sparse):
        return text
    if any(":#" in name for name, _ in largest_weights(outcome, _WEIGHTS_EXAMINED)):
        return f"{text} ({sparse:,} sparse features); in a word, # stands for any digit"
    return f"{text} ({sparse:,} sparse features)"


def _nonlinear(outcome: Outcome) -> str:
    names = [term_title(term["name"]) for term in folded(outcome.description).terms[:-1]]
    return f"curves and interactions: {some_of(names, _LIST_WIDTH)}" if names else ""


def _time(outcome: Outcome) -> str:
    scale = time_scale(outcome.model.settings.loss.link, outcome.model.head.has_labels)
    moved = "estimate" if outcome.model.settings.is_bandit else "logit"
    for label, (*_, time) in outcome.descriptions.items():
        if time:
            return time_line(time, scale if label is None else f"on the {moved} of {label!r}")
    return ""


def _series(outcome: Outcome) -> str:
    schema = outcome.model.schema
    if not schema.series:
        return ""
    found = f"{outcome.scores.series_count:,}, by {' and '.join(map(repr, schema.series))}"
    return f"{found}, over {schema.time!r}" if schema.time else found


def _order(outcome: Outcome) -> str:
    schema, passes = outcome.model.schema, outcome.model.history.passes
    parts = []
    if outcome.is_shuffled:
        sorting = outcome.sorting
        parts.append(f"shuffled, as the rows are {sorting.cause}" if sorting else "shuffled")
    if (order := outcome.time_order) and order.disorder:
        parts.append(f"put in time order by {order.column!r}, as the rows are {order.disorder}")
    if passes > 1:
        parts.append(f"{passes} passes, of which the first is scored")
    if schema.delay:
        parts.append(f"each target is known {_span(schema.delay, schema)} later")
    if schema.id:
        counts = Counter(outcome.model.held())
        parts.append(f"labels joined by {schema.id!r}")
        if schema.wait and schema.otherwise:
            vain = f"had none within {_span(schema.wait, schema)}"
            parts.append(f"{counts['timed_out']:,} {vain}, and count as {schema.otherwise!r}")
        elif schema.wait:
            parts.append(f"each may take {_span(schema.wait, schema)}")
        parts.append(f"{counted(counts['held'], 'row')} held until a label comes")
    return "; ".join(parts)


def _span(length: float, schema: Schema) -> str:
    return duration(length) if schema.time else counted(int(length), "row")


def _left_out(outcome: Outcome) -> str:
    if not (outcome.is_shuffled and outcome.sorting and outcome.sorting.counters):
        return ""
    names = some_of(list(map(str, outcome.sorting.counters)), _LIST_WIDTH)
    return f"{names}, since a count of sorted rows gives their order away"


def _takeovers(outcome: Outcome) -> str:
    if outcome.model.settings.is_bandit:
        row = outcome.model.learner.loop.parts["policy"]["changed_at"]
        return f"rewards fell short at row {row:,}, so each action was tried afresh" if row else ""
    count, latest = outcome.model.learner.loop.takeovers()
    events = [f"{_WINNERS[rival]} took over at row {row:,}" for row, rival in latest]
    earlier = [f"{count - len(latest):,} earlier"] if count > len(latest) else []
    return "; ".join(earlier + events)


def _rows(outcome: Outcome) -> str:
    model, totals = outcome.model, outcome.model.books.ledger
    learnt = (
        f"{outcome.scores.rows:,} scored" if outcome.is_evaluation else f"{model.rows:,} learnt"
    )
    if outcome.earlier_rows:
        learnt += f", {model.rows - outcome.earlier_rows:,} of them now,"
    if outcome.shards:
        learnt += f" from {counted(outcome.shards, 'shard')}"
    parts = [f"{learnt} in {outcome.seconds:.2f} s", f"{totals.skipped.total():,} skipped"]
    if model.books.unlabelled > 0 and not model.schema.id and not model.history.unfinished:
        parts.append(f"{model.books.unlabelled:,} without a target")
    if model.books.weightless:
        parts.append(f"{model.books.weightless:,} with weight 0")
    if totals.stray:
        parts.append(f"{counted(totals.stray.total(), 'cell')} of text among numbers")
    return "; ".join(parts)


def _model_name(settings: Settings) -> str:
    if settings.is_bandit:
        return f"bandit, mirror {settings.mirror_spec}, seed {settings.seed}"
    step = "auto" if settings.step is None else f"{settings.step:g}"
    more = [
        f"{name} {value}"
        for name in ("l1", "l2", "exposure", "interval")
        if (value := getattr(settings, name))
    ]
    if settings.balanced:
        more.append("balanced")
    return ", ".join(
        [f"loss {settings.loss_spec}, mirror {settings.mirror_spec}, step {step}", *more]
    )
