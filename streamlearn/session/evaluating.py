"""`evaluate`: scores a model on some rows, and changes nothing."""

from __future__ import annotations

import time
from dataclasses import replace

import numpy as np

from streamlearn.errors import UsageError
from streamlearn.inputs import History
from streamlearn.model import Model
from streamlearn.model.vetting.unfamiliar import Unfamiliar
from streamlearn.scoring import Answers, Books, Residuals, UnusableError
from streamlearn.scoring.reward_scores import RewardScores
from streamlearn.session.applying import open_frozen, require_read_only
from streamlearn.session.final import frozen_guesses
from streamlearn.session.options import SavingOptions
from streamlearn.session.outcome import Outcome
from streamlearn.session.path_checks import check_paths
from streamlearn.session.reading import Reading
from streamlearn.session.sample import Sample
from streamlearn.session.session import Progress, Session
from streamlearn.session.teaching import Teaching
from streamlearn.session.tracing import Tracer


def evaluate_file(path: str, options: SavingOptions, progress: Progress | None = None) -> Outcome:
    """Score a saved model on the rows that `options` name."""
    outputs = {"--rejects": options.reading.rejects, "--report": options.report}
    check_paths([path, *options.reading.paths], outputs)
    model = open_frozen(path)
    return evaluate_model(model, options.reading, progress, is_drawn=bool(options.report))


def evaluate_model(
    model: Model, reading: Reading, progress: Progress | None = None, is_drawn: bool = False
) -> Outcome:
    """Score `model`, which is then spent. Its baselines go on learning, as in a run."""
    started, earlier = time.perf_counter(), model.history
    model.freeze()
    learnt, model.books = model.books, Books(model.head.new_scores)
    model.books.go_on_from(learnt)
    is_drawn &= not model.settings.is_bandit
    is_ordered = (model.schema.time or model.schema.series) and not model.settings.is_bandit
    frozen = model.head.new_scores() if is_ordered and learnt.scores.rows else None
    keeps_order = earlier.shuffle is False
    model.history = History(earlier.data, earlier.format, earlier.source, earlier.seed)
    model.history.shuffle = False if keeps_order else None
    unfamiliar = Unfamiliar(model)

    def hear(_: Model, answers: Answers, places: object) -> None:
        unfamiliar.add(answers.block.without(model.derivation.replaced))
        scored = answers.revealed or answers
        has_target = np.isfinite(scored.targets)
        unfamiliar.add_scored(scored.block.take(np.flatnonzero(has_target)))
        if frozen:
            guesses = frozen_guesses(learnt.scores, model, scored.block)
            frozen.add(*answers.scored, None, [guess[has_target] for guess in guesses])

    reading = replace(reading, is_applied=True)
    with Session(reading, model.settings.loss.task, model, progress=progress) as session:
        require_read_only(session)
        teaching = Teaching(session, [model])
        teaching.hear, teaching.residuals = hear, Residuals(model.head.has_labels)
        teaching.sample = Sample() if is_drawn else None
        teaching.tracer = Tracer(model) if is_drawn else None
        teaching.run()
    session.ledger.check_usable(session.first.target)
    if not model.books.scores.rows:
        raise UnusableError(
            f"No row has a value for the target {session.first.target!r}. See --target."
        )
    unfamiliar.check_labels()
    if isinstance(scores := model.books.scores, RewardScores) and scores.blind_rows == scores.rows:
        raise UsageError(
            "To judge a policy, a log must say what chance each action had. Name that column "
            "with --propensity."
        )
    seconds = time.perf_counter() - started
    return teaching.outcome(model, seconds, unfamiliar=unfamiliar, beside_frozen=frozen)
