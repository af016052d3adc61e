"""Requests are answered as `predict` answers a file, and learnt as `run --resume` learns one."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamlearn import DataError, SMDClassifier, SMDRegressor, StreamlearnError, UsageError
from streamlearn.phrases import finite
from streamlearn.serving.answering import Answering
from streamlearn.serving.live import live_model
from streamlearn.serving.mappings import Mappings
from streamlearn.session.reading import Reading
from streamlearn.store import ModelFile
from support import cli_json
from support.servers import orders, predicted, succeed, write_rows

pytestmark = pytest.mark.usefixtures("in_tmp_path")

PLAIN = "--drop order,at,note"
MODELS = {
    "number": ("amount", PLAIN),
    "two labels": ("sold", f"{PLAIN} --loss logistic"),
    "many labels": ("kind", f"{PLAIN} --loss logistic --balanced"),
    "interval": ("amount", f"{PLAIN} --interval 0.8"),
    "log link": ("claims", f"{PLAIN} --loss poisson --exposure years --interval 0.9"),
    "calendar and words": ("amount", "--drop order"),
    "lags": ("amount", f"{PLAIN} --derive lag:y,rows=2,mean=3 --derive lag:size,by=town"),
    "weights and codes": ("amount", f"{PLAIN} --weight years --missing 3 --missing Oslo"),
    "delay": ("amount", "--drop order,note --time at --delay 5h"),
    "fixed step": ("amount", f"{PLAIN} --step 0.01 --mirror euclidean --categorical floor"),
}


def body(rows):
    return json.dumps(rows).encode()


def trained(name):
    target, options = MODELS[name]
    data = write_rows("a.jsonl", orders(300, y=target))
    succeed("run", data, "--target", "y", "--no-shuffle", *options.split(), "--save", "m.sl")
    return target


def answered_next(model, row):
    """Give the prediction that `run` makes for a row that comes next in the model's stream."""
    data = write_rows("next.jsonl", [row, row])
    succeed("run", data, "--resume", model, "--predictions", "next.csv")
    return {"prediction": float(pd.read_csv("next.csv", dtype=str)["prediction"][0])}


def assert_alike(answers, expected):
    assert len(answers) == len(expected)
    for answer, row in zip(answers, expected, strict=True):
        near = {k: pytest.approx(v, 1e-12, 1e-12) for k, v in row.items() if type(v) is float}
        assert answer == row | near


@pytest.fixture(params=["mappings", "source"])
def either_path(request, monkeypatch):
    if request.param == "source":
        monkeypatch.setattr(Mappings, "admits", lambda *_, **__: False)


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("name", MODELS)
def test_answers_and_lessons_are_those_of_the_commands(name):
    target = trained(name)
    new, asked = orders(60, 300, y=target), orders(24, 400, y=target)
    asked[1]["town"], asked[2]["town"], asked[4]["town"] = "Elsewhere", " Oslo ", "NA"
    answering = Answering(ModelFile("m.sl"))
    assert_alike(answering.predict(body(asked)), predicted("m.sl", asked))
    for row in asked[:7]:
        assert_alike([answering.predict(body(row))], predicted("m.sl", [row]))

    succeed("run", write_rows("b.jsonl", new), "--resume", "m.sl", "--save", "expected.sl")
    with live_model("m.sl") as live:
        for part in (new[0], new[1:30], *new[30:40], new[40:]):
            live.learn(body(part))
            if part is new[35]:
                live.predict(body(asked[0]))
        answers = live.predict(body(asked))
        # Lags keep the level awake, and `predict` gives none to a row with no time.
        if name == "lags":
            assert_alike(answers[:1], [answered_next("expected.sl", asked[0])])
        else:
            assert_alike(answers, predicted("expected.sl", asked))
        described = live.describe()
    saved, expected = (cli_json("inspect", path) for path in ("m.sl", "expected.sl"))
    assert described["weights"] == saved["weights"]
    assert saved["rows"] == expected["rows"] == 360
    assert saved["metrics"] == pytest.approx(expected["metrics"])


def test_ordinary_rows_go_as_mappings():
    trained("calendar and words")
    assert Mappings(Answering(ModelFile("m.sl")).model).admits(orders(50, y="amount"), True)


ODD_CELLS = [
    *(None, True, False, 0, 3, -1, 3.0, 2.5, 1e300, 10**30, 10**400, float("nan"), float("inf")),
    *("", " ", "NA", "null", "3", "03", "3.0", "true", "Oslo", " Oslo ", "OSLO", "new", "a\nb"),
    *("\ud800", "x" * 500, "low", " low", "2024-02-01", "2024-02-01T07:00:00+02:00", "2024-13-45"),
    *("1 Feb 2024", "07:00", [], [1, 2], {"a": 1}),
]


@pytest.mark.parametrize("name", [*MODELS, "id"])
def test_odd_rows_that_go_as_mappings_mean_what_they_do_to_the_source(name, monkeypatch):
    monkeypatch.setitem(MODELS, "id", ("sold", "--loss logistic --id order --drop at,note"))
    rows, random = orders(120, 300, y=trained(name)), np.random.default_rng(0)
    for row in rows:
        row[str(random.choice(list(row)))] = ODD_CELLS[random.integers(len(ODD_CELLS))]
    shutil.copy("m.sl", "source.sl")

    def reply(route, row):
        try:
            return finite(route(body(row)))
        except StreamlearnError as error:
            return {"error": str(error).replace(" (The request, line 1)", "")}

    def replies(path):
        with live_model(path) as live:
            found = []
            for row in rows:
                found += [reply(live.predict, row | {"y": None}), reply(live.learn, row)]
            return [*found, live.describe()["weights"]]

    mappings = Mappings(Answering(ModelFile("m.sl")).model)
    rows = [row for row in rows if mappings.admits([row], is_labelled=False)]
    assert len(rows) > 30
    found = replies("m.sl")
    monkeypatch.setattr(Mappings, "admits", lambda *_, **__: False)
    assert_alike(found, replies("source.sl"))


def test_nested_rows_and_numbers_in_text():
    rows = [
        {"v": [n % 5, n % 3], "cart": [{"n": n % 4}], "tags": ["a", "bc"[n % 2]], "y": n % 5}
        | {"mass": f"{n % 9} kg", "share": f"{n % 50}%"}
        for n in range(200)
    ]
    succeed("run", write_rows("a.jsonl", rows), "--target", "y", "--save", "m.sl")
    assert_alike(Answering(ModelFile("m.sl")).predict(body(rows[:5])), predicted("m.sl", rows[:5]))
    with live_model("m.sl") as live:
        assert_alike(live.predict(body(rows[:5])), [answered_next("m.sl", row) for row in rows[:5]])
        assert live.learn(body(rows[0])) == {"accepted": 1}
        with pytest.raises(DataError, match="'share'"):
            live.predict(body({"share": 0.4}))


@pytest.mark.parametrize("count", [1, 200])
def test_a_model_of_libsvm_rows_takes_indices_as_keys(count):
    rows = [{str(n % 300 + 1): 1, str(n % 7 + 400): 0.5} for n in range(900)]
    lines = [f"{n % 5} " + " ".join(f"{k}:{v}" for k, v in x.items()) for n, x in enumerate(rows)]
    Path("a.svm").write_text("\n".join([*lines, ""]))
    succeed("run", "a.svm", "--save", "m.sl")
    expected = succeed("predict", "m.sl", "a.svm").stdout.split()[1 : count + 1]
    answers = Answering(ModelFile("m.sl")).predict(body(rows[:count]))
    assert_alike(answers, [{"prediction": float(cell)} for cell in expected])


def test_a_batch_fit_answers_with_its_coefficients():
    rows = orders(200, y="amount")
    succeed("fit", write_rows("a.jsonl", rows), "--target", "y", *PLAIN.split(), "--save", "m.sl")
    answering = Answering(ModelFile("m.sl"))
    assert_alike([answering.predict(body(row)) for row in rows[:30]], predicted("m.sl", rows[:30]))


def test_models_from_python():
    classifier, regressor = SMDClassifier(), SMDRegressor()
    for n in range(100):
        classifier.learn_one({"x": n % 10, "y": 1.0}, n % 10 > 4)
    regressor.learn_many(X := np.random.default_rng(0).normal(size=(100, 2)), X[:, 0])
    classifier.save("c.sl")
    regressor.save("r.sl")
    answer = Answering(ModelFile("r.sl")).predict(b'{"0": 1, "1": 2}')
    assert answer == {"prediction": regressor.predict_many(np.array([[1.0, 2.0]]))[0]}
    with pytest.raises(UsageError, match="'y' is a feature"), live_model("c.sl"):
        pass
    with live_model("c.sl", Reading(target="label")) as live:
        live.learn(b'{"x": 9, "y": 1, "label": true}')
        classifier.learn_one({"x": 9, "y": 1}, True)
        chance = classifier.predict_proba_one({"x": 8, "y": 1})[True]
        answer = live.predict(b'{"x": 8, "y": 1}')
        assert (answer["prediction"] is True, answer["probability"]) == (
            True,
            pytest.approx(chance),
        )


@pytest.mark.usefixtures("either_path")
def test_late_labels_are_joined_by_id():
    data = write_rows("a.jsonl", orders(200, y="sold"))
    options = ["--target", "y", "--loss", "logistic", "--id", "order", "--drop", "at,note"]
    succeed("run", data, *options, "--save", "m.sl")
    asked = orders(40, 200)
    labels = [{"order": row["order"], "y": row["y"]} for row in orders(30, 200, y="sold")]
    expected = cli_json(
        "run", write_rows("b.jsonl", asked + labels), "--resume", "m.sl", "--target", "y"
    )
    before = predicted("m.sl", asked)
    with live_model("m.sl") as live:
        # A target that comes with a question is not learnt.
        assert_alike([live.predict(body(row | {"y": 1})) for row in asked[:10]], before[:10])
        assert_alike(live.predict(body(asked[10:30])), before[10:30])
        assert live.learn(body(asked[30:]))["held"] == 40
        assert live.learn(body(labels))["held"] == 10
        assert live.describe()["weights"] == pytest.approx(expected["weights"])
        counts = live.learn(body([labels[0], {"order": "never seen", "y": 1}]))
        assert (counts["repeated"], counts["unmatched"], live.model.rows) == (1, 1, 230)


@pytest.mark.parametrize(
    ("name", "bad", "cause"),
    [
        ("number", {"size": "wide"}, "Row 3: 'wide' in column 'size' is not a number"),
        ("number", {"y": None}, "Row 3: the target 'y' has no value"),
        ("number", {"y": 10**400}, "Row 3: .* is not finite"),
        ("number", {"y": "much", "other": "3 kg"}, "Row 3: 'much' in column 'y'"),
        ("log link", {"y": -1}, "Row 3: the target is -1"),
        ("weights and codes", {"years": -1}, "Row 3: .* is not a weight"),
        ("delay", {"at": "noon"}, "Row 3: 'noon' in column 'at'"),
    ],
)
def test_one_bad_row_refuses_them_all(name, bad, cause):
    rows = orders(4, 300, y=trained(name))
    with live_model("m.sl") as live:
        live.learn(body(rows[0]))
        before = str(live.describe()), live.model.schema._export()
        with pytest.raises(DataError, match=cause):
            live.learn(body([*rows[1:3], rows[3] | bad]))
        assert (str(live.describe()), live.model.schema._export()) == before


@pytest.mark.parametrize("failure", ["divergence", "labels"])
def test_a_request_that_fails_halfway_is_undone(failure, monkeypatch):
    monkeypatch.setattr("streamlearn.model.heads.labels.MOST_LABELS", 100)
    target = "amount" if failure == "divergence" else "kind"
    options = "--loss squared --step 0.01" if failure == "divergence" else "--loss logistic"
    data, rows = write_rows("a.jsonl", orders(100, y=target)), orders(130, 100, y=target)
    succeed(
        "run", data, *PLAIN.split(), *options.split(), "--mirror", "euclidean", "--save", "m.sl"
    )
    shutil.copy("m.sl", "expected.sl")
    if failure == "divergence":
        spoilt = [*rows[10:20], *[row | {"size": 1e150} for row in rows[20:]]]
    else:
        spoilt = [row | {"y": row["order"]} for row in rows[10:]]
    with live_model("m.sl") as live, live_model("expected.sl") as expected:
        for part in (rows[:5], rows[5:10]):
            live.learn(body(part))
            expected.learn(body(part))
            with pytest.raises(StreamlearnError, match=r"diverged|over 100 labels"):
                live.learn(body(spoilt))
    assert cli_json("inspect", "m.sl") == cli_json("inspect", "expected.sl")


@pytest.mark.parametrize("name", ["many labels", "log link", "calendar and words", "lags"])
def test_reasons_are_those_of_predict(name):
    rows, served = orders(3, 500, y=trained(name)), Answering(ModelFile("m.sl"))
    data = write_rows("b.jsonl", rows)
    table = pd.read_csv(io.StringIO(succeed("predict", "m.sl", data, "--explain=2").stdout))
    expected = [{r.reason_1: r.effect_1, r.reason_2: r.effect_2} for r in table.itertuples()]
    for answer, reasons in zip(served.predict(body(rows), 2), expected, strict=True):
        assert answer["reasons"] == pytest.approx(reasons)
    assert served.predict(body(rows[0]), 2)["reasons"] == pytest.approx(expected[0])
