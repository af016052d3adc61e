"""A model in memory that learns from requests, and loses none that it has acknowledged.

At any time, the model is its file and then its log. A request is in the log before it is
acknowledged, and one that fails halfway is undone by building the model again from those two.
"""

from __future__ import annotations

import contextlib
import logging
import math
import os
import re
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from streamlearn.contracts import Block
from streamlearn.errors import DataError, DataWarning, StreamlearnError, UsageError
from streamlearn.inputs.blocks import has_target
from streamlearn.model import Model, feeding
from streamlearn.model.late.durations import require_time
from streamlearn.model.settings import AUTO
from streamlearn.model.vetting.screening import objections, surplus_labels
from streamlearn.phrases import counted
from streamlearn.schema.schema import DEFAULT_TARGET
from streamlearn.scoring import Answers
from streamlearn.serving.answering import Answering
from streamlearn.serving.bodies import Row, mentions, parse_rows, read_rows, refusal
from streamlearn.session.reading import Reading, feature_as_target
from streamlearn.store import BusyError, ModelFile, check_writable, locked, save_model
from streamlearn.store.container import checksum_of
from streamlearn.store.restoring import open_version, save_restored
from streamlearn.store.row_log import RowLog

# Either of these bounds the log, and so the time that it takes to learn it again.
CHECKPOINT_SECONDS, CHECKPOINT_ROWS = 30.0, 100_000
# Snapshots are on by default, since it is too late to turn them on when one is needed.
DEFAULT_SNAPSHOTS = 8
_MOST_QUEUED = 1000
_RECORD = re.compile(rb'\{"(learn|predict|time)":(.*)\}\n')
_log = logging.getLogger("streamlearn")


class UnavailableError(StreamlearnError):
    """The rows may be good, but they cannot be kept safe just now."""


class LiveModel(Answering):
    """A served model that learns. Make one with `live_model`, and call it from one thread."""

    def __init__(
        self, path: str, reading: Reading | None, every: int | None, snapshots: int | None = None
    ):
        self.checkpoints = self.restores = 0
        # Why the latest checkpoint failed, if it did.
        self.trouble: str | None = None
        self.path, self._every, self._log = path, every or CHECKPOINT_ROWS, RowLog(path)
        self._unsaved, self._due, self._reading = 0, 0.0, reading or Reading()
        self._remember_file()
        self._snapshots = _snapshots_of(self._file) if snapshots is None else snapshots
        super().__init__(self._file)
        state = self._log.state(self._model.history.served)
        if state == "foreign":
            raise DataError(self._log.foreign_message())
        if state == "pending":
            self._replay()
            _log.info(f"{path}: learnt the {counted(self._unsaved, 'row')} that a server left.")
            self.checkpoint(thins=False)
        self._log.remove()
        self._prepare()

    @property
    def model(self) -> Model:
        """The model, after learning every row that has been acknowledged."""
        self._require_whole()
        if self._queue:
            self._learn_queue()
        if self._model.schema.delay:
            feeding.learn_what_waits(self._model)
        return self._model

    def learn(self, body: bytes) -> dict[str, int]:
        """Take all the rows of a JSON object or list, or raise and take none."""
        rows, _ = parse_rows(body)
        self.traffic.add_rows("/learn", rows, body)
        before = self._model.held() if self._model.schema.id else {}
        if rows:
            self._take(rows, body, is_labelled=True)
        after = self._model.held() if self._model.schema.id else {}
        counts = {name: count - before.get(name, 0) for name, count in after.items()}
        return {"accepted": len(rows), **counts, **({"held": after["held"]} if after else {})}

    def tend(self) -> None:
        """Advance the clock, sync the log, and save when due. Call this about once a second."""
        try:
            self._pass_time()
            if self._unsaved and time.monotonic() >= self._due:
                self.checkpoint()
            self._log.sync()
            self.trouble = None
        except (StreamlearnError, OSError) as error:
            trouble = f"{self.path} cannot be saved, so no more rows are taken: {error}"
            if trouble != self.trouble:
                _log.warning(trouble)
            self.trouble, self._due = trouble, 0.0

    def checkpoint(self, thins: bool = True) -> None:
        """Save the model, and remove the log. Unless it `thins`, no snapshot is deleted."""
        self._require_own_file()
        model = self.model
        model.history.served = self._log.id or model.history.served
        try:
            save_model(self.path, model, self._snapshots, thins)
        finally:
            # Whatever happened after the file was replaced, the log is spent.
            if self._is_file_new():
                self._remember_file()
                self._log.remove()
        self._unsaved, self.checkpoints = 0, self.checkpoints + 1

    def restore(self, version: int, reread: bool = False) -> dict[str, int]:
        """Go back to an earlier version, as `streamlearn.restore` does.

        The rows in the log are saved first, so a crash at any point leaves the model either with
        all of them or restored.
        """
        # A version that cannot be served is refused while the model is as it was.
        earlier = open_version(self.path, version)
        self._roles_for(Answering(earlier).model)
        try:
            self._require_own_file()
            if self._unsaved or not os.path.exists(self.path):
                self.checkpoint(thins=False)
            try:
                return save_restored(self.path, earlier, version, reread)
            finally:
                if self._is_file_new():
                    self._is_whole, self.restores = False, self.restores + 1
                    self.traffic.answers.clear()
                    self._remember_file()
                    self._open(self._file)
                    self._prepare()
        except (DataError, OSError) as error:
            raise UnavailableError(f"{self.path} cannot be saved: {error}") from None

    def close(self) -> None:
        try:
            if self._unsaved:
                self.checkpoint()
        finally:
            self._log.close()

    def _remember_file(self) -> None:
        self._file = ModelFile(self.path, minds_log=False)
        self._checksum, self.version = checksum_of(self.path), self._file.version

    def _is_file_new(self) -> bool:
        return os.path.exists(self.path) and checksum_of(self.path) != self._checksum

    def _require_own_file(self) -> None:
        if self._is_file_new():
            raise DataError(
                f"Another file has taken the place of {self.path}, and is not overwritten. Move "
                f"it away. The latest rows are in {self._log.path}."
            )

    def _open(self, file: ModelFile) -> None:
        super()._open(file)
        self._model.go_live()
        if self._model.settings.is_bandit:
            self._model.name_choices()
        self.traffic.forget_scored()
        self._queue: list[Row] = []
        # A lower bound on how far the clock of `--wait` is ahead of this machine's.
        self._lead = -math.inf
        self._is_whole, self._may_queue = True, self._takes_any_mapping()

    def _takes_any_mapping(self) -> bool:
        """Say whether admitted rows can be acknowledged at once, and learnt later together."""
        model = self._model
        has_plugins = any(spec != AUTO for spec in model.settings.derive)
        has_conditions = has_plugins or model.settings.loss.link == "log"
        has_conditions |= model.settings.is_bandit
        is_late = model.schema.id or model.schema.delay or model.held().get("held")
        return not (has_conditions or is_late or model.learner.may_refuse_rows)

    def _roles_for(self, model: Model) -> dict[str, Any]:
        """Give the schema's fields that the options set, or raise if a model cannot have them."""
        schema, reading = model.schema, self._reading
        if model.history.unfinished:
            raise UsageError(
                f"{self.path} stopped in the middle of a sorted, shuffled or repeated pass. "
                "Finish that with `run --resume` first."
            )
        if model.guarantee:
            raise UsageError(
                f"The step of {self.path} comes from a theorem about its source, so it cannot "
                "learn other rows. Serve it without --learn."
            )
        target, (clock, _, key) = reading.target or schema.target, reading.lateness(schema)
        target, learnt = target or DEFAULT_TARGET, model.learner.space.kinds()
        if target in (clock, key) or any(target in names for names in learnt):
            raise feature_as_target(target)
        if key and any(key in names for names in learnt):
            raise UsageError(f"The model has learnt {key!r} as a feature, so it cannot be --id.")
        joined = replace(schema, time=clock, id=key)
        wait, otherwise = reading.patience(joined, model.settings.loss.task)
        return {"target": target, "time": clock, "id": key, "wait": wait, "otherwise": otherwise}

    def _prepare(self) -> None:
        model, schema = self._model, self._model.schema
        roles = self._roles_for(model)
        if any(getattr(schema, role) != value for role, value in roles.items()):
            vars(schema).update(roles)
            dropped = dict.fromkeys(filter(None, [*schema.drop, schema.id]))
            schema.drop = [name for name in dropped if name != schema.target]
            self._forget_columns()
            self._may_queue = self._takes_any_mapping()
            late = model.late if schema.wait and schema.time else None
            if late is not None and late.clock.now == -math.inf:
                # No row has told the time, and perhaps none will.
                feeding.pass_time(model, time.time())
            # The log can be read again only with the roles that it was written for.
            self.checkpoint()
        elif self._snapshots != _snapshots_of(self._file):
            # Whoever learns the log of a killed server goes by the file.
            self.checkpoint()

    def _predict(self, rows: list[Row], body: bytes) -> list[Row]:
        key = self._model.schema.id
        if key and mentions(rows, key):
            return self._take(rows, body, is_labelled=False)
        return super()._predict(rows, body)

    def _take(self, rows: list[Row], body: bytes, is_labelled: bool) -> list[Row]:
        route = b"learn" if is_labelled else b"predict"
        answers = self._logged(route, body, len(rows), lambda: self._apply(rows, is_labelled))
        if self._unsaved >= self._every:
            self.tend()
        return answers

    def _pass_time(self) -> None:
        """Advance the clock of `--wait` while no rows come. Each advance is logged, as rows are."""
        schema, late, moment = self._model.schema, self._model.late, time.monotonic()
        if self.trouble or not (schema.wait and schema.time and late):
            self._lead = -math.inf
            return
        now = moment + self._lead
        self._lead = max(self._lead, late.clock.now - moment)
        if now > late.clock.now:
            self._logged(b"time", repr(now).encode(), 1, lambda: self._apply_time(now))

    def _apply_time(self, now: float) -> list[Row]:
        self._is_whole = False
        self.traffic.add_scored(feeding.pass_time(self._model, now))
        self._is_whole = True
        return []

    def _logged(
        self, route: bytes, body: bytes, rows: int, apply: Callable[[], list[Row]]
    ) -> list[Row]:
        """Change the model and log the cause, or raise and do neither."""
        if self.trouble:
            raise UnavailableError(self.trouble)
        self._require_whole()
        try:
            answers = apply()
            self._is_whole = False
            # In JSON that has been parsed, a line end can only be white space.
            line = body.replace(b"\n", b" ").replace(b"\r", b" ")
            self._log.append(b'{"%s":%s}' % (route, line), self._checksum)
            self._is_whole = True
        except OSError as error:
            raise UnavailableError(f"{self._log.path}: {error.strerror}.") from None
        finally:
            if not self._is_whole:
                self._undo()
        if not self._unsaved:
            self._due = time.monotonic() + CHECKPOINT_SECONDS
        self._unsaved += rows
        if self._unsaved >= self._every:
            self._due = 0.0
        return answers

    def _apply(self, rows: list[Row], is_labelled: bool) -> list[Row]:
        """Take some rows. If this raises after it has changed the model, `_is_whole` is false."""
        model = self._model
        # The times of delays and lags are kept as the source reads them.
        schema = model.schema
        is_timed = schema.time and (schema.delay or schema.id or schema.time in schema.identifiers)
        needs_order = is_timed or model.derivation.needs_order
        are_mappings = not needs_order and self._mappings.admits(rows, is_labelled)
        if are_mappings and self._may_queue:
            self._queue += rows
            if len(self._queue) >= _MOST_QUEUED:
                self._learn_queue()
            return []
        if self._queue:
            self._learn_queue()
        model.rewind()
        if are_mappings:
            blocks, kinds = [self._mappings.block(rows, is_labelled)], model.schema.kinds
        else:
            blocks, kinds = read_rows(model, rows, is_labelled)
        self._screen(blocks if are_mappings or model.schema.id else self._checked(blocks, rows))
        model.schema.kinds = kinds
        delivered = self._learn(blocks)
        if not are_mappings:
            self._forget_columns()
        self._may_queue = self._takes_any_mapping()
        return [] if is_labelled else [a for part in delivered for a in self.worded(part.outputs)]

    def _screen(self, blocks: list[Block]) -> None:
        model, done = self._model, 0
        for block in blocks:
            if not (model.schema.id or (is_labelled := has_target(block)).all()):
                reason = f"the target {model.schema.target!r} has no value"
                raise refusal(done + int(is_labelled.argmin()), reason)
            # A label that waits must not be refused later, in another's request.
            surplus = {} if model.late is None else surplus_labels(model, block)
            for row, (_, reason) in (objections(model, block) | surplus).items():
                raise refusal(done + row, reason)
            if model.schema.delay:
                require_time(block, model.schema)
            done += len(block)

    def _learn(self, blocks: list[Block]) -> list[Answers]:
        delivered: list[Answers] = []
        self._is_whole = False
        for block in blocks:
            for rows in self._model.search.pieces([self._model], block):
                feeding.take(self._model, block[rows], delivered.append)
        self._is_whole = True
        for answers in delivered:
            self.traffic.add_scored(answers)
        return delivered

    def _learn_queue(self) -> None:
        queue, self._queue = self._queue, []
        self._learn([self._mappings.block(queue, is_labelled=True)])

    def _replay(self) -> None:
        self._unsaved = 0
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            for number, line in enumerate(self._log.records(), 2):
                if b"\0" in line:
                    _log.warning(f"{self._log.path}, line {number}, was lost in a power cut.")
                    continue
                try:
                    if not (record := _RECORD.fullmatch(line)):
                        raise DataError("It is damaged.")
                    if record[1] == b"time":
                        self._apply_time(float(record[2]))
                        self._unsaved += 1
                        continue
                    rows, _ = parse_rows(record[2])
                    self._apply(rows, is_labelled=record[1] == b"learn")
                except (StreamlearnError, ValueError) as error:
                    self._is_whole = False
                    raise DataError(
                        f"{self._log.path}, line {number}, cannot be learnt again. {error} Mend "
                        "that line, or delete it."
                    ) from None
                self._unsaved += len(rows)

    def _undo(self) -> None:
        self._open(self._file)
        try:
            self._replay()
        except BaseException:
            self._is_whole = False
            raise
        # The next failure then has no log to go through.
        self._due = 0.0

    def _require_whole(self) -> None:
        if not self._is_whole:
            self._undo()


def _snapshots_of(file: ModelFile) -> int:
    own = file.tree["history"].get("snapshots")
    return DEFAULT_SNAPSHOTS if own is None else int(own)


@contextlib.contextmanager
def live_model(
    path: str,
    reading: Reading | None = None,
    every: int | None = None,
    snapshots: int | None = None,
) -> Iterator[LiveModel]:
    """Lock the model, and learn what a killed server left. It is saved on the way out."""
    check_writable(path)
    with locked(path), contextlib.closing(LiveModel(path, reading, every, snapshots)) as live:
        yield live


def recover(path: str) -> None:
    """Bring the file up to date with any log that a killed server left."""
    log = RowLog(path)
    if os.path.exists(log.path):
        # If its server is running, whoever opens the file is warned.
        with contextlib.suppress(BusyError), locked(path, seconds=0):
            served = ModelFile(path, minds_log=False).tree["history"].get("served")
            state = log.state(served)
            if state == "pending":
                LiveModel(path, None, None).close()
            elif state == "spent":
                log.remove()
