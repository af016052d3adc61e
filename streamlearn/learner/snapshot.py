"""Between the engine's fields and the logical state that is saved.

The names on the saved side are frozen by `docs/model-format.md`. When the engine changes, this
module translates, so that old files still open. Whatever follows from the rest is left out.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Fields = dict[str, NDArray[Any]]
Snapshot = dict[str, dict[str, Any]]
# For each saved section, the engine's prefix and the names.
_Schema = tuple[tuple[str, str, str], ...]

_SEED = "count first centre deviations largest size smallest wildest"
_WEIGHTS = "primal dual term settled gradient_squares missing"
_EXPERTS = "intercept regret regret_squares"
_BOTH: _Schema = (
    ("model", "", "rows factor weight_unit iterate_mass"),
    ("normaliser", "normaliser.", "reference shrink least_total greatest_total values_stepped"),
    ("columns", "dense.", _WEIGHTS),
    ("all_columns", "dense.", "term_total pending"),
    ("sparse", "sparse.", f"{_WEIGHTS} seen"),
    ("all_sparse", "sparse.", "term_total pending"),
)
_TEXTBOOK: _Schema = (*_BOTH, ("model", "", "dual_bound"))
_AUTO: _Schema = (
    *_BOTH,
    ("model", "", "steps iterations mean_weight intercept_squares gradient_squares offset vote"),
    ("model", "", "values_since_unit"),
    ("columns", "dense.", "centre scale least_scale limit seen flag sentinel usual_variance"),
    ("columns", "dense.", "block_sum block_squares block_gaps quiet_blocks"),
    ("columns", "dense.", "last_far_value far_run last_far_row"),
    ("column_seeds", "dense.seed.", _SEED),
    ("all_columns", "dense.", "block_rows block_length"),
    ("sparse", "sparse.", "scale block_count block_sum block_least"),
    ("errors", "errors.", "seeded typical large gradient mass large_mass"),
    ("target_seed", "errors.seed.", _SEED),
    ("weight_seed", "first_weights.", _SEED),
    ("shocks", "shocks.", "run lowest highest least episodes calm_rows last_far_target sentinel"),
    ("shocks", "shocks.", "last_shift last_target quiet_run lively_share restarts"),
    ("current", "current.", _EXPERTS),
    ("averaged", "averaged.", _EXPERTS),
)
_TABLES = ("columns", "column_seeds", "sparse")
# While a column is seeding, this makes every value but its centre look far out.
_SEEDING_INVERSE = 1e300


def take_snapshot(fields: Fields, is_auto: bool) -> Snapshot:
    """A copy of `fields`, as sections of named values."""
    snapshot: Snapshot = {}
    in_use = fields["sparse.order"][: fields["sparse.count"][0]].copy()
    # Most of a hashed table, or of a wide matrix, may never have been touched.
    is_touched = (fields["sparse.missing"] != 0) | (fields["sparse.seen"] != 0)
    is_touched[in_use] = True
    if is_auto:
        is_touched |= fields["sparse.scale"] != 0
    ids = np.flatnonzero(is_touched)
    for section, name, field in _places(is_auto):
        value = fields[field]
        if section == "sparse":
            # Zeros that are never written take no memory.
            is_used = value.any()
            value = value[ids] if is_used else np.zeros((len(ids), *value.shape[1:]), value.dtype)
        elif section in _TABLES:
            value = value.copy()
        else:
            value = value[0].copy() if value.ndim > 1 else value.item()
        snapshot.setdefault(section, {})[name] = value
    snapshot["sparse"]["id"] = ids
    snapshot["all_sparse"]["in_use"] = in_use
    return snapshot


def engine_fields(
    snapshot: Mapping[str, Mapping[str, Any]], fresh: Fields, columns: int, ids: int, is_auto: bool
) -> Fields:
    """The inverse, for a model with that many `columns` and sparse `ids`, whose start was `fresh`.

    Raises ValueError, as compiled code trusts these numbers with its memory.
    """
    fields, touched = dict(fresh), _indices(snapshot["sparse"]["id"], ids)
    for section, name, field in _places(is_auto):
        like, value = fresh[field], np.asarray(snapshot[section][name])
        rows = len(touched) if section == "sparse" else columns
        shape = (rows, *like.shape[1:]) if section in _TABLES else like.shape[1:]
        if value.shape != shape or (like.dtype.kind == "i" and (value < 0).any()):
            raise ValueError(f"{section}.{name} does not fit")
        if section == "sparse":
            fields[field] = np.zeros((ids, *shape[1:]), like.dtype)
            if value.any():
                fields[field][touched] = value
        else:
            fields[field] = value.astype(like.dtype).reshape(-1, *like.shape[1:])
    in_use = _indices(snapshot["all_sparse"]["in_use"], ids)
    fields["sparse.order"] = np.pad(in_use, (0, ids - len(in_use)))
    fields["sparse.count"] = np.array([len(in_use)])
    fields["dense.order"], fields["dense.count"] = np.arange(columns), np.array([columns])
    if not fields["sparse.scale" if is_auto else "sparse.seen"][in_use].all():
        raise ValueError("a feature in use has never been seen")
    if is_auto:
        _indices(fields["dense.flag"], ids)
        fields["dense.inverse_scale"] = _inverse(fields["dense.scale"], _SEEDING_INVERSE)
        fields["sparse.inverse_scale"] = _inverse(fields["sparse.scale"], 0.0)
        fields["seeded_columns"] = np.array([np.count_nonzero(fields["dense.scale"])])
    return fields


def _places(is_auto: bool) -> Iterator[tuple[str, str, str]]:
    for section, prefix, names in _AUTO if is_auto else _TEXTBOOK:
        for name in names.split():
            yield section, name, prefix + name


def _indices(values: Any, limit: int) -> NDArray[np.int64]:
    indices = np.asarray(values, np.int64)
    is_valid = ((indices >= 0) & (indices < limit)).all()
    if not is_valid or np.bincount(indices).max(initial=0) > 1:
        raise ValueError("a feature's id is repeated or out of range")
    return indices


def _inverse(scales: NDArray[np.float64], if_zero: float) -> NDArray[np.float64]:
    inverses = np.full(len(scales), if_zero)
    np.divide(1.0, scales, out=inverses, where=scales != 0)
    return inverses
