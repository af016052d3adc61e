"""A file whose time stage or level makes no sense is refused, although its checksum is right."""

import functools

import numpy as np
import pytest

from streamlearn import DataError, SMDRegressor, load
from streamlearn.store import container
from support import cli
from support.ordered_rows import as_csv, busy_series, taught

DAMAGE = [
    ("ordered", "column", 10**6),
    ("time", "sources", 10**6),
    ("time", "sources", np.nan),
    ("time", "size", 8),
    ("time", "history.count", 65),
    ("time", "history.doublings", -1),
    ("time", "trust", np.nan),
    ("time", "intercept", np.inf),
    ("time", "weights", np.nan),
    ("time", "far_weights", np.nan),
    ("time", "recent", np.nan),
    ("level", "keys.count", 10**6),
    ("level", "questions.count", 5),
    ("level", "questions.wait", np.nan),
    ("level", "horizons.horizon.period", 0),
    ("level", "times", -1),
]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    path = tmp_path_factory.mktemp("sound") / "m.sl"
    taught(SMDRegressor(), *busy_series(500)).save(path)
    return path


def changed(sound, folder, part, name, change):
    tree, path = container.read_tree(sound), folder / "changed.sl"
    *records, field = name.split(".")
    record = functools.reduce(dict.get, records, tree["learner"]["loops"][0][part])
    changed = change(np.asarray(record[field]))
    record[field] = changed if changed.ndim else changed.item()
    with container.new_model_file(path) as file:
        container.write_tree(file, tree)
    return path


def test_a_file_that_is_only_rewritten_opens(sound, tmp_path):
    assert load(changed(sound, tmp_path, "time", "weights", np.copy)).time_parts["clock"] == "t"


@pytest.mark.parametrize(("part", "name", "value"), DAMAGE)
def test_an_impossible_value_is_refused(part, name, value, sound, tmp_path):
    path = changed(sound, tmp_path, part, name, lambda array: np.full_like(array, value))
    with pytest.raises(DataError, match="not a valid model"):
        load(path)


@pytest.mark.parametrize("name", ["means.value", "matrices.value"])
def test_the_command_refuses_an_array_that_is_cut_short(name, sound, tmp_path):
    path = changed(sound, tmp_path, "time", name, lambda array: array[:-2])
    result = cli("predict", path, as_csv(tmp_path / "a.csv", busy_series(5)[0]))
    assert result.exit_code != 0
    assert "not a valid model" in result.stderr
    assert not result.stdout
