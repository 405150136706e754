import json
import os

import numpy as np
import pytest

from biped_runtime import Policy, PolicyError, policy_file

SHIPPED = os.path.join(os.path.dirname(__file__), "..", "..", "deploy", "policies", "walk.npz")
UPRIGHT = {"gyro": [0, 0, 0], "gravity": [0, 0, -1]}


def walk(policy, commands):
    policy.reset()
    return np.array([policy.step(dict(UPRIGHT, command=command)) for command in commands])


def test_the_shipped_policy_describes_itself():
    policy = Policy.load(SHIPPED)
    assert policy.passed
    assert (policy.control_hz, policy.sensors) == (50, ["gyro", "gravity"])
    assert policy.home_pose[policy.joint_names.index("left_knee")] == pytest.approx(0.7)


def test_a_step_is_the_documented_formula():
    with np.load(SHIPPED, allow_pickle=False) as archive:
        a = dict(archive)
    header = json.loads(str(a["header"]))
    readings = {"gyro": [0.1, -0.2, 0.3], "gravity": [0.1, 0, -0.99], "command": [0.2, 0, 0.1]}
    frame = np.r_[readings["gyro"], readings["gravity"], np.zeros(12)]
    angle = 2 * np.pi / header["gait_ticks"]
    context = np.r_[readings["command"], 0, 0, 0, np.sin(angle), np.cos(angle), frame]
    x = np.tile((frame - a["frame_mean"]) * a["frame_scale"], header["history"])
    x = np.r_[x, (context - a["context_mean"]) * a["context_scale"]]
    for i in range(header["layers"]):
        x = (np.maximum(x, 0) if i else x) @ a[f"weights_{i}"] + a[f"biases_{i}"]
    targets = a["home_pose"] + np.tanh(x) @ a["action_matrix"] + np.sin(angle) * a["swing_poses"][0]
    found = Policy.load(SHIPPED).step(dict(readings, unneeded="ignored"))
    assert np.allclose(found, np.clip(targets, a["lower"], a["upper"]), atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "shapes", "features"), [("lstm", [(20, 8)], 2), ("cnn", [(72, 5), (10, 3)], 3)]
)
def test_a_network_with_memory_is_saved_whole_and_forgets_at_a_reset(
    kind, shapes, features, tmp_path
):
    policy, rng = Policy.load(SHIPPED), np.random.RandomState(0)
    shapes = [*shapes, (features + 18 + 26, 12)]
    *encoder, last = [(rng.normal(0, 0.1, shape), rng.rand(shape[1]) / 2) for shape in shapes]
    policy.network = policy.network._replace(layers=(last,), kind=kind, encoder=tuple(encoder))
    policy.save(tmp_path / "policy.npz")
    loaded, commands = Policy.load(tmp_path / "policy.npz"), [[0.2, 0, 0]] * 4
    first = walk(loaded, commands)
    assert np.allclose(first, walk(policy, commands), atol=1e-4)
    assert np.array_equal(first, walk(loaded, commands))


def test_reset_forgets_and_commands_stay_within_training():
    policy = Policy.load(SHIPPED)
    assert np.array_equal(walk(policy, [[0.3, 0, 0]] * 31), walk(policy, [[5, 0, 0]] * 31))


def test_the_clock_never_jumps_and_rests_at_the_home_pose():
    policy = Policy.load(SHIPPED)
    policy.interface = policy.interface._replace(action_matrix=np.zeros((12, 12)))
    rng = np.random.RandomState(0)
    commands = rng.uniform(-1, 1, (80, 3)) * rng.randint(2, size=(80, 1))
    commands = np.r_[np.repeat(commands, rng.randint(1, 30, 80), axis=0), np.zeros((30, 3))]
    targets = walk(policy, commands)
    steady = walk(policy, [[1, 1, 1]] * 50)
    assert np.abs(np.diff(targets, axis=0)).max() <= 1.01 * np.abs(np.diff(steady, axis=0)).max()
    assert np.allclose(targets[-5:], policy.home_pose, atol=1e-6)


@pytest.mark.parametrize("gyro", [{}, {"gyro": [0, 0]}, {"gyro": [0, np.nan, 0]}])
def test_a_bad_reading_is_named(gyro):
    with pytest.raises(PolicyError, match="'gyro'"):
        Policy.load(SHIPPED).step(dict(gyro, gravity=[0, 0, -1]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"header": json.dumps({"format": policy_file.FORMAT, "version": 99})}, "newer"),
        ({"header": "other"}, "not an mjx-biped policy"),
        ({"header": np.array([{}], object)}, "not a policy file"),
        ({"weights_1": np.zeros((3, 128))}, "layers do not fit"),
        ({"biases_1": np.zeros(1)}, "differ in shape"),
        ({"lower": np.zeros(3)}, "lower should be"),
        ({"home_pose": np.full(12, np.nan)}, "finite"),
    ],
)
def test_a_bad_file_is_named(change, message, tmp_path):
    np.savez(str(tmp_path / "bad.npz"), **dict(policy_file.read_arrays(SHIPPED), **change))
    with pytest.raises(PolicyError, match=message):
        Policy.load(tmp_path / "bad.npz")
