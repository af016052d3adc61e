"""The reasons for a model's answers, with all that its frozen margins leave out."""

from __future__ import annotations

import math
import weakref
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.features.tables import no_targets
from streamlearn.model.effects.effects import effects_of
from streamlearn.model.heads.log_head import LogHead
from streamlearn.model.learner import Learner
from streamlearn.model.model import Model
from streamlearn.model.reasons.inputs import InputColumns, names_in
from streamlearn.model.reasons.splitting import Reasons, Splitter
from streamlearn.model.reasons.typical import typical_of
from streamlearn.model.series.reading import describe_own_past, series_scales

TYPICAL, LIMIT = "<typical>", "<limit>"
LEVEL, OWN_PAST, LATEST_ROWS = "<level>", "<own past>", "<latest rows>"

_ROUNDING = 1e-9
_CELLS_AT_ONCE = 2**18
# Of the counts, so many of those with the largest mean effects are centred.
_COUNTS_CENTRED = 20_000
# A model with more weights than the first is frozen anew only after a row for each so many more.
_FEW_WEIGHTS, _WEIGHTS_PER_ROW = 20_000, 256

_frozen: weakref.WeakKeyDictionary[Learner, _Frozen] = weakref.WeakKeyDictionary()


def require_reasons(model: Model) -> None:
    """Raise unless a model's answers can be split among its columns."""
    model.settings.refuse_bandit("give reasons for a draw. `inspect` shows each action's weights")


def explain_row(model: Model, x: Mapping[Any, Any]) -> dict[Hashable, float]:
    """Give the effects on the answer to one mapping, largest first, and then `TYPICAL`."""
    require_reasons(model)
    with model.lock:
        outputs = np.array([model.predict_row(x)], float).reshape(1, -1)
        block = Block(target=no_targets(1), records=[model.derive_row(x)])
        frozen = _frozen_for(model)
        [label] = frozen.labels_in(outputs).tolist()
        names, codes, effects, typical = frozen.explain(model, block, outputs[:, label], label)
    found = dict.fromkeys(frozen.inputs.columns, 0.0)
    for code, effect in zip(codes[0].tolist(), effects[0].tolist(), strict=True):
        if effect:
            found[names[code]] = found.get(names[code], 0.0) + effect
    typical += found.pop(TYPICAL, 0.0)
    return dict(sorted(found.items(), key=lambda item: -abs(item[1]))) | {TYPICAL: typical}


def largest_reasons(
    model: Model, block: Block, outputs: Floats, count: int
) -> tuple[NDArray[np.object_], Floats]:
    """Give the names and the effects of each row's largest reasons. With too few, None and 0.

    The rows have their derived columns, and got the head's `outputs`.
    """
    require_reasons(model)
    names, effects = np.full((len(block), count), None, object), np.zeros((len(block), count))
    frozen = _frozen_for(model)
    labels = np.where(np.isnan(outputs[:, 0]), -1, frozen.labels_in(outputs))
    for label in np.unique(labels[labels >= 0]).tolist():
        for rows, part in _pieces(block, np.flatnonzero(labels == label)):
            reasons = frozen.explain(model, part, outputs[rows, label], label)
            order = np.argsort(-abs(reasons.effects), axis=1, kind="stable")[:, :count]
            spelt = np.array(list(map(str, reasons.names)), object)
            names[rows, : order.shape[1]] = spelt[np.take_along_axis(reasons.codes, order, 1)]
            effects[rows, : order.shape[1]] = np.take_along_axis(reasons.effects, order, 1)
    names[effects == 0] = None
    return names, effects


def effects_by_column(model: Model, block: Block) -> tuple[list[Hashable], Floats]:
    """Name the input columns, and give their effects on the first margin for some derived rows."""
    frozen, answers = _frozen_for(model), model.predict_derived(block)[:, 0]
    names, pieces = list(frozen.inputs.columns), _pieces(block, np.arange(len(block)))
    parts = [frozen.explain(model, part, answers[rows], 0).effects for rows, part in pieces]
    return names, np.vstack([part[:, : len(names)] for part in parts])


def _pieces(block: Block, rows: Integers) -> Iterator[tuple[Integers, Block]]:
    """Take some of a block's rows, a few at a time so that their effects fit in the cache."""
    width = len(block.names) + len(block.categories) + np.diff(block.sparse.starts).max(initial=0)
    size, block = max(_CELLS_AT_ONCE // max(width, 32), 1), replace(block, carried={}, faults=())
    for first in range(0, len(rows), size):
        yield rows[first : first + size], block.take(rows[first : first + size])


def _frozen_for(model: Model) -> _Frozen:
    with model.lock:
        if not ((frozen := _frozen.get(model.learner)) and frozen.serves(model)):
            frozen = _frozen[model.learner] = _Frozen(model)
        return frozen


class _Frozen:
    """A model's margins, ready to be split. It holds no reference to the model."""

    def __init__(self, model: Model):
        self._effects = effects = effects_of(model)
        learner, margins = model.learner, effects.margins
        loops = learner.named_loops()
        typicals = list(map(typical_of, loops, margins))
        sizes = np.sum([abs(typical.features) for typical in typicals], axis=0)
        common = np.flatnonzero(sizes)
        commonest = np.argsort(-sizes[common], kind="stable")[:_COUNTS_CENTRED]
        self.inputs = InputColumns(model, common[commonest])
        self._key = list(map(self.inputs.number, learner.series.columns if learner.series else ()))
        parts = zip(loops, margins, typicals, strict=True)
        self._splitters = [Splitter(*own, self.inputs) for own in parts]
        size = sum(len(m.weights) + sum(table.values.size for table in m.tables) for m in margins)
        self._last_row = learner.rows + max(size - _FEW_WEIGHTS, 0) // _WEIGHTS_PER_ROW
        self._layout = _layout_of(model)

    def serves(self, model: Model) -> bool:
        """Say whether this copy is still current enough to explain the model."""
        return model.learner.rows <= self._last_row and self._layout == _layout_of(model)

    def labels_in(self, outputs: Floats) -> Integers:
        """Say which margin explains each row: with many labels, that of the one predicted."""
        return np.asarray(outputs[:, : len(self._splitters)].argmax(axis=1))

    @np.errstate(all="ignore")
    def explain(self, model: Model, block: Block, answers: Floats, label: int) -> Reasons:
        """Explain some rows' `answers`, which come from the margin of one `label`."""
        learner, rows = model.learner, model.learner.encode(block)
        if learner.series:
            series = learner.series.numbers(block, np.zeros(len(block), bool))
            centres, scales, divisors = series_scales(learner.loop, series)
            rows = replace(rows, numbers=rows.numbers / divisors)
        reasons = self._splitters[label].split(
            rows, lambda features: names_in(block, features, learner.space.vocabulary)
        )
        if learner.series:
            reasons = self._in_own_units(learner, reasons, centres, scales)
        frozen = reasons.typical + reasons.effects.sum(axis=1)
        noise = _ROUNDING * (abs(reasons.typical) + abs(reasons.effects).sum(axis=1))
        limits = self._effects.floor, math.inf
        if isinstance(head := model.head, LogHead) and self._effects.bounds:
            exposures = head.exposures_of(block)
            answers = np.where(exposures > 0, np.log(answers / exposures), frozen)
            limits = (-math.inf, math.inf) if learner.series else self._effects.bounds
            if model.settings.exposure is not None:
                reasons = reasons.beside(model.settings.exposure, np.log(exposures))
        # The level may have brought an answer back within its limits.
        is_limited = np.isclose(answers[:, None], limits, _ROUNDING, 0).any(axis=1)
        limited = np.where(is_limited, frozen.clip(*limits), frozen)
        rests = {LIMIT: limited - frozen, _name_of_rest(learner, label): answers - limited}
        for name, rest in rests.items():
            reasons = reasons.beside(name, np.where(abs(rest) > noise, rest, 0.0))
        return reasons

    def _in_own_units(
        self, learner: Learner, reasons: Reasons, centres: Floats, scales: Floats
    ) -> Reasons:
        """Scale the effects to each row's series. Its own usual answer is the effect of its key."""
        has_log_link = self._effects.bounds is not None

        def usual(centres: Floats, scales: Floats) -> Floats:
            if has_log_link:
                return reasons.typical + np.log(scales)
            return centres + scales * reasons.typical

        weights = learner.loop.parts["series"].parts["table"]["series"]["rows"]
        learnt = np.flatnonzero(weights)
        everyone = usual(*series_scales(learner.loop, learnt)[:2])
        typical = float(everyone @ weights[learnt] / (weights.sum() or 1.0))
        effects = reasons.effects * (1.0 if has_log_link else scales[:, None])
        effects[:, self._key] += (usual(centres, scales) - typical)[:, None] / len(self._key)
        return reasons._replace(effects=effects, typical=typical)


def _layout_of(model: Model) -> tuple[Any, ...]:
    """Give a value that changes whenever the features are renumbered."""
    learner, space = model.learner, model.learner.space
    evictions = int(space.vocabulary.table["next_eviction"])
    kind = learner.classes, learner.is_panel, model.head.fit is None
    return list(space.columns), len(space.vocabulary.groups), evictions, kind


def _name_of_rest(learner: Learner, label: int) -> str:
    """Name what an answer has beyond the frozen margin."""
    if not (loop := learner.engine.loops[label]).is_auto:
        return LATEST_ROWS
    if learner.series or describe_own_past(loop):
        return OWN_PAST
    return LEVEL if loop.parts["level"]["is_awake"] else LATEST_ROWS
