"""A saved model on rows that differ from those it learnt: in labels, gaps or columns."""

import json

import numpy as np
import polars as pl
import pytest

from streamlearn import DataError, DataWarning, SMDClassifier, evaluate, load
from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def reviews(rows=300, seed=0):
    random = np.random.default_rng(seed)
    labels = random.choice(["no", "yes"], rows)
    words = [" ".join(f"w{n}" for n in random.integers(50, size=11)) for _ in labels]
    return pl.DataFrame(
        {
            "a": random.normal(size=rows),
            "town": random.choice(["x", "z"], rows),
            "comment": [f"{text} {y}ish" for text, y in zip(words, labels, strict=True)],
            "y": labels,
        }
    )


def saved(frame, name="b.csv"):
    (frame.write_csv if name.endswith("csv") else frame.write_ndjson)(name)
    return name


def learnt(frame, *options, name="a.csv"):
    return cli_json("run", saved(frame, name), "--target=y", "--save=m.sl", *options)


@pytest.mark.parametrize("options", [[], ["--positive=yes"]])
def test_labels_that_the_model_never_met_are_named(options):
    learnt(frame := reviews(), *options)
    assert cli_json("evaluate", "m.sl", "a.csv")["unknown_labels"] == {}
    some = frame.with_columns(frame["y"].clone().scatter([1, 2], "yes."))
    assert cli_json("evaluate", "m.sl", saved(some))["unknown_labels"] == {"yes.": 2}
    assert "'yes.' (2 rows)" in cli("evaluate", "m.sl", "b.csv").stdout
    dotted = frame.with_columns(pl.col("y") + ".")
    refused = cli("evaluate", "m.sl", saved(dotted), "--json")
    assert (refused.exit_code, "'no.'" in refused.stderr) == (1, True)
    assert json.loads(refused.stdout)["unknown_labels"] == dict(dotted["y"].value_counts().rows())
    with pytest.raises(DataError, match=r"'yes\.'"):
        evaluate("m.sl", dotted)
    if not options:
        assert "were added to" in cli("run", "b.csv", "--resume=m.sl").stderr


@pytest.mark.parametrize("name", ["b.csv", "b.jsonl"])
def test_evaluate_counts_the_gaps_of_its_own_rows(name):
    frame = reviews()
    gappy = frame.with_columns(frame["a"].clone().scatter(range(50, 90), None))
    assert learnt(gappy)["missing"] == {"a": 40}
    assert cli_json("evaluate", "m.sl", saved(frame, name))["missing"] == {}
    gappy = gappy[80:].with_columns(frame["town"][80:].clone().scatter([5], None))
    assert cli_json("evaluate", "m.sl", saved(gappy, name))["missing"] == {"a": 10, "town": 1}
    assert evaluate("m.sl", gappy)["missing"] == {"a": 10, "town": 1}


def test_the_baselines_of_evaluate_go_on_from_those_of_the_model():
    walk = 1000 + np.random.default_rng(0).normal(size=520).cumsum()
    frame = pl.DataFrame({"a": np.arange(520) % 3, "y": walk})
    learnt(frame[:500])
    found = cli_json("evaluate", "m.sl", saved(frame[500:]))
    assert found["last_value"]["mae"] == pytest.approx(np.abs(np.diff(walk[499:])).mean())


@pytest.mark.parametrize("name", ["b.csv", "b.jsonl"])
@pytest.mark.parametrize("column", ["comment", "a", "town"])
def test_every_command_names_a_column_that_is_lacking_or_renamed(column, name):
    learnt(reviews())
    frame = reviews(seed=1)
    for command in (["predict", "m.sl"], ["evaluate", "m.sl"], ["run", "--resume=m.sl"]):
        assert "lacks" not in cli(*command, saved(frame, name)).stderr
        assert f"lacks {column!r}" in cli(*command, saved(frame.drop(column), name)).stderr
        renamed = frame.rename({column: column.title()})
        assert f"has {column.title()!r}" in cli(*command, saved(renamed, name)).stderr
    with pytest.warns(DataWarning, match=f"lacks {column!r}"):
        load("m.sl").predict_many(renamed.drop("y"))


def test_a_list_of_tags_that_is_lacking_is_named():
    frame = reviews().with_columns(tags=pl.concat_list("town", "y"))
    learnt(frame, name="a.jsonl")
    assert "lacks" not in cli("predict", "m.sl", "a.jsonl").stderr
    assert "lacks 'tags'" in cli("predict", "m.sl", saved(frame.drop("tags"), "b.jsonl")).stderr


@pytest.mark.parametrize(("options", "blind"), [([], 1), (["--delay=5"], 5)])
def test_a_model_that_has_learnt_no_label_predicts_none(options, blind):
    model, frame = SMDClassifier(), reviews(40)
    assert (model.predict_one({"a": 1}), model.predict_proba_one({"a": 1})) == (None, {})
    assert model.predict_many(frame[:2]).to_list() == [None, None]
    learnt(frame, "--predictions=p.csv", *options)
    assert pl.read_csv("p.csv")["prediction"].is_null().arg_true().to_list() == [*range(blind)]
