"""A cluster on the loopback interface that is lost, or has another version."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from distributed import Client

from streamlearn import SMDRegressor, StreamlearnError, learn_shards
from support import COMMAND, cli

# A scheduler and a worker in one process, which can be killed.
CLUSTER = """
import time
from distributed import LocalCluster
cluster = LocalCluster(
    n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
)
print(cluster.scheduler_address, flush=True)
time.sleep(300)
"""


@pytest.fixture
def start_cluster(tmp_path):
    processes = []

    def start():
        environment = {**os.environ, "DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
        command = [sys.executable, "-c", CLUSTER]
        processes.append(
            subprocess.Popen(command, stdout=subprocess.PIPE, cwd=tmp_path, env=environment)
        )
        return processes[-1], processes[-1].stdout.readline().decode().strip()

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def test_a_lost_scheduler_is_one_line(start_cluster):
    cluster, address = start_cluster()
    command = [*COMMAND, "run", "--rows", "2000000000", "--scheduler", address]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        try:
            with Client(address, set_as_default=False) as client:
                while run.poll() is None and not any(client.processing().values()):
                    time.sleep(0.1)
            cluster.kill()
            said = run.communicate(timeout=60)[1]
        finally:
            run.kill()
    lines = [line for line in said.splitlines() if "Compiling" not in line]
    assert (run.returncode, len(lines)) == (1, 1), said
    assert f"The Dask scheduler at {address} was lost" in said


def test_a_cluster_with_another_version_is_refused(start_cluster, tmp_path):
    # `python -c` looks in its working folder first.
    (folder := tmp_path / "streamlearn-0.0.7.dist-info").mkdir()
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: streamlearn\nVersion: 0.0.7\n")
    result = cli("run", "--scheduler", start_cluster()[1])
    assert (result.exit_code, "has streamlearn 0.0.7, but" in result.stderr) == (1, True)


def test_any_executors_worker_compares_its_version_with_the_jobs():
    class FromTheFuture(ThreadPoolExecutor):
        def submit(self, function, job, shard):
            return super().submit(function, replace(job, version="99.0"), shard)

    with FromTheFuture() as executor, pytest.raises(StreamlearnError, match="this run has 99"):
        learn_shards(SMDRegressor(), source="iid", rows=100, executor=executor, workers=2)
