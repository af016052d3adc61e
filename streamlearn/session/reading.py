"""What to read, and how a model's earlier reading fills the gaps."""

from __future__ import annotations

import functools
import itertools
import logging
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from streamlearn.contracts import Request, Source, Stream, Task
from streamlearn.errors import UsageError
from streamlearn.inputs import History, expand_paths
from streamlearn.model.late.durations import is_span, needs_time, parse_delay
from streamlearn.schema import OPEN_ACTIONS, Schema, label_of
from streamlearn.session import frames

_log = logging.getLogger("streamlearn")


def feature_as_target(name: str | None) -> UsageError:
    return UsageError(
        f"{name!r} is a feature of the model, so it cannot be the target. Name the column that "
        "the model predicts with --target."
    )


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The options that say what to read and how, each under its flag's name.

    `default_source` is read if there is no other input.
    """

    data: Sequence[str] = ()
    source: str | Source | None = None
    default_source: str | None = None
    # Whether the source is a frame's, which can be read again as files can.
    is_frame: bool = False
    rows: int | None = None
    seed: int | None = None
    format: str | Source | None = None
    target: str | None = None
    weight: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    missing: Sequence[str] | None = None
    keep: Sequence[str] = ()
    shuffle: bool | None = None
    passes: int | None = None
    time: str | None = None
    delay: Any = None
    id: str | None = None
    wait: Any = None
    otherwise: Any = None
    series: Sequence[str] = ()
    action: str | None = None
    propensity: str | None = None
    simulate_bandit: bool = False
    strict: bool = False
    rejects: str | None = None
    # For `predict`: whether the model's target is read, as one more column.
    reads_target: bool = False
    # For `predict` and `evaluate`: whether even a source is expected to name the model's target.
    is_applied: bool = False
    # For a shard: a `Request.part`, and whether it starts in the middle of its file.
    part: Any = None
    is_partial: bool = False
    # Whether a last line that may be unfinished is read all the same, as no later run will come.
    takes_last_line: bool = False

    def __post_init__(self) -> None:
        for name, count in (("rows", self.rows), ("passes", self.passes)):
            if count is not None and not (isinstance(count, Integral) and count > 0):
                raise UsageError(f"{name} is a whole number from 1, not {count!r}.")
        for name in ("drop", "categorical", "numeric", "keep"):
            given = getattr(self, name)
            object.__setattr__(self, name, [given] if isinstance(given, str) else list(given))
        if self.missing is not None:
            codes = self.missing if isinstance(self.missing, list | tuple | set) else [self.missing]
            object.__setattr__(self, "missing", list(map(str, codes)))
        if self.otherwise is not None:
            if (label := label_of(str(self.otherwise), lambda text: not text.strip())) is None:
                raise UsageError("--otherwise is a label, such as 0, and cannot be empty.")
            object.__setattr__(self, "otherwise", label)
        if self.simulate_bandit and (self.action or self.propensity):
            raise UsageError(
                "--simulate-bandit is for labelled rows, and --action and --propensity for a log."
            )
        for name in set(self.numeric) & set(self.categorical):
            raise UsageError(f"The column {name!r} cannot be both --numeric and --categorical.")

    @classmethod
    def of(cls, data: Sequence[Any], source: Source | str | None = None, **options: Any) -> Reading:
        """Read some paths, which `source` may give the format of; or one frame; or a source."""
        if len(data) == 1 and source is None and frames.is_frame(data[0]):
            return cls(source=frames.frame_source(data[0]), is_frame=True, **options)
        if not all(isinstance(path, str | os.PathLike) for path in data):
            raise UsageError(
                "Only paths, or one frame, go by position. Give a source or pairs as `source=`."
            )
        if not data and source is None:
            raise UsageError("Name a file to read, or give a data frame or a `source=`.")
        options["format" if data else "source"] = source
        return cls(data=[os.fspath(path) for path in data], **options)

    @functools.cached_property
    def paths(self) -> list[str]:
        return expand_paths(self.data)

    @functools.cached_property
    def has_files(self) -> bool:
        """Whether there is data, and all of it can be read twice."""
        return self.is_frame or (bool(self.paths) and all(map(os.path.isfile, self.paths)))

    @property
    def name(self) -> str:
        if self.is_frame:
            return frames.NAME
        return ", ".join(self.data) or (self.spec if isinstance(self.spec, str) else "the source")

    @property
    def spec(self) -> Any:
        """The source, or the format if one was named."""
        if self.data and self.source:
            raise UsageError(
                "Give DATA or --source, not both. To say how to read DATA, use --format."
            )
        if self.format and not self.data:
            raise UsageError("--format says how to read DATA, and there is none.")
        if not (self.data or self.source or self.default_source):
            raise UsageError("Give the DATA to read, or a --source.")
        return self.format if self.data else self.source or self.default_source

    @property
    def choices(self) -> tuple[str | None, str | None, bool]:
        """What was said of a bandit's actions, for `Model.name_choices`."""
        return self.action, self.propensity, self.simulate_bandit

    @property
    def needs_dates(self) -> bool:
        """Whether the delay or the wait is a span of time, for which the files' dates will do."""
        return self.has_files and any(d is not None and is_span(d) for d in (self.delay, self.wait))

    def lack_of_time(self) -> UsageError:
        """Make the error for a delay or a wait that is a span of time, in files with no dates."""
        return needs_time(self.delay) if self.wait is None else needs_time(self.wait, "--wait")

    @property
    def is_anonymous(self) -> bool:
        """Whether the rows come from an object, by which they cannot be known again."""
        return not (self.data or isinstance(self.spec, str))

    def request(self, task: Task, schema: Schema, history: History, is_labelled: bool) -> Request:
        """Make the source's request. The input may lack columns that only `schema` remembers."""
        # A file's target means nothing to a source.
        is_alike = self.data or self.is_frame or (history.source and not self.is_anonymous)
        target = self.target or (schema.target if is_alike or self.is_applied else None)
        weight = self.weight or schema.weight
        drop = _joined((n for n in schema.drop if n not in (self.target, self.weight)), self.drop)
        # A dropped time or series is still read, and an id is read as it was written.
        time, key = self.time or schema.time, self.id or schema.id
        series = schema.series or self.series
        drop = _joined((name for name in drop if name not in (time, *series)), filter(None, [key]))
        categorical = _joined(schema.categorical, self.categorical, [] if schema.series else series)
        numeric = _joined(schema.numeric, self.numeric)
        taken = {target: "the target", weight: "--weight", time: "--time", key: "--id"}
        for name in series:
            if role := taken.get(name, "--numeric" if name in numeric else None):
                raise UsageError(f"The column {name!r} cannot be both --series and {role}.")
        if schema._is_bandit:
            _require_free(schema._choice_columns, taken | dict.fromkeys(self.drop, "dropped"))
            categorical = _joined(categorical, [OPEN_ACTIONS], filter(None, [schema.action]))
            numeric = _joined(numeric, [schema.propensity_column] if schema.action else [])
            task = "binary" if schema.is_simulated else task
        roles = [name for name in (target, weight) if name is not None]
        kept = target if self.reads_target else None
        named = {self.target, self.weight, *self.drop, *self.categorical, *self.numeric}
        named.update(self.series, [self.action, self.propensity])
        return Request(
            task=task,
            rows=self.rows,
            seed=history.seed if self.seed is None else self.seed,
            target=target if is_labelled else None,
            weight=weight if is_labelled else None,
            drop=drop if is_labelled else [*drop, *(n for n in roles if n != kept)],
            categorical=categorical,
            numeric=numeric,
            optional=[n for n in (*roles, *drop, *categorical, *numeric) if n not in named],
            schema=schema,
            conventions=schema.conventions,
            labelled=is_labelled,
            carry=_joined(self.keep, [key] if key and is_labelled else []),
            part=self.part,
        )

    def lateness(self, schema: Schema) -> tuple[str | None, float | None, str | None]:
        """Give the time, the delay and the id to go on with, or refuse a conflict."""
        time, key = self.time or schema.time, self.id or schema.id
        is_timed = bool(time) or self.needs_dates
        delay = schema.delay if self.delay is None else parse_delay(self.delay, is_timed)
        if key and delay:
            raise UsageError("Under --id, each label comes when it does, so leave out --delay.")
        if schema.is_simulated and (key or delay):
            raise UsageError("--simulate-bandit cannot go with --id or --delay.")
        is_fixed = schema.delay is not None or schema.id
        is_changed = (time, key) != (schema.time, schema.id)
        if (is_fixed and is_changed) or schema.time not in (None, time):
            raise UsageError("A model cannot change its --time or its --id. Start a new one.")
        if self.target and self.target in (time, key):
            raise UsageError(f"The target {self.target!r} cannot be the --time or the --id too.")
        return time, delay, key

    def patience(self, schema: Schema, task: Task) -> tuple[float | None, str | None]:
        """Give the wait to go on with, and the label of a row that has waited in vain."""
        is_timed = bool(schema.time) or self.needs_dates
        wait = schema.wait if self.wait is None else parse_delay(self.wait, is_timed, "--wait")
        otherwise = self.otherwise or schema.otherwise
        if wait is not None and not schema.id:
            raise UsageError("--wait needs --id, the column that joins each label to its row.")
        if wait == 0:
            raise UsageError("--wait must be more than 0, or no label could come in time.")
        if otherwise and wait is None:
            raise UsageError("--otherwise needs --wait, which says how long a label may take.")
        if self.otherwise and task == "regression" and not is_number(self.otherwise):
            raise UsageError(
                f"--otherwise {otherwise} is no number, as this loss needs. For labels, give "
                "--loss logistic."
            )
        return wait, otherwise

    def spec_after(self, history: History) -> Any:
        """Give the source or format to use. A model's own format serves only for the same data."""
        if self.spec or not history.format:
            return self.spec
        if list(self.data) == history.data:
            return history.format
        _log.info(f"The model's --format {history.format} was for other data, and is not used.")
        return None

    def remember(self, request: Request, spec: Any, first: Stream, history: History) -> None:
        """Note in the request's schema, and in `history`, how the input was read."""
        schema, spec = request.schema, spec if isinstance(spec, str) else None
        dropped = _joined(schema.drop, self.drop)
        schema.weight, schema.drop = request.weight, list(request.drop)
        schema.categorical, schema.numeric = list(request.categorical), list(request.numeric)
        unused = (name for name in dropped if name in (schema.time, *schema.series, *self.series))
        schema.identifiers = list(dict.fromkeys([*schema.identifiers, *unused]))
        history.shuffle = history.shuffle if self.shuffle is None else self.shuffle
        history.passes = int(self.passes or history.passes)
        if self.is_frame:
            schema.target = first.target
        elif not self.is_anonymous:
            schema.target = (first.target or None) if self.data else request.target
            history.data, history.seed = list(self.data), int(request.seed)
            history.format, history.source = (spec, None) if self.data else (None, spec)


def is_number(text: str) -> bool:
    """Say whether some text spells a finite number."""
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _require_free(columns: Sequence[str], taken: dict[str | None, str]) -> None:
    """Raise if a bandit's columns have other roles, or each other's."""
    for name, role in zip(columns, ("the open actions", "--action", "--propensity"), strict=False):
        if name in taken:
            raise UsageError(f"The column {name!r} cannot be both {role} and {taken[name]}.")
        taken[name] = role


def _joined(*lists: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(itertools.chain(*lists)))
