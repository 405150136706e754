"""The sweep command, with real workers, as users run it and lose it."""

import os
import signal
import subprocess
import time

import numpy as np
import psutil
import pytest
from helpers import assert_refused, command, run, weights
from test_sweep_helpers import rows, write_sweep

NAMES = [f"{candidate:03}-seed{seed}" for candidate in range(3) for seed in (0, 1)]


def wait_for(ready, process):
    while not ready():
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Killed in its second trial, then run again."""
    cwd = tmp_path_factory.mktemp("sweep")
    out = cwd / "sweeps/rates"
    write_sweep(cwd, seeds=[0, 1], vary={"learning_rate": [2e-3, 1e30, 1e-3]})
    offline = os.environ | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    arguments = "rates.toml", "--workers", 1

    first = subprocess.Popen(command("sweep", *arguments), cwd=cwd, stdout=-1, text=True)
    wait_for(lambda: list(out.glob("running/*/000-seed1/metrics.jsonl")), first)
    workers = psutil.Process(first.pid).children()
    first.send_signal(signal.SIGKILL)
    first.wait()
    assert [row["trial"] for row in rows(out)] == NAMES[:1]
    kept = (out / "trials" / NAMES[0] / "summary.json").read_text()

    second = run("sweep", *arguments, "--wandb", cwd=cwd, env=offline)
    assert second.returncode == 0, second.stderr
    return out, second.stdout, kept, workers


def test_after_kill_9_every_trial_is_there_exactly_once(sweep):
    out, output, kept, workers = sweep
    assert [row["trial"] for row in rows(out)] == NAMES
    assert sorted(path.name for path in (out / "trials").iterdir()) == NAMES
    assert (out / "trials" / NAMES[0] / "summary.json").read_text() == kept
    assert [name for name in NAMES if f"\n{name} " in output] == NAMES[1:]
    assert all(not x.is_running() or x.status() == psutil.STATUS_ZOMBIE for x in workers)
    assert not (out / "running").exists()


def test_a_diverged_trial_has_its_cause_and_the_rest_go_on(sweep):
    found = rows(sweep[0])
    assert [row["status"] for row in found] == ["finished"] * 2 + ["diverged"] * 2 + [
        "finished"
    ] * 2
    assert "no longer finite" in found[2]["cause"]
    assert found[2]["rank"] == "3"
    assert "no longer finite" in (sweep[0] / "report/index.html").read_text()


def test_only_a_workers_first_trial_compiles(sweep):
    compilations = [int(row["compilations"]) for row in rows(sweep[0])]
    assert compilations[1] > 0
    assert compilations[2:] == [0] * 4


def test_a_trial_gives_the_same_policy_as_train(sweep, tmp_path):
    """For the last, which ran on a loop that was compiled for others and then diverged."""
    trial = sweep[0] / "trials" / NAMES[-1]
    result = run(
        "train", "--config", trial / "config.toml", "--no-wandb", "--out", tmp_path / "run"
    )
    assert result.returncode == 1, result.stderr  # so short a run fails its test
    assert all(map(np.array_equal, weights(trial), weights(tmp_path / "run")))
    assert not all(map(np.array_equal, weights(trial), weights(trial.with_name(NAMES[0]))))


def test_best_is_a_trial_of_the_first_ranked_candidate(sweep):
    out = sweep[0]
    first = [row for row in rows(out) if row["rank"] == "1"]
    name = max(first, key=lambda row: float(row["validation.merit"]))["trial"]
    for file in ("policy.npz", "config.toml"):
        assert (out / "best" / file).read_bytes() == (out / "trials" / name / file).read_bytes()


def test_wandb_gets_each_trial_in_one_group(sweep):
    from wandb.proto.wandb_internal_pb2 import RunRecord

    for name in NAMES[1:]:
        (log,) = (sweep[0] / "trials" / name).glob("wandb/offline-run-*/*.wandb")
        for field in (RunRecord(run_group="rates"), RunRecord(display_name=name)):
            assert field.SerializeToString() in log.read_bytes()


def test_a_bad_file_gets_one_line_and_no_folder(tmp_path):
    (tmp_path / "bad.toml").write_text("serach = 'tpe'")
    assert_refused(run("sweep", "bad.toml", cwd=tmp_path), "bad.toml", "did you mean 'search'")
    assert not (tmp_path / "sweeps").exists()
