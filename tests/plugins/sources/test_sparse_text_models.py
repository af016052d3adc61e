"""The models that libsvm and Vowpal Wabbit text give, however the text arrives."""

import gzip
import sys

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from streamlearn import SMDRegressor
from streamlearn.engine.memory import copied
from support import cli, cli_json, in_new_process, learner
from support.sparse_text import blocks, plainly_read

SETTINGS = [{}, {"mirror": "entropy:radius=1.5", "step": 0.05}]


def sample(spec, rows=300, gaps=True):
    """Words that keep coming, in no order, and two measurements that are always there."""
    random, lines = np.random.default_rng(0), []
    for row in range(rows):
        words = random.integers(2, 20 + row, 6).tolist()
        pairs = [f"{word}:{random.lognormal():.3f}" for word in words]
        pairs += [f"1:{random.normal()}", f"0:{1.7e9 + random.normal():.2f}"][: 1 + gaps]
        label = f"{sum(word % 3 for word in words) + random.normal():.3f}"
        if gaps and row % 7 == 3:
            pairs.append(f"{random.integers(2, 400)}:nan")
        if gaps and row % 11 == 5:
            label = ""
        lines.append(" ".join([label, *["|namespace"] * (spec == "vw"), *pairs]))
    return "\n".join(lines) + "\n"


def learnt(found, options, stop=None):
    """With `stop`, a new learner takes over there, and the text is read again."""
    model, predictions = learner(**options), []
    if stop is not None:
        predictions = _run(model, found(), 0, stop)
        state, model = copied(model.state()), learner(**options)
        model.restore(state)
    predictions += _run(model, found(), stop or 0, sys.maxsize)
    found = model.coefficients()
    return (
        predictions,
        found.at(np.arange(len(found))),
        model.intercept,
        model.space.vocabulary.size,
    )


def _run(model, found, first, last):
    predictions = []
    for block in found:
        predictions += model.run_block(block[max(first, 0) : max(last, 0)]).tolist()
        first, last = first - len(block), last - len(block)
    return predictions


@pytest.mark.filterwarnings("ignore:The limit of")
@pytest.mark.parametrize("limit", [10**6, 150])
@pytest.mark.parametrize("options", SETTINGS)
@pytest.mark.parametrize("spec", ["libsvm", "vw"])
def test_cuts_and_resuming_change_nothing(spec, options, limit):
    text, options = sample(spec), {**options, "max_features": limit}
    expected = learnt(lambda: blocks(spec, text), options)
    for stop in (1, 31, 45, 200):
        assert learnt(lambda: blocks(spec, text), options, stop) == expected
    for size in (150, 2900):
        cuts = range(size, len(text), size)
        assert learnt(lambda cuts=cuts: blocks(spec, text, cuts), options) == expected


@pytest.mark.parametrize("options", SETTINGS)
@pytest.mark.parametrize("spec", ["libsvm", "vw"])
def test_a_file_gives_the_model_of_its_dictionaries(spec, options, tmp_path):
    (path := tmp_path / f"rows.{spec}").write_text(text := sample(spec, gaps=False))
    model = SMDRegressor(**options)
    for row in plainly_read(spec, text):
        model.learn_one(row.features, row.target)
    weights = cli_json("run", path, *(f"--{key}={value}" for key, value in options.items()))[
        "weights"
    ]
    expected = {str(key): weight for key, weight in model.weights.items()}
    # A dictionary's features may be summed in another order.
    assert weights == pytest.approx(expected, rel=0, abs=1e-12)


def test_libsvm_gives_the_model_of_its_matrix(tmp_path):
    rows = plainly_read("libsvm", sample("libsvm"))
    lines = [
        f"{row.target} " + " ".join(f"{k}:{v or 'nan'}" for k, v in sorted(row.features.items()))
        for row in rows
        if row.target is not None
    ]
    (path := tmp_path / "rows.svm").write_text("\n".join([*lines, ""]))
    model = SMDRegressor()
    model.learn_many(*load_svmlight_file(path, zero_based=True))
    result = cli_json("run", path)
    assert result["weights"] == {str(key): weight for key, weight in model.weights.items()}
    # An index that has had no number yet has no feature to count its gaps.
    assert result["missing"]
    assert all(count <= model.missing[int(key)] for key, count in result["missing"].items())


def test_an_index_never_shifts():
    model = learner()
    model.run_block(*blocks("libsvm", "1 0:2 3:1\n5 3:4\n0 0:1\n" * 30))
    (block,) = blocks("libsvm", "1 3:1\n", labelled=False)
    assert model.run_block(block).tolist() == [model.predict_row({0: 0, 3: 1})]
    assert set(dict(model.coefficients().by_key())) == {0, 3}


def test_the_command_weighs_skips_and_predicts(tmp_path):
    text = "1 2 | a\r\n-1 | b\r\n" * 20 + "oops | a\r\n1 0 | c\r\n| a\r\n"
    path, rejects, out = (tmp_path / name for name in ("rows.vw.gz", "rejects", "out"))
    path.write_bytes(gzip.compress(text.encode("utf-16")))
    arguments = ["run", path, "--loss=logistic", "--rejects", rejects, "--predictions", out]
    result = cli_json(*arguments)
    assert (result["rows"], result["skipped"], set(result["weights"])) == (40, 1, {"a", "b"})
    assert rejects.read_text() == "oops | a\n"
    assert [line.split(",")[0] for line in out.read_text().splitlines()[-3:]] == ["", "1", "1"]
    assert "line 41: the label 'oops' is not a number" in cli(*arguments, "--strict").stderr


def test_a_later_run_does_without_numba(tmp_path):
    (path := tmp_path / "rows.vw").write_text("1 | a b:2\n3 | b c\n" * 20)
    script = "import sys; from streamlearn_cli import main; main(standalone_mode=False); "
    script += "print('numba' in sys.modules)"
    _, later = (in_new_process(sys.executable, "-c", script, "run", path) for _ in range(2))
    assert later.stdout.split()[-1] == "False"


def test_a_libsvm_model_knows_its_indices_in_json(tmp_path):
    rows = [f"{n % 5} {n % 5}:1" for n in range(200)]
    (tmp_path / "a.svm").write_text("\n".join([*rows, ""]))
    (tmp_path / "a.jsonl").write_text('{"3": 1}\n')
    cli("run", tmp_path / "a.svm", "--save", tmp_path / "m.sl")
    answer = cli("predict", tmp_path / "m.sl", tmp_path / "a.jsonl").stdout.split()[1]
    assert float(answer) == pytest.approx(3, abs=0.3)
