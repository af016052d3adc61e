"""The models in `models/names`: their rows, and how a release made them.

Each has learnt the first `STOP` of its rows. Those rows must never change.
"""

import contextlib
import datetime as dt
import functools
import json
import lzma
import pickle
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from recorded import cases
from recorded.cases import features
from recorded.forms import answer_of, answers_in, sparse_matrix, write
from streamlearn import SMDRegressor, load
from streamlearn_cli import main

FOLDER = Path(__file__).parents[1] / "models" / "names"
# A bookmark treats the names in the first 256 sparse rows differently, so stop after those.
STOP, ROWS = 300, 600
LONG = "https://example.org/" + "a_long_path_" * 8
SPELT = ["York", "new  york", "Tromsø", "STRASSE", "京都", "🙂", "01234", "a", "A"]
SPELT += [f"{LONG}one", f"{LONG}two", "é" * 100, "é" * 101]
RESPELT = ["YORK", " New York", "TROMSØ", "straße", "1234", "001234", f"{LONG}ten", "Hull"]
WORDS = ["red", "Old", "GRÜN", "don't", "京都", "🙂", "12", "555123", "e-mail", "wet", "far", "big"]
KEYS = [3, -1, 2**70, "3", 2.5, ("a", 1), ("a", ("b", 2)), None, b"\xff", dt.date(2020, 1, 2)]


@dataclass(frozen=True)
class Stored:
    """`door` is a file's suffix, `dicts` or `matrix`. `shows` is part of some weight's name."""

    row: Callable
    door: str
    options: str = ""
    shows: str = ""
    label: Callable | None = None
    formats: tuple[int, ...] = (1, 2)
    places: Sequence[str] = ()

    @property
    def has_lags(self):
        """Say whether an answer depends on the rows that came just before."""
        return "lag:" in self.options

    @property
    def is_file(self):
        return self.door not in ("dicts", "matrix")

    @functools.cached_property
    def rows(self):
        return cases.Case(self.row, [], label=self.label).rows[:ROWS]

    @property
    def asked(self):
        """Rows that were learnt, later ones with some unknown names, and a row for each place."""
        # Where a target is absent, a lag no longer takes what it took in format 2.
        asked = [row if self.has_lags else features(row) for row in self.rows[5::20]]
        return asked + [{"size": 0.5, "place": place} for place in self.places]


def identifiers(random, number):
    """Every twentieth id is an earlier one."""
    user, size = number // 2 if number % 20 == 5 else number, round(random.normal(), 3)
    return {"email": f"user{user}@exämple.org", "size": size}, size + np.sin(user**2)


def notes(random, number):
    places, size = random.randint(len(WORDS), size=3), round(random.normal(), 3)
    return {"size": size, "note": ", ".join(WORDS[at] for at in places)}, np.sin(places).sum()


def many_levels(random, number):
    shop, size = random.randint(40 + number // 15), round(random.normal(), 3)
    name = f"{LONG}{shop}" if shop % 5 == 0 else f"shøp {shop}"
    return {"size": size, "shop": name}, size + 2 * np.sin(shop)


def many_names(random, number):
    x, signal = many_levels(random, number)
    at = random.randint(30)
    return x | {[f"wörd{at}", at, ("pair", at)][at % 3]: 1.5}, signal + np.cos(at)


def spellings(random, number):
    at, size = random.randint(len(SPELT)), round(random.normal(), 3)
    return {"size": size, "place": SPELT[at]}, size + 2 * np.sin(at)


def odd_keys(random, number):
    at, level = random.randint(len(KEYS)), random.randint(3)
    x = {0: random.normal(), ("town", 1): "abc"[level], 9: "xy"[at % 2], KEYS[at]: 1.0}
    return x, x[0] + level + 2 * np.sin(at)


def namespaces(random, number):
    """With a category, a zero, and a feature outside any namespace."""
    x, signal = cases.namespaces(random, number)
    colour = random.randint(3)
    more = {"item^colour": ["red", "grün", "blue"][colour], "user^visits": number % 3, "7": 0.5}
    return x | more, signal + colour


def repeated_words(random, number):
    """The keys `a` and `^a` are both written `| a`. Their values may be 0, or add up to it."""
    values = random.choice([-1, 0, 0.1, 1], 6).tolist()
    x = dict(zip(["a", "b", "n^a", "^a", "^b", f"^w{number % 7}"], values, strict=True))
    return x, sum(values)


def repeated_indices(random, number):
    """The keys `3` and `03` are one index."""
    values = random.choice([-1, 0, 0.1, 1], 5).tolist()
    return dict(zip(["3", "1", "03", "003", f"0{number % 7}"], values, strict=True)), sum(values)


def dates(random, number):
    """With gaps, a flag and a category too."""
    x, signal = cases.birthdays(random, number)
    del x["shop"]
    return x | {"size": None if number % 9 == 4 else x["size"], "is_new": number % 3 == 0}, signal


def three_labels(y):
    return "abc"[np.digitize(y, [-0.5, 1])]


HASHING, LOGISTIC = "--max-features 20", "--loss logistic"
CROSSES = "--derive cross:size,town --derive cross:town,shop"
CROSSED_IDS = "--derive none --derive cross:size,email"
LAGS = "--derive none --derive lag:y,by=shop,mean=3 --derive lag:size,rows=2"
# Terms take most of a file's bytes, so the models with several learners have none.
INTERVAL = "--derive none --interval 0.8"
HASHED_WORDS = f"--derive none --derive text:note --max-features 5 {LOGISTIC}"
MODELS = {
    "ids-csv": Stored(identifiers, "csv", shows="<id ", formats=(2,)),
    "ids-dicts": Stored(identifiers, "dicts", shows="<id ", formats=(2,)),
    "ids-interval": Stored(identifiers, "csv", INTERVAL, "<id ", formats=(2,)),
    "hashed-csv": Stored(many_levels, "csv", HASHING, "<hashed "),
    "hashed-dicts": Stored(many_names, "dicts", HASHING, "<hashed "),
    "hashed-libsvm": Stored(cases.indices, "libsvm", HASHING, "<hashed "),
    "hashed-vw": Stored(cases.bag_of_words, "vw", HASHING, "<hashed "),
    "hashed-words": Stored(notes, "csv", HASHED_WORDS, label=three_labels, formats=(2,)),
    # Format 1 kept long levels whole, and knew no other spellings.
    "long-csv": Stored(spellings, "csv", formats=(1,), places=SPELT),
    "long-dicts": Stored(spellings, "dicts", formats=(1,), places=SPELT),
    "spellings-csv": Stored(spellings, "csv", shows="...", formats=(2,), places=SPELT + RESPELT),
    "spellings-dicts": Stored(spellings, "dicts", formats=(2,), places=SPELT + RESPELT),
    "words": Stored(notes, "csv", "--derive text:note,ngrams=2", "note:grün", formats=(2,)),
    "crosses": Stored(cases.levels, "csv", CROSSES, "size*town", formats=(2,)),
    "ids-crossed": Stored(identifiers, "csv", CROSSED_IDS, "<id ", formats=(2,)),
    "lags": Stored(cases.levels, "csv", LAGS, "y.lag1.by.shop", formats=(2,)),
    "tags-jsonl": Stored(cases.tags, "jsonl", shows="tags=sale"),
    "tags-parquet": Stored(cases.tags, "parquet", shows="tags=sale"),
    "namespaces": Stored(namespaces, "vw", shows="item^colour=grün"),
    "namespaces-crossed": Stored(namespaces, "vw", "--derive cross:user,item", "*", formats=(2,)),
    "indices-libsvm": Stored(cases.indices, "libsvm", LOGISTIC, label=cases.signs),
    "repeats-vw": Stored(repeated_words, "vw"),
    "repeats-libsvm": Stored(repeated_indices, "libsvm"),
    "indices-matrix": Stored(cases.indices, "matrix"),
    "keys": Stored(odd_keys, "dicts"),
    "dates-csv": Stored(dates, "csv", LOGISTIC, label=cases.two_labels),
    "dates-parquet": Stored(dates, "parquet"),
}
PLUGIN = ["--plugin", Path(__file__).with_name("sources.py")]
SOURCES = {"records": "records", "sparse": "sparse", "sparse-named": "sparse:named=true"}


def command(*arguments, **options):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def answers(case, path):
    """Ask a saved model, by the door that taught it."""
    if case.is_file:
        return answers_in(command("predict", path, write(case.asked, f"asked.{case.door}")))
    model = load(path)
    if case.door == "matrix":
        return [[answer] for answer in model.predict_many(sparse_matrix(case.asked)).tolist()]
    return [answer_of(model, x) for x in case.asked]


def teach(model, case, rows):
    if case.door == "matrix":
        model.learn_many(sparse_matrix(rows), [row["y"] for row in rows])
    else:
        for row in rows:
            model.learn_one(features(row), row["y"])


def go_on(case, path):
    """Learn the rest of the rows, and give the answers of the model that results."""
    if case.is_file:
        data = write(case.rows, f"rows.{case.door}")
        command("run", data, "--resume", path, "--save", "next.sl")
    else:
        teach(model := load(path), case, case.rows[STOP:])
        model.save("next.sl")
    return answers(case, "next.sl")


def make(case):
    """Write `m.sl`, and for a model from Python `m.pickle` too."""
    if case.is_file:
        target = [] if case.door in ("vw", "libsvm") else ["--target", "y"]
        data = write(case.rows, f"rows.{case.door}")
        command("run", data, *target, *case.options.split(), "--rows", STOP, "--save", "m.sl")
    else:
        model = SMDRegressor(max_features=20) if case.options == HASHING else SMDRegressor()
        teach(model, case, case.rows[:STOP])
        model.save("m.sl")
        Path("m.pickle").write_bytes(pickle.dumps(model))
    assert case.shows in str(load("m.sl").weights)
    found = {"saved": answers(case, "m.sl"), "at the end": go_on(case, "m.sl")}
    return {when: np.round(numbers, 10).tolist() for when, numbers in found.items()}


def make_from_source(spec):
    command("run", *PLUGIN, "--source", spec, "--rows", STOP, "--save", "m.sl")
    return resume_source(spec, "m.sl")


def resume_source(spec, path):
    options = "--source", spec, "--resume", path, "--rows", ROWS, "--json"
    resumed = json.loads(command("run", *PLUGIN, *options))
    return {"rows": resumed["rows"], "mae": resumed["metrics"]["mae"]}


def store(version):
    """Make the models that this format lacks. The release that writes it must be running."""
    makers = {n: functools.partial(make, c) for n, c in MODELS.items() if version in c.formats}
    makers |= {f"source-{n}": functools.partial(make_from_source, s) for n, s in SOURCES.items()}
    for name, maker in makers.items():
        if (path := FOLDER / f"v{version}-{name}.json").exists():
            continue
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            found = maker()
            assert Path("m.sl").read_bytes()[16] == version
            for made in Path().glob("m.*"):
                path.with_suffix(f"{made.suffix}.xz").write_bytes(lzma.compress(made.read_bytes()))
        path.write_text(json.dumps(found) + "\n")


if __name__ == "__main__":
    store(int(sys.argv[1]))
