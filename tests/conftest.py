import gc
import os

import pytest
from hypothesis import settings

# The workers fill the cores already, and idle BLAS threads spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Without cached bytecode, each of the many child processes would parse every module again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# With so many libraries loaded, each collection is slow.
gc.set_threshold(100_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Compile afresh, away from the user's cache. Workers and their children share it."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    os.environ.setdefault("STREAMLEARN_CACHE_DIR", str(folder / "cache"))


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
