"""Inside a worker: which trials share a compilation, seeds under `vmap`, and failures."""

import json
import multiprocessing

import jax
import numpy as np
from helpers import config
from test_sweep_helpers import QUICK, STEPS

from biped_runtime import Policy
from mjx_biped.search import local, parcels, programs
from mjx_biped.search.parcels import Job, WorkerLostError
from mjx_biped.search.trainer import Trainer
from mjx_biped.training import hardware


def job(seeds, more=(), inputs=()):
    return Job(
        config(QUICK, {"steps": STEPS}, dict(more)), {x: f"s{x}" for x in seeds}, dict(inputs)
    )


def ended(trainer, job):
    return [x for news in trainer.train(job) for x in news if x.status != "running"]


def test_only_what_is_compiled_in_needs_another_loop():
    def signature(changes):
        return programs.signature(hardware.fit(config(changes), hardware.find_device()))

    traced = {
        "seed": 1,
        "agent.gamma": 0.5,
        "reward.alive.weight": 2,
        "randomization.com_shift_m": 0,
    }
    assert signature(traced) == signature({})
    for name, value in {
        "algo": "sac",
        "agent.n_step": 2,
        "reward.advance.weight": 1,
        "randomization.delay_s": [0, 0.2],
        "commands.forward_m_s": [0, 1],
        "actions.knee_rad": 0.5,
        "robot.mass_kg": 2,
    }.items():
        assert signature({name: value}) != signature({}), name


def test_seeds_under_vmap_each_start_from_their_own_seed_and_learn(tmp_path):
    trainer, work = Trainer(tmp_path, 1), job([3, 5], {"backend": "mjx"})
    news = ended(trainer, work)
    assert [(x.seed, x.status, x.facts["together"]) for x in news] == [
        (seed, "finished", 2) for seed in (3, 5)
    ]
    for one in news:
        parcels.unpack(one.files, tmp_path / "back")
        trained = Policy.load(tmp_path / "back/policy.npz")
        assert trained.about["training"]["seed"] == one.seed
        assert f"\nseed = {one.seed}\n" in (tmp_path / "back/config.toml").read_text()
        fitted = hardware.fit(work.config, hardware.find_device())
        loop, distances = trainer.loops.get(fitted), {}
        for seed in work.names:
            start = loop.policy(fitted, loop.init(loop.knobs(fitted), seed)[0])
            first_weights = [jax.tree.leaves(x.network.layers)[0] for x in (start, trained)]
            distances[seed] = np.linalg.norm(np.subtract(*first_weights))
        assert 0 < distances[one.seed] < max(distances.values()) / 2


def test_memory_running_out_splits_a_group_and_then_is_recorded(tmp_path, monkeypatch):
    widths = []

    def full(self, runs):
        widths.append(len(runs))
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 9 bytes")

    monkeypatch.setattr(programs.Program, "__init__", full)
    news = ended(Trainer(tmp_path, 1), job([0, 1], {"backend": "mjx"}))
    assert widths == [2, 1, 1]
    assert [(x.seed, x.status) for x in news] == [(0, "out of memory"), (1, "out of memory")]
    assert "allocating 9 bytes" in news[0].facts["cause"]


def test_a_reward_file_travels_with_its_job_and_a_pruned_trial_says_so(tmp_path):
    absent = str(tmp_path / "elsewhere/term.py")
    inputs = {absent: {"term.py": b"def mine(step, sharpness): return 0.25"}}
    work = job([0], {"reward.mine.weight": 2, "reward.mine.file": absent}, inputs)
    trainer = Trainer(tmp_path, 1)
    news = trainer.train(work)
    next(news), next(news)
    trainer.pruned = True
    (last,) = next(news)
    assert last.status == json.loads(last.files["summary.json"])["status"] == "pruned"
    assert json.loads(last.files["metrics.jsonl"].splitlines()[-1])["reward/mine"] == 0.5
    assert absent in last.files["config.toml"].decode()


def test_there_is_a_worker_for_each_gpu_which_sees_no_other(monkeypatch):
    monkeypatch.setattr(local, "count_gpus", lambda _: 2)
    monkeypatch.setattr(local, "Process", lambda environment: environment)
    pool = local.LocalPool({"CUDA_VISIBLE_DEVICES": "3, 5", "OTHER": "kept"}, None, 10)
    assert all(place.accelerated for place in pool.places())
    assert [pool.start(place) for place in pool.places()] == [
        {"CUDA_VISIBLE_DEVICES": gpu, "OTHER": "kept"} for gpu in "35"
    ]


def test_a_dead_process_is_a_lost_worker():
    before = set(multiprocessing.active_children())
    worker = local.Process({})
    (process,) = set(multiprocessing.active_children()) - before
    process.kill()
    answer = worker.call("go_on", False).result()
    worker.close()
    assert isinstance(answer, WorkerLostError)
    assert "memory" in str(answer)
