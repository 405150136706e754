"""The driver, with a judge that says what each test needs."""

import threading
import time

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest
from helpers import config, summary, weights
from rich.console import Console

from biped_runtime import Policy
from mjx_biped import run_folder, train
from mjx_biped.evaluation.thesis_score import JUDGE, ThesisScore
from mjx_biped.settings.config import resolve
from mjx_biped.training import checkpoints, driver
from mjx_biped.training.driver import Driver

STEPS = 1600
FLAT = {"task": "flat", "steps": STEPS, "loop.validations": 4}


@pytest.fixture(autouse=True)
def _quick_judge(monkeypatch):
    monkeypatch.setattr(ThesisScore, "validate", lambda *_: (0.0, {}))
    monkeypatch.setattr(ThesisScore, "test", lambda *_: {"passed": True})


def opened(folder, *layers):
    made = Driver(config(FLAT, *layers))
    made.prepare()
    made.open([run_folder.claim(folder, "")], time.time())
    return made


def trained(folder, *layers, **options):
    made = opened(folder, *layers)
    made.train(**options)
    made.runs[0].result()
    return made


def test_training_never_waits_for_a_validation(tmp_path, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(ThesisScore, "validate", lambda *_: (float(released.wait(60)), {}))
    made = opened(tmp_path)
    made.train()
    assert (made.steps, made.runs[0].validations) == (STEPS, [])
    released.set()
    assert made.runs[0].result()["status"] == "finished"
    assert made.runs[0].validations == [{"merit": 1}] * 4


def test_minutes_go_to_training_whatever_came_before(tmp_path, monkeypatch):
    """On a clock that reads 50 s after compiling, and on which an iteration takes 0.25 s."""
    made = Driver(config({"task": "flat", "minutes": 2, "loop.validations": 4}))
    made.prepare()
    now, advance = [50.0], made.program.advance

    def timed(span, pace):
        now[0] += 0.25 * (span[1] - span[0])
        return advance(span, pace)

    made.program.advance = timed
    monkeypatch.setattr(driver, "time", type("Clock", (), {"time": lambda: now[0]}))
    made.open([tmp_path], began=0)
    made.train()
    assert made.runs[0].result()["timings_s"]["training"] == pytest.approx(120, abs=0.5)
    assert len(made.runs[0].validations) == 4


def test_a_stop_commits_the_state_first_and_then_the_filled_part_of_replay(tmp_path, monkeypatch):
    save, whole_before = ocp.PyTreeCheckpointer.save, []

    def watched(self, *arguments):
        whole_before.append(len(checkpoints.whole(tmp_path)))
        save(self, *arguments)

    monkeypatch.setattr(ocp.PyTreeCheckpointer, "save", watched)
    made = trained(tmp_path, stop=iter(["", "", "interrupted"]).__next__)
    assert whole_before == [0, 1]
    stored = ocp.PyTreeCheckpointer().restore(tmp_path / "checkpoints/1/replay")
    assert len(stored["rows-reward"]) == made.schedule.iteration < made.loop.slots


def test_the_best_policy_is_kept_and_survives_divergence(tmp_path, monkeypatch):
    merits, seen = iter([1.0, 3.0, 2.0]), []
    monkeypatch.setattr(ThesisScore, "validate", lambda _, x: (seen.append(x) or next(merits), {}))
    made = opened(tmp_path)

    def break_it(row):
        if row["progress"] >= 0.75:
            agent = made.hyper.agent.model_copy(update={"learning_rate": np.float32("nan")})
            made.program._hyper = made.hyper._replace(agent=agent)

    made.train(show=break_it)
    assert made.runs[0].result()["status"] == summary(tmp_path)["status"] == "diverged"
    assert all(map(np.array_equal, weights(tmp_path), jax.tree.leaves(seen[1].network)))


@pytest.mark.parametrize(
    ("verdicts", "extensions"), [("near pass", 1), ("near near near", 2), ("far", 0)]
)
def test_a_near_miss_trains_on_up_to_its_limit(tmp_path, monkeypatch, verdicts, extensions):
    said, measures = iter(verdicts.split()), dict.fromkeys((x.measure for x in JUDGE.limits), 1)
    rest = {"measures": measures, "total_episodes": 1}
    monkeypatch.setattr(ThesisScore, "test", lambda *_: rest | {"near_miss": next(said) == "near"})
    ended = train._train(Console(), opened(tmp_path, {"loop.extensions": 2}), lambda: "")
    assert ended["steps"] == ended["policy_steps"] == STEPS * (1 + extensions / 2)
    assert not list(said)


def test_init_from_keeps_the_networks_robot_and_settings_unless_flags_change_them(tmp_path):
    trained(tmp_path, {"algo": "sac", "agent.gamma": 0.9, "robot.mass_kg": 2.2, "agent.tau": 0.3})
    tuned = Driver(resolve({"init_from": str(tmp_path), "agent": {"tau": 0.1}, "minutes": 1}))
    tuned.prepare()
    assert all(map(np.array_equal, jax.tree.leaves(tuned.policy().network), weights(tmp_path)))
    found = tuned.config
    assert (found.task, found.algo, found.steps) == ("flat", "sac", None)
    assert (found.agent.gamma, found.agent.tau) == (0.9, 0.1)
    assert tuned.policy().about["robot"] == Policy.load(tmp_path / "policy.npz").about["robot"]
