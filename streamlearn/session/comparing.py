"""`compare`: feeds each block of one session to every candidate."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from streamlearn.errors import PluginError, StreamlearnError, UsageError
from streamlearn.model import Model, Settings
from streamlearn.model.vetting.screening import check_usable
from streamlearn.scoring import Answers
from streamlearn.session.options import THEORY, LearningOptions
from streamlearn.session.ranking import Candidate, Ranking, common_metric
from streamlearn.session.session import Progress, Session
from streamlearn.session.teaching import Teaching
from streamlearn.store import save_model
from streamlearn.theory.plan import plan_run


@dataclass(frozen=True, kw_only=True)
class CompareOptions(LearningOptions):
    loss: Sequence[str]
    mirror: Sequence[str]
    step: Sequence[str]
    metric: str | None = None


def compare_candidates(
    options: CompareOptions, progress: Progress | None = None
) -> tuple[Ranking, BaseException | None]:
    """Rank the candidates and save the winner. Give also any error to raise afterwards."""
    options.check_paths()
    options.theory.check(THEORY in options.step)
    losses = [options.with_loss().settings["loss"]] if options.default_losses else options.loss
    specs = itertools.product(*map(dict.fromkeys, (losses, options.mirror, options.step)))
    candidates = [Candidate(loss, mirror, step) for loss, mirror, step in specs]
    settings = [options.resolve(loss=c.loss, mirror=c.mirror, step=c.step) for c in candidates]
    metric, task, stop = common_metric(options.metric, settings), settings[0].loss.task, None
    with Session(
        options.reading, task, keeps_track=bool(options.save), progress=progress
    ) as session:
        if task == "regression" and (labelled := options.for_labels_in(session)):
            return compare_candidates(replace(labelled, loss=[labelled.settings["loss"]]), progress)
        for candidate, own in zip(candidates, settings, strict=True):
            _start(candidate, own, session, options)
        teaching = None
        try:
            teaching = _race(candidates, session)
        except KeyboardInterrupt:
            stop = StreamlearnError(f"Interrupted after {session.position:,} rows.")
    models = [c.model for c in candidates if c.model and not c.error]
    if not models:
        raise StreamlearnError(f"Every candidate dropped out. {candidates[0].error}")
    check_usable(models[0], session.ledger, session.first.target)
    ranking = Ranking(candidates, metric, session.first, session.ledger, options.reading.name)
    if teaching:
        ranking.time_order, ranking.order_caution = teaching.time_order, teaching.order_caution
    for candidate in ranking.finished:
        if candidate.plan and candidate.model:
            candidate.plan.finish(candidate.model.learner)
            candidate.model.guarantee = candidate.plan.export()
    if options.save:
        save_model(options.save, ranking.winner.model)
    return ranking, stop


def _start(
    candidate: Candidate, settings: Settings, session: Session, options: CompareOptions
) -> None:
    try:
        if candidate.step == THEORY:
            candidate.plan = plan_run(options.theory, settings, session.first, options.reading.rows)
            settings = replace(settings, step=candidate.plan.step)
        candidate.model = session.new_model(settings)
    except (UsageError, PluginError) as error:
        candidate.error = str(error)


def _race(candidates: Sequence[Candidate], session: Session) -> Teaching:
    running = {candidate.model: candidate for candidate in candidates if candidate.model}

    def watch(model: Model, answers: Answers, places: object) -> None:
        if (plan := running[model].plan) and len(answers.block):
            plan.watch(answers.block)

    def drop_out(model: Model, error: Exception) -> None:
        running[model].error = str(error)

    teaching = Teaching(session, list(running))
    teaching.hear, teaching.drop_out = watch, drop_out
    teaching.may_shuffle = not any(candidate.plan for candidate in candidates)
    if running:
        teaching.run()
    return teaching
