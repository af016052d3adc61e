"""Packages need not be in the interpreter's own folders."""

import os
import subprocess
import sys

WHOLE_VECTOR = """
import warnings
import numpy as np
from streamlearn import Mirror, SMDRegressor, SlowPluginWarning
warnings.simplefilter("error", SlowPluginWarning)
mirror = Mirror(norm=2, step=lambda w, g, rate: w - rate * g * np.ones(len(w)))
model = SMDRegressor(mirror=mirror, step=0.25, average=False)
model.learn_one({"a": 1.0}, 1.0)
print(model.weights["a"])
"""


def test_a_plugin_compiles_when_numba_and_numpy_come_from_pythonpath():
    hide_the_site = "import site; site.PREFIXES.clear()\n"
    result = subprocess.run(
        [sys.executable, "-S", "-c", hide_the_site + WHOLE_VECTOR],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert result.stdout == "0.25\n", result.stderr
