"""The train command, as users run and interrupt it."""

import os
import pty
import resource
import signal
import subprocess
import time

import jax
import numpy as np
import pytest
from helpers import assert_refused, command, config, run, summary, tiny_flags, weights
from tensorboardX.proto.event_pb2 import Event

from biped_runtime import Policy
from mjx_biped import run_folder
from mjx_biped.training import checkpoints

STEPS = 16_000
FLAT = {"task": "flat"}  # its test is the quicker
FLAGS = [*tiny_flags(FLAT), "--steps", STEPS]


def same(first, second):
    return all(map(np.array_equal, weights(first), weights(second)))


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
    assert result.returncode == 1, result.stderr  # so short a run fails its test
    return cwd / "runs/flat-d4pg-1", result.stdout


def test_a_run_leaves_its_files_and_says_what_to_do_next(finished):
    folder, output = finished
    assert "Device: CPU" in output
    assert "Robot: thesis, from robot_model/thesis.toml" in output
    assert "Validation at 0.02M steps: thesis score" in output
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
    assert run("train", "--resume", folder).returncode == 1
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
    assert run("train", "--resume", folder).returncode == 1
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
    assert run("train", "--resume", tmp_path / "run").returncode == 1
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


def test_a_closed_terminal_loses_nothing(finished, tmp_path):
    folder, (terminal, its) = tmp_path / "run", pty.openpty()
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may be under nohup
    process = subprocess.Popen(command("train", *FLAGS, "--out", folder), stdout=its, stderr=its)
    signal.signal(signal.SIGHUP, inherited)
    os.close(its)
    while not run_folder.read_metrics(folder):
        os.read(terminal, 2**16)
    os.close(terminal)
    process.send_signal(signal.SIGHUP)
    assert process.wait() == 130
    steps = summary(folder)["steps"]
    assert f"from step {steps:,}" in run("train", "--resume", folder).stdout
    assert same(folder, finished[0])


def test_an_algorithm_in_a_file_of_ones_own_trains_like_ours(finished, tmp_path):
    (tmp_path / "mine.py").write_text("from mjx_biped.agents.d4pg import act, init, update")
    run("train", *FLAGS, "--algo", "mine.py", cwd=tmp_path)
    assert same(tmp_path / "runs/flat-mine-1", finished[0])
    (tmp_path / "mine.py").write_text("from mjx_biped.agents.d4pg import act, init")
    assert_refused(run("train", "--algo", "mine.py", cwd=tmp_path), "no function named 'update'")
