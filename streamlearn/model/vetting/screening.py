"""Finds the rows that a model cannot learn, and the logs that would mislead it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streamlearn.contracts import Block, Categories
from streamlearn.errors import DataError
from streamlearn.model.heads import labels
from streamlearn.model.heads.label_head import LabelHead
from streamlearn.model.late.arrivals import has_features
from streamlearn.model.late.joining import Joined
from streamlearn.model.model import Model
from streamlearn.scoring import Ledger, UnusableError

# For each of some rows, the column at fault and the reason.
Objections = dict[int, tuple[str | None, str]]

# Fewer labels may well be all alike.
_LABELS_TO_TELL = 20
# Where positives are rare, a long run of these is usual.
_NEGATIVES = ("0", "-1", "false", "no")
_POSITIVES = ("1", "true", "yes")


def objections(model: Model, block: Block) -> Objections:
    """Find the rows that the head refuses, now or once they are learnt as `--otherwise`."""
    schema, target = model.schema, block.target
    if schema.otherwise is None or model.head.has_labels or isinstance(target, Categories):
        return model.head.objections(block)
    filled = replace(block, target=np.where(np.isnan(target), float(schema.otherwise), target))
    found = model.head.objections(filled)
    # A bare label has no exposure of its own, as it takes that of its row.
    exposure = model.settings.exposure
    rows = np.array([row for row in found if exposure and found[row][0] == exposure], np.int64)
    for row in rows[~has_features(block, rows, schema)].tolist():
        del found[row]
    return found


def surplus_labels(model: Model, block: Block) -> Objections:
    """Find the rows whose labels are past the limit, with those that are yet to be taught."""
    head, target = model.head, block.target
    if not (isinstance(head, LabelHead) and isinstance(target, Categories)) or model.is_frozen:
        return {}
    used, known = target.distinct(), head.labels
    if all(map(known.has, used.levels)):
        return {}
    waiting, refused = [] if model.late is None else model.late.labels(), set()
    for label in [*waiting, *(used.levels[code] for code in used.codes.tolist() if code >= 0)]:
        try:
            known = known.including(label)
        except DataError:
            refused.add(label)
    limit = f"would be one more than the {labels.MOST_LABELS:,} that a model can have"
    return {
        row: (model.schema.target, f"the label {used.levels[code]!r} {limit}")
        for row, code in enumerate(used.codes.tolist())
        if code >= 0 and used.levels[code] in refused
    }


def has_only_positives(model: Model) -> bool:
    """Say whether many labels have come by id, all alike, while other rows have had none."""
    counts, head = model.held(), model.head
    if not model.schema.id or model.schema.otherwise or model.rows < _LABELS_TO_TELL:
        return False
    if not (unlabelled := counts.get("held", 0) + counts.get("expired", 0)):
        return False
    if isinstance(head, LabelHead):
        label = str(head.labels.seen[0]).lower().removesuffix(".0")
        is_positive = label in _POSITIVES or (label not in _NEGATIVES and unlabelled > model.rows)
        return len(head.labels.seen) == 1 and is_positive
    return isinstance(model.late, Joined) and model.late.has_only_ones(model.rows)


def check_both_labels(model: Model) -> None:
    """Raise if a log seems to report only its positives."""
    if has_only_positives(model):
        raise UnusableError(
            f"All {model.rows:,} labels are the same, and the other rows have had none, so the "
            "model would always give that answer. If the log reports only clicks or the like, say "
            "how long one may take and what its absence means, as in --wait 1h --otherwise 0."
        )


def check_usable(model: Model, ledger: Ledger, target: str) -> None:
    """Raise if the rows that `ledger` counted taught `model` too little."""
    model.head.check()
    ledger.check_usable(target)
    check_both_labels(model)
    if model.held().get("held"):
        return
    if not model.books.scores.rows:
        raise UnusableError(f"No row has a value for the target {target!r}. See --target.")
    if not model.rows:
        raise UnusableError("No row was learnt, because every sample weight is 0. See --weight.")
