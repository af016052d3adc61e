"""`load_kernel`, as a plugin's author uses it."""

import numpy as np

from streamlearn import load_kernel

SOURCE = """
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
