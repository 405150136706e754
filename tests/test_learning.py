"""Through the physics, replay and the exported policy, a robot learns what it is paid for."""

import numpy as np
import pytest
from helpers import config

from mjx_biped.evaluation.simulator import PhysicsSetup, simulator_for
from mjx_biped.settings.task import Randomization
from mjx_biped.training.driver import Driver

TERMS = """
import jax
def tall(step, sharpness):
    return jax.nn.sigmoid(100 * (step.body.qpos[2] - step.anatomy.height_m))
def low(step, sharpness):
    return 1 - tall(step, sharpness)
"""
ITERATIONS, ROBOTS = 600, 32
STANDING = {
    "loop": {"num_envs": ROBOTS, "batch_size": 64, "replay_size": ITERATIONS * ROBOTS},
    "agent": {"actor_layers": [32], "critic_layers": [64, 32], "gamma": 0.9},
    "actions": {"swing_fold_rad": 0, "stride_share": 0},
    "pushes": {"push_m_s": 0},
    "randomization": Randomization.none().table(),
    "reward": {name: {"weight": 0} for name in config().reward},
}


def height_mm(file, algo, seed, paid):
    """Above the home pose's, after training with the term `paid` alone."""
    terms = {name: {"weight": float(name == paid), "file": str(file)} for name in ("tall", "low")}
    driver = Driver(config(STANDING, {"algo": algo, "seed": seed, "reward": terms}))
    driver.prepare()
    driver.program.advance(np.int32([0, ITERATIONS]), np.float32([0, 1 / ITERATIONS]))
    simulator = simulator_for(policy := driver.policy(), 4, PhysicsSetup(0.01))
    simulator.reset(Randomization.none(), seed)
    frames = simulator.record(policy, np.zeros(3), np.zeros(25))
    assert not frames.fallen.any()
    return 1000 * (frames.qpos[10:, :, 2].mean() - simulator.anatomy.height_m)


@pytest.mark.parametrize("algo", ["ddpg", "d4pg", "sac", "mpo"])
def test_a_robot_learns_to_stand_tall_or_low_as_it_is_paid(tmp_path, algo):
    (file := tmp_path / "terms.py").write_text(TERMS)
    assert height_mm(file, algo, 0, "tall") > height_mm(file, algo, 0, "low") + 5
