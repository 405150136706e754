import jax
import numpy as np
import pytest
from helpers import config
from scipy.spatial.transform import Rotation

from biped_runtime import interface as io
from mjx_biped.errors import UserError
from mjx_biped.evaluation import survival
from mjx_biped.sim.simulation import readings
from mjx_biped.tasks.env import Env, EnvSpec

ROBOTS = 256


@pytest.fixture(scope="module")
def made():
    settings = config({"task": "commands"})
    env = Env(EnvSpec.of(settings), ROBOTS, "cpu")
    params = env.params(settings)
    return env, params, jax.jit(env.reset)(params, jax.random.PRNGKey(0))


def test_draws_noise_and_commands_cover_the_thesiss_ranges(made):
    env, params, state = made
    model, drawn = (
        env.simulation.model,
        env.simulation.sample(survival.RANDOMIZED.ranges, 2000, 0).model,
    )
    mass = drawn["body_mass"][:, 3] / model.body_mass[3]
    for factors, ends in (
        (mass, (0.5, 1.5)),
        (drawn["pair_friction"][:, 0, 0], (0.5, 1.5)),
        (drawn["dof_damping"][:, 8] / model.dof_damping[8], (0.5, 1.5)),
        (drawn["body_inertia"][:, 3, 0] / model.body_inertia[3, 0] / mass, (0.7, 1.3)),
    ):
        assert (factors.min(), factors.max()) == pytest.approx(ends, abs=0.01)
    speeds, headings = np.hypot(*state.command.T[:2]), np.arctan2(*state.command.T[1::-1])
    assert (speeds.min(), speeds.max()) == pytest.approx((0.15, 0.5))
    assert np.histogram(headings, 8, (-np.pi, np.pi))[0].min() > 15

    keys = jax.random.split(jax.random.PRNGKey(1))
    body = jax.jit(env.step)(params, state, np.zeros((ROBOTS, 12)), keys)[0].body
    seen = readings(body)
    assert (seen["torso_quaternion"] - body.qpos[:, 3:7]).std() == pytest.approx(0.01, rel=0.1)
    assert (seen["torso_velocity"] - body.qvel[:, :3]).std() == pytest.approx(0.02, rel=0.1)


def test_forces_have_the_set_size_length_and_spacing():
    uniform = np.random.default_rng(0).random((1, 40_000, 4), np.float32)
    forces = np.asarray(survival._forces(uniform, 0.01, config({"task": "commands"}).pushes))[0]
    starts = np.flatnonzero((forces[1:] != forces[:-1]).any(1) & forces[1:].any(1))
    assert np.allclose([forces.min(0), -forces.max(0)], -3, atol=0.1)
    assert (np.diff(starts).min(), np.diff(starts).max()) == pytest.approx((10, 300), abs=5)
    assert forces.any(1).sum() / len(starts) == pytest.approx(5, abs=0.05)


def test_steering_shows_the_network_every_heading_as_the_same_one(made):
    interface, rng = made[0].interface, np.random.default_rng(0)
    sizes = zip(interface.inputs, interface.input_sizes, strict=True)
    given = {name: rng.normal(size=size) for name, size in sizes}
    tilt = Rotation.from_rotvec([0.2, -0.1, 0])
    for yaw in np.linspace(-4, 4, 9):
        turn = Rotation.from_euler("z", yaw)
        turned = {
            "torso_quaternion": np.sign(yaw - 0.5) * (turn * tilt).as_quat(scalar_first=True),
            "torso_velocity": turn.apply(given["torso_velocity"]),
            "command": turn.apply([0.4 * np.cos(0.3), 0.4 * np.sin(0.3), 0]),
        }
        memory, context = io.observe(np, interface, io.blank_memory(np, interface), given | turned)
        expected = given | {"torso_quaternion": tilt.as_quat(scalar_first=True)}
        assert np.allclose(memory.history[-1, :-12], np.concatenate(list(expected.values())))
        assert np.allclose(context[:3], [0.4 * np.cos(0.3), 0, interface.steering[0] * 0.3])


def test_steering_without_a_compass_is_refused():
    with pytest.raises(UserError, match="needs torso_quaternion"):
        config({"task": "commands", "env.inputs": ["gyro"]})
