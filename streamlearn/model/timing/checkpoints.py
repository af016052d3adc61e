"""Checkpoints: at each, the clock is chosen, and the time stage and the level are solved.

Every schedule counts learnt rows, so batching changes nothing.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine import Loop
from streamlearn.engine.auto_memory import blank_time_stage, front_of, step_unit_of
from streamlearn.engine.level_state import KEYS, OPEN_QUESTIONS, YOUTH
from streamlearn.engine.memory import Memory
from streamlearn.engine.ordered_columns import ROWS_TO_JUDGE, held_columns
from streamlearn.engine.stages.basics import TINY
from streamlearn.engine.time_state import (
    BLOCKS,
    CLOCK,
    FEATURES,
    MATRICES,
    NO_COLUMN,
    STEADY,
    TARGET,
    matrix_size,
)
from streamlearn.model.nonlinear import choosing
from streamlearn.model.series.checkpoints import follow_clock, tend_series
from streamlearn.model.series.columns import choose_scaled_columns
from streamlearn.model.timing import columns, level
from streamlearn.model.timing.columns import Roles
from streamlearn.model.timing.regression import FIRST_PRIOR, slow_part, solve_stage
from streamlearn.model.timing.telling import telling_columns

# The next comes after this share of the rows so far, and after at most so many.
_AWAKE_GROWTH, _LONGEST_AWAKE = 0.1, 2**13
_RESTING_GROWTH, _LONGEST_RESTING = 0.5, 2**15
# The time stage is solved again once its rows have grown by this factor.
_SOLVING_GROWTH = 1.2
# The share of the proposal that would have done best is multiplied by this, and kept within 1.
_BENEFIT_OF_DOUBT = 1.25
# With fewer, a stage that gains a column starts again.
_ROWS_WORTH_KEEPING = 1024


def start(loop: Loop, roles: Roles) -> None:
    """Hold the date columns from the first row on, before the linear model can learn them."""
    if roles.zones or loop.parts["time"]["has_time"]:
        columns.assign_columns(loop, columns.hold_ordered(loop, roles), roles)
    follow_clock(loop, roles.forecasts, roles.has_dates)


def start_afresh(loop: Loop, roles: Roles) -> None:
    """Forget the weights, the terms and the time stage, since the rows' units have changed."""
    due = loop.parts["time"]["next_checkpoint"]
    loop.call("forget_weights")
    if loop.parts["terms"]["is_on"]:
        loop.parts["terms"].reset()
        choosing.start(loop, loop.home["average"])
    _clear(loop)
    loop.parts["time"]["next_checkpoint"] = due
    start(loop, roles)


def tend(loop: Loop, find_roles: Callable[[], Roles]) -> int:
    """Run a checkpoint if one is due. Give the row count at which the next is due."""
    stage = loop.parts["time"]
    if not stage["next_checkpoint"]:
        stage["next_checkpoint"] = loop.rows + ROWS_TO_JUDGE
    if loop.rows >= stage["next_checkpoint"]:
        with np.errstate(all="ignore"):
            _checkpoint(loop, find_roles())
    return int(stage["next_checkpoint"])


def update_stage(loop: Loop) -> None:
    """Solve the stage, and trust it as far as its proposals have been right."""
    stage = loop.parts["time"]
    before = _added_now(stage)
    # The level can mend a baseline only for rows that have a time.
    gates = [stage.parts["whole"]]
    if stage["has_time"]:
        gates.append(stage.parts["shape"])
    shares = [gate["products"] / gate["squares"] for gate in gates if gate["squares"] > 0]
    stage["earned_trust"] = np.nan_to_num(_BENEFIT_OF_DOUBT * max(shares, default=0.0)).clip(0, 1)
    kept = (stage["solved_rows"] / max(stage["rows"], 1)) ** 2
    for gate in gates:
        gate["products"] *= kept
        gate["squares"] *= kept
    solve_stage(stage, held_columns(loop), _link_noise(loop), _is_bound(loop))
    if loop.parts["level"]["is_unused"]:
        # The series' centres move too, so a slope that they share may be no trend of the targets.
        stage["far_weights"] *= stage["earned_trust"]
    stage["trust"] = max(stage["earned_trust"], _false_share(stage))
    stage["baseline"] = math.nan
    level.shift_structure(loop.parts["level"], _added_now(stage) - before)


def set_awake(loop: Memory, is_awake: bool) -> None:
    """Wake the level or let it rest. While it is awake, only averaged iterates are steady."""
    loop.parts["level"]["is_awake"] = is_awake
    for mixed in ("home", "rival", "terms"):
        loop.parts[mixed]["errors_persist"] = is_awake and loop.parts["home"]["average"]


def _checkpoint(loop: Loop, roles: Roles) -> None:
    rows = loop.rows
    stage, own_level = loop.parts["time"], loop.parts["level"]
    if loop.parts["series"]["is_panel"] and choose_scaled_columns(loop.parts["series"]):
        start_afresh(loop, roles)
    held = columns.hold_ordered(loop, roles)
    if columns.clock_has_changed(stage, held, roles):
        _clear(loop)
    takes_telling = not (_is_bound(loop) or own_level["is_unused"])
    telling = telling_columns(loop.parts["clues"]) if takes_telling else []
    has_columns = bool(held or roles.lags or telling)
    if has_columns:
        _give_columns(loop, held, roles, telling)
    follow_clock(loop, roles.forecasts, roles.has_dates)
    is_due = stage["rows"] >= _SOLVING_GROWTH * stage["solved_rows"] or not stage["is_solved"]
    if stage["is_running"] and is_due and (rows >= YOUTH or stage["has_time"] or roles.lags):
        update_stage(loop)

    may_rest = level.may_rest(own_level)
    is_needed = roles.lags or stage["trust"] > 0 or columns.has_telling_slope(loop)
    is_awake = bool(is_needed or (own_level["is_awake"] and not may_rest))
    set_awake(loop, is_awake)
    own_level["is_out_of_order"] = not roles.learns_in_order
    is_disordered = own_level["is_out_of_order"] and own_level.parts["questions"]["wait"] > 0
    # How soon a label comes often depends on the label, which the stage would take for seasons.
    may_be_sorted = is_disordered and front_of(loop)["binary"]
    if is_awake and has_columns and not may_be_sorted:
        _run_stage(loop)
    else:
        stage["is_running"] = 0

    # The lead may repeat what the time stage adds, or follow the order in which targets come.
    lead_share = 0.0 if is_disordered else 1.0 - stage["trust"]
    if is_awake or (rows < YOUTH and not may_rest):
        stretch = min(int(rows * _AWAKE_GROWTH), _LONGEST_AWAKE)
        if not own_level["is_unused"]:
            _make_room(own_level, roles)
            level.solve_level(own_level, lead_share)
        level.forget(own_level, rows / (rows + stretch), step_unit_of(loop))
    else:
        stretch = min(int(rows * _RESTING_GROWTH), _LONGEST_RESTING)
        if rows >= YOUTH:
            level.set_priors(own_level, lead_share)
    tend_series(loop, bool(roles.lags))
    level.forget_evidence(own_level, rows / (rows + stretch))
    stage["next_checkpoint"] = rows + stretch


def _give_columns(loop: Memory, held: list[int], roles: Roles, telling: list[int]) -> None:
    """Assign the time stage's columns, and restart it if it gains a `telling` one early on.

    Its sums so far lack that column, and would long understate how much it explains.
    """
    stage = loop.parts["time"]
    before = set(stage["sources"])
    columns.assign_columns(loop, held, roles, telling)
    gained = (set(stage["sources"]) - before).intersection(telling)
    if gained and stage["size"] and stage["rows"] < _ROWS_WORTH_KEEPING:
        _clear_stage(stage)
        columns.assign_columns(loop, held, roles, telling)


def _is_bound(loop: Memory) -> bool:
    """Say whether a radius or a penalty limits the weights, which the stage must not undo."""
    model = front_of(loop)
    return bool(model["radius"] or model["l1"] or model["l2"])


def _make_room(own_level: Memory, roles: Roles) -> None:
    own_level.parts["keys"].reserve(KEYS)
    own_level.parts["keys"]["count"] = KEYS
    if roles.is_late:
        own_level.parts["questions"].reserve(OPEN_QUESTIONS)
        own_level.parts["questions"]["count"] = OPEN_QUESTIONS


def _clear(loop: Memory) -> None:
    """Forget all that the time stage has learnt, and the level's clock."""
    _clear_stage(loop.parts["time"])
    own_level = loop.parts["level"]
    own_level["latest"] = math.nan
    own_level["step"] = own_level["near"] = own_level["times"] = 0
    loop.parts["series"]["is_on"] = loop.parts["series"]["is_panel"]


def _clear_stage(stage: Memory) -> None:
    for name in ("means", "matrices"):
        stage.parts[name].truncate(0)
    stage.restore(blank_time_stage())
    stage["seasons_at"] = math.nan


def _run_stage(loop: Loop) -> None:
    stage = loop.parts["time"]
    if stage["is_running"]:
        return
    typical = loop.typical(refreshes=True)
    if not stage["size"]:
        stage["size"] = size = FEATURES if stage["has_time"] else VECTOR_WIDTH
        stage.parts["means"].reserve(BLOCKS * size)
        stage.parts["matrices"].reserve(MATRICES * matrix_size(size))
        stage["origins"][TARGET], stage["priors"] = typical, FIRST_PRIOR
    stage["is_running"], stage["baseline"], stage.parts["typical"]["answer"] = 1, math.nan, typical


def _link_noise(loop: Memory) -> float:
    """Give a row's variance under a link. Its working error understates that for a rare event."""
    model, fit = front_of(loop), loop.parts["level"].parts["structure_fit"]
    if not (model["binary"] or model["log_link"]):
        return 0.0
    return float((fit["squares"] + TINY) / (fit["curvature"] ** 2 + TINY))


def _false_share(stage: Memory) -> float:
    """Give the share of the steady answer's calendar effects that the stage finds spurious.

    A calendar that only follows the level predicts the next row well, so the gates favour it.
    """
    has_others = (stage["sources"][CLOCK + 1 :] != NO_COLUMN).any()
    if has_others or not (stage["is_solved"] and stage["has_time"]):
        return 0.0
    settled = min(2 * stage["recent_rows"] / stage["rows"], 1.0)
    return float(np.clip(1 - stage["weights"][STEADY], 0, 1) * settled**2)


def _added_now(stage: Memory) -> float:
    """Give what the stage adds to a typical row at the latest time."""
    if not (stage["is_solved"] and stage["masses"][0]):
        return 0.0
    return float(stage["trust"] * (slow_part(stage) - stage.parts["typical"]["answer"]))
