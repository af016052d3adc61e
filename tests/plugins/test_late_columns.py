"""Columns are derived by their own first values, and texts are cut into words in any script."""

import datetime as dt
import lzma
import pickle
import random
from pathlib import Path

import pandas as pd
import pytest

from streamlearn import SMDClassifier, SMDRegressor, Texts, load
from streamlearn_plugins.features.tokens import FIRST_VERSION, words_in, words_of_all
from support import cli_json, same_weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")

WORDS = [a + b for a in "bcdfg" for b in ("at", "en", "ol", "ip", "ug", "ax")]


def late_rows(kind, start, share):
    draw, rows = random.Random(0), []
    for at in range(start + 700):
        when = dt.datetime(2024, 1, 1) + dt.timedelta(hours=at)
        words = draw.sample(WORDS, 12 if kind == "long" else draw.randint(5, 8))
        cell = {"date": when, "date as text": str(when)}.get(kind, " ".join(words))
        y = when.hour < 12 if "date" in kind else "bat" in words
        has_cell = at >= start and draw.random() < share
        rows.append(({"x": draw.random(), "c": cell if has_cell else None}, 5.0 * (y and has_cell)))
    return rows


@pytest.mark.parametrize("kind", ["short", "long", "date", "date as text"])
@pytest.mark.parametrize(("start", "share"), [(0, 0.3), (50, 1), (1100, 0.7)])
def test_a_late_or_patchy_column_is_derived_alike_by_every_door(kind, start, share):
    rows = late_rows(kind, start, share)
    one, absent, many = SMDRegressor(), SMDRegressor(), SMDRegressor()
    for at, (x, y) in enumerate(rows):
        one.predict_one(x)
        one.learn_one(x, y)
        absent.learn_one({key: cell for key, cell in x.items() if cell}, y)
        if at in (start - 5, start, start + 7):
            one = pickle.loads(pickle.dumps(one))
    frame = pd.DataFrame([x | {"y": y} for x, y in rows])
    for first in range(0, len(frame), 45):
        many.learn_many(frame[["x", "c"]][first : first + 45], frame["y"][first : first + 45])
    frame.to_csv("a.csv", index=False)
    found = cli_json("run", "a.csv", "--loss=abs", "--no-shuffle")
    feature = "c.hour=03" if "date" in kind else "c:bat"
    assert all(weights[feature] for weights in (one.weights, absent.weights, found["weights"]))
    # The cells that were levels keep their names only until the model is saved.
    first, *others = (
        {name: weight for name, weight in weights.items() if not name.startswith("c=")}
        for weights in (one.weights, many.weights, found["weights"])
    )
    for weights in others:
        assert {n for n in weights if " " not in n} == {n for n in first if " " not in n}
        assert "date" in kind or same_weights(weights, first)


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (lambda: SMDClassifier(), "ab"),
        (lambda: SMDClassifier(), "abc"),
        (lambda: SMDRegressor(interval=0.8), (1, 5)),
        (lambda: SMDRegressor(loss="poisson"), (1, 5)),
    ],
)
def test_every_head_takes_a_late_column_alike_by_row_and_by_frame(model, targets):
    rows, one, many = late_rows("long", 50, 0.7)[:300], model(), model()
    y = [
        targets[-1] if own else targets[at % (len(targets) - 1)] for at, (_, own) in enumerate(rows)
    ]
    for (x, _), target in zip(rows, y, strict=True):
        one.learn_one(x, target)
    X = pd.DataFrame([x for x, _ in rows])
    many.learn_many(X, pd.Series(y))
    ask = "predict_proba_many" if isinstance(one, SMDClassifier) else "predict_many"
    assert one._model.derivation.columns == ["c:words"]
    assert getattr(one, ask)(X).to_numpy() == pytest.approx(getattr(many, ask)(X).to_numpy())


def test_the_plugin_rests_again_once_a_late_column_proves_a_category():
    model = SMDRegressor()
    for at in range(100):
        model.learn_one({"x": 1.0} | ({"town": "ab"[at % 2]} if at > 50 else {}), 1)
        assert model._model.derivation.is_awake == (at < 31 or 50 < at < 82)


@pytest.mark.parametrize(
    "pair",
    [
        (" :)", " :("),
        (":-D", ";-("),
        (" <3", " </3"),
        (" ^_^", " -_-"),
        ("⭐", "⏰"),
        ("🇫🇷", "🇩🇪"),
        ("ชอบมาก", "มอบชาก"),
        ("ດີຫຼາຍ", "ບໍ່ງາມ"),
        ("ល្អណាស់", "អាក្រក់"),
        ("ကောင်း", "ဆိုး"),
        ("上海", "海上"),
    ],
)
def test_what_decides_is_found_in_any_script(pair):
    draw = random.Random(0)
    scripts = "กขคงจชอบมา", "ກຂຄງຈດຕ", "កខគងចណស", "ကခဂငစဆ", "的一是不了人"
    letters = next((own for own in scripts if abs(ord(own[0]) - ord(pair[0][0])) < 60), None)
    letters = scripts[-1] if pair[0] == "上海" else letters

    def filler():
        return "".join(draw.choices(letters, k=20)) if letters else " ".join(draw.sample(WORDS, 4))

    y = pd.Series(draw.choices([0, 1], k=700))
    gap = "" if letters else " "
    X = pd.DataFrame({"note": [filler() + pair[label] + gap + filler() for label in y]})
    model = SMDClassifier()
    model.learn_many(X[:600], y[:600])
    assert (model.predict_many(X[600:]) == y[600:]).mean() > 0.95


def test_a_released_model_derives_as_it_did():
    stored = Path(__file__).parents[1] / "models" / "names" / "v2-words.sl.xz"
    Path("m.sl").write_bytes(lzma.decompress(stored.read_bytes()))
    model = load("m.sl")
    [column] = [name.removesuffix(":words") for name in model._model.derivation.columns]
    for _ in range(40):
        model.learn_one({column: "zebra :) 东京", "late": " ".join(WORDS)}, 1)
    derived = model._model.derive_row({column: "zebra :) 东京", "late": " ".join(WORDS)})
    runs = "zebra", "东", "京", "zebra 东", "东 京"
    assert set(derived) == {"late", *(f"{column}:{run}" for run in runs)}


def test_a_column_has_the_emoticons_and_pairs_of_its_cells():
    draw, parts = random.Random(0), [*"a:;-)(D/<3^_ 1กี东京⭐é", "🇫🇷"]
    cells = ["".join(draw.choices(parts, k=draw.randrange(12))) for _ in range(2000)]
    words, rows = words_of_all(Texts.of(cells))
    expected = [(row, word) for row, cell in enumerate(cells) for word in words_in(cell)]
    assert list(zip(rows.tolist(), words, strict=True)) == expected
    assert words_in("see http://a.b at 10:30 note:do") == "see http a b at 10 30 note do".split()  # noqa: SIM905
    assert words_in("ok :) 东京", FIRST_VERSION) == ["ok", "东", "京"]
