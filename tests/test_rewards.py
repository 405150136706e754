import jax
import mujoco
import numpy as np
import pytest
from helpers import config
from scipy.spatial.transform import Rotation

from mjx_biped.errors import UserError
from mjx_biped.settings.task import Randomization, Term
from mjx_biped.sim.simulation import BatchedSimulation, SimulationSpec
from mjx_biped.tasks import gait, rewards
from mjx_biped.tasks.gait import Step

DT = 0.01


@pytest.fixture(scope="module")
def simulation():
    return BatchedSimulation(config({"task": "flat"}).robot, SimulationSpec(1, 100, 1, 0))


def posed(simulation, seed, **changes):
    """A random step, and MuJoCo's own kinematics for it."""
    rng, data = np.random.default_rng(seed), mujoco.MjData(simulation.model)
    data.qpos = simulation.anatomy.home_qpos + rng.normal(0, 0.03, 19)
    data.qpos[3:7] /= np.linalg.norm(data.qpos[3:7])
    mujoco.mj_kinematics(simulation.model, data)
    before = simulation.stand(simulation.sample(Randomization.none(), 1, 0), 0, rng.normal(size=12))
    soles = simulation.anatomy.sole_sites
    body = before._replace(
        qpos=data.qpos,
        qvel=np.r_[0.3, np.zeros(17)] + rng.normal(0, 0.05, 18),
        rotation=data.body("torso").xmat.reshape(3, 3),
        sole_position=data.site_xpos[soles],
        sole_rotation=data.site_xmat[soles].reshape(2, 3, 3),
        torque=rng.uniform(-5, 5, 12),
        targets=rng.normal(size=12),
    )._replace(**changes)
    command = np.array([0.5, rng.normal(0, 0.1), 0])
    moved = gait.track(
        simulation.anatomy, DT, gait.standing(simulation.anatomy, before, 1), body, command
    )
    return Step(body, before, moved, command, None, None, None, simulation.anatomy, DT), data


def pay(step):
    terms = rewards.published("flat")
    return {name: float(x) for name, x in rewards.weigh(rewards.BUILT_IN, terms, step).items()}


@pytest.mark.parametrize("seed", range(5))
def test_the_twelve_terms_match_the_published_formulas(simulation, seed):
    step, data = posed(simulation, seed)
    body, before = step.body, step.previous

    def qd(a, b):
        return (a.inv() * b).magnitude() / np.pi

    wanted = Rotation.from_euler("z", np.arctan2(step.command[1], step.command[0]))
    yaw, pitch, roll = Rotation.from_quat(data.qpos[3:7], scalar_first=True).as_euler("ZYX")
    feet = [data.body(f"{side}_foot") for side in ("left", "right")]
    turned = sum(qd(Rotation.from_quat(foot.xquat, scalar_first=True), wanted) for foot in feet)
    midpoint = (data.site("left_foot").xpos + data.site("right_foot").xpos) / 2
    tilt = Rotation.from_euler("ZYX", [0, pitch, roll])
    expected = {
        "alive": 0.001,
        "velocity": 0.15 * np.exp(-5 * np.sum((body.qvel[:2] - step.command[:2]) ** 2)),
        "torque": 0.01 * np.exp(-0.02 * np.mean(np.abs(body.torque) / 5)),
        "action_difference": 0.01 * np.exp(-0.02 * np.abs(body.targets - before.targets).sum()),
        "base_acceleration": 0.05 * np.exp(-0.01 * np.abs(body.qvel[:3] / DT).sum()),
        "yaw": 0.02 * np.exp(-30 * qd(Rotation.from_euler("z", yaw), wanted)),
        "pitch_roll": 0.04 * np.exp(-30 * qd(tilt, Rotation.identity())),
        "feet_orientation": 0.3 * np.exp(-30 * turned),
        "torso_centring": 0.1 * np.exp(-20 * np.sum((data.qpos[:2] - midpoint[:2]) ** 2)),
        "foot_contact": 0,
        "fall": 0,
        "height": 0,
    }
    assert pay(step) == pytest.approx(expected, rel=1e-4)
    height = np.exp(-20 * (data.qpos[2] - simulation.anatomy.height_m) ** 2)
    assert rewards.BUILT_IN["height"](step, 20) == pytest.approx(height)


@pytest.mark.parametrize(("forward", "stalled"), [(0.09, True), (-0.3, True), (0.11, False)])
def test_standing_or_reversing_costs_ten(simulation, forward, stalled):
    step, _ = posed(simulation, 0, qvel=np.r_[forward, np.zeros(17)])
    assert (pay(step)["velocity"] == pytest.approx(-1.5)) == stalled


@pytest.mark.parametrize(("height_m", "cost"), [(0.1995, -0.05), (0.2005, 0)])
def test_an_episode_fails_below_20_cm(simulation, height_m, cost):
    step, _ = posed(simulation, 0, qpos=np.r_[0, 0, height_m, simulation.anatomy.home_qpos[3:]])
    assert pay(step)["fall"] == pytest.approx(cost)


def test_only_alternate_feet_landing_ahead_are_paid(simulation):
    step, _ = posed(simulation, 0, sole_rotation=np.stack([np.eye(3)] * 2))
    moved, paid = step.gait, []
    left, right = np.eye(2)
    for foot, ahead in [(left, 1), (left, 1), (right, -1), (right, 1), (left, 1)]:
        for lift in (0.01, 0):
            soles = np.column_stack([0.05 * ahead * foot, [0.05, -0.05], lift * foot])
            body = step.body._replace(sole_position=soles)
            moved = gait.track(simulation.anatomy, DT, moved, body, np.array([0.5, 0, 0]))
            paid.append(pay(step._replace(gait=moved))["foot_contact"] / 1.5 / DT)
    assert paid == pytest.approx([0, 3, 0, 0, 0, 0, 0, 6, 0, 2], abs=1e-4)


def test_the_ceiling_is_the_thesiss():
    assert 1000 * rewards.ceiling(rewards.published("flat"), DT) == pytest.approx(696)


def test_a_term_from_the_users_file_is_weighed_and_eased_in(simulation, tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("def tall(step, sharpness):\n    return sharpness * step.body.qpos[2]\n")
    term = Term(weight=2, sharpness=10, ease_in=0.25, file=str(file))
    step, data = posed(simulation, 0)
    functions = {"tall": rewards.find("tall", term.file)}
    paid = [rewards.weigh(functions, {"tall": term}, step, x)["tall"] for x in (0, 0.25, 0.5, 1)]
    assert np.allclose(jax.device_get(paid), np.array([5, 10, 20, 20]) * data.qpos[2])


def test_a_users_mistakes_are_named(simulation, tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("def wide(step, sharpness):\n    return step.body.qpos\n")
    term = Term(weight=1, file=str(file))
    with pytest.raises(UserError, match="no function named 'tall'"):
        rewards.find("tall", term.file)
    with pytest.raises(UserError, match="'wide' must return one number"):
        rewards.find("wide", term.file)(posed(simulation, 0)[0], 1)
    with pytest.raises(UserError, match="did you mean 'foot_height'"):
        rewards.find("feet_height", None)
