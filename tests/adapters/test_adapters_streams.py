"""Our sources as river's pairs, and river's pairs as sources."""

import sys
import time

import numpy as np
import pytest
from river import datasets, evaluate, linear_model, metrics

from streamlearn import DataError, DataWarning, Request, SMDClassifier, SMDRegressor, UsageError
from streamlearn.adapters import as_pairs, as_source, learn_from
from support import cli_json, in_new_process, install

PLUGIN = """
import sys

from streamlearn import hookimpl
from streamlearn.adapters import as_source

def rows():
    for row in range(300):
        yield {"a": row % 7, "zip": row % 2}, "oops" if row == 4 else 2.0 * (row % 7)

assert not {"river", "llvmlite"} & set(sys.modules), "importing as_source is slow"

@hookimpl
def streamlearn_sources():
    return {"sevens": lambda: as_source(rows)}
"""


@pytest.fixture
def homes(tmp_path):
    lines = [
        f"{'' if row % 11 == 3 else 40 + row % 90},{['a', 'b', ''][row % 3]},{1 + row % 4},"
        f"{['no', 'yes'][row % 90 > 45]},{row % 90 * 1000}"
        for row in range(300)
    ]
    path = tmp_path / "homes.csv"
    path.write_text("\n".join(["area,town,share,sold,price", *lines, ""]))
    return path


def test_a_file_gives_the_same_model_by_every_road(homes):
    options = {"weight": "share", "drop": "sold"}
    pairs = as_pairs(homes, **options)
    looped, in_blocks, round_trip = SMDRegressor(), SMDRegressor(), SMDRegressor()
    # river takes the weights out of the rows, so a second pass needs new ones.
    evaluate.progressive_val_score(pairs, SMDRegressor(), metrics.MAE())
    mae = evaluate.progressive_val_score(pairs, looped, metrics.MAE()).get()
    learn_from(in_blocks, homes, **options)
    learn_from(round_trip, source=pairs)
    expected = cli_json("run", homes, "--weight", "share", "--drop", "sold")
    assert looped.weights == in_blocks.weights == round_trip.weights == expected["weights"]
    assert mae == pytest.approx(expected["metrics"]["mae"])


def test_gaps_are_none_and_files_follow_each_other(homes):
    homes.with_name("later.csv").write_bytes(homes.read_bytes())
    rows = list(as_pairs(homes, homes.parent / "l*.csv", drop=["sold", "share"], rows=304))
    assert rows[2:4] == [({"area": 42.0, "town": None}, 2000), ({"area": None, "town": "a"}, 3000)]
    assert rows[300:] == rows[:4]


def test_labels_stay_as_written_or_become_booleans(homes):
    written = [y for _, y in as_pairs(homes, task="binary", target="sold")]
    assert set(written) == {"no", "yes"}
    chosen = [y for _, y in as_pairs(homes, positive="yes", target="sold")]
    assert chosen == [label == "yes" for label in written]
    with pytest.warns(DataWarning, match="No row has the positive label 'y'"):
        list(as_pairs(homes, positive="y", target="sold"))
    model = SMDClassifier()
    learn_from(model, homes, target="sold")
    assert model.weights == cli_json("run", homes, "--target=sold", "--loss=logistic")["weights"]


def test_rows_that_are_left_out_are_warned_about(tmp_path):
    path = tmp_path / "rough.csv"
    path.write_text("a,y\n" + "1,2\n" * 200 + "1,2,3\n" * 7 + "oops,4\n5,\n")
    with pytest.warns(DataWarning) as caught:
        rows = list(as_pairs(path))
    assert rows == [({"a": 1.0}, 2.0)] * 200 + [({"a": None}, 4.0)]
    messages = [str(warning.message) for warning in caught]
    assert len(messages) == 7
    assert "rough.csv, line 202" in messages[0]
    assert messages[-1] == "8 of 209 rows were left out: 7 broken, and 1 with no target."
    assert caught[0].filename == __file__


def test_a_generator_feeds_rivers_own_models_by_seed():
    spec = "iid:features=5"
    first, again, other = (list(as_pairs(source=spec, rows=500, seed=s)) for s in (1, 1, 2))
    assert len(first) == 500
    assert first == again != other
    model = linear_model.LinearRegression()
    assert evaluate.progressive_val_score(first, model, metrics.R2()).get() > 0.1


@pytest.mark.parametrize(
    ("dataset", "kind"),
    [(datasets.TrumpApproval(), SMDRegressor), (datasets.Phishing(), SMDClassifier)],
    ids=["regression", "binary"],
)
def test_a_river_data_set_is_a_source(dataset, kind):
    looped, in_blocks = kind(), kind()
    for x, y in dataset:
        looped.learn_one(x, y)
    learn_from(in_blocks, source=dataset)
    assert in_blocks.weights == looped.weights
    assert in_blocks.predict_one(x) == looped.predict_one(x)
    assert as_source(dataset).open(Request(task=kind._task)).rows == dataset.n_samples


def test_a_plugin_can_return_pairs_as_its_source(tmp_path):
    install(tmp_path, "sevens", PLUGIN)
    run = "import sevens; from streamlearn_cli import main; main()"
    options = ["run", "--source", "sevens", "--categorical", "zip", "--json"]
    result = in_new_process(sys.executable, "-c", run, *options, PYTHONPATH=tmp_path)
    assert result.returncode == 0, result.stderr
    assert '"rows": 299' in result.stdout
    assert '"zip=1"' in result.stdout
    assert "line 5: the target must be a finite number, not 'oops'; the row was" in result.stderr


def test_unusable_pairs_are_skipped_and_unlabelled_ones_only_predicted():
    good = {"a": 1.0}
    pairs = [(good, 1), ({"a": [1]}, 1), (good, np.inf), (good, 1, {"w": -1}), (good, None)]
    (block,) = as_source(pairs).open(Request()).blocks
    assert [(fault.row, fault.column) for fault in block.faults] == [(1, None), (2, "y"), (3, "w")]
    assert np.isfinite(block.target).tolist() == [True, False, False, False, False]
    (block,) = as_source(pairs).open(Request(labelled=False)).blocks
    assert ([fault.row for fault in block.faults], np.isnan(block.target).all()) == ([1], True)


def test_columns_are_dropped_weighted_and_carried_on_request():
    source = as_source([({0: 1.5, "id": "k7", "zip": 12, "n": 3}, 1.0)])
    request = Request(drop=["0", "id"], categorical=["zip"], weight="n", carry=["id"])
    (block,) = source.open(request).blocks
    assert (list(block.to_records()), block.weight, block.carried) == (
        [{"zip": "12"}],
        3,
        {"id": ["k7"]},
    )
    with pytest.raises(UsageError, match="Did you mean 'zip'"):
        source.open(Request(drop=["zipp"]))
    source.open(Request(drop=["zipp"], optional=["zipp"]))


def test_a_stream_may_reuse_its_dictionary_be_slow_or_fail():
    def rows():
        x = {}
        for row in range(4):
            x["a"] = row
            time.sleep(0.15 * (row == 1))
            yield x, row
        raise OSError("gone")

    blocks = iter(as_source(rows).open(Request()).blocks)
    assert [list(next(blocks).to_records()) for _ in "12"] == [
        [{"a": 0}, {"a": 1}],
        [{"a": 2}, {"a": 3}],
    ]
    with pytest.raises(OSError, match="gone"):
        next(blocks)


def test_an_iterator_is_read_once_and_no_further_than_asked():
    rows = iter([({"a": row}, row) for row in range(5)])
    pairs = as_pairs(source=rows, rows=2)
    assert len(list(pairs)) == 2
    assert next(rows) == ({"a": 2}, 2)
    with pytest.raises(UsageError, match="only once"):
        list(pairs)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: as_pairs(), UsageError, "Name a file"),
        (lambda: as_pairs([({"a": 1}, 2)]), UsageError, "as `source=`"),
        (lambda: as_pairs(source="iid", task="binery"), UsageError, "Did you mean 'binary'"),
        (lambda: as_pairs(source="iid", rows=0), UsageError, "from 1"),
        (lambda: as_source("rows.csv"), UsageError, "not a str"),
        (lambda: list(as_pairs(source=[([1, 2], 3)])), DataError, r"Row 1 must be \(x, y\)"),
        (lambda: learn_from(linear_model.LinearRegression(), source="iid"), UsageError, "as_pairs"),
    ],
)
def test_wrong_calls_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()
