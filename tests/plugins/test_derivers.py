"""The built-in feature plugins, and the contract that they share with anyone's."""

import datetime as dt
import lzma
import pickle
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recorded.stored import FOLDER
from streamlearn import (
    Block,
    Deriver,
    Removed,
    SMDClassifier,
    SMDRegressor,
    SparseRows,
    Texts,
    load,
)
from streamlearn.checks import check_features
from streamlearn.inputs import byte_stream
from streamlearn.model.deriving import derivation
from streamlearn.store.container import read_tree
from streamlearn_plugins.features import lags
from streamlearn_plugins.features.tokens import words_in, words_of_all
from support import cli, cli_json, same_weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def saved(frame, name="a.csv"):
    frame.to_csv(name, index=False)
    return name


def reloaded(model):
    model.save("copy.sl")
    return load("copy.sl")


def by_every_door(frame, kind=SMDRegressor, derive=(), loss="abs"):
    one, many = kind(derive=list(derive)), kind(derive=list(derive))
    X = frame.drop(columns="y")
    for x, y in zip(X.to_dict("records"), frame["y"], strict=True):
        one.predict_one(x)
        one.learn_one(x, y)
    for rows in np.split(np.arange(len(frame)), [5, 40, 41]):
        many.learn_many(X.iloc[rows], frame["y"].iloc[rows])
        many = pickle.loads(pickle.dumps(many))
    flags = [f"--derive={spec}" for spec in derive]
    found = cli_json("run", saved(frame), "--loss", loss, "--no-shuffle", *flags, "--save", "m.sl")
    assert one.weights == found["weights"]
    assert same_weights(many.weights, one.weights)
    # A model that was only loaded gives a row with no time no level.
    assert load("m.sl").predict_one(x) == reloaded(one).predict_one(x)
    return found


@pytest.mark.parametrize("as_text", [False, True])
def test_a_date_gets_its_calendar_in_the_time_as_written(as_text):
    times = pd.date_range(
        "2024-01-01", periods=1500, freq="h", tz=dt.timezone(dt.timedelta(hours=9))
    )
    frame = pd.DataFrame({"at": times.astype(str) if as_text else times})
    found = by_every_door(frame.assign(y=10.0 * (times.hour == 8) + 5 * (times.day_of_week == 6)))
    assert set(found["derived"]) == {"at.weekday", "at.hour"}
    hours = {key: weight for key, weight in found["weights"].items() if key.startswith("at.hour")}
    assert max(hours, key=hours.get) == "at.hour=08"
    assert found["final"]["mae"] < found["baseline"]["mae"] / 2
    assert cli("predict", "m.sl", "a.csv").stderr == ""


def test_a_month_is_derived_only_from_shuffled_dates():
    days = pd.date_range("2020-03-01", periods=1500)
    frame = pd.DataFrame({"day": days, "y": 10.0 * (days.month == 8)})
    assert by_every_door(frame)["derived"] == ["day.weekday"]
    frame = frame.sample(frac=1, random_state=0)
    months = {k: w for k, w in by_every_door(frame)["weights"].items() if "month" in k}
    assert max(months, key=months.get) == "day.month=Aug"


def test_free_text_becomes_words_and_a_category_does_not():
    random, words = np.random.default_rng(0), [f"w{letter}" for letter in "abcdefghijklmnopqrst"]
    notes = [" ".join(random.choice(words, 6)) for _ in range(1000)]
    frame = pd.DataFrame(
        {
            "note": notes,
            "mood": random.choice(["agree with most of it", "do not agree at all"], 1000),
        }
    )
    found = by_every_door(
        frame.assign(y=["spam" if "wa" in n else "ham" for n in notes]),
        SMDClassifier,
        loss="logistic",
    )
    assert found["derived"] == ["note:words"]
    assert max(found["weights"], key=found["weights"].get) == "note:wa"
    assert found["final"]["accuracy"] > 0.98


def test_crosses():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=2000), "b": random.normal(size=2000)}).round(3)
    frame["c"], frame["d"] = random.choice(["p", "q"], 2000), random.choice(["r", "s"], 2000)
    frame["y"] = (2 * frame["a"] * frame["b"] + 3 * frame["a"] * (frame["c"] == "p")).round(6)
    found = by_every_door(frame, derive=["none", "cross:a,b", "cross:a,c", "cross:c,d"])
    weights = found["weights"]
    assert (weights["a*b"], weights["a*c=p"] - weights["a*c=q"]) == pytest.approx((2, 3), abs=0.05)
    assert "c*d=p*r" in weights
    assert cli_json("fit", "a.csv", "--derive", "cross:a,b", "--save", "f.sl")["weights"][
        "a*b"
    ] == pytest.approx(2, abs=0.2)
    assert load("f.sl").predict_one({"a": 1, "b": 50}) == pytest.approx(100, rel=0.1)
    assert "Unknown" in cli("run", "a.csv", "--derive", "crosss:a,b").stderr
    assert "'e'" in cli("run", "a.csv", "--derive", "cross:a,e").stderr


def test_namespaces_cross():
    pairs = np.random.default_rng(0).integers(3, size=(1500, 2)).tolist()
    with open("a.vw", "w") as file:
        file.writelines(f"{int(u == i)} |user u{u} |item i{i}\n" for u, i in pairs)
    assert (
        cli_json("run", "a.vw", "--loss=squared", "--derive=none", "--derive=cross:user,item")[
            "final"
        ]["mae"]
        < 0.05
    )


def panel(rows=900):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"shop": random.choice(list("uvw"), rows), "x": random.normal(size=rows).round(3)}
    )
    return frame.assign(y=np.cumsum(random.normal(size=rows)).round(3))


@pytest.mark.parametrize("delay", [1, 10])
def test_lags_are_those_of_pandas_and_honour_the_delay(delay, monkeypatch):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 3000)
    frame = panel()
    earlier = frame["y"].shift(max(3, delay))
    by_hand = frame.assign(
        **{"x.lag2.by.shop": frame.groupby("shop")["x"].shift(2), "y.lag3": earlier}
    )
    by_hand["y.lag3.mean4"] = earlier.rolling(4, min_periods=1).mean()
    # The tuning-free rule gives a lag to its time stage, and so treats it unlike a plain column.
    options = ["--target=y", "--derive=none", "--delay", delay, "--step=0.001"]
    expected = cli_json("run", saved(by_hand, "b.csv"), *options)
    options += ["--derive=lag:y,rows=3,mean=4", "--derive=lag:x,rows=2,by=shop"]
    cli_json("run", saved(frame[:500]), *options, "--save=m.sl")
    found = cli_json("run", saved(frame), "--resume=m.sl")
    assert found["weights"] == pytest.approx(expected["weights"], rel=1e-6)


def test_lags_by_every_door():
    by_every_door(panel(300), derive=["lag:y,mean=3,by=shop", "lag:x"])


@pytest.mark.parametrize(
    "spec",
    [
        "auto",
        "calendar:at",
        "text:body,ngrams=2",
        "cross:a,b",
        "lag:y,rows=2,mean=3,by=town",
        "lag:y,back=1d,mean=2",
    ],
)
def test_the_built_in_ones_keep_the_contract(spec):
    assert [result.status for result in check_features(spec)][:4] == ["passed"] * 4


@pytest.mark.parametrize(
    ("derive", "check"),
    [
        (lambda table, state: {"z": table["x"] - table["x"].mean()}, "looks only back"),
        (lambda table, state: {"z": table[table.target]}, "looks only back"),
        (lambda table, state: {"z": np.cumsum(table["x"])}, "batching"),
        (lambda table, state: state.update(calls=1) or {"z": table["x"]}, "derives"),
    ],
)
def test_the_checks_catch_look_ahead_and_batching(derive, check):
    with pytest.raises(AssertionError, match=f"{check}: "):
        check_features(Deriver(derive=derive, needs_order=True))


@pytest.mark.parametrize("derive", ["auto", ["none", "calendar:when", "text:note,ngrams=2"]])
def test_the_shortcut_for_one_row_gives_what_a_table_does(derive, monkeypatch):
    draw, zone = random.Random(0), dt.timezone(dt.timedelta(hours=-5))
    rows = []
    for at in range(500):
        when = dt.datetime(1969, 3, 1, tzinfo=zone) + dt.timedelta(at, 3607.5 * max(at - 99, 0))
        note = " ".join(draw.choices(["red", "fox", "É", "12", "4567"], k=12))
        x = {"when": when, "day": str(when.date()), "note": note, "size": draw.random()}
        odd = draw.choice([None, "NA", 2.5, 1e13])
        rows.append(x | ({draw.choice(list(x)): odd} if at > 40 and at % 7 == 0 else {}))

    def learnt():
        model, answers = SMDRegressor(derive=derive), []
        for at, x in enumerate(rows):
            answers.append(model.predict_one(x))
            model.learn_one(x, at % 7 + x["note"].count("fox") if at % 7 else 0)
        return answers, model._model.export(is_stored=False)

    counted, derive_table = [], derivation._Plugin.derive
    monkeypatch.setattr(
        derivation._Plugin, "derive", lambda *given: counted.append(1) or derive_table(*given)
    )
    short = learnt()
    assert len(counted) < 150
    monkeypatch.setattr(derivation, "_ROWS_BEFORE_SHORTCUTS", len(rows))
    np.testing.assert_equal(short, learnt())


def test_a_row_that_changes_after_its_prediction_is_derived_again():
    start, models = dt.datetime(2024, 1, 1, tzinfo=dt.UTC), (SMDRegressor(), SMDRegressor())
    for at in range(300):
        x = {"when": start + dt.timedelta(hours=at)}
        models[0].predict_one(x)
        # The same moment, and so an equal value, but another hour of the day.
        x["when"] = x["when"].astimezone(dt.timezone(dt.timedelta(hours=at % 3)))
        for model in models:
            model.learn_one(x, x["when"].hour)
    assert models[0].weights == models[1].weights


def test_dated_rows_may_be_series_and_may_start_with_a_gap():
    when = pd.Series(pd.date_range("2024-01-01", periods=100, freq="h")).shift(1)
    X, y = pd.DataFrame({"when": when, "kind": ["a", "b"] * 50}), np.arange(100.0) % 24
    one, many = SMDRegressor(), SMDRegressor()
    for (_, x), target in zip(X.iterrows(), y, strict=True):
        one.predict_one(x)
        one.learn_one(x, target)
    many.learn_many(X, y)
    assert one.weights == many.weights
    assert "when.hour=05" in one.weights


def test_plain_text_has_the_words_that_it_has_beside_an_accent():
    draw, letters = random.Random(0), [*map(chr, range(128)), "ab" * 20, "123"]
    for text in ("".join(draw.choices(letters, k=30)) for _ in range(500)):
        assert [*words_in(text), "é"] == words_in(f"{text} é")


@pytest.mark.parametrize("as_text", [False, True])
def test_the_calendar_follows_daylight_saving(as_text):
    times = pd.date_range("2024-03-20", periods=1200, freq="h", tz="Europe/Berlin")
    frame = pd.DataFrame({"at": times.astype(str) if as_text else times})
    frame = frame.assign(y=10.0 * (times.hour == 8))
    weights = by_every_door(frame)["weights"]
    assert weights["at.hour=08"] - weights["at.hour=07"] == pytest.approx(10, abs=1)
    frame.to_parquet("a.parquet")
    assert cli_json("run", "a.parquet")["weights"] == weights


@pytest.mark.parametrize("spec", ["cross:x,y", "calendar:y", "text:y", "lag:x,by=y"])
def test_no_feature_may_use_its_own_rows_target(spec):
    result = cli("run", saved(pd.DataFrame({"x": range(50), "y": 1.5})), "--derive", spec)
    assert (result.exit_code, "the target" in result.stderr) == (2, True)


def test_a_misspelt_column_is_named_by_every_door():
    frame = pd.DataFrame({"rain": range(50), "y": 1.5})
    assert "Did you mean 'rain'" in cli("run", saved(frame), "--derive", "lag:rian").stderr
    with pytest.warns(UserWarning, match="Did you mean 'rain'"):
        SMDRegressor(derive="lag:rian").learn_one({"rain": 1}, 1)
    X = frame.to_numpy()
    assert "0*1" in SMDRegressor(derive="cross:0,1").fit(X, X[:, 0]).weights


def test_predict_lags_the_targets_that_it_is_given():
    frame = pd.DataFrame({"x": 0, "y": np.cumsum(np.random.default_rng(0).normal(size=700))})
    cli_json("run", saved(frame[:600]), "--derive=none", "--derive=lag:y,rows=2", "--save=m.sl")

    def answers(rows):
        return np.array(cli("predict", "m.sl", saved(rows)).stdout.split()[1:], float)

    error = abs(answers(frame[600:]) - frame["y"][600:]).mean()
    assert error == pytest.approx(cli_json("evaluate", "m.sl", "a.csv")["metrics"]["mae"])
    assert answers(frame[600:][["x"]])[:2].tolist() == [*answers(frame[600:602])]


def test_labels_of_0_and_1_can_be_lagged():
    flips = np.random.default_rng(0).random(1000) < 0.05
    frame = pd.DataFrame({"x": 0.0, "y": np.cumsum(flips) % 2})
    found = cli_json("run", saved(frame), "--derive", "lag:y")
    model = SMDClassifier(derive="lag:y")
    for label in frame["y"].tolist():
        model.learn_one({"x": 0.0}, label)
    assert model.weights == found["weights"]
    assert found["metrics"]["accuracy"] > 0.9


def test_words_keep_their_marks_and_need_no_spaces():
    assert words_in("किताब cafe\u0301 😀") == ["किताब", "café", "😀"]
    (model := SMDRegressor()).learn_one({"note": "这个产品的质量非常好我很喜欢下次还会再来购买"}, 1)
    assert model._model.derivation.columns == ["note:words"]


def test_a_crossed_model_does_not_miss_its_derived_columns():
    frame = pd.DataFrame({"a": np.arange(200) % 17, "c": ["u", "v"] * 100, "y": 1.5})
    cli_json("run", saved(frame), "--derive", "cross:a,c", "--save", "m.sl")
    assert cli("predict", "m.sl", "a.csv").stderr == ""


def test_the_checks_catch_a_shortcut_that_disagrees():
    deriver = Deriver(
        derive=lambda table, state: {"z": 2 * table["x"]},
        derive_row=lambda cells, dates, state: {"z": 3 * cells["x"]},
    )
    with pytest.raises(AssertionError, match="from derive_row"):
        check_features(deriver)


@pytest.mark.parametrize("others", ["", "éßİ\u0301कि这の€😀❶❿²①٣\xa0\ud800"])
def test_a_column_has_the_words_of_its_cells(others):
    draw, parts = random.Random(0), [*"aB 1_$!-\0\n", "ab" * 14, "123", *others]
    cells = ["".join(draw.choices(parts, k=draw.randrange(12))) for _ in range(3000)]
    words, rows = words_of_all(Texts.of(cells))
    expected = [(row, word) for row, cell in enumerate(cells) for word in words_in(cell)]
    assert list(zip(rows.tolist(), words, strict=True)) == expected


def test_words_count_once_and_are_the_same_by_every_door():
    draw, words = random.Random(0), ["Red", "red", "fox", "好", "4567"]
    notes = [" ".join(draw.choices(words, k=draw.randrange(13))) for _ in range(900)]
    notes[:4] = ["red fox"] * 4
    frame = pd.DataFrame({"note": notes, "x": np.arange(900) % 7 / 2})
    frame["y"] = [note.count("fox") + 0.5 for note in notes]
    weights = by_every_door(frame, derive=["none", "text:note,ngrams=3"])["weights"]
    assert {"note:red red", "note:####", "note:好 fox red"} <= set(weights)


def test_a_column_that_became_words_is_neither_missing_nor_a_category():
    draw, words = random.Random(0), [f"w{letter}" for letter in "abcdefghijklmnopqrst"]
    frame = pd.DataFrame({"note": [" ".join(draw.choices(words, k=6)) for _ in range(200)]})
    name = saved(frame.assign(x=np.arange(200) % 7, y=np.arange(200) % 5 / 2))
    lines = cli("run", name, "--save=m.sl").stdout.splitlines()
    facts = dict(line.split(maxsplit=1) for line in lines if len(line.split()) > 1)
    assert facts["Derived"].startswith("note:words")
    assert (facts["Missing"], "Categories" in facts) == ("none", False)
    assert load("m.sl")._model.missing() == {}


def test_sparse_rows_and_dictionaries_give_one_model():
    def as_entries(table, state):
        rows = np.arange(len(table))
        names = Texts.join(["at", table.categories("shop").levels], ":")
        codes = table.categories("shop").codes
        entries = SparseRows(np.append(rows, len(rows)), codes, table["x"], len(names), names)
        return {"both": entries, "shop": Removed(table["x"] > 0)}

    def as_dictionaries(table, state):
        pairs = zip(table["shop"], table["x"], strict=True)
        return {"both": [{f"at:{s}": x} | ({"shop": None} if x > 0 else {}) for s, x in pairs]}

    frame, found = panel(200), []
    X, y = frame.drop(columns="y"), frame["y"]
    for derive in as_entries, as_dictionaries:
        one, many = (SMDRegressor(derive=["none", Deriver(derive=derive)]) for _ in range(2))
        many.learn_many(X, y)
        for x, target in zip(X.to_dict("records"), y, strict=True):
            one.learn_one(x, target)
        found += one.weights, many.weights
    assert {"at:u", "shop=u"} <= set(found[0])
    assert found == [found[0]] * 4


@pytest.mark.parametrize("size", [1, 7, 400])
@pytest.mark.parametrize("by", ["shop", "code"])
def test_lags_of_many_groups_with_gaps_are_those_of_a_plain_loop(size, by):
    draw, pasts, rows, expected = random.Random(0), {}, [], []
    for _ in range(400):
        code, y = draw.choice([*range(30), np.nan]), draw.choice([draw.random()] * 2 + [np.nan])
        rows.append({"shop": f"s{code}" if code == code else None, "code": code, "y": y})
        past = pasts.setdefault(str(code), [np.nan] * 4)
        expected.append([past[-2], pd.Series(past[-4:-1]).mean()])
        past.append(y if y == y else past[-2])
    model = SMDRegressor(derive=["none", f"lag:y,rows=2,mean=3,by={by}"])._model
    found = []
    for part in (rows[at : at + size] for at in range(0, 400, size)):
        block = Block(records=[{by: x[by]} for x in part], target=np.array([x["y"] for x in part]))
        block = model.derive_and_move_on(block)
        found += [block.numbers[:, -2:]]
    np.testing.assert_allclose(np.concatenate(found), expected)


def test_a_saved_lag_does_not_spell_its_groups():
    frame = panel(200).assign(shop=[f"user{at % 90}@example.org" for at in range(200)])
    cli_json("run", saved(frame), "--derive=lag:y,by=shop", "--save=m.sl")
    states = read_tree("m.sl")["derived"]["states"]
    assert len(states[-1]["histories"]) == 90
    assert "example" not in repr(states)


def test_a_lag_from_format_2_is_saved_without_the_values_of_its_groups():
    Path("old.sl").write_bytes(lzma.decompress((FOLDER / "v2-lags.sl.xz").read_bytes()))
    load("old.sl").save("new.sl")
    old, new = (read_tree(name)["derived"]["states"][0] for name in ("old.sl", "new.sl"))
    assert len(old) == len(new["histories"]) > 1
    assert not any(key.removeprefix("=") in repr(new) for key in old)


@pytest.mark.parametrize(
    ("kind", "options", "labels"),
    [
        (SMDRegressor, {"interval": 0.8}, None),
        (SMDRegressor, {"loss": "poisson", "exposure": "hours"}, None),
        (SMDClassifier, {}, ["no", "yes"]),
        (SMDClassifier, {}, ["a", "b", "c"]),
    ],
)
def test_every_head_learns_derived_mappings_as_it_does_a_frame(kind, options, labels):
    draw, words = random.Random(0), ["red", "fox", "old", "barn"]
    X = panel(300).drop(columns="y").assign(hours=1.0 + np.arange(300) % 3)
    X["at"] = pd.date_range("2024-01-01", periods=300, freq="5h")
    X["note"] = [" ".join(draw.choices(words, k=10)) for _ in range(300)]
    y = [note.count("fox") for note in X["note"]]
    y = [labels[count % len(labels)] for count in y] if labels else y
    one, many = (kind(derive=["cross:x,shop", "lag:x,by=shop"], **options) for _ in range(2))
    for x, target in zip(X.to_dict("records"), y, strict=True):
        one.predict_one(x)
        one.learn_one(x, target)
    many.learn_many(X, y)
    np.testing.assert_equal(one.weights, many.weights)
    assert "note:fox" in str(one.weights)


def test_a_lag_forgets_the_stalest_groups(monkeypatch):
    monkeypatch.setattr(lags, "_MOST_GROUPS", 10)
    monkeypatch.setattr(lags, "_SPARE_GROUPS", 2)
    model = SMDRegressor(derive=["none", "lag:y,by=shop"])
    model.learn_many(pd.DataFrame({"shop": [0, *range(20), 0]}), np.arange(22.0))
    block = Block(numbers=np.arange(20.0)[:, None], names=["shop"], target=np.full(20, np.nan))
    found = model._model.derive_and_move_on(block).numbers_of("y.lag1.by.shop")
    np.testing.assert_equal(found, [21, *[np.nan] * 10, *range(12, 21)])
