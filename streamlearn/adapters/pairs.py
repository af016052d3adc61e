"""Our files and sources, read from Python: as river's `(x, y)` pairs, or straight into a model."""

from __future__ import annotations

import copy
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import NDArray

from streamlearn.adapters.sources import as_source
from streamlearn.contracts import Block, Categories, Source, Task
from streamlearn.errors import UsageError, warn
from streamlearn.inputs.blocks import has_target
from streamlearn.model.heads.labels import Labels
from streamlearn.model.vetting.screening import check_both_labels
from streamlearn.scoring import Answers, Ledger
from streamlearn.session import Reading, Session
from streamlearn.session.evaluating import evaluate_model
from streamlearn.session.teaching import Teaching
from streamlearn.summaries.run import as_json

if TYPE_CHECKING:
    from streamlearn.estimators import SMDClassifier, SMDRegressor
    from streamlearn.estimators.bandit import SMDBandit

Path = str | os.PathLike[str]


def as_pairs(
    *data: Path,
    source: str | Source | Iterable[Any] | None = None,
    task: Task | None = None,
    positive: Any = None,
    target: str | None = None,
    weight: str | None = None,
    drop: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    numeric: str | Sequence[str] = (),
    missing: Any = None,
    rows: int | None = None,
    seed: int = 0,
) -> Iterable[tuple[Any, ...]]:
    """Read files or a source as river's `(x, y)` pairs.

    A weighted row is `(x, y, {"w": weight})`, as `progressive_val_score` expects. In `x`, a number
    is a float, a category is text and a gap is None. Rows that are broken or have no target are
    left out, with a `DataWarning`. Each loop over the result reads the input again.

    Parameters
    ----------
    *data
        Files, folders or patterns, in any installed format.
    source
        A spec such as `"iid:features=5"`, or a `Source`. With files, their format.
    task
        `"regression"`, the default, makes `y` a float. `"binary"` leaves labels as they are,
        however many there are.
    positive
        A label. It implies a binary task, and makes `y` True for that label and False for others.
    target
        The column to predict. By default, the last one.
    weight
        The column of sample weights.
    drop
        Columns to leave out.
    categorical
        Columns to read as categories, even if they hold numbers.
    numeric
        Columns to read as numbers, even if they hold mostly text.
    missing
        The spellings and codes that mean no value, such as `["?", -999]`. They replace the usual
        ones, such as `NA`. An empty cell always counts.
    rows
        Stop after this many rows.
    seed
        The seed of a random source.

    Examples
    --------
    >>> [(len(x), type(y)) for x, y in as_pairs(source="iid:features=3", rows=2)]
    [(3, <class 'float'>), (3, <class 'float'>)]
    """
    if task is not None and task not in get_args(Task):
        raise UsageError.unknown("task", task, get_args(Task))
    if positive is not None and task == "regression":
        raise UsageError("`positive` is for a binary task.")
    task = task or ("regression" if positive is None else "binary")
    roles = {"target": target, "weight": weight, "drop": drop, "categorical": categorical}
    roles |= {"numeric": numeric, "missing": missing}
    return _Pairs(reading_of(data, source, rows=rows, seed=seed, **roles), task, positive)


def learn_from(
    model: SMDRegressor | SMDClassifier | SMDBandit,
    *data: Any,
    source: str | Source | Iterable[Any] | None = None,
    target: str | None = None,
    weight: str | None = None,
    drop: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    numeric: str | Sequence[str] = (),
    missing: Any = None,
    rows: int | None = None,
    seed: int | None = None,
    shuffle: bool | None = None,
    passes: int | None = None,
    time: str | None = None,
    delay: Any = None,
    id: str | None = None,
    wait: Any = None,
    otherwise: Any = None,
    action: str | None = None,
    propensity: str | None = None,
    simulate_bandit: bool = False,
) -> None:
    """Teach an estimator the rows of files, a frame or a source, as `run --resume` does.

    This is much faster than a loop over `learn_one`. The model remembers these options for later
    calls. It also remembers how far it has read each file or named source, and passes over those
    rows next time. Bad rows are skipped, with a `DataWarning`.

    Parameters
    ----------
    model
        The estimator, which is changed in place.
    *data
        Files, folders or patterns, in any installed format; or one pandas, polars or pyarrow frame,
        all of whose rows are learnt each time.
    source
        Without files: a spec such as `"iid:features=5"`, a `Source`, or any iterable of `(x, y)`
        pairs. With files: their format, such as `"csv:separator=tab"`.
    target
        The column to predict. By default, the model's own, or else the last column.
    weight
        The column of sample weights.
    drop
        Columns to leave out.
    categorical
        Columns to read as categories, even if they hold numbers.
    numeric
        Columns to read as numbers, even if they hold mostly text.
    missing
        The spellings and codes that mean no value, such as `["?", -999]`. They replace the usual
        ones, such as `NA`. An empty cell always counts.
    rows
        Stop after this many rows.
    seed
        The seed of a random source, and of shuffling.
    shuffle
        True learns files in a random order, and False just as they are. By default they are learnt
        in time order, or shuffled if they are sorted and have no time.
    passes
        How many times to read the files.
    time
        The column that says when each row came. Files and frames are learnt in its order.
    delay
        Learn each row only this much later, so that its score is that of a real forecast:
        `"24h"`, `"7d"` or a `timedelta`; or without `time`, a number of rows.
    id
        The column that joins late labels to their rows. A row with no target is predicted and
        held, and a later row with its id and a target teaches it.
    wait
        With `id`: how long a row waits for its label, written as `delay` is. It is then dropped.
    otherwise
        With `wait`: the label of a row that has had none, for a log that reports only clicks.
        Every row is then learnt when its wait is over.
    action, propensity
        For an `SMDBandit`: the columns of a log's action, and of the chance that it had. The
        target is its reward. By default they are `"action"` and, if there is one, `"propensity"`.
    simulate_bandit
        For an `SMDBandit`: the target is a label. It chooses one, and learns only if it was right.

    Examples
    --------
    >>> from streamlearn import SMDRegressor
    >>> model = SMDRegressor()
    >>> learn_from(model, source=(({"area": a % 90}, 3 * (a % 90)) for a in range(2000)))
    >>> round(model.weights["area"], 1)
    3.0
    """
    from streamlearn.estimators.base import LinearEstimator

    if not isinstance(model, LinearEstimator):
        raise UsageError(
            f"learn_from takes an SMDRegressor or an SMDClassifier, not a {type(model).__name__}. "
            "For any other model, loop over as_pairs."
        )
    roles = {"target": target, "weight": weight, "drop": drop, "categorical": categorical}
    roles |= {"numeric": numeric, "missing": missing}
    order = {"shuffle": shuffle, "passes": passes, "time": time, "delay": delay, "id": id}
    order |= {"wait": wait, "otherwise": otherwise}
    order |= {"action": action, "propensity": propensity, "simulate_bandit": simulate_bandit}
    reading, used = reading_of(data, source, rows=rows, seed=seed, **roles, **order), []

    def count(_: object, answers: Answers, places: object) -> None:
        used.append(len(answers.scored[0]))

    with Session(reading, model._task, model._model, keeps_track=True) as session:
        teaching = Teaching(session, [model._model])
        teaching.hear = count
        teaching.run()
    check_both_labels(model._model)
    if teaching.order_caution:
        warn(teaching.order_caution)
    if not session.schema.id:
        _warn_of_rows_left_out(session.ledger, sum(used))


def evaluate(
    model: SMDRegressor | SMDClassifier | SMDBandit | Path,
    *data: Any,
    source: str | Source | Iterable[Any] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Score a model on some rows. It learns nothing from them, and does not change.

    Parameters
    ----------
    model
        An estimator, or the path of a saved model.
    *data
        Files, folders or patterns, in any installed format; or one pandas, polars or pyarrow frame.
    source
        A spec, a `Source`, or an iterable of `(x, y)` pairs. With files, their format.
    **options
        How to read the rows, as for `learn_from`: `target`, `weight`, `rows` and so on.

    Returns
    -------
    dict
        What `streamlearn evaluate --json` prints. `metrics` holds the model's scores, `baseline`
        those of a constant prediction, and `rows` and `skipped` the counts.

    Examples
    --------
    >>> from streamlearn import SMDRegressor
    >>> model, pairs = SMDRegressor(), [({"area": a % 90}, 3 * (a % 90)) for a in range(2000)]
    >>> learn_from(model, source=pairs)
    >>> evaluate(model, source=pairs[:100])["metrics"]["mae"] < 0.1
    True
    """
    from streamlearn.estimators import load

    spare = load(model) if isinstance(model, str | os.PathLike) else copy.deepcopy(model)
    found = as_json(evaluate_model(spare._model, reading_of(data, source, **options)))
    return found | {"weights": dict(found["weights"])}


@dataclass(frozen=True)
class _Pairs:
    reading: Reading
    task: Task
    positive: Any

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        labels, rows, has_positive = Labels(self.positive), 0, False
        session = Session(self.reading, self.task)
        for block in session:
            session.record(block)
            usable = has_target(block)
            rows += int(usable.sum())
            if isinstance(block.target, Categories):
                targets = [block.target.levels[c] for c in block.target.codes[usable].tolist()]
            else:
                targets = block.target[usable].tolist()
            if self.positive is not None:
                is_positive = {label: labels.sign(label) > 0 for label in set(targets)}
                targets = [is_positive[label] for label in targets]
                has_positive = has_positive or any(targets)
            columns: list[Iterable[Any]] = [_features(block, usable), targets]
            if block.weight is not None:
                columns.append({"w": weight} for weight in block.weight[usable].tolist())
            yield from zip(*columns, strict=True)
        _warn_of_rows_left_out(session.ledger, rows)
        if rows and self.positive is not None and not has_positive:
            warn(f"No row has the positive label {self.positive!r}.")


def _features(block: Block, usable: NDArray[np.bool_]) -> Iterator[dict[Any, Any]]:
    no_categories = dict.fromkeys(block.categories)
    for record, is_usable in zip(block.to_records(), usable.tolist(), strict=True):
        if is_usable:
            yield {
                name: None if isinstance(value, float) and not math.isfinite(value) else value
                for name, value in {**no_categories, **record}.items()
            }


def reading_of(data: Sequence[Any], source: Any, **options: Any) -> Reading:
    """Make a `Reading` from the arguments of a public function."""
    spec = source if isinstance(source, str | Source | None) else as_source(source)
    return Reading.of(data, spec, **options)


def _warn_of_rows_left_out(ledger: Ledger, used: int) -> None:
    rows, skipped = ledger.rows_read, ledger.skipped.total()
    if rows - used > len(ledger.examples) - len(ledger.stray):
        warn(
            f"{rows - used:,} of {rows:,} rows were left out: {skipped:,} broken, and "
            f"{rows - used - skipped:,} with no target."
        )
