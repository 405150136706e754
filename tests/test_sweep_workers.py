"""Inside a worker: which trials share a compilation, seeds under `vmap`, and failures."""

import json
import multiprocessing
import time
from concurrent.futures import BrokenExecutor

import jax
import numpy as np
import pytest
from helpers import config
from test_sweep_helpers import QUICK, STEPS

from biped_runtime import Policy
from mjx_biped.search import local, messages
from mjx_biped.search.messages import Job, Slot
from mjx_biped.search.worker import Worker
from mjx_biped.training.driver import Driver


def job(seeds, more=(), inputs=()):
    return Job(
        config(QUICK, {"steps": STEPS}, dict(more)), {x: f"s{x}" for x in seeds}, dict(inputs)
    )


@pytest.fixture
def ended(tmp_path):
    """Gives a worker a job, and returns each trial's last status."""
    worker = Worker()
    worker.set_up(Slot("CPU 0", False), {}, tmp_path, None)

    def ended(job, prune=False):
        reply, found = worker.exchange(job, set()), {}
        while True:
            found |= reply.trials
            if reply.wants_job:
                return [found[name] for name in job.names.values()]
            time.sleep(0.01)
            reply = worker.exchange(None, {x for x in found if prune and found[x].progress})

    return ended


def test_seeds_under_vmap_each_start_from_their_own_seed_and_learn(tmp_path, ended):
    work = job([3, 5], {"backend": "mjx"})
    statuses, untrained = ended(work), Driver(work.config, seeds=[3, 5])
    untrained.prepare()
    for index, (seed, status) in enumerate(zip(work.names, statuses, strict=True)):
        assert (status.result["status"], status.result["together"]) == ("finished", 2)
        messages.unpack(status.files, tmp_path / "back")
        trained = Policy.load(tmp_path / "back/policy.npz")
        assert trained.about["training"]["seed"] == seed
        assert f"\nseed = {seed}\n" in (tmp_path / "back/config.toml").read_text()
        starts = [untrained.policy(i).network.layers[0][0] for i in range(2)]
        distances = [np.linalg.norm(x - trained.network.layers[0][0]) for x in starts]
        assert 0 < distances[index] < max(distances) / 2


def test_memory_running_out_splits_a_group_and_then_is_recorded(ended, monkeypatch):
    widths = []

    def full(self):
        widths.append(len(self.seeds))
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 9 bytes")

    monkeypatch.setattr(Driver, "prepare", full)
    statuses = ended(job([0, 1], {"backend": "mjx"}))
    assert widths == [2, 1, 1]
    assert [x.result["status"] for x in statuses] == ["out of memory"] * 2
    assert "allocating 9 bytes" in statuses[0].result["cause"]


def test_a_users_files_travel_with_their_job_and_a_pruned_trial_says_so(tmp_path, ended):
    term, algo = (str(tmp_path / "elsewhere" / name) for name in ("term.py", "algo.py"))
    inputs = {
        term: {"term.py": b"def mine(step, sharpness): return 0.25"},
        algo: {"algo.py": b"from mjx_biped.agents.d4pg import act, init, update"},
    }
    settings = {"reward.mine.weight": 2, "reward.mine.file": term, "algo": algo, "steps": 1e8}
    (last,) = ended(job([0], settings, inputs), prune=True)
    assert last.result["status"] == json.loads(last.files["summary.json"])["status"] == "pruned"
    assert json.loads(last.files["metrics.jsonl"].splitlines()[-1])["reward/mine"] == 0.5
    assert all(path in last.files["config.toml"].decode() for path in inputs)


def test_there_is_a_worker_for_each_gpu_which_sees_no_other(monkeypatch, tmp_path):
    monkeypatch.setattr(local, "count_gpus", lambda _: 2)
    pool = local.LocalPool({"CUDA_VISIBLE_DEVICES": "3, 5", "OTHER": "kept"}, None, 10, tmp_path)
    assert all(slot.gpu for slot in pool.slots())
    assert [pool.start(slot)[1] for slot in pool.slots()] == [
        {"CUDA_VISIBLE_DEVICES": gpu, "OTHER": "kept"} for gpu in "35"
    ]


def test_a_dead_process_is_a_lost_worker(tmp_path):
    before = set(multiprocessing.active_children())
    answer = local.WorkerProcess().call("set_up", Slot("CPU 0", False), {}, tmp_path, None)
    (process,) = set(multiprocessing.active_children()) - before
    process.kill()
    assert isinstance(answer.exception(), BrokenExecutor)
