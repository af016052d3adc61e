"""`SMDBandit`: what it earns, what it promises of its chances, and how it is kept."""

import copy
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from river import bandit

from streamlearn import DataError, SMDBandit, UsageError, load
from streamlearn.adapters import learn_from
from support.offers import OFFERS, chance_of_sale, logged, play, value_of, visitors

ROWS = visitors(2000)
BEST = np.mean([max(chance_of_sale(x, offer) for offer in OFFERS) for x in ROWS[1000:]])


def later_value(chosen):
    return value_of(ROWS[1000:], [offer for offer, _ in chosen[1000:]])


@pytest.fixture(scope="module")
def played():
    model = SMDBandit(OFFERS)
    return model, play(model, ROWS)


def test_it_comes_close_to_the_best_offers(played):
    assert later_value(played[1]) > BEST - 0.03 > value_of(ROWS, ["shipping"] * 2000) + 0.15


@pytest.mark.parametrize(("origin", "unit"), [(0, 1e9), (-1, 1), (5, 1e-6)])
def test_the_rewards_may_have_any_unit(played, origin, unit):
    chosen = play(SMDBandit(OFFERS), ROWS, lambda sold: origin + unit * sold)
    assert later_value(chosen) == pytest.approx(later_value(played[1]), abs=0.015)


@pytest.mark.parametrize("wild_row", [0, 2, 500])
def test_heavy_tails_and_a_wild_reward_do_no_lasting_harm(wild_row):
    noise = 0.2 * np.random.default_rng(0).standard_t(2.5, len(ROWS))
    noise[wild_row] = 1e12
    noises = iter(noise)
    chosen = play(SMDBandit(OFFERS), ROWS, lambda sold: sold + next(noises))
    assert later_value(chosen) > BEST - 0.07


def test_a_third_value_of_the_reward_loses_nothing(played):
    model = copy.deepcopy(played[0])
    model.learn_one(ROWS[0], "gift", 2)
    assert value_of(ROWS[1000:], model.choose_many(ROWS[1000:])["prediction"]) > BEST - 0.05


def test_each_action_comes_as_often_as_its_probability_says():
    model = SMDBandit(OFFERS)
    play(model, ROWS[:25])
    drawn = model.choose_many([{"age": 50.0, "device": "phone"}] * 40_000)
    assert set(drawn["prediction"]) == set(OFFERS)
    assert drawn.drop_duplicates()["probability"].sum() == pytest.approx(1)
    for (_, chance), count in drawn.value_counts().items():
        assert abs(count - 40_000 * chance) < 4 * np.sqrt(40_000 * chance)


def test_the_inverse_chances_count_every_action_in_every_row(played):
    # That holds only if each is drawn with the chance that is given.
    model = SMDBandit(OFFERS, seed=3)
    totals = Counter()
    for _ in range(3000):
        offer, chance = model.choose_one({})
        totals[offer] += 1 / chance
    assert list(totals.values()) == pytest.approx([3000] * 3, rel=0.1)
    assert min(chance for _, chance in played[1]) >= 0.001 / 3


def test_the_seed_decides_the_draws(played):
    assert play(SMDBandit(OFFERS), ROWS[:200]) == played[1][:200]
    assert play(SMDBandit(OFFERS, seed=1), ROWS[:200]) != played[1][:200]


@pytest.mark.parametrize("paid", [float, lambda sold: sold * np.random.default_rng(1).random()])
@pytest.mark.parametrize("rows", [0, 9, 333])
def test_a_saved_or_pickled_bandit_goes_on_exactly(tmp_path, rows, paid):
    model = SMDBandit(OFFERS, seed=4)
    play(model, ROWS[:rows], paid)
    model.choose_one(ROWS[0], ["gift", "new"])
    model.save(tmp_path / "m.sl")
    twins = [load(tmp_path / "m.sl"), pickle.loads(pickle.dumps(model))]
    model.estimate_one(ROWS[0]), model.choose_many(ROWS[:5])
    expected = play(model, ROWS[rows:700], paid)
    assert [play(twin, ROWS[rows:700], paid) for twin in twins] == [expected] * 2


def test_only_open_actions_are_chosen_and_new_ones_are_tried(played):
    model, young = copy.deepcopy(played[0]), {"age": 20.0, "device": "phone"}
    assert model.choose_one(young, ["gift"]) == ("gift", 1.0)
    assert model.choose_one(young | {"open_actions": "gift|shipping"})[0] != "discount"
    chosen = []
    for x in ROWS[:300]:
        chosen.append(offer := model.choose_one(x, [*OFFERS, 7])[0])
        model.learn_one(x, offer, int(offer == 7 or chance_of_sale(x, offer) > 0.9))
    assert chosen[100:].count(7) > 150


def test_a_new_action_starts_from_what_the_others_share():
    model, random = SMDBandit(), np.random.default_rng(0)
    for size in random.normal(size=600):
        model.learn_one({"size": size}, int(random.integers(30)), 10 * size + random.normal())
    model.choose_one({"size": 0.0}, ["new"])
    assert model.estimate_one({"size": 2.0})["new"] > 12


def test_it_follows_a_change_of_the_best_action():
    model, random, chosen = SMDBandit(range(4)), np.random.default_rng(0), []
    for row in range(4000):
        chosen.append(action := model.choose_one({})[0])
        rates = [0.7, 0.3, 0.3, 0.1] if row < 3000 else [0.1, 0.3, 0.3, 0.7]
        model.learn_one({}, action, random.random() < rates[action])
    assert (chosen[2000:3000].count(0) > 900, chosen[3300:].count(3) > 600) == (True, True)


def test_it_finds_an_idle_action_that_has_become_the_best():
    model, random, chosen = SMDBandit(range(3)), np.random.default_rng(0), []
    for row in range(5000):
        chosen.append(action := model.choose_one({})[0])
        model.learn_one(
            {}, action, random.random() < [0.5, 0.3, 0.1 if row < 2000 else 0.9][action]
        )
    assert (chosen[1000:2000].count(2) < 50, chosen[4000:].count(2) > 900) == (True, True)


def test_a_new_bandit_can_be_shown_and_cloned():
    assert "gift" in repr(SMDBandit(OFFERS))
    assert SMDBandit().clone().pull(["gift"]) == "gift"


def test_the_order_within_a_set_changes_no_draw():
    # These collide, so a set keeps them in the order that they came.
    first, second = SMDBandit({0, 8}), SMDBandit({8, 0})
    assert first.choose_one({"age": 30}) == second.choose_one({"age": 30})


def test_it_is_one_of_rivers_policies():
    rows = logged(3000, chances=(1 / 3,) * 3)
    history = [(OFFERS, x, row["offer"], row["sold"]) for x, row in zip(visitors(3000), rows)]  # noqa: B905
    policy = SMDBandit(OFFERS)
    assert isinstance(policy, bandit.base.ContextualPolicy)
    total, used = bandit.evaluate_offline(policy, history)
    assert 900 < used < 1100
    assert total.get() / used > BEST - 0.08
    assert "gift" in repr(policy)
    assert policy.clone()._get_params() == policy._get_params()
    assert policy.clone().pull([1, 2]) in (1, 2)


def test_rows_and_frames_teach_the_same():
    rows, by_row, by_frame = logged(700), SMDBandit(), SMDBandit()
    for x, row in zip(visitors(700), rows, strict=True):
        by_row.learn_one(x, row["offer"], row["sold"], row["chance"])
    for part in (rows[:1], rows[1:50], rows[50:]):
        learn_from(by_frame, pd.DataFrame(part), action="offer", propensity="chance")
    assert by_frame.weights == by_row.weights
    assert play(by_frame, ROWS[:50]) == play(by_row, ROWS[:50])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((ROWS[0], "new", 1, 0.0), r"lie in \(0, 1\]"),
        ((ROWS[0], "new", 1, 1.5), r"lie in \(0, 1\]"),
        ((ROWS[0], "new", float("nan")), "finite number"),
        ((ROWS[0], None, 1), "text or a number"),
        ((ROWS[0], ["gift"], 1), "text or a number"),
        (([1, 2], "new", 1), "dict"),
    ],
)
def test_a_refused_row_changes_nothing(played, given, message):
    model = copy.deepcopy(played[0])
    with pytest.raises(DataError, match=message):
        model.learn_one(*given)
    assert pickle.dumps(model) == pickle.dumps(copy.deepcopy(played[0]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SMDBandit(3), "is a list"),
        (lambda: SMDBandit(OFFERS, seed=-1), "whole number"),
        (lambda: SMDBandit(range(1001)), "1,000 actions"),
        (lambda: SMDBandit(OFFERS, derive="lag:y"), "a lag"),
        (lambda: SMDBandit().choose_one({}), "no action yet"),
        (lambda: SMDBandit(OFFERS).choose_one({}, []), "No action is open"),
        (lambda: SMDBandit(OFFERS).explain_one({}), "cannot give reasons"),
        (lambda: SMDBandit(OFFERS).debug_one({}), "cannot give reasons"),
        (lambda: SMDBandit(OFFERS).export("sql"), "cannot be exported"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((UsageError, DataError), match=message):
        call()
