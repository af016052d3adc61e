"""Saving and loading: exact, safe against damage, and stable across versions."""

import datetime as dt
import enum
import hashlib
import json
import os
import pickle
import resource
import struct
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from streamlearn import DataError, Loss, PluginError, SMDClassifier, SMDRegressor, UsageError, load
from streamlearn.engine.memory import copied
from streamlearn.store import container
from streamlearn.store.container import zstd
from support import (
    BINARY_LOSSES,
    COMMAND,
    LOSSES,
    MIRRORS,
    assert_same_state,
    cli,
    cli_json,
    estimator,
    learner,
    linear_rows,
)

LEARNT_BY_ANOTHER_RULE = ("v1-auto", "v1-entropy", "v1-fit", "v2-auto", "v2-late")
RELEASED = Path(__file__).parents[1] / "models"


def messy_rows(count, loss="abs"):
    """Numbers with gaps and spikes, categories, and words that come and go."""
    X, y = linear_rows(count, 3, seed=3, loss=loss)
    rows = []
    for at, (a, b, c) in enumerate(X.tolist()):
        x = {"a": a, "b": None if at % 7 == 3 else b, "c": 1e9 if at == 40 else c}
        rows.append({**x, "town": "xyz"[at % 3], f"word{at % 11}": 1.0 + at % 2})
    return list(zip(rows, y.tolist(), strict=True))


def teach(model, rows):
    answers = []
    for x, y in rows:
        answers.append(model._learner.predict_row(x))
        model.learn_one(x, y)
    return answers


def rewrite(path, change):
    tree = container.read_tree(path)
    change(tree)
    with container.new_model_file(path) as file:
        container.write_tree(file, tree)


def home(learner):
    return learner["loops"][0]["home"]


@pytest.fixture
def saved(tmp_path):
    model = SMDRegressor()
    teach(model, messy_rows(60))
    model.save(tmp_path / "m.sl")
    return tmp_path / "m.sl"


@pytest.mark.parametrize("step", ["auto", 0.05])
@pytest.mark.parametrize("mirror", MIRRORS)
def test_stopping_changes_no_bit(mirror, step, tmp_path):
    for loss in LOSSES:
        rows = messy_rows(90, loss)[: 90 if step == "auto" else 20]
        whole = estimator(loss, mirror=mirror, step=step)
        expected = teach(whole, rows)
        model, answers = estimator(loss, mirror=mirror, step=step), []
        for first, last in [(0, 0), (0, 1), (1, 9), (9, 45), (45, 90)]:
            answers += teach(model, rows[first:last])
            model.save(tmp_path / "m.sl")
            model = load(tmp_path / "m.sl")
        assert (answers, model.weights, model.intercept) == (
            expected,
            whole.weights,
            whole.intercept,
        )
        assert isinstance(model, SMDClassifier) == (loss in BINARY_LOSSES)


@pytest.mark.parametrize("step", ["auto", 0.05])
def test_the_saved_state_covers_the_engine(step):
    """A new field in the engine needs a place in the file, and a migration."""
    model, copy = (
        learner(mirror="entropy:radius=1.5", step=step),
        learner("abs", "entropy:radius=1.5", step),
    )
    for x, y in messy_rows(300):
        model.learn_row({**x, "c": x["a"]}, y, 1.5)
    copy.restore(copied(model.state()))
    assert_same_state(copy.engine, model.engine)


def test_positional_features_and_levels_survive(tmp_path):
    X = scipy.sparse.random(200, 5000, 0.002, "csr", rng=1)
    model = SMDRegressor()
    model.learn_many(X, X @ np.arange(5000.0))
    teach(model, [({"id": f"user{n}"}, 1.0) for n in range(9)])
    model.save(tmp_path / "m.sl")
    copy = load(tmp_path / "m.sl")
    assert copy.weights == model.weights
    assert copy.predict_one({"id": "user8"}) == model.predict_one({"id": "user8"})
    # The columns that were never touched take no room.
    assert (tmp_path / "m.sl").stat().st_size < 500_000


def test_names_and_labels_keep_their_types(tmp_path):
    names = [
        3,
        "3",
        2.5,
        ("a", 1),
        None,
        b"\xff",
        dt.date(2020, 1, 2),
        "$array",
        "\udc80é",
        np.int8(7),
    ]
    model = SMDClassifier(positive=1)
    for at in range(50):
        model.learn_one({name: float(at % (2 + n)) for n, name in enumerate(names)}, 1 + at % 2)
    model.save(tmp_path / "m.sl")
    copy = load(tmp_path / "m.sl")
    assert (copy.weights, copy.positive) == (model.weights, 1)
    assert list(copy.predict_proba_one({3: 1.0})) == [2, 1]


def test_a_name_that_cannot_be_saved_leaves_the_old_file(saved):
    before, model = saved.read_bytes(), SMDRegressor()
    model.learn_one({enum.Enum("Colour", "red").red: 1.0}, 1.0)
    with pytest.raises(DataError, match="cannot hold the name"):
        model.save(saved)
    assert (saved.read_bytes(), os.listdir(saved.parent)) == (before, ["m.sl"])


def test_a_loss_object_is_asked_for_again(tmp_path):
    loss = Loss(value=lambda y, p: abs(p - y), gradient=lambda y, p: 1.0 if p > y else -1.0)
    model = SMDRegressor(loss)
    teach(model, messy_rows(30))
    model.save(tmp_path / "m.sl")
    with pytest.raises(UsageError, match=r"load\(path, loss=\.\.\.\)"):
        load(tmp_path / "m.sl")
    assert load(tmp_path / "m.sl", loss=loss).weights == model.weights


def test_every_prefix_and_every_flipped_byte_is_refused(tmp_path):
    path = tmp_path / "m.sl"
    SMDRegressor(mirror="euclidean", step=0.1).save(path)
    content = path.read_bytes()
    for at in range(len(content)):
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(DataError, match="damaged"):
                load(path)
    result = cli("inspect", path)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)


def test_a_pickle_is_not_opened(tmp_path):
    (tmp_path / "m.sl").write_bytes(pickle.dumps(SMDRegressor()))
    with pytest.raises(DataError, match="not a streamlearn model"):
        load(tmp_path / "m.sl")


@pytest.mark.parametrize(
    "change",
    [
        lambda s: home(s)["sparse"].update(in_use=np.array([10**6])),
        lambda s: home(s)["sparse"].update(in_use=np.array([4, 4])),
        lambda s: home(s)["sparse"].update(scale=home(s)["sparse"]["scale"] * 0),
        lambda s: home(s)["dense"].update(flag=home(s)["dense"]["flag"] + 10**6),
        lambda s: home(s)["dense"].update(primal=np.zeros((9, 4))),
        lambda s: home(s)["dense"].update(centre=np.zeros(9)),
        lambda s: home(s)["errors"]["seed"].update(count=-50),
        lambda s: s["loops"].append(s["loops"][0]),
        lambda s: s["features"]["vocabulary"].update(size=2),
        lambda s: s["features"]["vocabulary"].update(size=10**15),
        lambda s: s["features"]["vocabulary"].update(positions=10**6),
        lambda s: s["features"]["vocabulary"].update(waiting_places=3),
        lambda s: s["features"]["vocabulary"].update(free=np.array([1])),
        lambda s: s["features"]["vocabulary"]["features"].update(group=np.array([9])),
        lambda s: s["features"]["vocabulary"]["features"].update(text=np.zeros(0, int)),
        lambda s: home(s).pop("errors"),
    ],
)
def test_state_that_would_misdirect_compiled_code_is_refused(change, saved):
    rewrite(saved, lambda tree: change(tree["learner"]))
    with pytest.raises(DataError, match="not a valid model"):
        load(saved)


def test_a_newer_version_and_a_missing_plugin_are_named(saved, monkeypatch):
    gone = {"spec": "expectile:0.9", "package": "their-losses", "version": "2.1"}
    rewrite(saved, lambda tree: tree["settings"].update(loss=gone))
    with pytest.raises(PluginError, match=r"'expectile:0\.9', from their-losses 2\.1"):
        load(saved)
    assert cli_json("inspect", saved)["loss"] == "expectile:0.9"

    with monkeypatch.context() as patch:
        patch.setattr(container, "VERSION", container.VERSION + 1)
        rewrite(saved, lambda tree: None)
    with pytest.raises(DataError, match="newer streamlearn"):
        load(saved)


def test_the_file_can_be_read_from_its_description_alone(saved):
    content = saved.read_bytes()
    assert content[-32:] == hashlib.sha256(content[:-32]).digest()
    version, index_size, tree_size = struct.unpack_from("<3Q", content, 16)
    content = zstd.decompress(content[40:-32])
    index = json.loads(content[:index_size])
    tree = json.loads(content[index_size:][:tree_size])
    before = index[: tree["effects"]["weights"]["$array"]]
    offset = (
        index_size + tree_size + sum(8 * np.prod(a["shape"]) * (not a["zeros"]) for a in before)
    )
    columns = tree["learner"]["features"]["columns"]
    weights = np.frombuffer(content, "<f8", len(columns), offset)
    assert (version, len(columns)) == (3, 3)
    assert dict(zip(columns, weights, strict=True)).items() <= load(saved).weights.items()


def test_a_full_disk_leaves_the_previous_model_whole(saved):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    before = saved.read_bytes()
    command = [*COMMAND, "run", "--rows", "50", "--save", saved]
    result = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert (result.returncode, result.stderr.splitlines()[-1]) == (
        1,
        f"Error: {saved}: File too large.",
    )
    assert (saved.read_bytes(), os.listdir(saved.parent)) == (before, ["m.sl"])


def test_saving_follows_a_link_and_keeps_the_mode(saved):
    saved.chmod(0o600)
    link = saved.with_name("latest.sl")
    link.symlink_to(saved)
    SMDRegressor("squared").save(link)
    assert (link.is_symlink(), saved.stat().st_mode & 0o777) == (True, 0o600)
    assert load(saved).loss == "squared"


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.sl")), ids=lambda path: path.stem)
def test_released_files_open_and_carry_on(path):
    """These files are never written again. See `models/README.md`."""
    expected, data = json.loads(path.with_suffix(".json").read_text()), RELEASED / "shops.csv"
    assert cli_json("inspect", path)["weights"] == expected["weights"]
    last_column = [line.split(",")[-1] for line in cli("predict", path, data).stdout.split()[1:4]]
    assert list(map(float, last_column)) == pytest.approx(expected["predictions"], rel=1e-9)
    resumed = cli_json("run", data, "--resume", path)
    # Those releases counted a row again in each later pass.
    repeats = (container.read_tree(path)["history"]["passes"] - 1) * resumed["this_run"]["rows"]
    assert resumed["rows"] == expected["resumed"]["rows"] - repeats
    for key in ("metrics", "baseline"):
        then = {name: n for name, n in expected["resumed"][key].items() if n is not None}
        expected["resumed"][key], resumed[key] = then, {name: resumed[key][name] for name in then}
    assert resumed["baseline"] == pytest.approx(expected["resumed"]["baseline"], rel=3e-3)
    if path.stem in LEARNT_BY_ANOTHER_RULE:
        then = expected["resumed"]["metrics"]
        assert resumed["weights"].keys() >= expected["resumed"]["weights"].keys()
        assert resumed["metrics"] == pytest.approx(then, rel=0.05)
    else:
        for key in ("weights", "metrics"):
            found, then = (
                pd.json_normalize(r[key]).iloc[0] for r in (resumed, expected["resumed"])
            )
            assert found.to_dict() == pytest.approx(then.to_dict(), rel=1e-6)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_released_pickle_opens(version):
    model = pickle.loads((RELEASED / f"{version}.pickle").read_bytes())
    expected = json.loads((RELEASED / f"{version}-auto.json").read_text())["weights"]
    assert model.weights == pytest.approx(expected, rel=1e-9)


def test_released_models_answer_far_values_and_codes_as_they_did():
    rows, cases = pickle.loads((RELEASED / "v1-far.pickle").read_bytes())
    for model, expected in cases:
        copy = pickle.loads(pickle.dumps(model))
        assert [copy.predict_one(x) for x in rows] == pytest.approx(expected, rel=1e-9)
    # The last took -999 among its targets for a code. It now learns that, as a lone outlier.
    before = model._learner.rows
    model.learn_one(rows[0], -999.0)
    assert model._learner.rows == before + 1
    assert model.predict_one(rows[0]) == pytest.approx(expected[0], abs=0.1)
