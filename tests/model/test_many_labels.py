"""Any number of labels, through every door."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, log_loss

from streamlearn import DataError, SMDClassifier, load
from streamlearn.inputs import byte_stream
from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def animals(rows=3000, late=1500):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 3)).round(3)
    logits = 2 * X @ random.normal(size=(3, 4)) + random.gumbel(size=(rows, 4))
    logits[:late, 3] = -np.inf
    frame = pd.DataFrame(X, columns=list("abc")).assign(pen=random.choice(["u", "v"], rows))
    return frame, np.array(["cat", "dog", "eel", "fox"])[logits.argmax(axis=1)]


def saved(frame, y, name="a.csv"):
    frame.assign(y=y).to_csv(name, index=False)
    return name


@pytest.mark.parametrize("options", [{}, {"step": 0.1}, {"balanced": True}, {"loss": "hinge"}])
def test_every_door_gives_one_model(options, monkeypatch):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 9000)
    (frame, y), one, many = animals(), SMDClassifier(**options), SMDClassifier(**options)
    for x, label in zip(frame.to_dict("records"), y.tolist(), strict=True):
        one.learn_one(x, label)
    many.learn_many(frame[:1000], y[:1000])
    (many := pickle.loads(pickle.dumps(many))).learn_many(frame[1000:], y[1000:])
    flags = [
        f"--{k}" if v is True else f"--{k}={v}" for k, v in {"loss": "logistic", **options}.items()
    ]
    found = cli_json("run", saved(frame, y), *flags, "--save", "m.sl")
    assert one.weights == many.weights == found["weights"] == load("m.sl").weights
    assert cli_json("inspect", "m.sl")["weights"] == found["weights"]
    assert found["labels"] == pd.Series(y).value_counts().to_dict()
    x = frame.iloc[0].to_dict()
    assert one.predict_proba_one(x) == many.predict_proba_one(x)
    # Neither a batch nor a model that was only loaded gives these rows a level.
    assert load("m.sl").predict_proba_one(x) == pytest.approx(
        many.predict_proba_many(frame).iloc[0].to_dict()
    )
    assert load("m.sl").predict_one(x) == many.predict_many(frame)[0]
    assert found["metrics"]["accuracy"] > 0.7


def test_it_nears_the_batch_softmax():
    frame, y = animals(12_000, late=0)
    X = frame[list("abc")].to_numpy()
    model, peer = (
        SMDClassifier().fit(X[:8000], y[:8000]),
        LogisticRegression().fit(X[:8000], y[:8000]),
    )
    losses = [log_loss(y[8000:], each.predict_proba(X[8000:])) for each in (model, peer)]
    assert losses[0] == pytest.approx(losses[1], rel=0.01)


def test_a_late_label_gets_its_column(monkeypatch):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 9000)
    frame, y = animals()
    y[:1100] = np.where(y[:1100] == "cat", "cat", "dog")
    found = cli_json(
        "run",
        saved(frame, y),
        "--loss=logistic",
        "--predictions=p",
        "--report=r.html",
        "--save=m.sl",
    )
    answers = pd.read_csv("p")
    chances = answers.filter(like="probability=")
    assert sorted(chances) == [f"probability={label}" for label in sorted(set(y))]
    assert chances.sum(axis=1).tolist() == pytest.approx([1] * len(y))
    assert found["metrics"]["accuracy"] == pytest.approx(np.mean(answers["prediction"] == y))
    with open("r.html") as page:
        assert (
            f">{confusion_matrix(y, answers['prediction'].fillna('cat'))[1, 1]:,}</td>"
            in page.read()
        )
    later = saved(frame[1500:], y[1500:], "b.csv")
    assert cli_json("evaluate", "m.sl", later)["metrics"]["accuracy"] == pytest.approx(
        found["final"]["accuracy"], abs=0.03
    )
    assert "For fox" in cli("inspect", "m.sl").stdout


def test_shards_with_different_labels_merge():
    frame, y = animals(6000, late=2000)
    names = [saved(frame[at : at + 2000], y[at : at + 2000], f"{at}.csv") for at in (0, 2000, 4000)]
    y[:2000] = np.where(y[:2000] == "cat", "cat", "dog")
    merged = cli_json("run", *names, "--loss", "logistic", "--workers", 2, "--save", "m.sl")
    assert sum(merged["labels"].values()) == 6000
    whole = cli_json("run", *names, "--loss", "logistic")
    assert merged["final"]["accuracy"] == pytest.approx(whole["final"]["accuracy"], abs=0.05)
    assert cli_json("run", saved(*animals(100, 0)), "--resume", "m.sl")["rows"] == 6100


def test_a_label_that_only_one_shard_met_is_still_predicted():
    frame, y = animals(8000, late=4000)
    cli_json("run", saved(frame, y), "--workers", 2, "--save", "m.sl")
    assert np.mean(load("m.sl").predict_many(frame[y == "fox"]) == "fox") > 0.6


def test_late_labels_may_be_many():
    frame, y = animals()
    found = cli_json(
        "run", saved(frame, y), "--loss", "logistic", "--delay", 50, "--predictions", "p"
    )
    assert found["metrics"]["accuracy"] == pytest.approx(
        np.mean(pd.read_csv("p")["prediction"] == y)
    )


def test_positive_sets_one_against_the_rest():
    frame, y = animals()
    (model := SMDClassifier(positive="eel")).learn_many(frame, y)
    (expected := SMDClassifier()).learn_many(frame, y == "eel")
    assert model.weights == expected.weights
    assert set(model.predict_many(frame)) == {"eel", "not eel"}


def test_balanced_finds_a_rare_label():
    random = np.random.default_rng(0)
    y = 1 * (random.random(20_000) < 0.01)
    X = random.normal(size=(len(y), 2)) + 1.5 * y[:, None] * [1, 0]
    recalls = [SMDClassifier(balanced=b).fit(X, y).predict(X)[y == 1].mean() for b in (False, True)]
    assert recalls[0] < 0.1 < 0.65 < recalls[1]


def test_hundreds_of_labels_are_learnt_and_saved():
    random = np.random.default_rng(0)
    y = np.concatenate([random.permutation(150) for _ in range(6)])
    rows = [{f"own{label}": 1.0, f"any{random.integers(20)}": 1.0} for label in y]
    model = SMDClassifier()
    for x, label in zip(rows, y.tolist(), strict=True):
        model.learn_one(x, label)
    model.save("m.sl")
    model = load("m.sl")
    assert np.mean([model.predict_one({f"own{k}": 1.0}) == k for k in range(150)]) > 0.95


def test_labels_that_are_declared_before_any_row_start_alike():
    model = SMDClassifier()
    model.partial_fit([[1.0]], [9], classes=list(range(10)))
    chances = model.predict_proba([[1.0]])[0]
    assert chances[:9] == pytest.approx(chances[0], rel=0.05)


def test_too_many_labels_are_refused():
    X = np.arange(1200.0)[:, None]
    with pytest.raises(DataError, match="regression loss"):
        SMDClassifier().learn_many(X, X[:, 0])
