"""Made-up ordered data, of kinds on which a model saved at the last row can go wrong."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.special import expit, softmax

_MONDAY = "2022-03-07"


@dataclass(frozen=True)
class Case:
    """Rows with a `target`, of which the first `learnt` are for learning.

    `truth` is the best answer to each row that could be known when the model is saved. Under log
    loss it is the probability of the row's own label.
    """

    rows: pd.DataFrame
    truth: np.ndarray
    learnt: int
    metric: str = "mae"
    options: tuple[str, ...] = ()
    needs_later_targets: bool = False


def _dates(count: int, step: str) -> pd.DatetimeIndex:
    return pd.date_range(_MONDAY, periods=count, freq=step)


def _noisy(random: Generator, truth: object, noise: float, learnt: int, **columns: object) -> Case:
    """Make a case whose target is the truth plus Gaussian noise."""
    truth = np.asarray(truth, float)
    return Case(pd.DataFrame(columns).assign(target=random.normal(truth, noise)), truth, learnt)


def _binary(random: Generator, chance: np.ndarray, learnt: int, **columns: object) -> Case:
    """Make a case whose target is 1 with the given chance, and otherwise 0."""
    target = random.binomial(1, chance)
    truth = np.where(target == 1, chance, 1 - chance)
    return Case(pd.DataFrame(columns).assign(target=target), truth, learnt, "log_loss")


def _sorted_by_label(case: Case, batch_size: int) -> Case:
    """Sort each batch of the rows for learning by its labels."""
    order, target = np.arange(len(case.rows)), case.rows["target"].to_numpy()
    for start in range(0, case.learnt, batch_size):
        batch = slice(start, start + batch_size)
        order[batch] = start + np.argsort(target[batch], kind="stable")
    rows = case.rows.iloc[order].reset_index(drop=True)
    return Case(rows, case.truth[order], case.learnt, case.metric)


def _daily_cycle(random: Generator) -> Case:
    time = _dates(60 * 24, "h")
    return _noisy(random, 50 + 10 * time.hour, noise=1, learnt=45 * 24, time=time)


def _working_days(random: Generator) -> Case:
    time = _dates(500 * 24, "h")
    swing = np.where(time.day_of_week < 5, 40, 0)
    demand = 200 - swing * np.cos(2 * np.pi * time.hour / 24)
    # Learning may stop at any hour of the week.
    learnt = 65 * 168 + int(random.integers(168))
    return _noisy(random, demand, noise=3, learnt=learnt, time=time)


def _yearly_season(random: Generator) -> Case:
    days = np.arange(4 * 365)
    sales = 150 + 30 * np.cos(2 * np.pi * days / 365.25)
    return _noisy(random, sales, noise=3, learnt=3 * 365, date=_dates(len(days), "D"))


def _trend(random: Generator) -> Case:
    date = _dates(2400, "D")
    sales = np.linspace(20, 140, len(date)) + np.where(date.day_of_week < 5, 0, 5)
    return _noisy(random, sales, noise=1, learnt=2000, date=date)


def _no_trend(random: Generator) -> Case:
    time = _dates((42 + 365) * 24, "h")
    return _noisy(random, np.full(len(time), 250), noise=10, learnt=42 * 24, time=time)


def _random_walk(random: Generator) -> Case:
    steps = random.normal(size=3000)
    walk = steps.cumsum()
    rows = pd.DataFrame({"time": _dates(len(walk), "h"), "target": walk})
    options = ("--derive=lag:target",)
    return Case(rows, walk - steps, learnt=2000, options=options, needs_later_targets=True)


def _lasting_errors(random: Generator) -> Case:
    learnt = 5000
    load, shocks = random.normal(size=(2, learnt + 1000))
    shocks[learnt - 1] += 8
    errors = lfilter([1], [1, -0.9], shocks)
    return Case(pd.DataFrame({"load": load, "target": 3 * load + errors}), 3 * load, learnt)


def _partial_last_day(random: Generator) -> Case:
    date = _dates(400 + 28, "D")
    totals = np.where(date.day_of_week < 5, 1000, 1100)
    case = _noisy(random, totals, noise=10, learnt=400, date=date)
    case.rows.loc[case.learnt - 1, "target"] *= 0.3
    return case


def _holiday_at_the_end(random: Generator) -> Case:
    stores = {f"store {number}": size for number, size in enumerate(np.linspace(500, 1260, 20))}
    calendar = _dates(400, "D")
    holiday = calendar[53 * 7]
    # The rows to predict start a week after the holiday.
    days = calendar[: 53 * 7 + 1].append(calendar[54 * 7 :])
    rows = pd.MultiIndex.from_product([days, stores], names=["date", "store"]).to_frame(index=False)
    usual = rows["store"].map(stores).to_numpy() * np.where(rows["date"].dt.day_of_week < 5, 1, 0.6)
    rows["target"] = random.normal(np.where(rows["date"] == holiday, 0.3 * usual, usual), 30)
    return Case(rows, usual, learnt=int((rows["date"] <= holiday).sum()))


def _clicks_with_a_time(random: Generator) -> Case:
    time = _dates(60_000, "15s")
    banner = [f"banner {number}" for number in random.integers(10, size=len(time))]
    return _binary(random, np.full(len(time), 0.005), learnt=20_000, time=time, banner=banner)


def _clicks_with_a_counter(random: Generator) -> Case:
    appeal = random.normal(size=260_000)
    chance = expit(appeal - 7.4)
    return _binary(random, chance, learnt=200_000, number=np.arange(len(appeal)), appeal=appeal)


def _labels_in_batches(random: Generator) -> Case:
    risk = random.normal(size=30_000)
    case = _binary(random, expit(risk - 4), learnt=20_000, risk=risk)
    return _sorted_by_label(case, batch_size=4000)


def _sorted_with_a_counter(random: Generator) -> Case:
    risk = random.normal(size=4000)
    case = _binary(random, expit(3 * risk), learnt=2000, risk=risk)
    case = _sorted_by_label(case, batch_size=case.learnt)
    case.rows.insert(0, "id", np.arange(len(risk)))
    return case


def _mistyped_label(random: Generator) -> Case:
    quality = random.normal(size=7000)
    case = _binary(random, expit(4 * quality), learnt=5000, quality=quality)
    case.rows["target"] = case.rows["target"].map({0: "failed", 1: "passed"})
    case.rows.loc[case.learnt - 1, "target"] = "pased"
    return case


def _new_labels_at_the_end(random: Generator) -> Case:
    old, new = ["ash", "beech", "cedar"], ["elm", "fir"]
    stages = [random.choice(old, 5000), random.choice(new, 500), random.choice(old + new, 2000)]
    labels = np.concatenate(stages)
    is_label = labels[:, None] == np.array(old + new)
    # Each label raises a column of its own by 2, so the log odds are twice the columns.
    X = random.normal(2.0 * is_label)
    rows = pd.DataFrame(X).add_prefix("trait ").assign(target=labels)
    return Case(rows, softmax(2 * X, axis=1)[is_label], learnt=5500, metric="log_loss")


def _rare_claims(random: Generator) -> Case:
    risk, mean_cost = random.normal(size=20_000), 1000
    chance = 0.02 * np.exp(risk / 2)
    paid = random.binomial(1, chance) * random.gamma(2, mean_cost / 2, len(risk))
    rows = pd.DataFrame({"time": _dates(len(risk), "h"), "risk": risk, "target": paid})
    options = ("--loss=tweedie",)
    return Case(rows, mean_cost * chance, learnt=10_000, metric="deviance", options=options)


def _refunds(random: Generator) -> Case:
    is_refund = random.binomial(1, 0.1, 3000)
    amount = np.where(is_refund, -50.0, 10.0)
    target = random.normal(amount, scale=1 - is_refund)
    return Case(pd.DataFrame({"is_refund": is_refund, "target": target}), amount, learnt=2000)


def _sorted_feature(random: Generator) -> Case:
    position = random.uniform(-3, 3, 4000)
    position[:3000].sort()
    return _noisy(random, position**2, noise=1, learnt=3000, position=position)


def _trend_in_a_counter(random: Generator) -> Case:
    age = np.arange(2200)
    return _noisy(random, 20 + age / 20, noise=1, learnt=2000, age=age)


def _moved_level(random: Generator) -> Case:
    level = np.repeat([60, 80], [2700, 300 + 24])
    return _noisy(random, level, noise=1, learnt=3000, time=_dates(len(level), "h"))


def _flipped_slope(random: Generator) -> Case:
    slope = np.repeat([2, -2], 6000)
    load = random.normal(size=len(slope))
    return _noisy(random, slope * load, noise=1, learnt=10_000, load=load)


# name: (the generator, the most that the saved model's error may be, over the truth's)
KINDS: dict[str, tuple[Callable[[Generator], Case], float]] = {
    "a daily cycle": (_daily_cycle, 1.25),
    "a cycle on working days only": (_working_days, 1.1),
    "a yearly season": (_yearly_season, 1.5),
    "a trend, with weekends": (_trend, 1.2),
    "no trend, for a year ahead": (_no_trend, 1.1),
    "a random walk, with a lag and a time": (_random_walk, 1.2),
    "lasting errors, and a shock in the last row": (_lasting_errors, 1.15),
    "the last day's total is partial": (_partial_last_day, 1.3),
    "20 stores, ending on a holiday": (_holiday_at_the_end, 1.3),
    "rare clicks, with a time": (_clicks_with_a_time, 1.1),
    "rare clicks, with a row number": (_clicks_with_a_counter, 1.1),
    "batches that are sorted by label": (_labels_in_batches, 1.15),
    "a file sorted by label, with a row number": (_sorted_with_a_counter, 1.15),
    "a mistyped label in the last row": (_mistyped_label, 1.1),
    "only new labels in the last rows": (_new_labels_at_the_end, 1.6),
    "rare claims, with a time": (_rare_claims, 1.15),
    "refunds of exactly -50": (_refunds, 1.1),
    # In these the pattern is real, so a cure for the kinds above must leave it alone.
    "a file sorted by a feature": (_sorted_feature, 1.3),
    "a trend in a plain number": (_trend_in_a_counter, 1.2),
    "a level that moved for good": (_moved_level, 1.3),
    "a slope that flipped for good": (_flipped_slope, 1.2),
}
