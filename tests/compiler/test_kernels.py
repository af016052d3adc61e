"""`load_kernel`, as a plugin's author uses it."""

import sys

import numpy as np

from streamlearn import load_kernel
from support import in_new_process

SOURCE = """
import math
import numba

def total():
    @numba.cfunc("int64(CPointer(int64), int64)")
    def add_up(numbers, count):
        result = 0
        for at in range(count):
            result += numbers[at]
        return result
    return add_up
"""


def test_a_loop_is_compiled_only_when_allowed_and_is_then_cached(tmp_path, monkeypatch):
    (tmp_path / "own_loops.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("STREAMLEARN_CACHE_DIR", str(tmp_path / "cache"))
    assert load_kernel("own_loops", "total", may_compile=False) is None
    assert load_kernel("own_loops", "total")(np.arange(5), 4) == 6
    assert load_kernel("own_loops", "total", may_compile=False)(np.arange(5), 5) == 10


def test_loops_run_where_numba_is_switched_off(tmp_path):
    (tmp_path / "own_loops.py").write_text(SOURCE.replace("numbers[at]", "math.gamma(numbers[at])"))
    (tmp_path / "use.py").write_text(
        "import numpy, streamlearn\n"
        "print(streamlearn.load_kernel('own_loops', 'total')(numpy.arange(1, 5), 4))"
    )
    variables = {"NUMBA_DISABLE_JIT": 1, "STREAMLEARN_CACHE_DIR": tmp_path / "cache"}
    # The second run loads the cached loop, and must still find numba's `gamma`.
    for _ in range(2):
        result = in_new_process(sys.executable, tmp_path / "use.py", **variables)
        assert result.stdout == "10\n", result.stderr
