"""A real two-node Ray cluster on loopback, which loses a worker and then a node."""

import glob
import secrets
import select
import socket
import subprocess
import tempfile
import time

import psutil
import pytest
from helpers import assert_refused, command, run
from test_sweep_helpers import STEPS, rows, write_sweep

from biped_runtime import Policy
from mjx_biped.errors import UserError
from mjx_biped.search import cluster

SEEDS = list(range(4))


@pytest.fixture
def nodes(monkeypatch, tmp_path):
    """The cluster, and a proxy that stands in for the internet and must hear nothing."""
    with socket.create_server(("127.0.0.1", 0)) as proxy, tempfile.TemporaryDirectory() as short:
        variables = {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, keeps Ray to loopback
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_worker_niceness": "0",  # or other tests would starve the workers
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_TMPDIR": short,  # a socket's path has little room
            "TMPDIR": str(tmp_path),
            "http_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}",
            "https_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}",
            "no_proxy": "127.0.0.1,localhost",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        from ray._private.node import Node
        from ray.cluster_utils import Cluster

        # Even with the dashboard and statistics off, this server asks which cloud it is on.
        monkeypatch.setattr(Node, "start_api_server", lambda *_, **__: None)
        each = {"node_ip_address": "127.0.0.1", "include_log_monitor": False}
        started = Cluster(
            True, head_node_args=each | {"include_dashboard": False, "no_monitor": True}
        )
        try:
            started.add_node(**each)
            yield started
        finally:
            started.shutdown()
        assert not select.select([proxy], [], [], 0)[0]


def test_a_lost_worker_and_a_lost_node_leave_every_trial_exactly_once(nodes, tmp_path):
    out = tmp_path / "out"
    arguments = write_sweep(tmp_path, seeds=SEEDS), "--out", out, "--ray", nodes.address
    process = subprocess.Popen(command("sweep", *arguments), stdout=-1, stderr=-1, text=True)

    def training():
        """Waits for a worker on the second node to be part-way through a trial."""
        (node,) = nodes.worker_nodes
        raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
        while True:
            assert process.poll() is None, process.communicate()
            for metrics in glob.glob("worker-*/*/metrics.jsonl", root_dir=tmp_path):
                worker = psutil.Process(int(metrics.split("-")[1]))
                if raylet in worker.parents():
                    return worker
            time.sleep(0.05)

    try:
        training().kill()
        while "Lost the worker" not in (line := process.stdout.readline()):
            assert line, process.communicate()
        nodes.remove_node(next(iter(nodes.worker_nodes)), allow_graceful=True)
        _, errors = process.communicate()
    finally:
        process.kill()
    assert process.returncode == 0, errors

    assert [(int(x["seed"]), x["status"]) for x in rows(out)] == [(x, "finished") for x in SEEDS]
    for seed, folder in zip(SEEDS, sorted((out / "trials").iterdir()), strict=True):
        about = Policy.load(folder / "policy.npz").about
        assert (about["training"]["seed"], about["training"]["steps"]) == (seed, STEPS)


def test_trials_wait_for_a_lost_gpu_and_a_worker_without_one_is_refused(nodes, tmp_path):
    """The node only claims a GPU."""
    out = tmp_path / "out"
    arguments = write_sweep(tmp_path), "--out", out, "--ray", nodes.address
    claims = nodes.add_node(num_gpus=1, node_ip_address="127.0.0.1", include_log_monitor=False)
    assert_refused(run("sweep", *arguments), "JAX finds no GPU")
    nodes.remove_node(claims, allow_graceful=True)
    process = subprocess.Popen(command("sweep", *arguments), stdout=-1, text=True)
    try:
        assert process.stdout.readline().startswith("Trials: 1")
        assert "Workers: none yet" in process.stdout.readline()
    finally:
        process.terminate()
    assert process.wait() == 130
    assert not (out / "trials").exists()


def test_an_address_without_a_cluster_is_refused():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        for given, words in ((address, "no cluster answers"), ("ray://127.0.0.1", "HOST:PORT")):
            with pytest.raises(UserError, match=words), cluster.connect(given):
                pass
