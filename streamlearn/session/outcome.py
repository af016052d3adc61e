"""What a run found, ready to be shown."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from streamlearn.contracts import Stream
from streamlearn.features.identifiers import is_identifier
from streamlearn.merging import NOT_ONE_PASS
from streamlearn.model import LabelHead, Learner, Model, Settings, Term, Terms
from streamlearn.model.nonlinear.reading import purified
from streamlearn.model.timing.parts import describe_time
from streamlearn.model.unfamiliar import Unfamiliar
from streamlearn.phrases import counted, duration, natural, number, printable, some_of
from streamlearn.scoring import DEFAULT_DELTA, Ledger, Residuals, Scores
from streamlearn.scoring.books import side_by_side
from streamlearn.scoring.names import METRIC_NAMES, worth_showing
from streamlearn.scoring.scores import Metrics
from streamlearn.session.final import Final
from streamlearn.session.order import Sorting
from streamlearn.session.suspects import Suspect
from streamlearn.session.time_phrases import other_terms, time_line, time_scale
from streamlearn.theory.plan import Plan

_LIST_WIDTH = 48
_NAMES_SORTED = 10_000
_ONSETS_KEPT = 5
_LATE = {
    "expired": "expired before a label came",
    "unmatched": "labels had no row",
    "repeated": "labels were repeats",
    "replaced": "were replaced by a row with the same id",
    "without_id": "had no id",
}
_RIVALS = {
    "fresh": "a fresh model",
    "rescaled": "a model with new column scales",
    "earlier": "the earlier model",
}


@dataclass(frozen=True, kw_only=True)
class Outcome:
    model: Model
    stream: Stream
    input_name: str
    examples: Sequence[str] = ()  # of this run's bad rows
    seconds: float = 0.0
    earlier_rows: int = 0
    residuals: Residuals | None = None
    delta: float | None = None  # if one was asked for
    second_moment: float | None = None
    plan: Plan | None = None
    shards: int | None = None
    score_final: Callable[[], Final | None] | None = None
    suspect: Suspect | None = None
    sorting: Sorting | None = None
    is_shuffled: bool = False
    needs_order: bool = False  # whether an option forbids shuffling
    unfamiliar: Unfamiliar | None = None  # of the rows that were evaluated
    loss_reason: str = ""

    @property
    def is_evaluation(self) -> bool:
        return self.unfamiliar is not None

    @property
    def ledger(self) -> Ledger:
        """Of the model's whole life, with this run's examples."""
        ledger = copy.copy(self.model.books.ledger)
        ledger.examples = list(self.examples)
        return ledger

    @functools.cached_property
    def scores(self) -> Scores:
        return self.model.books.scores

    @functools.cached_property
    def final(self) -> Final | None:
        return self.score_final() if self.score_final else None

    @functools.cached_property
    def drift(self) -> list[int]:
        """The rows, counted among those scored, at which the error began a lasting rise."""
        return self.scores.drift.onsets()[-_ONSETS_KEPT:]

    @functools.cached_property
    def terms(self) -> Terms:
        return self.model.learner.terms()

    @functools.cached_property
    def tables(self) -> list[Mapping[str, Any]]:
        """List the shapes and pairs that are in no season. With many labels, the first one's."""
        tables = [table.as_json() for table in purified(self.model.learner.tables())]
        return other_terms(tables, self.time)

    @functools.cached_property
    def times(self) -> dict[Any, dict[str, Any] | None]:
        """Give the `time` of `--json` for each of many labels, or else under None."""
        parts = self.model.head.parts() or {None: self.model.learner}
        return {label: describe_time(self.model, part) for label, part in parts.items()}

    @property
    def time(self) -> dict[str, Any] | None:
        """Give the trend, the seasons and the level. With many labels, the first one's."""
        return next(iter(self.times.values()))

    @property
    def intercept(self) -> float:
        """Give the intercept that goes with `largest_weights` and `time`."""
        return float(self.time["intercept"]) if self.time else self.model.learner.intercept

    @functools.cached_property
    def excess_risk(self) -> float | None:
        if self.stream.excess_risk is None:
            return None
        learner = self.model.learner
        # The source's labels have their own signs, whichever one the user calls positive.
        head = self.model.head
        if head.parts():
            return None
        sign = head.labels.sign(1) if isinstance(head, LabelHead) else 1.0
        weights = {key: sign * weight for key, weight in self.terms.by_key()}
        return self.stream.excess_risk(learner.loss, weights, sign * learner.intercept)

    @functools.cached_property
    def risk_interval(self) -> tuple[float, float]:
        return self.scores.interval.ends(self._delta, self._credible_moment)

    @property
    def _delta(self) -> float:
        return DEFAULT_DELTA if self.delta is None else self.delta

    @functools.cached_property
    def _credible_moment(self) -> float | None:
        """A second moment is at least the square of the mean, which is at least the lower end."""
        if self.second_moment is None:
            return None
        lower, _ = self.scores.interval.ends(self._delta)
        return None if lower > math.sqrt(self.second_moment) else self.second_moment

    def largest_weights(self, count: int) -> list[tuple[str, Term]]:
        """Name the largest that are not part of `times`. With many labels, the label is first."""
        parts = self.model.head.parts()
        folded = {y: time["columns"] if time else () for y, time in self.times.items()}
        if not parts:
            return [(str(term.key), term) for term in self.terms.largest(count, folded[None])]
        found = [
            (f"{y}: {t.key}", t)
            for y, part in parts.items()
            for t in part.terms().largest(count, folded[y])
        ]
        return sorted(found, key=lambda named: -abs(named[1].weight * named[1].spread))[:count]

    def facts(self) -> dict[str, str]:
        """How the input was understood, and what became of its rows."""
        model, space = self.model, self.model.learner.space
        derived, counts = model.derivation.columns, list(space.names.numeric)
        numeric = [name for name in space.columns if name not in derived] + counts * (not derived)
        first = sorted(map(str, numeric[:_NAMES_SORTED]), key=natural)[:_LIST_WIDTH]
        text = [
            f"{name} ({len(own):,})"
            for name, own in space.names.levels.items()
            if name not in derived
        ]
        remark = model.head.remark()
        gaps = sorted(model.missing().items(), key=lambda gap: -gap[1])
        by_index = f"{space.names.positions:,} by index" if space.names.positions else ""
        facts = {
            "Input": "; ".join([self.input_name, *self.stream.notes]),
            "Target": self.stream.target + f" ({remark})" * bool(remark),
            "Numbers": ", ".join(
                filter(None, [by_index, some_of(first, _LIST_WIDTH, len(numeric))])
            ),
            "Categories": some_of(text, _LIST_WIDTH),
            "Derived": some_of(list(map(str, derived)), 2 * _LIST_WIDTH)
            + f" ({len(counts):,} sparse features)" * bool(derived and counts),
            "Terms": some_of([term["name"] for term in self.tables[:-1]], _LIST_WIDTH),
            "Time": self._time(),
            "Model": model_name(model.settings),
            "Loss": self.loss_reason and f"for labels, {self.loss_reason}; --loss overrides",
            "Rows": self._rows(),
            "Order": self._order(),
            "Left out": self._left_out(),
            "Missing": some_of([f"{name} {count:,}" for name, count in gaps], _LIST_WIDTH)
            or "none",
            "Changes": "" if self.is_evaluation else self._takeovers(),
        }
        return {label: printable(fact) for label, fact in facts.items() if fact}

    def remarks(self) -> dict[str, str]:
        """Say what is known of the risk, if the user or the source has brought up the theory."""
        is_asked = self.delta is not None or self.second_moment is not None
        if not (is_asked or self.plan or self.stream.law):
            return {}
        lower, upper = self.risk_interval
        promised = self.plan.facts() if self.plan else {}
        if math.isnan(lower) or not self.scores.rows:
            return promised
        caveat = (
            "heuristic upper end" if self._credible_moment is None else "given the second moment"
        )
        ends = f"{number(lower)} to {number(upper)}"
        return {
            "Risk": f"{ends} ({100 * (1 - self._delta):g}% anytime interval; {caveat})",
            **promised,
        }

    def lead(self) -> str:
        """Say first what a saved model earns, if the one-pass scores would mislead about it."""
        final = self.final
        saved = ""
        if final:
            saved = (
                f"The model as saved has {self._as_saved(final)} on new rows, going by a copy "
                f"{self._frozen_when(final)}."
            )
        if self.sorting and not self.is_shuffled:
            return f"{saved} {self._sorted_lead(self.sorting)}".lstrip()
        if final and final.differs:
            return f"{saved} {self._differing_lead(final)}"
        return ""

    def spans(self) -> dict[str, str]:
        """The headline metric over other rows than all, or from another model."""
        scores, found = self.scores, {}
        if self.final:
            found["As saved"] = f"{self._as_saved(self.final)}, {self._frozen_when(self.final)}"
        for label, (rows, metrics) in {
            "This run": scores.this_run(),
            "Recent": scores.recent(),
        }.items():
            if 0 < rows < scores.rows and (label == "This run" or 2 * rows <= scores.rows):
                found[label] = f"{self._headline(metrics)} over the last {counted(rows, 'row')}"
        if self.drift:
            found["Drift"] = (
                f"the error rose from about row {', '.join(f'{n:,}' for n in self.drift)}"
            )
        return found

    def cautions(self) -> list[str]:
        """What the user should act on."""
        model, found = self.model, self.plan.cautions() if self.plan else []
        if self.shards and self.shards > 1:
            found.append(f"{NOT_ONE_PASS} Each row was scored by its own shard's model.")
        elif self.shards:
            found.append("One worker read all the rows, as this input is small or cannot be cut.")
        if self.shards and model.learner.space.names.is_hashing:
            found.append("Features past --max-features share hashed weights.")
        if self.second_moment != self._credible_moment:
            found.append("The losses contradict --second-moment, so it was not used.")
        if model.books.scores.loses_to_baseline():
            found.append(
                f"The model did worse than {model.books.scores.baseline_name}: these features "
                "may not predict the target, or there are too few rows."
            )
        elif (run := self.scores.this_run())[0] >= 100 and run[1]["loss"][0] > run[1]["loss"][1]:
            found.append("On this run's rows, the model did worse than the baseline.")
        lost = [
            f"{count:,} {_LATE[key]}"
            for key, count in model.held().items()
            if count and key in _LATE
        ]
        if lost:
            found.append(f"Under --id: {'; '.join(lost)}.")
        if self.scores.mostly_zeros():
            found.append(
                "Most targets are 0, and this loss estimates their median, so it will answer about "
                "0. For their mean, use --loss tweedie; for counts, --loss poisson; for labels, "
                "--loss logistic."
            )
        found += model.head.cautions() + (self.unfamiliar.cautions() if self.unfamiliar else [])
        space = model.learner.space
        if self.suspect:
            found.append(self._suspect_caution(self.suspect))
        if not self.terms:
            found.append("There are no features, so the model is a constant.")
        rows = min(model.learner.rows, model.learner.settings.max_features)
        for column, levels in space.names.levels.items():
            if is_identifier(len(levels), rows):
                found.append(
                    f"The column {column!r} has a new value in nearly every row. If it is an "
                    f"identifier, leave it out with --drop {column}. If it is free text, give "
                    f"--derive text:{column}."
                )
        return found

    def as_json(self) -> dict[str, Any]:
        model, (lower, upper) = self.model, self.risk_interval
        (numeric, text), parts = model.learner.space.kinds(), model.head.parts()
        _, takeovers = model.learner.takeovers()
        interval = {"lower": lower, "upper": upper, "delta": self._delta}
        return {
            **model.summary(),
            **self._more_scores(),
            "missing": {str(name): count for name, count in model.missing().items()},
            "target": self.stream.target,
            "loss": model.settings.loss_spec,
            **model.head.facts(),
            "notes": list(self.stream.notes),
            "numeric": numeric,
            "categorical": text,
            "risk_interval": {**interval, "heuristic": self._credible_moment is None},
            **({} if self.excess_risk is None else {"excess_risk": self.excess_risk}),
            **({"guarantee": self.plan.as_json()} if self.plan else {}),
            **({"shards": self.shards} if self.shards else {}),
            **({"suspicious_target": self.suspect._asdict()} if self.suspect else {}),
            **({"takeovers": [takeover._asdict() for takeover in takeovers]} if takeovers else {}),
            "derived": list(map(str, model.derivation.columns)),
            **(
                by_label({y: _weights(p, dict) for y, p in parts.items()})
                if parts
                else _weights(model.learner, iter)
            ),
            **self._time_json(),
            "seconds": self.seconds,
        }

    def _time_json(self) -> dict[str, Any]:
        if not any(self.times.values()):
            return {}
        if self.model.head.parts():
            return {"time": {str(label): time for label, time in self.times.items()}}
        return {"time": self.time}

    def _time(self) -> str:
        head, found = self.model.head, [(y, time) for y, time in self.times.items() if time]
        if not found:
            return ""
        label, time = found[0]
        if head.parts():
            return time_line(time, f"on the logit of {label!r}")
        return time_line(time, time_scale(self.model.settings.loss.link, head.has_labels))

    def _more_scores(self) -> dict[str, Any]:
        scores = self.scores
        spans = {"this_run": scores.this_run(), "recent": scores.recent()}
        found: dict[str, Any] = {k: {"rows": n, **side_by_side(m)} for k, (n, m) in spans.items()}
        found |= {"last_value": scores.last_value(), "drift": self.drift}
        if self.unfamiliar:
            del found["this_run"]
            return found | {"rows": scores.rows, **self.unfamiliar.as_json()}
        final = self.final and side_by_side(self.final.scores.metrics())["metrics"]
        return found | {
            "final": final,
            "final_rows": self.final and _final_rows(self.final),
            "final_baseline": self.final and side_by_side(self.final.scores.metrics())["baseline"],
            "shuffled": self.is_shuffled,
            "sorted": self.sorting and self.sorting.cause,
        }

    def _headline(self, metrics: Metrics) -> str:
        name = next(iter(worth_showing(metrics)))
        model, baseline = metrics[name]
        return f"{METRIC_NAMES[name]} {number(model)} (baseline {number(baseline)})"

    def _as_saved(self, final: Final) -> str:
        metrics = final.scores.metrics()
        text = self._headline(metrics)
        if "accuracy" in metrics and next(iter(worth_showing(metrics))) != "accuracy":
            text += f" and accuracy {number(metrics['accuracy'][0])}"
        return text

    def _frozen_when(self, final: Final) -> str:
        rows = f"{final.later:,} later rows"
        if final.scores.rows < final.later:
            rows = f"{final.scores.rows:,} of {rows}"
        when = f"after row {final.after:,}"
        if self.shards and self.shards > 1:
            when = f"after {final.after:,} of the shards' rows"
        elif self.model.history.passes > 1:
            when += " of the first pass"
        return f"frozen {when} and scored on {rows}"

    def _sorted_lead(self, sorting: Sorting) -> str:
        text = f"The rows are {sorting.cause}, so the scores below, from while it learnt, mislead."
        if self.needs_order:
            return text
        return f"{text} Give them as a file, without --no-shuffle, and they will be shuffled."

    def _differing_lead(self, final: Final) -> str:
        metrics = final.one_pass.metrics()
        shown = worth_showing(final.scores.metrics())
        name = next(name for name in [*shown, "loss"] if name in metrics)
        text = f"In one pass, the same rows got {METRIC_NAMES[name]} {number(metrics[name][0])}"
        if self.shards and self.shards > 1:
            text += ", each from its own shard's model"
        elif final.is_worse:
            text += ", from a model that went on learning"
        return f"{text}. The table below has the one-pass scores."

    def _suspect_caution(self, suspect: Suspect) -> str:
        if self.is_evaluation:
            done, way_out = "scored", "give"
        else:
            done, way_out = "learnt", "start again with"
        return (
            f"In {self.stream.target!r}, {suspect.spelling} recurs in {suspect.rows:,} rows, "
            f"far from every other value. Those rows were {done} as they are. If it means "
            f"that the target is missing, {way_out} --missing {suspect.spelling}."
        )

    def _order(self) -> str:
        schema, passes = self.model.schema, self.model.history.passes
        parts = [
            f"shuffled, as the rows are {self.sorting.cause}" if self.sorting else "shuffled"
        ] * self.is_shuffled
        parts += [f"{passes} passes, of which the first is scored"] * (passes > 1)
        if schema.delay:
            late = duration(schema.delay) if schema.time else counted(int(schema.delay), "row")
            parts.append(f"each target is known {late} later")
        if schema.id:
            parts.append(
                f"labels joined by {schema.id!r}; {counted(self.model.held()['held'], 'row')} held"
            )
        return "; ".join(parts)

    def _left_out(self) -> str:
        if not (self.is_shuffled and self.sorting and self.sorting.counters):
            return ""
        names = some_of(list(map(str, self.sorting.counters)), _LIST_WIDTH)
        return f"{names}, since a count of sorted rows gives their order away"

    def _takeovers(self) -> str:
        count, latest = self.model.learner.takeovers()
        events = [f"{_RIVALS[rival]} took over at row {row:,}" for row, rival in latest]
        earlier = [f"{count - len(latest):,} earlier"] * (count > len(latest))
        return "; ".join(earlier + events)

    def _rows(self) -> str:
        model, totals = self.model, self.model.books.ledger
        learnt = f"{self.scores.rows:,} scored" if self.is_evaluation else f"{model.rows:,} learnt"
        if self.earlier_rows:
            learnt += f", {model.learner.rows - self.earlier_rows:,} of them now,"
        if self.shards:
            learnt += f" from {counted(self.shards, 'shard')}"
        parts = [f"{learnt} in {self.seconds:.2f} s", f"{totals.skipped.total():,} skipped"]
        if model.books.unlabelled > 0 and not model.schema.id and not model.history.unfinished:
            parts.append(f"{model.books.unlabelled:,} without a target")
        if model.books.weightless:
            parts.append(f"{model.books.weightless:,} with weight 0")
        if totals.stray:
            parts.append(f"{counted(totals.stray.total(), 'cell')} of stray text")
        return "; ".join(parts)


def _final_rows(final: Final) -> dict[str, int]:
    return {"frozen_after": final.after, "later": final.later, "scored": final.scores.rows}


def by_label(parts: Mapping[Any, Mapping[str, Any]]) -> dict[str, Any]:
    """The same keys, with each value keyed by label."""
    return {
        key: {str(y): part[key] for y, part in parts.items()} for key in next(iter(parts.values()))
    }


def _weights(learner: Learner, gather: Callable[[Any], Any]) -> dict[str, Any]:
    linear = learner.terms()
    found = {"weights": gather((str(key), weight) for key, weight in linear.by_key())}
    if learner.settings.loss.link == "log":
        found["multipliers"] = gather((str(key), multiplier(w)) for key, w in linear.by_key())
    terms = [table.as_json() for table in purified(learner.tables())]
    return found | {"intercept": learner.intercept, "terms": terms}


def multiplier(weight: float) -> float:
    """Under a log link, what one more of a feature multiplies the answer by."""
    return math.exp(weight) if weight < 700 else math.inf


def model_name(settings: Settings) -> str:
    step = "auto" if settings.step is None else f"{settings.step:g}"
    more = [
        f"{name} {value}"
        for name in ("l1", "l2", "exposure", "interval")
        if (value := getattr(settings, name))
    ]
    more += ["balanced"] * settings.balanced
    return ", ".join(
        [f"loss {settings.loss_spec}, mirror {settings.mirror_spec}, step {step}", *more]
    )
