"""`backtest`: learns in one pass, and scores frozen forecasts from origins on the way."""

from __future__ import annotations

import collections
import contextlib
import math
import time
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from streamlearn.contracts import Block
from streamlearn.errors import DataError, UsageError
from streamlearn.model import Model, feeding
from streamlearn.model.vetting.screening import check_usable
from streamlearn.scoring import NumberScores
from streamlearn.session.forecasts.holding import HeldInput, hold
from streamlearn.session.forecasts.horizon import Horizon
from streamlearn.session.forecasts.origins import DEFAULT_ORIGINS, Origins, choose_origins
from streamlearn.session.forecasts.result import Backtest, ScoredRows
from streamlearn.session.forecasts.spelling import distinct_names, key_cells
from streamlearn.session.forecasts.steps import TOLERANCE
from streamlearn.session.forecasts.tally import Guesses, Tally, errors_of
from streamlearn.session.options import THEORY, LearningOptions
from streamlearn.session.outcome import Outcome
from streamlearn.session.outputs import Output
from streamlearn.session.session import Progress, Session
from streamlearn.session.suspects import Extremes
from streamlearn.store import locked, save_model

MOST_ORIGINS = 1000
_MOST_GROUPS = 1000
_ROWS_KEPT = 2**20


@dataclass(frozen=True, kw_only=True)
class BacktestOptions(LearningOptions):
    horizon: object
    origins: int | None = None
    predictions: str | None = None

    def check(self) -> None:
        reading, origins = self.reading, self.origins
        if not (origins is None or (isinstance(origins, Integral) and 0 < origins <= MOST_ORIGINS)):
            raise UsageError(f"--origins is a number from 1 to {MOST_ORIGINS:,}, not {origins!r}.")
        if not (reading.data or reading.source):
            raise UsageError("Give the DATA to backtest.")
        others = {"--shuffle": reading.shuffle, "--passes": (reading.passes or 1) > 1}
        others |= {"--id": bool(reading.id), "--step theory": self.settings["step"] == THEORY}
        for flag in (flag for flag, is_given in others.items() if is_given):
            raise UsageError(f"A backtest learns each row once, in time order. Leave out {flag}.")
        if reading.keep and not self.predictions:
            raise UsageError("--keep copies columns into --predictions, so give that too.")
        self.check_paths(self.predictions)


def run_backtest(options: BacktestOptions, progress: Progress | None = None) -> Backtest:
    """Run a backtest, and save the model that has then learnt every row, if that was asked for."""
    horizon = Horizon.parse(options.horizon)
    options.check()
    options = options.with_loss()
    settings, started = options.resolve(), time.perf_counter()
    if settings.loss.task != "regression":
        why = f", {options.loss_reason}" if options.loss_reason else ""
        raise UsageError(
            f"A backtest forecasts numbers, but the loss is for labels{why}. Name another "
            "--target, or give --loss abs. For labels, see `run --delay`."
        )
    with (
        locked(options.save) if options.save else contextlib.nullcontext(),
        Session(options.reading, keeps_track=bool(options.save), progress=progress) as session,
    ):
        model = session.new_model(settings)
        held, extremes = hold(session, model), Extremes()
        scoring, done = _Scoring(options, horizon, session, model, held), 0
        for block in held.blocks:
            for part in model.search.pieces([model], block):
                for rows in scoring.origins.pieces(piece := block[part]):
                    feeding.take(model, piece[rows], lambda answers: None)
            extremes.add(block)
            done += len(block)
            session.show_progress(done / session.ledger.rows_read)
        feeding.learn_what_waits(model)
        check_usable(model, session.ledger, session.first.target)
        run = Outcome(
            model=model,
            stream=session.first,
            input_name=options.reading.name,
            examples=session.ledger.examples,
            seconds=time.perf_counter() - started,
            suspect=extremes.suspect(),
            time_order=held.order,
        )
        found = scoring.result(run)
        if options.save:
            save_model(options.save, model)
    return found


class _Scoring:
    """Plans the origins, and then counts and writes the forecasts that are made from them."""

    def __init__(
        self,
        options: BacktestOptions,
        horizon: Horizon,
        session: Session,
        model: Model,
        held: HeldInput,
    ):
        self._options, self._horizon, self._session, self._model = options, horizon, session, model
        scores = model.head.new_scores()
        assert isinstance(scores, NumberScores)
        self._scores, self._by_series, self._by_horizon = scores, Tally(), Tally()
        self._kept: collections.deque[ScoredRows] = collections.deque()
        self._rows_kept, self._origins_used = 0, dict[float, None]()
        self._output: Output | None = None

        self._key, (self._time, first) = held.order.key, held.survey
        steps = self._time.steps
        self._steps = self._horizon.count(steps)
        self._steps_in_group = math.ceil(self._steps / _MOST_GROUPS)
        known_until = steps.latest - (model.schema.delay or 0.0) + TOLERANCE * steps.size
        self._delay = -steps.count_until(known_until)
        origins = choose_origins(1 - first - self._delay, self._steps, self._options.origins)
        self.origins = Origins(
            self._model, self._time, self._key, origins, self._delay, self._score
        )

    def result(self, run: Outcome) -> Backtest:
        if not self._kept:
            raise DataError("No row could be forecast, as none was learnt before the origins.")
        return Backtest(
            run=run,
            time=self._time,
            key=self._key,
            horizon=self._steps,
            delay=self._delay,
            origins=np.array(list(self._origins_used)),
            origins_wanted=self._options.origins or DEFAULT_ORIGINS,
            wild_rows=self.origins.wild_rows,
            names=self.origins.series.names,
            scores=self._scores,
            by_series=self._by_series,
            by_horizon=self._by_horizon,
            steps_in_group=self._steps_in_group,
            rows=ScoredRows(*map(np.concatenate, zip(*self._kept, strict=True))),
        )

    def _score(self, block: Block, rows: ScoredRows, guesses: Guesses) -> None:
        errors = errors_of(rows.actual, rows.outputs, guesses, self._model.settings.interval)
        self._by_series.add(rows.series, errors)
        self._by_horizon.add((rows.steps - 1) // self._steps_in_group, errors)
        self._scores.add(rows.actual, rows.outputs, block.weight)
        self._origins_used[float(rows.origins[0])] = None
        self._kept.append(rows)
        self._rows_kept += len(block)
        while self._rows_kept - len(self._kept[0].actual) >= _ROWS_KEPT:
            self._rows_kept -= len(self._kept.popleft().actual)
        if self._options.predictions:
            self._write(self._options.predictions, block, rows)

    def _write(self, path: str, block: Block, rows: ScoredRows) -> None:
        # It imports polars, which not every input needs.
        from streamlearn.session.csv_text import csv_frame, csv_header, csv_text

        column, cells = self._time, key_cells(self.origins.series.names, rows.series)
        given = {str(column.name): column.written(rows.times, block.zones.get(column.name))}
        given |= dict(zip(self._key, cells, strict=True))
        given |= {name: list(block.carried[name]) for name in self._options.reading.keep}
        before = {"origin": column.written(rows.origins), "step": rows.steps.tolist()}
        after = {"actual": rows.actual.tolist(), **self._model.head.answers(rows.outputs)}
        if self._output is None:
            self._output = Output(self._session, path)
            header = [*distinct_names(before, given), *given, *distinct_names(after, given)]
            self._output.write(csv_header(header))
        columns: list[Any] = [*before.values(), *given.values(), *after.values()]
        self._output.write(csv_text(csv_frame(columns)))
