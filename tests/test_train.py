"""The train command, as users run and interrupt it."""

import json
import os
import resource
import signal
import subprocess
import time

import jax
import numpy as np
import pytest
from helpers import assert_refused, command, config, run, tiny_flags
from tensorboardX.proto.event_pb2 import Event

from biped_runtime import Policy
from mjx_biped import run_folder
from mjx_biped.evaluation import thesis_score
from mjx_biped.training import checkpoints
from mjx_biped.training.run import DivergedError, Run

STEPS = 16_000
FLAT = {"task": "flat"}  # its test is the quicker
FLAGS = [*tiny_flags(FLAT), "--steps", STEPS]


def weights(folder):
    return jax.tree.leaves(Policy.load(folder / "policy.npz").network)


def same(first, second):
    return all(map(np.array_equal, weights(first), weights(second)))


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def started(folder, ready, *flags):
    process = subprocess.Popen(
        command("train", *FLAGS, "--out", folder, *flags), stdout=-1, text=True
    )
    while not ready():
        assert process.poll() is None
        time.sleep(0.01)
    return process


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    cwd = tmp_path_factory.mktemp("finished")
    offline = os.environ | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    result = run("train", *FLAGS, "--wandb", cwd=cwd, env=offline)
    assert result.returncode == 0, result.stderr
    return cwd / "runs/flat-d4pg-1", result.stdout


def test_a_run_leaves_its_files_and_says_what_to_do_next(finished):
    folder, output = finished
    assert "Device: CPU" in output
    assert "FAILED on" in output
    assert "--init-from runs/flat-d4pg-1" in output.splitlines()[-1]
    facts = summary(folder)
    assert (facts["status"], facts["steps"], facts["seed"]) == ("finished", STEPS, 0)
    assert facts["versions"]["jax"] == jax.__version__
    assert facts["timings_s"]["total"] > facts["timings_s"]["training"] > 0
    assert Policy.load(folder / "policy.npz").about["verdict"] == facts["verdict"]


def test_every_reward_term_reaches_all_three_logs(finished):
    folder, _ = finished
    terms = {f"reward/{name}" for name in config(FLAT).reward}
    assert terms < run_folder.read_metrics(folder)[-1].keys()
    events, tags = next(folder.glob("tensorboard/events.*")).read_bytes(), set()
    while events:
        size = int.from_bytes(events[:8], "little")
        tags |= {value.tag for value in Event.FromString(events[12 : 12 + size]).summary.value}
        events = events[16 + size :]
    assert terms < tags
    offline = next(folder.glob("wandb/offline-run-*/*.wandb")).read_bytes()
    assert all(term.encode() in offline for term in terms)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_resumes_bit_for_bit(finished, tmp_path, number):
    folder = tmp_path / "a run"
    process = started(folder, lambda: run_folder.read_metrics(folder))
    process.send_signal(number)
    assert f"--resume '{folder}'" in process.communicate()[0]
    assert 0 < summary(folder)["steps"] < STEPS
    assert run("train", "--resume", folder).returncode == 0
    assert same(folder, finished[0])
    assert not (folder / "wandb").exists()
    assert not list(folder.glob("checkpoints/*/replay"))


def test_a_killed_run_resumes_from_its_last_whole_checkpoint(tmp_path):
    folder = tmp_path / "run"
    writing = folder / "checkpoints/partial"
    process = started(
        folder, lambda: checkpoints.whole(folder) and writing.exists(), "--checkpoint-s", 0.01
    )
    process.kill()
    process.communicate()
    assert run("train", "--resume", folder).returncode == 0
    steps = [row["steps"] for row in run_folder.read_metrics(folder)]
    assert steps == sorted(set(steps))
    assert steps[-1] == STEPS
    assert len(list((folder / "checkpoints").iterdir())) == 2


def test_a_full_disk_is_one_line_and_the_run_resumes(finished, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    process = started(
        tmp_path / "run", lambda: checkpoints.whole(tmp_path / "run"), "--checkpoint-s", 0.01
    )
    process.kill()
    process.communicate()
    result = run("train", "--resume", tmp_path / "run", preexec_fn=limit)
    assert_refused(result, "--resume")
    assert run("train", "--resume", tmp_path / "run").returncode == 0
    assert summary(tmp_path / "run")["steps"] == STEPS


def test_an_existing_run_is_never_overwritten(finished, tmp_path, monkeypatch):
    folder, _ = finished
    assert_refused(run("train", "--out", folder), "already exists")
    assert_refused(run("train", "--resume", folder, "--gamma", 0.5), "--init-from")
    monkeypatch.chdir(folder.parents[1])
    assert run_folder.claim(None, "flat-d4pg").name == "flat-d4pg-2"


def test_a_failed_policy_is_not_exported(finished, tmp_path):
    assert_refused(run("export", finished[0], "--out", tmp_path / "policy.npz"), "failed its test")
    assert not list(tmp_path.iterdir())


def test_init_from_starts_a_changed_robot_from_the_trained_networks(finished):
    tuned = Run(config(FLAT, {"init_from": str(finished[0]), "robot.mass_kg": 2.2}), 0)
    tuned.prepare()
    policy = tuned.loop.policy(tuned.config, tuned.carry)
    assert all(map(np.array_equal, jax.tree.leaves(policy.network), weights(finished[0])))
    assert policy.about["robot"]["mass_kg"] == 2.2


def test_the_best_policy_is_kept_and_survives_divergence(tmp_path, monkeypatch):
    training = Run(config(FLAT, {"steps": 1600, "loop.validations": 4}), time.time())
    merits, seen = iter([1.0, 3.0, 2.0]), []

    def validate(policy):
        seen.append(policy)
        if len(seen) == 3:
            broken = jax.tree.map(lambda x: x * np.nan, training.carry.learner.critic.params)
            learner = training.carry.learner
            learner = learner._replace(critic=learner.critic._replace(params=broken))
            training.carry = training.carry._replace(learner=learner)
        return next(merits), {}

    monkeypatch.setattr(thesis_score, "validate", validate)
    training.prepare()
    with pytest.raises(DivergedError, match="the best policy so far is"):
        training.train(tmp_path)
    assert all(map(np.array_equal, weights(tmp_path), jax.tree.leaves(seen[1].network)))
    assert summary(tmp_path)["status"] == "diverged"
    assert training.loop.advance._cache_size() == 1
