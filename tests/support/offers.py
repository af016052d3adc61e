"""Made-up visitors, whose best offer depends on their age and their device."""

import numpy as np

OFFERS = ["discount", "gift", "shipping"]


def visitors(count, seed=0):
    random = np.random.default_rng(seed)
    ages, devices = random.uniform(20, 80, count).round(1), random.choice(["phone", "desk"], count)
    return [{"age": a, "device": d} for a, d in zip(ages.tolist(), devices.tolist(), strict=True)]


def chance_of_sale(x, offer):
    appeal = {"discount": (45 - x["age"]) / 10, "gift": (x["age"] - 60) / 10}
    return 1 / (1 + np.exp(0.5 - appeal.get(offer, 1.0 if x["device"] == "desk" else -1.5)))


def logged(count, seed=0, chances=(0.5, 0.3, 0.2)):
    """Give rows with an `offer` that was drawn at random, its `chance`, and whether it `sold`."""
    random, rows = np.random.default_rng([1, seed]), visitors(count, seed)
    for x, at in zip(rows, random.choice(3, count, p=chances).tolist(), strict=True):
        sold = int(random.random() < chance_of_sale(x, OFFERS[at]))
        x |= {"offer": OFFERS[at], "chance": chances[at], "sold": sold}
    return rows


def value_of(rows, offers):
    return np.mean([chance_of_sale(x, offer) for x, offer in zip(rows, offers, strict=True)])


def play(model, rows, paid=float, seed=0):
    """Have a bandit choose and learn. `paid` turns a sale, or none, into the reward."""
    chosen = []
    for x, luck in zip(rows, np.random.default_rng([2, seed]).random(len(rows)), strict=True):
        offer, chance = model.choose_one(x)
        model.learn_one(x, offer, paid(luck < chance_of_sale(x, offer)), chance)
        chosen.append((offer, chance))
    return chosen
