"""What several test modules use."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
from click.testing import CliRunner

from streamlearn import Block, SMDClassifier, SMDRegressor
from streamlearn.model import Learner, Settings
from streamlearn.registry import installed_registry
from streamlearn_cli import main

BINARY_LOSSES = ["logistic", "hinge"]
LOSSES = ["abs", "squared", "huber:0.7", "pinball:0.8", *BINARY_LOSSES]
MIRRORS = [
    "adaptive",
    "euclidean",
    "euclidean:radius=0.8",
    "entropy",
    "entropy:radius=1.5",
    "pnorm:p=1.5",
    "pnorm:p=1.5,radius=0.9",
    "simplex",
]
COMMAND = [sys.executable, "-m", "streamlearn_cli"]


def estimator(loss="abs", **options):
    return (SMDClassifier if loss in BINARY_LOSSES else SMDRegressor)(loss=loss, **options)


def learner(loss="abs", mirror="adaptive", step="auto", **options):
    options = {"fit_intercept": True, "average": True, "max_features": 10**6, **options}
    return Learner(
        Settings.resolve(installed_registry(), loss=loss, mirror=mirror, step=step, **options)
    )


def without_sleep(mirror):
    """The map that a spec names, as released models use it: a gap in a blend does not sleep."""
    return replace(installed_registry().create("mirror", mirror), blends=False)


def progressive(X, y, weights=None, **options):
    """Each row's prediction before it is learnt. Binary targets are -1 and +1."""
    block = Block(numbers=X, names=range(X.shape[1]), target=y, weight=weights)
    return learner(**options).run_block(block)


def linear_rows(rows, features=5, seed=0, loss="abs"):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features))
    y = X @ random.normal(size=features) + 0.5 + 0.3 * random.standard_t(4, rows)
    return X, np.where(y > 0, 1.0, -1.0) if loss in BINARY_LOSSES else y


def as_dicts(X):
    return [dict(enumerate(row)) for row in X.tolist()]


def fields_in(state, prefix=""):
    """Give each array and number of a nested state by its dotted name."""
    fields = {}
    for name, value in state.items():
        is_record = isinstance(value, dict)
        fields |= fields_in(value, f"{prefix}{name}.") if is_record else {prefix + name: value}
    return fields


def assert_same_state(engine, twin):
    """Of two engines, whose tables may differ in how much empty room they have."""
    for loops in zip(engine.loops, twin.loops, strict=True):
        found, expected = (fields_in(loop.state(with_derived=True)) for loop in loops)
        for name in found:
            pair = np.atleast_1d(found[name], expected[name])
            size = max(map(len, pair))
            pair = [np.pad(a, [(0, size - len(a))] + [(0, 0)] * (a.ndim - 1)) for a in pair]
            np.testing.assert_array_equal(*pair, name)


def cli(*arguments, **options):
    """Run the command in this process."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def cli_json(*arguments):
    result = cli(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def in_new_process(*arguments, **variables):
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    return subprocess.run(
        list(map(str, arguments)), capture_output=True, text=True, env=environment, timeout=240
    )


def install(folder, package, source, entry_point=None):
    """Lay out a one-module package as an installer would, for `PYTHONPATH=folder`."""
    (folder / f"{package}.py").write_text(source)
    info = folder / f"{package}-1.0.dist-info"
    info.mkdir(exist_ok=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[streamlearn]\nplugin = {entry_point or package}\n")


def same_weights(saved, live):
    """Say whether two models' weights are the same, but for the rare names that a file lacks."""
    named = {key: weight for key, weight in saved.items() if "<id " not in str(key)}
    return named.items() <= live.items() and sorted(saved.values()) == sorted(live.values())
