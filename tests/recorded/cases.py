"""Seeded rows of each kind, with the options to learn them by."""

import datetime as dt
import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

LEARNT, LATER = 1200, 12
TOWNS = {"Oslo": 1.0, "Bergen": -0.5, "Tromsø": 0.3, "São Paulo": 2.0, "京都": -1.5}
TAGS = {"new": 1.0, "sale": -2.0, "gift": 0.5, "bulk": 0.0, "rush": 1.5}
WORDS = [a + b + c for a in "bdfgklmp" for b in "aeiou" for c in "nrstxz"]


@dataclass(frozen=True)
class Case:
    """`row(random, number)` gives the features and a signal, which `label` turns into the target.

    `model` has an estimator's arguments, and `reading` those of `learn_from`.
    """

    row: Callable
    doors: list[str]
    model: dict = field(default_factory=dict)
    reading: dict = field(default_factory=dict)
    label: Callable | None = None

    @functools.cached_property
    def rows(self):
        """The rows to learn, and then the later ones. The target is `y`."""
        # NumPy promises that this generator's numbers never change.
        random, rows = np.random.RandomState(0), []
        for number in range(LEARNT + LATER):
            x, signal = self.row(random, number)
            y = round(float(signal + 0.3 * random.normal()), 3)
            rows.append(x | {"y": self.label(y) if self.label else y})
        return rows

    @property
    def learnt(self):
        rows = self.rows[:LEARNT]
        return with_late_labels(rows) if "id" in self.reading else rows

    @property
    def later(self):
        return [features(row) for row in self.rows[LEARNT:]]


def features(row):
    return {name: value for name, value in row.items() if name != "y"}


def with_late_labels(rows):
    """Put each target in a row of its own, seven rows later. Every tenth never comes."""
    events = []
    for number, row in enumerate(rows):
        events.append(row | {"y": None})
        if number >= 7 and number % 10:
            earlier = rows[number - 7]
            events.append(dict.fromkeys(row) | {"order": earlier["order"], "y": earlier["y"]})
    return events[:LEARNT]


def numbers(random, number):
    a, b, c = random.normal(size=3).round(3).tolist()
    return {"a": a, "b": round(50 + 10 * b, 2), "c": c}, 2 * a - b + a * c + abs(c)


def gaps(random, number):
    x, signal = numbers(random, number)
    return {name: None if random.rand() < 0.1 else x[name] for name in x}, signal


def levels(random, number):
    """A few common levels, and a column in which new ones never stop coming."""
    town, shop = str(random.choice(list(TOWNS))), int(random.zipf(1.3))
    size = round(random.normal(), 3)
    x = {"size": size, "town": None if random.rand() < 0.1 else town, "shop": f"s{shop}"}
    return x, size * TOWNS[town] + TOWNS[town] + shop % 3 - 1


def some_words(random, count):
    places = (len(WORDS) * random.rand(count) ** 2).astype(int)
    return [WORDS[at] for at in places], np.sin(places).sum() / 2


def free_text(random, number):
    (x, signal), (words, effect) = levels(random, number), some_words(random, 11)
    note = f"{' '.join(words).capitalize()}, {random.randint(10**5)}!"
    return x | {"note": None if number % 13 == 5 else note}, signal + effect


def tags(random, number):
    x, signal = levels(random, number)
    chosen = [tag for tag in TAGS if random.rand() < 0.4]
    user = {"age": random.randint(18, 80)}
    return x | {"user": user, "tags": chosen}, signal + sum(map(TAGS.get, chosen))


def hours(random, number):
    """Three shops, each with a slow wave of its own, and one daily season."""
    at, shop = dt.datetime(2024, 1, 1) + dt.timedelta(hours=number), random.randint(3)
    x = {"at": at, "shop": "ABC"[shop], "size": round(random.normal(), 3)}
    return x, x["size"] + 2 * np.sin(at.hour / 3.82) + 3 * np.sin(number / 60 + 2 * shop)


def shops(random, number):
    x, signal = hours(random, number)
    return {"shop": x["shop"], "size": x["size"]}, signal


def birthdays(random, number):
    x, signal = levels(random, number)
    born = dt.date(1990, 1, 1) + dt.timedelta(random.randint(4000))
    return x | {"born": born}, signal + (born.weekday() > 4) + born.month / 6


def orders(random, number):
    x, signal = levels(random, number)
    return {"order": f"o{number}"} | x, signal


def bag_of_words(random, number):
    words, effect = some_words(random, 8)
    return {word: words.count(word) for word in words}, effect


def namespaces(random, number):
    user, item, price = random.randint(8), random.randint(12), round(random.uniform(1, 3), 2)
    x = {f"user^u{user}": 1, f"item^i{item}": 1, "item^price": price}
    return x, user % 3 * (item % 2) - price


def indices(random, number):
    places = random.choice(200, 6, replace=False).tolist()
    x = {at: round(random.uniform(0.1, 2), 3) for at in places}
    return x, sum(np.sin(at) * value for at, value in x.items())


def two_labels(y):
    return "yes" if y > 0.3 else "no"


def signs(y):
    return 1 if y > 0 else -1


def five_labels(y):
    return "edcba"[np.digitize(y, [-1.5, -0.3, 0.7, 2])]


FILES = ["csv", "jsonl", "parquet"]
MAPPINGS = ["dict", "OrderedDict", "Mapping", "shuffled dict"]
MAIN = ["csv", "jsonl", "dict", "polars"]
ALL = [*FILES, "learn_from", *MAPPINGS, "pandas", "polars", "list of dicts"]

# The first door of each case is the one that is recorded.
CASES = {
    "numbers": Case(numbers, [*ALL, "array"]),
    "gaps": Case(gaps, [*ALL, "array"]),
    "levels": Case(levels, ALL),
    "linear": Case(levels, MAIN, {"derive": ["none"]}),
    "fixed step": Case(levels, MAIN, {"step": 0.02, "mirror": "euclidean"}),
    "two labels": Case(levels, MAIN, label=two_labels),
    "many labels": Case(free_text, [*MAIN, "pandas", "server"], label=five_labels),
    "interval": Case(levels, MAIN, {"interval": 0.8}),
    "free text": Case(free_text, ALL),
    "word pairs": Case(free_text, MAIN, {"derive": ["text:note,ngrams=2"]}),
    "tags": Case(tags, ["jsonl", "parquet", "server"]),
    "crosses": Case(levels, MAIN, {"derive": ["cross:size,town", "cross:town,shop"]}),
    "lags by group": Case(shops, MAIN, {"derive": ["lag:y,by=shop,mean=3", "lag:size"]}),
    "dates in order": Case(hours, [*ALL, "server"]),
    "dates in no order": Case(birthdays, [*MAIN, "parquet", "pandas"]),
    "delay in rows": Case(shops, FILES, {"derive": ["lag:y,by=shop"]}, {"delay": 5}),
    "delay in time": Case(
        hours, [*FILES, "learn_from"], {"interval": 0.8}, {"time": "at", "delay": "6h"}
    ),
    "labels by id": Case(
        orders, [*FILES, "learn_from", "server"], reading={"id": "order"}, label=two_labels
    ),
    "bag of words": Case(bag_of_words, ["vw", *MAPPINGS, "Counter", "list of dicts"], label=signs),
    "namespaces": Case(namespaces, ["vw", "dict"], {"derive": ["cross:user,item"]}),
    "indices": Case(indices, ["libsvm", "sparse matrix", "dict"]),
}
