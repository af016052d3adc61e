"""Between the engine's fields and the logical state that is saved.

The names on the saved side are those of `docs/model-format.md`. To change them takes a new format
and a migration. Whatever follows from the rest is left out.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.engine.auto_state import NO_GUEST, STANDING_IN

Fields = dict[str, NDArray[Any]]
Snapshot = dict[str, Any]
# For each saved section, the engine's prefix and the names.
_Sections = tuple[tuple[str, str, str], ...]

_SEED = "count first centre deviations largest size"
_WEIGHTS = "primal dual term settled gradient_squares missing"
_SPARSE_SCALER = "scale born was_clipped block_count block_sum block_least block_lack"
_EXPERTS = "intercept regret regret_squares"
_ANY_MODEL: _Sections = (
    ("model", "", "factor weight_unit iterate_mass"),
    ("normaliser", "normaliser.", "reference shrink least_total greatest_total values_stepped"),
    ("columns", "dense.", _WEIGHTS),
    ("all_columns", "dense.", "term_total pending"),
    ("sparse", "sparse.", f"{_WEIGHTS} seen"),
    ("all_sparse", "sparse.", "term_total pending"),
)
_TEXTBOOK: _Sections = (*_ANY_MODEL, ("model", "", "rows dual_bound"))
_AUTO_MODEL: _Sections = (
    *_ANY_MODEL,
    ("model", "", "age iterations intercept_squares gradient_squares offset offset_pull"),
    ("model", "", "is_ordered averaged_offset recent_error"),
    ("model", "", "reach values_since_unit penalty_offset"),
    ("columns", "dense.", "centre scale least_scale limit seen flag missing_code"),
    ("columns", "dense.", "seed_lack block_sum block_squares block_gaps"),
    ("columns", "dense.", "last_far_value last_far_row far_run doubted_at"),
    ("column_seeds", "dense.seed.", _SEED),
    ("all_columns", "dense.", "block_rows block_length"),
    ("sparse", "sparse.", _SPARSE_SCALER),
    ("tails", "tails.", f"primal settled gradient_squares seen {_SPARSE_SCALER}"),
    ("all_tails", "tails.", "pending"),
    ("errors", "errors.", "seeded seed_mean typical large gradient mass large_mass"),
    ("errors", "errors.", "usual_loss losses"),
    ("target_seed", "errors.seed.", _SEED),
    ("outliers", "outliers.", "run runs lone_mass allowance"),
    ("current", "current.", _EXPERTS),
    ("averaged", "averaged.", _EXPERTS),
    ("steady", "steady.", "regret regret_squares"),
)
_AUTO_LOOP: _Sections = (
    ("model", "", "rows mean_weight heaviest lowest_target highest_target"),
    ("weight_seed", "first_weights.", _SEED),
    ("rarity", "rarity.", "older_before older_since own first_intercept logit"),
    ("trial", "trial.", "guest is_running lead alarm takeovers takeover_rows takeover_guests"),
)
# These are saved field by field, under their dotted names.
STAGES = ("terms", "ordered", "time", "level")
# The sections with a row for each feature, other than `sparse`: how many for each column.
ROWS_PER_COLUMN = {"columns": 1, "column_seeds": 1, "tails": 2}
# While a column is seeding, this makes every value but its centre look far out.
_SEEDING_INVERSE = 1e300


@dataclass(frozen=True)
class Borrowed:
    """The rows `ids` of a field, uncopied. They are good until the next row is learnt."""

    field: NDArray[Any]
    ids: NDArray[np.integer[Any]]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.field.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.ids), *self.field.shape[1:]

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        taken: NDArray[Any] = self.field[self.ids[rows]]
        return taken


def take_snapshot(fields: Fields, is_auto: bool, borrows: bool = False) -> Snapshot:
    """A copy of `fields`, as sections of named values. It may borrow the sparse features' own."""
    if not is_auto:
        return _take_model(fields, _TEXTBOOK, "", borrows)
    snapshot = _take_model(fields, _AUTO_MODEL, "home.", borrows)
    _take(snapshot, fields, _AUTO_LOOP, "", np.arange(0))
    snapshot["guest"] = None
    for stage in STAGES:
        snapshot[stage] = {name: value.copy() for name, value in _within(fields, stage).items()}
    if not fields["terms.is_on"][0]:
        snapshot["terms"] = None
    if snapshot["trial"]["guest"] != NO_GUEST:
        slots = fields["slots.feature"][: fields["slots.count"][0] + 1].copy()
        snapshot["guest"] = {**_take_model(fields, _AUTO_MODEL, "guest.", borrows), "slots": slots}
    return snapshot


def engine_fields(
    snapshot: Mapping[str, Any], fresh: Fields, columns: int, ids: int, is_auto: bool
) -> Fields:
    """The inverse, for a model with that many `columns` and sparse `ids`, whose start was `fresh`.

    Raises ValueError, as compiled code trusts these numbers with its memory.
    """
    fields = dict(fresh)
    if not is_auto:
        _give_model(fields, snapshot, _TEXTBOOK, "", columns, ids)
        return fields
    _give_model(fields, snapshot, _AUTO_MODEL, "home.", columns, ids)
    _give(fields, snapshot, _AUTO_LOOP, "", columns, ids)
    for stage in STAGES:
        if snapshot[stage] is None:
            continue
        for name, like in _within(fresh, stage).items():
            value = fields[f"{stage}.{name}"] = snapshot[stage][name]
            if value.shape[1:] != like.shape[1:] or value.dtype != like.dtype:
                raise ValueError(f"{stage}.{name} does not fit")
    if snapshot["terms"] is None:
        fields["terms.is_on"] = np.array([0])
    trial, guest = snapshot["trial"], snapshot["guest"]
    if trial["guest"] > STANDING_IN or (guest is None) != (trial["guest"] == NO_GUEST):
        raise ValueError("the trial does not fit its rival")
    if guest is None:
        fields["trial.is_running"] = np.array([0])
        return fields
    slots = np.append(0, _indices(guest["slots"], ids)[1:])
    _give_model(fields, guest, _AUTO_MODEL, "guest.", columns, len(slots))
    fields["slots.feature"], fields["slots.count"] = slots, np.array([len(slots) - 1])
    fields["slots.slot"] = np.zeros(ids, np.int64)
    fields["slots.slot"][slots] = np.arange(len(slots))
    return fields


def _within(fields: Fields, stage: str) -> Fields:
    prefix = f"{stage}."
    return {name.removeprefix(prefix): v for name, v in fields.items() if name.startswith(prefix)}


def _take_model(fields: Fields, sections: _Sections, prefix: str, borrows: bool) -> Snapshot:
    in_use = fields[f"{prefix}sparse.order"][: fields[f"{prefix}sparse.count"][0]]
    # Most of a hashed table, or of a wide matrix, may never have been touched.
    is_touched = (fields[f"{prefix}sparse.missing"] != 0) | (fields[f"{prefix}sparse.seen"] != 0)
    is_touched[in_use] = True
    snapshot: Snapshot = {}
    ids: Any = np.flatnonzero(is_touched).astype(np.int32 if borrows else np.int64)
    _take(snapshot, fields, sections, prefix, ids)
    if not borrows:
        in_use = in_use.copy()
        snapshot["sparse"] = {name: _copied(rows) for name, rows in snapshot["sparse"].items()}
    snapshot["sparse"]["id"], snapshot["all_sparse"]["in_use"] = ids, in_use
    return snapshot


def _copied(rows: Borrowed) -> NDArray[Any]:
    # Zeros that are never written take no memory.
    return rows[:] if rows.field.any() else np.zeros(rows.shape, rows.dtype)


def _take(
    snapshot: Snapshot,
    fields: Fields,
    sections: _Sections,
    prefix: str,
    ids: NDArray[np.integer[Any]],
) -> None:
    for section, name, field in _places(sections, prefix):
        value: Any = fields[field]
        if section == "sparse":
            value = Borrowed(value, ids)
        elif section in ROWS_PER_COLUMN:
            value = value.copy()
        else:
            value = value[0].copy() if value.ndim > 1 else value.item()
        snapshot.setdefault(section, {})[name] = value


def _give_model(
    fields: Fields, saved: Mapping[str, Any], sections: _Sections, at: str, columns: int, ids: int
) -> None:
    _give(fields, saved, sections, at, columns, ids)
    is_auto, in_use = sections is _AUTO_MODEL, _indices(saved["all_sparse"]["in_use"], ids)
    if not fields[f"{at}sparse.scale" if is_auto else "sparse.seen"][in_use].all():
        raise ValueError("a feature in use has never been seen")
    derived = {
        "sparse.order": np.pad(in_use, (0, ids - len(in_use))),
        "sparse.count": np.array([len(in_use)]),
        "dense.order": np.arange(columns),
        "dense.count": np.array([columns]),
    }
    if is_auto:
        _indices(fields[f"{at}dense.flag"], ids)
        derived["dense.inverse_scale"] = _inverse(fields[f"{at}dense.scale"])
        derived["seeded_columns"] = np.array([np.count_nonzero(fields[f"{at}dense.scale"])])
    fields.update({at + name: value for name, value in derived.items()})


def _give(
    fields: Fields, saved: Mapping[str, Any], sections: _Sections, at: str, columns: int, ids: int
) -> None:
    touched = _indices(saved["sparse"]["id"], ids)
    sizes = {"sparse": len(touched)} | {k: n * columns for k, n in ROWS_PER_COLUMN.items()}
    for section, name, field in _places(sections, at):
        like, value = fields[field], np.asarray(saved[section][name])
        shape = (sizes[section], *like.shape[1:]) if section in sizes else like.shape[1:]
        if value.shape != shape or (like.dtype.kind == "i" and (value < 0).any()):
            raise ValueError(f"{section}.{name} does not fit")
        if section == "sparse":
            fields[field] = np.zeros((ids, *shape[1:]), like.dtype)
            if value.any():
                fields[field][touched] = value
        else:
            fields[field] = value.astype(like.dtype).reshape(-1, *like.shape[1:])


def _places(sections: _Sections, model: str) -> Iterator[tuple[str, str, str]]:
    for section, prefix, names in sections:
        for name in names.split():
            yield section, name, model + prefix + name


def _indices(values: Any, limit: int) -> NDArray[np.int64]:
    indices = np.asarray(values, np.int64)
    is_valid = ((indices >= 0) & (indices < limit)).all()
    if not is_valid or np.bincount(indices).max(initial=0) > 1:
        raise ValueError("a feature's id is repeated or out of range")
    return indices


def _inverse(scales: NDArray[np.float64]) -> NDArray[np.float64]:
    inverses = np.full(len(scales), _SEEDING_INVERSE)
    np.divide(1.0, scales, out=inverses, where=scales != 0)
    return inverses
